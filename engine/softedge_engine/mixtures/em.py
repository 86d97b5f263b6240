"""Expectation-maximisation (A. Dempster, N. Laird and D. Rubin, 1977) for a Gaussian mixture, from one start.

An iteration is one pass over the rows. It costs rows x k x features^2 with full covariances, as little as
rows x features x (k + features) with a tied one, and rows x k x features otherwise. It keeps nothing for each row.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import Points
from softedge_engine.data.robust import typical_distance
from softedge_engine.mixtures.expectation import Densities, assign_rows
from softedge_engine.mixtures.gaussians import Form, Gaussians, covariances_shape, free_parameters, has_correlations
from softedge_engine.mixtures.maximization import Smoothing, maximize
from softedge_engine.mixtures.moments import Moments, add_moments
from softedge_engine.parallel.blocks import Arrays, Each, added
from softedge_engine.progress import report
from softedge_engine.simd.matmul import PATCH
from softedge_engine.simd.tiles import View

_NO_LABELS = np.empty(0, np.int64)
_WORK_PER_CALL = 1 << 32
"""Multiplications between two chances to stop."""
_LEAST_VARIANCE = 1e-12
"""Of the data's typical variance. It matters only where every cluster is a single point."""
_MOST_RIDGE = 0.1
"""Of the variance within the clusters. Small tables of many columns do best with about this much."""


class Run(NamedTuple):
    gaussians: Gaussians
    log_likelihood: float
    """The mean over the rows, as of the last E step."""
    iterations: int
    converged: bool


@dataclass(frozen=True, eq=False)
class Estimator:
    """Fits mixtures to these points. Make one for any number of runs.

    >>> from softedge_engine.data.points import prepare
    >>> estimator = Estimator(prepare([0, 1, 2, 10, 11, 12]))
    >>> run = estimator.run(estimator.from_labels(np.array([0, 0, 1, 1, 1, 1]), 2, "tied"))
    >>> estimator.labels(run.gaussians).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    points: Points
    regularization: float | None = None
    """What is added to every variance. None leaves it to `_smoothing`."""
    stands_for: float | None = None
    """For a sample, the `rows` of the whole."""

    @cached_property
    def _weight(self) -> float:
        return self.points.blocks.total_weight()

    @cached_property
    def rows(self) -> float:
        """How much evidence there is. A weight of 2 is two rows, but weights that are all small are only ratios."""
        return self.stands_for or max(self._weight, self.points.weighted_count)

    @cached_property
    def _least_variance(self) -> float:
        return _LEAST_VARIANCE * (float(typical_distance(self.points.glance)) ** 2 or 1)

    @cached_property
    def _rounding_variances(self) -> Floats:
        """Of each feature, if its values were rounded to the least step between them."""
        steps = np.diff(np.sort(self.points.glance, axis=0), axis=0).astype(np.float64)
        least = steps.min(axis=0, where=steps > 0, initial=np.inf)
        return np.where(np.isfinite(least), least**2 / 12, 0)

    def from_labels(self, labels: Integers, k: int, form: Form) -> Gaussians:
        """The M step from a label below k for each row. Rows labelled -1 take no part."""
        by_block = self.points.blocks.split(labels.astype(np.int64, copy=False))
        means = np.zeros((k, self.points.features), self.points.dtype)
        unit = Gaussians("spherical", np.full(k, 1 / k), means, np.ones((k, 1, 1)))
        # The means first, since squares about any other point would lose digits.
        means = self._step(unit, "spherical", by_block)[0].means
        return _positive_definite(self._step(replace(unit, means=means), form, by_block)[0])

    def run(self, start: Gaussians, max_iterations: int = 100, tolerance: float = 1e-4) -> Run:
        """Iterate until the mean log-likelihood changes by less than `tolerance`."""
        gaussians, last = start, -math.inf
        for iteration in range(1, max_iterations + 1):
            gaussians, likelihood = self._step(gaussians, start.form, _NO_LABELS)
            gaussians = _positive_definite(gaussians)
            if abs(likelihood - last) < tolerance or likelihood == last:
                return Run(gaussians, likelihood, iteration, True)
            last = likelihood
            report(max(iteration / max_iterations, iteration / (iteration + 20)))
        return Run(gaussians, last, max_iterations, False)

    def labels(self, gaussians: Gaussians) -> Integers:
        return np.concatenate([arrays["labels"] for arrays, _ in self.points.map(assigned, gaussians.densities, False)])

    def mean_log_likelihood(self, bits: float) -> float:
        """From the sum of what `assigned` returns."""
        return bits * math.log(2) / self._weight

    def bic(self, run: Run) -> float:
        """Schwarz's criterion. Lower is better."""
        parameters = free_parameters(run.gaussians.form, *run.gaussians.means.shape)
        return parameters * math.log(self.rows) - 2 * self.rows * run.log_likelihood

    def _step(self, last: Gaussians, form: Form, labels: Each | Integers) -> tuple[Gaussians, float]:
        """The next mixture, and the mean log-likelihood of the last."""
        *sums, bits = added(self.points.map(_block_moments, last.densities, form, labels, self._weight))
        means, covariances = last.means.astype(np.float64), np.zeros(covariances_shape(form, *last.means.shape))
        proportions = maximize(Moments(*sums), self._smoothing(*means.shape), means, covariances)
        return Gaussians(form, proportions, means.astype(last.means.dtype, copy=False), covariances), bits * math.log(2)

    def _smoothing(self, k: int, features: int) -> Smoothing:
        if self.regularization is not None:
            return Smoothing(0.0, 0.0, max(float(self.regularization), self._least_variance), np.zeros(features))
        # The ridge fades as the rows come to outnumber the entries of the covariances. Without the floors, any cluster
        # that holds one value of a stepped column would be all but infinitely likely.
        ridge = min(k * features**2 / (4 * self.rows), _MOST_RIDGE)
        return Smoothing(features / self.rows, ridge, self._least_variance, self._rounding_variances)


