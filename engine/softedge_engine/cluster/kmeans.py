"""k-means and k-medians: k centres that minimise the sum of squared, or of Manhattan, distances to the rows.

Both alternate between assigning rows and moving centres (S. Lloyd, "Least squares quantization in PCM", 1982;
P. Bradley, O. Mangasarian and W. Street, "Clustering via concave minimization", 1997). An iteration costs at most
rows x k x features. k-means needs memory for a few numbers per row, and k-medians for two copies of the rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.cluster.fit import CenterTask, center_task, objective
from softedge_engine.cluster.model import CenterModel
from softedge_engine.data.points import Rows, undivided
from softedge_engine.init.breathing import StartSearch
from softedge_engine.init.coreset import coreset
from softedge_engine.lloyd.loop import iterate
from softedge_engine.lloyd.medians import medians_step
from softedge_engine.lloyd.step import lloyd_step
from softedge_engine.models.fit import Fit
from softedge_engine.progress import stage
from softedge_engine.specs.options import CenterOptions

_TRIAL_STEPS = 10
"""Iterations on the sample that are enough to rank the starts of k-medians."""
_RIVAL_CENTERS, _MOST_TRIES = 600, 42
"""Rival starts hold this many centres between them, so their cost does not grow with k."""
_RACE_ROWS, RACE_VALUES = 1 << 16, 1 << 22
"""The most rows and values of the sample on which rivals race: enough to rank them, and a fixed cost."""


def kmeans(rows: Rows, k: int, **options: Any) -> Fit:
    """Minimise the sum of squared distances to k means. Under the cosine metric the means have unit length.

    Args:
        rows: Shaped (n, features), or (n,) for one feature.
        k: The number of clusters.
        **options: `init`, `seed`, `restarts`, `max_iterations`, `tolerance`, `outputs`, and those of `prepare`.

    >>> kmeans([0, 1, 10, 11], 2).centers.tolist()
    [[0.5], [10.5]]
    """
    task = center_task(rows, k, options, CenterOptions)
    model = CenterModel.of(task.points, "kmeans", centers=np.empty(0))
    starts = [_means_start(task)] if task.is_automatic else list(task.starts())
    points = task.points.with_own_memos()
    return task.finish(model, task.run(lloyd_step(points), model, starts)[1], with_memos=points)


@undivided
def kmedians(rows: Rows, k: int, **options: Any) -> Fit:
    """Minimise the sum of Manhattan distances to k medians. The arguments are those of `kmeans`.

    >>> kmedians([0, 1, 5, 20, 21, 22], 2).centers.tolist()
    [[1.0], [21.0]]
    """
    task = center_task(rows, k, options, CenterOptions, metrics=("euclidean", "manhattan"))
    task = replace(task, points=replace(task.points, metric="manhattan"))
    model = CenterModel.of(task.points, "kmedians", centers=np.empty(0))
    starts = [_medians_start(task, model)] if task.is_automatic else list(task.starts())
    return task.finish(model, task.run(medians_step(task.points, task.k), model, starts)[1])


def _means_start(task: CenterTask[CenterOptions]) -> Floats:
    """Where many optima are nearly as good, a small sample cannot rank them, so rivals race on a larger one."""
    start, points, k = task.automatic_start, task.points, task.k
    whole = task.is_whole
    tries = min(_RIVAL_CENTERS // k, _MOST_TRIES) // (3 if whole else 1) - task.search.restarts(k)
    if task.options.restarts or (whole and tries <= 0) or not task.search.was_close(k):
        return start
    with stage("choosing a start", 0.3, 0.4):
        search, rivals = task.search, task.search.rivals(k, tries, kept=tries // 3)
        if not whole:
            rows, weights, _ = coreset(points, k, task.options.seed, min(_RACE_ROWS, RACE_VALUES // points.features))
            search = StartSearch(rows, weights, np.random.default_rng(task.options.seed))
        return search.best_of([start, *rivals])


def _medians_start(task: CenterTask[CenterOptions], model: CenterModel) -> Floats:
    """The k-means start finds every cluster but gives far rows a centre too readily, so Manhattan seedings compete."""
    starts = [task.automatic_start]
    sample = replace(task.sample_points, metric="manhattan")
    step = medians_step(sample, task.k)
    tries = (task.options.restarts or task.search.restarts(task.k)) // 3 + 1
    starts += [task.search.seeding(task.k, manhattan=True) for _ in range(tries)]
    with stage("choosing a start", 0.3, 0.4):
        ends = [iterate(sample, step, start, _TRIAL_STEPS, 0.01 * task.spread).centers for start in starts]
    return min(ends, key=lambda centers: objective(replace(model, centers=centers), sample))
