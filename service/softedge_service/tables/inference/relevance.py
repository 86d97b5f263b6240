"""How much each category or boolean counts beside the numbers.

An indicator splits rows perfectly whether or not it means anything, so one that is independent of every other column
could still decide the clusters. Its weight therefore grows with its dependence on the others: Cramér's V squared, less
what chance would give, summed over those columns, with numbers cut at their quartiles.
"""

import numpy as np
from numpy.typing import NDArray

from ..encoding import EncodedColumn
from ..table import Matrix

LEAST_WEIGHT = 0.1
_FULL_DEPENDENCE = 0.25
_FEWEST_ROWS = 6
_SAMPLE_CELLS = 2_000_000


def relevance_weights(matrix: Matrix, columns: list[EncodedColumn]) -> list[float]:
    """One weight per column: 1 for numbers and dates, from `LEAST_WEIGHT` to 1 for the others."""
    scaled = np.array([column.scaled for column in columns])
    if scaled.all() or not scaled.any() or len(matrix) < _FEWEST_ROWS:
        return [1.0] * len(columns)
    count = min(max(_SAMPLE_CELLS // (4 * matrix.shape[1]), 500), 20_000)
    if len(matrix) > count:
        matrix = matrix[np.sort(np.random.default_rng(0).choice(len(matrix), count, replace=False))]
    parts = np.split(matrix, np.cumsum([len(column.features) for column in columns])[:-1], axis=1)
    levels = [_levels(part, column.scaled) for part, column in zip(parts, columns, strict=True)]
    sizes = np.array([level.shape[1] for level in levels])
    starts, everything = np.cumsum(sizes) - sizes, np.hstack(levels)
    weights = np.ones(len(columns))
    for position in np.flatnonzero(~scaled):
        # With unit-length indicators, the squared products of two columns sum to 1 + chi-squared / rows.
        contingency = np.add.reduceat(((levels[position].T @ everything) ** 2).sum(axis=0), starts) - 1
        freedom = (sizes[position] - 1) * (sizes - 1)
        chance = (freedom + 3 * np.sqrt(2 * freedom)) / len(matrix)
        dependence = np.maximum(contingency - chance, 0) / np.maximum(np.minimum(sizes[position], sizes) - 1, 1)
        weights[position] = np.sqrt(np.delete(dependence, position).sum() / _FULL_DEPENDENCE)
    return [round(weight, 1) for weight in weights.clip(LEAST_WEIGHT, 1).tolist()]


def _levels(features: Matrix, scaled: bool) -> NDArray[np.float64]:
    """A unit-length indicator for each level that a column takes."""
    if scaled:
        quartiles = np.sort(features[:, 0])[np.arange(1, 4) * len(features) // 4]
        # At the lowest value a cut has nothing below it, so it moves above the ties.
        quartiles = np.where(quartiles == features.min(), np.nextafter(quartiles, np.inf), quartiles)
        codes = np.searchsorted(quartiles, features[:, 0], side="right")
    else:
        codes = np.dot(features > 0, np.arange(1, features.shape[1] + 1))
    counts = np.bincount(codes)
    present = np.flatnonzero(counts)
    return np.asarray((codes[:, None] == present) / np.sqrt(counts[present]))
