"""Rows get their results from a model. A fit and a prediction get them from the same code."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import NamedTuple, get_args

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.cluster.memberships import fuzzy_pass, hesitation
from softedge_engine.cluster.model import Assignment, Model, Output
from softedge_engine.cluster.outputs import default_outputs
from softedge_engine.data import checks
from softedge_engine.data.points import (
    Points,
    Rows,
    blocks_of,
    in_precision,
    require_directions,
    require_width,
    view_of,
)
from softedge_engine.data.scaling import Frame
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.lloyd.step import recalled_labels
from softedge_engine.neighbors.nearest import distances_in_block, nearest_in_block, own_distances
from softedge_engine.parallel.blocks import Arrays, Block, added
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.tiles import View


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
    return Assignment(**blocks.stack(_predict_block, model, wanted)[0], warnings=warnings)


def _predict_block(block: Block, model: Model, wanted: set[str]) -> tuple[Arrays, None]:
    checks.magnitude(block.rows, "data", block.start)
    if block.rows.dtype != model.centers.dtype:
        block = in_precision(block, model.centers.dtype)
    if model.space.cosine:
        require_directions(block, model.space)
    scores = model.outlier_filter.scores_of(block) if model.outlier_filter else None
    return _assigned(view_of(block, model.space.frame(block.rows.dtype)), model, scores, wanted, None).arrays, None


def assign(
    model: Model, points: Points, scores: Floats | None, outputs: Collection[Output] | None, order: Integers | None
) -> tuple[Arrays, tuple[Notice, ...], Totals]:
    """For a fit, which has the outlier filter's `scores` already, and has put its centres in this `order`.

    Rows count in the sums by their weight.
    """
    wanted, warnings = _wanted(model, points.count, outputs)
    by_block = None if scores is None else points.blocks.split(scores)
    model = replace(model, outlier_filter=None) if model.outlier_filter else model
    arrays, sums = points.blocks.stack(_assign_block, points.frame, model, by_block, wanted, order)
    sse, objective, sizes = added(sums)
    if model.fuzziness:
        mean_hesitation = objective[:, 1] / objective[:, 2]
        objective = objective[:, 0].sum() + mean_hesitation @ np.exp(1 - mean_hesitation)
    return arrays, warnings, Totals(sse, float(objective), sizes)


def _assign_block(
    block: Block, frame: Frame, model: Model, scores: Floats | None, wanted: set[str], order: Integers | None
) -> tuple[Arrays, tuple[float, Floats | float, Integers]]:
    view = view_of(block, frame)
    known = None if order is None else recalled_labels(block, frame, model.centers, order)
    arrays, labels, best, terms = _assigned(view, model, scores, wanted, known)
    objective, sizes = _sum_and_sizes(best, view.weights, arrays["labels"], len(model.centers))
    sse = objective
    if model.manhattan or (model.fuzziness and model.fuzziness.is_reshaped):
        sse = _sum_and_sizes(own_distances(view, labels, model.centers), view.weights, labels, len(sizes))[0]
    return arrays, (sse, objective if terms is None else terms, sizes)


@kernel
def _sum_and_sizes(values: Floats, weights: Floats, labels: Integers, k: int) -> tuple[float, Integers]:
    """The weighted sum of the values, and the number of rows with each label but -1."""
    result, sizes = 0.0, np.zeros(k + 1, np.int64)
    for row in range(len(values)):
        result += values[row] * weights[row]
    for row in range(len(labels)):
        sizes[np.uint64(labels[row] + 1)] += 1
    return result, sizes[1:]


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


def _assigned(view: View, model: Model, scores: Floats | None, wanted: set[str], known: Integers | None) -> _Assigned:
    centers, parts, terms = model.centers, model.fuzziness, None
    if known is None:
        labels, best, _ = nearest_in_block(view, centers, model.manhattan)
    else:
        labels, best = known, own_distances(view, known, centers)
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
        arrays["center_distance"] = best if model.manhattan else np.sqrt(own_distances(view, labels, centers))
    arrays["nearest"] = labels
    arrays = {name: array for name, array in arrays.items() if name in wanted}
    arrays["labels"] = labels if flags is None else np.where(flags, -1, labels)
    return _Assigned(arrays, labels, best, terms)