def _positive_definite(gaussians: Gaussians) -> Gaussians:
    """Rounding can outweigh a small ridge. Then the variances grow by as little as will do."""
    growth = float(np.finfo(gaussians.means.dtype).eps)
    while True:
        with suppress(np.linalg.LinAlgError):
            gaussians.densities  # noqa: B018
            return gaussians
        growth *= 16
        held = gaussians.covariances
        widest = np.abs(held).max(axis=(1, 2), keepdims=True)
        gaussians = replace(gaussians, covariances=held + growth * widest * np.eye(held.shape[1]))


def _pieces(view: View, densities: Densities) -> Iterator[tuple[slice, View]]:
    size = max(_WORK_PER_CALL // (densities.whitening.size + densities.means.size), 256)
    for first in range(0, len(view.rows), size):
        report()
        piece = slice(first, first + size)
        yield piece, view.subset(piece) if size < len(view.rows) else view


def _block_moments(
    view: View, densities: Densities, form: Form, labels: Integers, weight: float
) -> tuple[Floats, Floats, Floats, Floats, float]:
    k, features = densities.means.shape
    matrices = covariances_shape(form, k, features)[0] if has_correlations(form) else 0
    side = -(-features // PATCH) * PATCH
    sums = Moments(np.zeros(k), np.zeros((k, features)), np.zeros((k, features)), np.zeros((matrices, side, side)))
    bits = 0.0
    for piece, part in _pieces(view, densities):
        bits += add_moments(part, 1 / weight, densities, labels[piece], sums)
    return *sums, bits


def assigned(view: View, densities: Densities, with_memberships: bool) -> tuple[Arrays, float]:
    """A block's labels and memberships, and its weighted log-likelihood in bits."""
    count, means = len(view.rows), densities.means
    labels, memberships = np.empty(count, np.int64), np.empty((count * with_memberships, len(means)), means.dtype)
    bits = 0.0
    for piece, part in _pieces(view, densities):
        bits += assign_rows(part, densities, labels[piece], memberships[piece])
    return {"labels": labels, "memberships": memberships}, bits
