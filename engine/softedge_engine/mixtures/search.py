"""The search for a start, and the choice of a form, on a sample of the rows."""

from collections.abc import Sequence

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import already_scaled
from softedge_engine.init.breathing import StartSearch
from softedge_engine.mixtures.em import Estimator, Run
from softedge_engine.mixtures.gaussians import Form
from softedge_engine.neighbors.nearest import nearest
from softedge_engine.progress import stage

_MOST_FULL, _MOST_TIED = 64, 128


def forms_for(features: int) -> tuple[Form, ...]:
    """Those among which "auto" chooses."""
    if features > _MOST_TIED:
        return ("spherical",)
    return ("spherical", "tied", "diagonal", *(("full",) if features <= _MOST_FULL else ()))


def starts(estimator: Estimator, k: int, seed: int, count: int) -> list[Integers]:
    rows, weights, _ = estimator.points.sample(estimator.points.count)
    found = []
    for scaled in (rows, _whitened(estimator, rows)):
        search = StartSearch(scaled, weights, np.random.default_rng(seed))
        if search.distinct_count >= k:
            centers = [search.best(k, None), *(search.seeding(k) for _ in range(count // 2 - 1))]
            found += [nearest(already_scaled(scaled), start).labels for start in centers]
    return found[:count]


def _whitened(estimator: Estimator, rows: Floats) -> Floats:
    if rows.shape[1] > _MOST_TIED:
        return rows
    whole = estimator.from_labels(np.zeros(len(rows), np.int64), 1, "tied")
    return np.einsum("nj,ij->ni", rows, whole.densities.whitening[0], order="C")


def best_run(estimator: Estimator, k: int, forms: Sequence[Form], labelings: Sequence[Integers]) -> Run:
    trials = [(form, labels) for form in forms for labels in labelings]
    runs = []
    for number, (form, labels) in enumerate(trials):
        with stage("choosing a start", number / len(trials), (number + 1) / len(trials)):
            runs.append(estimator.run(estimator.from_labels(labels, k, form), 50, 1e-3))
    return min(runs, key=estimator.bic)
