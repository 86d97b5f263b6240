"""A fitted model, and the per-row results it gives. A fit and a prediction get them from the same code."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from softedge_engine import checks
from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.blocks import Each, added
from softedge_engine.centers.nearest import distances_in_block, nearest_in_block
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.fuzzy.memberships import Fuzziness, fuzzy_pass, hesitation
from softedge_engine.outliers.filter import OutlierFilter
from softedge_engine.points import Points, Rows, in_precision, prepare
from softedge_engine.space import Space
from softedge_engine.tiles import View, scaled_rows

Output = Literal[
    "labels", "memberships", "outliers", "outlier_scores", "hesitation", "distances", "nearest", "center_distance"
]

MOST_DEFAULT_MEMBERSHIPS = 5_000_000
"""Rows times k above which memberships come only when named."""


@dataclass(frozen=True, eq=False)
class Model:
    algorithm: str
    space: Space
    centers: Floats
    """In the scaled space, and in the precision of the training rows."""
    fuzziness: Fuzziness | None = None
    outlier_filter: OutlierFilter | None = None

    @property
    def manhattan(self) -> bool:
        return self.algorithm == "kmedians"


@dataclass(frozen=True, eq=False, kw_only=True)
class Assignment:
    """Per-row results, None where not wanted. Distances are in the scaled space."""

    labels: Integers
    """-1 for an outlier."""
    memberships: Floats | None = None
    outliers: Flags | None = None
    outlier_scores: Floats | None = None
    hesitation: Floats | None = None
    distances: Floats | None = None
    """To every centre."""
    nearest: Integers | None = None
    """The label that the row would have if it were no outlier."""
    center_distance: Floats | None = None
    warnings: tuple[Notice, ...] = ()


class Totals(NamedTuple):
    sse: float
    objective: float


def predict(model: Model, rows: Rows, outputs: Collection[Output] | None = None) -> Assignment:
    """Assign rows, given in the data's own units. Training rows get exactly their fitted results."""
    points = prepare(rows.blocks if isinstance(rows, Points) else rows, space=model.space)
    if points.dtype != model.centers.dtype:
        points = replace(points, blocks=points.blocks.derive(in_precision, model.centers.dtype))
    scores = model.outlier_filter.scores(points) if model.outlier_filter else None
    return assign(model, points, scores, outputs)[0]


def assign(
    model: Model, points: Points, scores: Floats | None, outputs: Collection[Output] | None
) -> tuple[Assignment, Totals]:
    """`scores` are the outlier filter's. The totals are over the rows of positive weight."""
    wanted, warnings = _wanted(model, points.count, outputs)
    flags = None if scores is None else scores > 1
    per_block: Each | None = None if flags is None else points.blocks.split(flags)
    parts, sums = zip(*points.map(_assign_block, replace(model, outlier_filter=None), per_block, wanted), strict=True)
    arrays = parts[0] if len(parts) == 1 else {name: _joined(parts, name) for name in list(parts[0])}
    arrays |= {name: value for name, value in (("outliers", flags), ("outlier_scores", scores)) if name in wanted}
    sse, terms = added(sums)
    objective = terms[:, 0].sum()
    if model.fuzziness:
        mean_hesitation = terms[:, 1] / terms[:, 2]
        objective += mean_hesitation @ np.exp(1 - mean_hesitation)
    return Assignment(**arrays, warnings=warnings), Totals(sse, float(objective))


def _joined(parts: tuple[dict[str, Any], ...], name: str) -> Any:
    return np.concatenate([part.pop(name) for part in parts])


def _wanted(model: Model, count: int, outputs: Collection[Output] | None) -> tuple[set[str], tuple[Notice, ...]]:
    if outputs is not None:
        for name in outputs:
            checks.one_of(name, "outputs", get_args(Output))
            needs_fuzzy, needs_filter = name in ("memberships", "hesitation"), name.startswith("outlier")
            if (needs_fuzzy and not model.fuzziness) or (needs_filter and not model.outlier_filter):
                raise InvalidInput(f"{model.algorithm} has no {name}. Remove it from outputs.", "outputs")
        return set(outputs), ()
    wanted = {"outliers", "outlier_scores"} if model.outlier_filter else set()
    if not model.fuzziness:
        return wanted, ()
    if count * len(model.centers) <= MOST_DEFAULT_MEMBERSHIPS:
        return wanted | {"memberships"}, ()
    message = f"Above {MOST_DEFAULT_MEMBERSHIPS:,} values (rows times k), memberships come only when named in outputs."
    return wanted, (Notice("memberships_omitted", message),)


def _assign_block(
    view: View, model: Model, flags: Flags | None, wanted: set[str]
) -> tuple[dict[str, Any], tuple[float, Floats]]:
    centers, parts = model.centers, model.fuzziness
    labels, best, _ = nearest_in_block(view, centers, model.manhattan)
    arrays: dict[str, Any] = {}
    reshaped = parts is not None and (parts.a, parts.b) != (1, 2)
    if parts:
        needed = reshaped or not wanted.isdisjoint(("memberships", "hesitation"))
        memberships = np.empty((len(labels) if needed else 0, len(centers)), centers.dtype)
        terms = fuzzy_pass(view, centers, parts, False, memberships)
        if reshaped:
            # Such a kernel ranks centres in its own way. Where it saturates, the nearest one stands.
            decided = memberships.max(axis=1) > memberships[np.arange(len(labels)), labels]
            labels = np.where(decided, memberships.argmax(axis=1), labels)
        if needed and flags is not None:
            memberships[flags] = 0
        if "memberships" in wanted:
            arrays["memberships"] = memberships
        if "hesitation" in wanted:
            arrays["hesitation"] = hesitation(memberships, parts.alpha)
    else:
        terms = np.array([[_weighted_sum(best, view)]])
    squares = best
    if model.manhattan or reshaped:
        squares = np.square(scaled_rows(view) - centers[labels]).sum(axis=1)
    if "distances" in wanted:
        distances = distances_in_block(view, centers, model.manhattan)
        arrays["distances"] = distances if model.manhattan else np.sqrt(distances, out=distances)
    if "center_distance" in wanted:
        arrays["center_distance"] = best if model.manhattan else np.sqrt(squares)
    if "nearest" in wanted:
        arrays["nearest"] = labels
    arrays["labels"] = labels if flags is None else np.where(flags, -1, labels)
    return arrays, (_weighted_sum(squares, view), terms)


def _weighted_sum(values: Floats, view: View) -> float:
    return float(np.einsum("i,i->", values, view.weights))
