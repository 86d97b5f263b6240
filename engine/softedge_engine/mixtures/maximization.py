"""The M step: from the sums of a pass to the next mixture. It is compiled, since small tables spend their time here."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.mixtures.moments import Moments
from softedge_engine.simd.jit import kernel, routine

_LEAST_SHARE = 1e-30
"""A component that has lost all its rows keeps this much, so that nothing divides by 0."""


class Smoothing(NamedTuple):
    """What keeps the covariances from fitting too closely."""

    prior: float
    """This share of the rows draws each covariance towards the pooled one, which matters to a small cluster."""
    ridge: float
    """This share of the typical variance within the clusters is added to every variance."""
    least_ridge: float
    floors: Floats
    """Each feature's variances are first raised to this, or to the typical one if that is less."""


@kernel
def maximize(sums: Moments, smoothing: Smoothing, means: Floats, covariances: Floats) -> Floats:
    """Move the `means`, fill the `covariances` (zeros of `covariances_shape`), and return the proportions."""
    (k, features), (count, height, width) = means.shape, covariances.shape
    masses, pooled, whole = sums.masses, np.zeros(features), 0.0
    for component in range(k):
        masses[component] = max(masses[component], _LEAST_SHARE)
        whole += masses[component]
    for component in range(k):
        matrix = min(component, count - 1)
        for row in range(features):
            shift = sums.firsts[component, row] / masses[component]
            means[component, row] += shift
            # Rounding must not make a variance negative.
            square = max(sums.squares[component, row] - sums.firsts[component, row] * shift, 0)
            pooled[row] += square / whole
            covariances[matrix, row % height, row % width] += square if width > 1 else square / features
            for column in range(row % height):
                product = sums.products[matrix, row, column] if matrix == component else 0
                covariances[matrix, row, column] += product - sums.firsts[component, column] * shift
    for row in range(height):
        for column in range(row + 1 if height > 1 else width):
            drawn = 0.0
            for matrix in range(count):
                drawn += covariances[matrix, row, column] * smoothing.prior / whole
            for matrix in range(count):
                mass = (masses[matrix] if count > 1 else whole) + smoothing.prior
                covariances[matrix, row, column] = (covariances[matrix, row, column] + drawn) / mass
                if height > 1:
                    covariances[matrix, column, row] = covariances[matrix, row, column]
    for component in range(k):
        masses[component] /= whole
    _add_ridges(smoothing, masses, means, pooled, np.empty((count, features)), covariances)
    return masses


@routine
def _add_ridges(
    smoothing: Smoothing, proportions: Floats, means: Floats, pooled: Floats, ridges: Floats, covariances: Floats
) -> None:
    """`pooled` is each feature's variance within the clusters."""
    (k, features), (count, height, width), typical = means.shape, covariances.shape, 0.0
    for feature in range(features):
        typical += pooled[feature] / features
    for feature in range(features):
        middle, variance = 0.0, pooled[feature]
        for component in range(k):
            middle += proportions[component] * means[component, feature]
        for component in range(k):
            variance += proportions[component] * (means[component, feature] - middle) ** 2
        # A column in a much smaller unit than the others must not drown in it.
        ridge = max(smoothing.ridge * min(typical, variance), smoothing.least_ridge)
        for matrix in range(count):
            lacking = min(smoothing.floors[feature], typical) - covariances[matrix, feature % height, feature % width]
            ridges[matrix, feature] = (ridge + max(lacking, 0)) / (1 if width > 1 else features)
    for matrix in range(count):
        for feature in range(features):
            covariances[matrix, feature % height, feature % width] += ridges[matrix, feature]
