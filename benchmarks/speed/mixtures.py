"""The Gaussian mixture beside scikit-learn's: iterations from the same start, and whole fits."""

import os
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import softedge_engine as engine
from benchmarks.speed.harness import DATA_VARIABLE, Case
from benchmarks.speed.real import large_tables, shape_of
from softedge_engine.arrays import Floats, Integers

_K, _ITERATIONS, _RIDGE = 8, 20, 1e-6
_GAPS = {"apart": 3.0, "overlapping": 0.5}
"""How far the centres spread. Where clusters overlap, every row adds to the sums of every cluster."""


class _FromCenters(GaussianMixture):  # type: ignore[misc]
    """Starts as `init` does, from the rows nearest to each centre."""

    def _initialize_parameters(self, rows: Floats, *_: object, **__: object) -> None:
        labels = ((self.means_init**2).sum(axis=1) - 2 * rows @ self.means_init.T).argmin(axis=1)
        self.means_init = None
        self._initialize(rows, np.eye(_K, dtype=rows.dtype)[labels])


def _tilted(count: int, features: int, gap: float) -> Floats:
    random = np.random.default_rng(0)
    centers = random.normal(size=(_K, features)) * gap
    shapes = (np.eye(features) + random.normal(size=(_K, features, features)) * gap / 3 / features**0.5) / 2**0.5
    rows = centers[:, None] + random.normal(size=(_K, count // _K, features)) @ shapes
    return random.permutation(rows.reshape(-1, features))


def _peer_iterations(rows: Floats, centers: Floats) -> Integers:
    peer = _FromCenters(_K, means_init=centers, reg_covar=_RIDGE, tol=0, max_iter=_ITERATIONS)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return peer.fit_predict(rows)


def _same_labels(ours: Any, theirs: Integers) -> bool:
    return ours.iterations == _ITERATIONS and adjusted_rand_score(ours.labels, theirs) > 0.99


def _default_fit(name: str, rows: Floats) -> Case:
    """Ours tries up to three starts in each of four forms."""
    peers = {"scikit-learn, one start and one form": partial(GaussianMixture(_K, random_state=0).fit_predict, rows)}
    return Case(f"Default fit, {name}, {shape_of(rows)}", partial(engine.fit, "gmm", rows, _K), peers)


def cases() -> Iterator[Case]:
    fixed = {"covariance": "full", "regularization": _RIDGE, "max_iterations": _ITERATIONS, "tolerance": 0}
    for count, features in ((200_000, 2), (200_000, 8), (100_000, 16), (50_000, 32), (30_000, 64)):
        for name, gap in _GAPS.items():
            rows = _tilted(count, features, gap / max(features / 8, 1) ** 0.5)
            # From a good start, clusters that lie apart come to rest before the last iteration.
            centers = rows[np.argsort(np.linalg.norm(rows - rows[0], axis=1))[:_K]]
            yield Case(
                f"{_ITERATIONS} iterations, {count:,} x {features}, {name}",
                partial(engine.fit, "gmm", rows, _K, init=centers, outputs=["labels"], **fixed),
                {"scikit-learn": partial(_peer_iterations, rows, centers)},
                40 if features <= 16 else 15,
                _same_labels,
            )
    for count, features in ((20_000, 4), (200_000, 8), (50_000, 32)):
        yield _default_fit("generated", _tilted(count, features, _GAPS["apart"]))
    if DATA_VARIABLE in os.environ:
        yield from starmap(_default_fit, large_tables(Path(os.environ[DATA_VARIABLE])))
