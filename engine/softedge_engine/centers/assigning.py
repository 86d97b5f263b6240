"""Rows get their results from a model. A fit and a prediction get them from the same code."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, get_args

import numpy as np

from softedge_engine import checks
from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.blocks import Block, added
from softedge_engine.centers.model import Assignment, Model, Output
from softedge_engine.centers.nearest import distances_in_block, nearest_in_block
from softedge_engine.centers.outputs import default_outputs
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.fuzzy.memberships import fuzzy_pass, hesitation
from softedge_engine.points import Points, Rows, blocks_of, in_precision, require_directions, require_width, view_of
from softedge_engine.tiles import View, scaled_rows

Arrays = dict[str, Any]


class Totals(NamedTuple):
    sse: float
    objective: float
    sizes: Integers


class _Assigned(NamedTuple):
    arrays: Arrays
    nearest: Integers
    best: Floats
    fuzzy_terms: Floats | None


def predict(
    model: Model, rows: Rows, outputs: Collection[Output] | None = None, filled: Flags | None = None
) -> Assignment:
    """Assign rows, given in the data's own units. Training rows get exactly their fitted results."""
    blocks = blocks_of(rows, filled)
    require_width(blocks, model.space)
    wanted, warnings = _wanted(model, blocks.count, outputs)
    return Assignment(**_joined(blocks.map(_predict_block, model, wanted)), warnings=warnings)


def _predict_block(block: Block, model: Model, wanted: set[str]) -> Arrays:
    checks.magnitude(block.rows, "data", block.start)
    if block.rows.dtype != model.centers.dtype:
        block = in_precision(block, model.centers.dtype)
    if model.space.cosine:
        require_directions(block, model.space)
    scores = model.outlier_filter.scores_of(block) if model.outlier_filter else None
    return _assigned(view_of(block, model.space.frame(block.rows.dtype)), model, scores, wanted).arrays


def assign(
    model: Model, points: Points, scores: Floats | None, outputs: Collection[Output] | None
) -> tuple[Assignment, Totals]:
    """For a fit, which has the outlier filter's `scores` already. Rows count in the sums by their weight."""
    wanted, warnings = _wanted(model, points.count, outputs)
    by_block = None if scores is None else points.blocks.split(scores)
    parts, sums = zip(*points.map(_assign_block, replace(model, outlier_filter=None), by_block, wanted), strict=True)
    sse, terms, sizes = added(sums)
    objective = terms[:, 0].sum()
    if model.fuzziness:
        mean_hesitation = terms[:, 1] / terms[:, 2]
        objective += mean_hesitation @ np.exp(1 - mean_hesitation)
    return Assignment(**_joined(list(parts)), warnings=warnings), Totals(sse, float(objective), sizes)


def _assign_block(
    view: View, model: Model, scores: Floats | None, wanted: set[str]
) -> tuple[Arrays, tuple[float, Floats, Integers]]:
    arrays, labels, best, terms = _assigned(view, model, scores, wanted)
    if terms is None:
        terms = np.array([[_weighted_sum(best, view)]])
    sizes = np.bincount(labels if scores is None else labels[scores <= 1], minlength=len(model.centers))
    return arrays, (_weighted_sum(_squares(view, model, labels, best), view), terms, sizes)


def _joined(parts: list[Arrays]) -> Arrays:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def _wanted(model: Model, count: int, outputs: Collection[Output] | None) -> tuple[set[str], tuple[Notice, ...]]:
    if outputs is None:
        names, notices = default_outputs(model.algorithm, count * len(model.centers))
        return set(names), notices
    wanted: set[str] = set(outputs)
    for name in wanted - _offered(bool(model.fuzziness), bool(model.outlier_filter)):
        raise InvalidInput(f"{model.algorithm} has no {name}. Remove it from outputs.", "outputs")
    return wanted, ()


@cache
def _offered(fuzzy: bool, filtered: bool) -> set[str]:
    lacking = (() if fuzzy else ("memberships", "hesitation")) + (() if filtered else ("outliers", "outlier_scores"))
    return set(get_args(Output)).difference(lacking)


def _assigned(view: View, model: Model, scores: Floats | None, wanted: set[str]) -> _Assigned:
    centers, parts, terms = model.centers, model.fuzziness, None
    labels, best, _ = nearest_in_block(view, centers, model.manhattan)
    flags = None if scores is None else scores > 1
    arrays: Arrays = {"outliers": flags, "outlier_scores": scores}
    if flags is not None and not np.count_nonzero(flags):
        flags = None
    if parts:
        needed = parts.is_reshaped or not wanted.isdisjoint(("memberships", "hesitation"))
        memberships = np.empty((len(labels) if needed else 0, len(centers)), centers.dtype)
        terms = fuzzy_pass(view, centers, parts, False, memberships)
        if parts.is_reshaped:
            # Where such a kernel saturates, the nearest centre stands.
            decided = memberships.max(axis=1) > memberships[np.arange(len(labels)), labels]
            labels = np.where(decided, memberships.argmax(axis=1), labels)
        if needed and flags is not None:
            memberships[flags] = 0
        arrays["memberships"] = memberships
        if "hesitation" in wanted:
            arrays["hesitation"] = hesitation(memberships, parts.alpha)
    if "distances" in wanted:
        distances = distances_in_block(view, centers, model.manhattan)
        arrays["distances"] = distances if model.manhattan else np.sqrt(distances, out=distances)
    if "center_distance" in wanted:
        arrays["center_distance"] = best if model.manhattan else np.sqrt(_squares(view, model, labels, best))
    arrays["nearest"] = labels
    arrays = {name: array for name, array in arrays.items() if name in wanted}
    arrays["labels"] = labels if flags is None else np.where(flags, -1, labels)
    return _Assigned(arrays, labels, best, terms)


def _squares(view: View, model: Model, labels: Integers, best: Floats) -> Floats:
    """Each row's squared distance to its centre, which is `best` unless the model ranks centres in another way."""
    if model.manhattan or (model.fuzziness and model.fuzziness.is_reshaped):
        return np.asarray(np.square(scaled_rows(view) - model.centers[labels]).sum(axis=1))
    return best


def _weighted_sum(values: Floats, view: View) -> float:
    return float(np.einsum("i,i->", values, view.weights))
