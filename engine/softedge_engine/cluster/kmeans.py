"""k-means and k-medians."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.cluster.fit import Fit, FitOptions, Plan, objective
from softedge_engine.cluster.model import Model
from softedge_engine.data.points import Rows, already_scaled, undivided
from softedge_engine.init.breathing import StartSearch
from softedge_engine.init.coreset import coreset
from softedge_engine.lloyd.loop import iterate
from softedge_engine.lloyd.medians import medians_step
from softedge_engine.lloyd.step import lloyd_step
from softedge_engine.progress import stage

_TRIAL_STEPS = 10
_RIVAL_CENTERS = 600
_MOST_TRIES = 42
_RACE_ROWS = 1 << 16
RACE_VALUES = 1 << 22


def kmeans(rows: Rows, k: int, **options: Unpack[FitOptions]) -> Fit:
    """Minimise the sum of squared distances to k means. Under the cosine metric the means have unit length."""
    plan = Plan.of(rows, k, options)
    model = Model("kmeans", plan.points.space, np.empty(0))
    starts = [_means_start(plan)] if plan.is_automatic else list(plan.starts())
    points = plan.points.with_own_memos()
    return plan.finish(model, plan.run(lloyd_step(points), model, starts)[1], with_bounds=points)


@undivided
def kmedians(rows: Rows, k: int, **options: Unpack[FitOptions]) -> Fit:
    """Minimise the sum of Manhattan distances to k medians."""
    plan = Plan.of(rows, k, options, metrics=("euclidean", "manhattan"))
    plan = replace(plan, points=replace(plan.points, metric="manhattan"))
    model = Model("kmedians", plan.points.space, np.empty(0))
    starts = [_medians_start(plan, model)] if plan.is_automatic else list(plan.starts())
    return plan.finish(model, plan.run(medians_step(plan.points, plan.k), model, starts)[1])


def _means_start(plan: Plan) -> Floats:
    """Where many optima are nearly as good, a small sample cannot rank them, so rivals race on a larger one."""
    start, points, k = plan.automatic_start, plan.points, plan.k
    whole = len(plan.sample.rows) == points.weighted_count
    tries = min(_RIVAL_CENTERS // k, _MOST_TRIES) // (3 if whole else 1) - plan.search.restarts(k)
    if plan.restarts or (whole and tries <= 0) or not plan.search.was_close(k):
        return start
    with stage("choosing a start", 0.3, 0.4):
        search, rivals = plan.search, plan.search.rivals(k, tries, kept=tries // 3)
        if not whole:
            rows, weights, _ = coreset(points, k, plan.seed, min(_RACE_ROWS, RACE_VALUES // points.features))
            search = StartSearch(rows, weights, np.random.default_rng(plan.seed))
        return search.best_of([start, *rivals])


def _medians_start(plan: Plan, model: Model) -> Floats:
    """The k-means start finds every cluster but gives far rows a centre too readily, so Manhattan seedings compete."""
    starts = [plan.automatic_start]
    sample = replace(already_scaled(plan.sample.rows, plan.sample.weights), metric="manhattan")
    step = medians_step(sample, plan.k)
    tries = (plan.restarts or plan.search.restarts(plan.k)) // 3 + 1
    starts += [plan.search.seeding(plan.k, manhattan=True) for _ in range(tries)]
    with stage("choosing a start", 0.3, 0.4):
        ends = [iterate(sample, step, start, _TRIAL_STEPS, 0.01 * plan.spread).centers for start in starts]
    return min(ends, key=lambda centers: objective(replace(model, centers=centers), sample))
