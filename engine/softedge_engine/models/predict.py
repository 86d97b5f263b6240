"""Rows get their results from a model. A fit and a prediction get them from the same code."""

from collections.abc import Collection

import numpy as np

from softedge_engine.arrays import Flags, Floats
from softedge_engine.data import checks
from softedge_engine.data.points import Rows, blocks_of, in_precision, require_directions, view_of
from softedge_engine.display import pandas_index
from softedge_engine.models.model import Assignment, Model
from softedge_engine.neighbors.nearest import distances_in_block, own_distances
from softedge_engine.parallel.blocks import Arrays, Block
from softedge_engine.simd.tiles import View
from softedge_engine.specs import Outputs, wanted_outputs


def predict(model: Model, rows: Rows, outputs: Outputs = None, filled: Flags | None = None) -> Assignment:
    """Assign rows with a fitted model.

    Args:
        model: The `model` of a fit.
        rows: Shaped (n, features), in the data's own units. If the model was fitted on a data frame, a data
            frame's columns are matched by name.
        outputs: The per-row arrays to compute beside `labels`. Default: the model's usual ones.
        filled: Shaped like `rows`: which cells hold a stand-in for a missing value.

    >>> import softedge_engine as engine
    >>> engine.predict(engine.kmeans([0, 1, 10, 11], 2).model, [9, -3]).labels.tolist()
    [1, 0]
    """
    blocks = blocks_of(rows, filled, model.space)
    wanted, warnings = wanted_outputs(outputs, model.outputs, blocks.count * len(model.centers))
    return Assignment(**blocks.stack(_predict_block, model, wanted)[0], warnings=warnings, _index=pandas_index(rows))


def _predict_block(block: Block, model: Model, wanted: set[str]) -> tuple[Arrays, None]:
    checks.magnitude(block.rows, "data", block.start)
    if block.rows.dtype != model.centers.dtype:
        block = in_precision(block, model.centers.dtype)
    if model.space.cosine:
        require_directions(block, model.space)
    scores = model.outlier_filter.scores_of(block) if model.outlier_filter else None
    view = view_of(block, model.space.frame(block.rows.dtype))
    return completed(model.assign(view, wanted), view, model, scores, wanted), None


def completed(arrays: Arrays, view: View, model: Model, scores: Floats | None, wanted: Collection[str]) -> Arrays:
    """The `wanted` arrays, from those of `Model.assign`, the model's centres and its filter's `scores`."""
    arrays = {"nearest": arrays["labels"]} | arrays
    if "distances" in wanted:
        distances = distances_in_block(view, model.centers, model.manhattan)
        arrays["distances"] = distances if model.manhattan else np.sqrt(distances, out=distances)
    if "center_distance" in wanted and "center_distance" not in arrays:
        arrays["center_distance"] = np.sqrt(own_distances(view, arrays["nearest"], model.centers))
    if scores is not None:
        arrays = set_aside(arrays | {"outlier_scores": scores}, scores > 1, wanted)
    return {name: array for name, array in arrays.items() if name in wanted or name == "labels"}


def set_aside(arrays: Arrays, outliers: Flags, wanted: Collection[str]) -> Arrays:
    """The arrays, with these rows in no cluster."""
    if outliers.any():
        arrays["labels"] = np.where(outliers, -1, arrays["labels"])
        for name in {"memberships", "hesitation", "strengths"}.intersection(arrays, wanted):
            arrays[name][outliers] = 0
    return arrays | {"outliers": outliers} if "outliers" in wanted else arrays
