"""A fuzzy run from the automatic start. Cheap steps bring the centres near rest, and only an exact step ends it.

Where rows are even, as a photo's colours are, centres slide for a hundred iterations. Most of those need neither
every digit nor every row apart.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.cluster.cmeans_step import fuzzy_step, rough_step
from softedge_engine.cluster.fit import CenterTask
from softedge_engine.cluster.memberships import Fuzziness
from softedge_engine.cluster.neighborhoods import local_step
from softedge_engine.cluster.repeats import NARROW, has_room, merged_repeats
from softedge_engine.data.points import Points, already_scaled, view_of
from softedge_engine.data.scaling import Frame
from softedge_engine.data.unique import distinct
from softedge_engine.lloyd.anderson import AndersonAcceleration
from softedge_engine.lloyd.loop import Run, Step, iterate
from softedge_engine.neighbors.nearest import gaps, nearest
from softedge_engine.parallel.blocks import Block
from softedge_engine.progress import stage
from softedge_engine.simd.tiles import scaled_rows
from softedge_engine.specs.options import CenterOptions

_GRAIN = 0.3
"""A grid's step, over the usual distance to a centre. On coarser grids the centres come to rest elsewhere."""
_MOST_GRID_FEATURES, _LEAST_GRID_CENTERS, _LEAST_GRID_ROWS_PER_CENTER = 4, 8, 1000
"""Otherwise few rows share a cell, or a pass costs less than making the grid."""
_LEAST_LOCAL_CENTERS = 500
"""Of fewer, most have a share in some row of every patch."""


class Settled(NamedTuple):
    centers: Floats
    extrapolation: AndersonAcceleration
    """What the steps to them have shown."""


def hastened_run(task: CenterTask[CenterOptions], points: Points, parts: Fuzziness, start: Settled) -> Run:
    """`points` are the task's, with memos of their own. Every step counts as an iteration."""
    (centers, extrapolation), threshold, used = start, task.threshold, 0
    steps = [*_cheap_steps(task, points, parts, centers), fuzzy_step(points, parts)]
    for number, step in enumerate(steps, 1):
        most = task.options.max_iterations - used - (number < len(steps))
        extrapolation.change_step()
        with stage("fitting", 0.4 + 0.5 * (number - 1) / len(steps), 0.4 + 0.5 * number / len(steps)):
            run = iterate(points, step, centers, most, threshold, extrapolation if threshold else None)
        centers, used = run.onward, used + run.iterations
    return run._replace(iterations=used)


def sample_step(task: CenterTask[CenterOptions], parts: Fuzziness, threshold: float) -> Step | None:
    """A cheap step on the task's sample, if there is one."""
    if task.k >= _LEAST_LOCAL_CENTERS and task.points.features <= _MOST_GRID_FEATURES and not parts.is_reshaped:
        return local_step(task.sample.rows, task.sample.weights, parts, min(max(threshold / task.spread, 1e-8), 0.01))
    return rough_step(task.sample_points, parts, task.automatic_start, threshold)


def _cheap_steps(task: CenterTask[CenterOptions], points: Points, parts: Fuzziness, start: Floats) -> Iterator[Step]:
    if task.is_whole and task.threshold and (step := sample_step(task, parts, task.threshold)):
        yield step
    if points.features > NARROW or task.is_whole:
        return
    if not (rough := rough_step(points, parts, start, task.threshold)) and points.dtype != np.float32:
        return
    if task.threshold and (grid := _on_grid(task, points, start)):
        yield rough_step(grid, parts, start, task.threshold) or fuzzy_step(grid, parts)
    if rough:
        yield rough


def _on_grid(task: CenterTask[CenterOptions], points: Points, start: Floats) -> Points | None:
    """The rows in each cell of a fine grid as their mean, with their joint weight. None if that would not pay."""
    is_worth_it = _LEAST_GRID_CENTERS <= task.k <= points.weighted_count / _LEAST_GRID_ROWS_PER_CENTER
    if points.features > _MOST_GRID_FEATURES or points.space.cosine or not is_worth_it:
        return None
    usual = np.sqrt(np.average(nearest(task.sample_points, start).best, weights=task.sample.weights))
    if not has_room(points.count, points.features) or not (grain := _GRAIN * float(min(usual, gaps(start).min()))):
        return None
    rows, weights = map(np.concatenate, zip(*points.blocks.map(_cells_of_block, points.frame, grain), strict=True))
    return already_scaled(*_cells(rows, weights, grain))


def _cells_of_block(block: Block, frame: Frame, grain: float) -> tuple[Floats, Floats]:
    view = view_of(merged_repeats(block).block, frame)
    return _cells(scaled_rows(view), view.weights, grain)


def _cells(rows: Floats, weights: Floats, grain: float) -> tuple[Floats, Floats]:
    kind = distinct(np.rint(rows / np.float64(grain))).kind
    masses = np.bincount(kind, weights).astype(np.float64)
    sums = np.column_stack([np.bincount(kind, weights * column) for column in rows.T])
    return (sums[masses > 0] / masses[masses > 0, None]).astype(rows.dtype), masses[masses > 0]
