"""Whether many means have moved together, each too little to show alone.

The statistic is the sum of the columns' squared normal scores (M. Srivastava and M. Du, "A test for the mean vector
with fewer observations than the dimension", 2008). Its spread and skewness under chance follow from the columns'
correlations, which are taken from a sample of the new rows. The time is that of two matrix products on that sample.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats

_MOST_ROWS = 1000
"""Enough for sums over the correlations, if not for each of them."""


class Joint(NamedTuple):
    score: float
    """A normal score."""
    excess: float
    """The statistic, less what chance gives on average."""


def joint_test(scores: Floats, rows: Floats) -> Joint | None:
    """`rows` has a column for each score, with its mean in a missing cell. None if fewer than two columns vary."""
    sample = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
    sample -= sample[0].copy()  # A constant column then stays exactly 0.
    sample -= sample.mean(axis=0)
    lengths = np.linalg.norm(sample, axis=0)
    if (width := int(np.count_nonzero(lengths))) < 2:
        return None
    unit = sample[:, lengths > 0] / lengths[lengths > 0]
    # Both products have the eigenvalues of the correlations.
    product = unit.T @ unit if width < len(unit) else unit @ unit.T
    second, third = float((product * product).sum()), float((product @ product * product).sum())
    # Less the squares that a sample shows between unrelated columns.
    variance = 2 * max(second - width**2 / (len(unit) - 1), width)
    excess = float((scores[lengths > 0] ** 2).sum()) - width
    # As a chi-square of the same skewness, made normal by Wilson and Hilferty's cube root.
    freedom = second**3 / third**2
    ratio, spread = 1 + excess * np.sqrt(2 / (freedom * variance)), 2 / (9 * freedom)
    return Joint(float((np.cbrt(ratio) - 1 + spread) / np.sqrt(spread)), excess)
