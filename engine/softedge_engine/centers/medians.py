"""The k-medians step. Each column is sorted once; one walk along it then finds every cluster's median."""

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.centers.lloyd import updated_ledger
from softedge_engine.centers.loop import Step
from softedge_engine.compiled import kernel
from softedge_engine.points import Points, already_scaled
from softedge_engine.pool import parallel_map

_VALUES_PER_TASK = 1 << 16


def medians_step(points: Points) -> Step:
    """A median needs whole columns, so the rows come into this process."""
    rows, weights, _ = points.sample(points.count)
    local = already_scaled(rows, weights)
    width = max(_VALUES_PER_TASK // len(rows), 1)
    firsts = range(0, points.features, width)
    orders = parallel_map(lambda first: rows[:, first : first + width].T.copy().argsort().astype(np.int32), firsts)
    varied_weights = weights if np.ptp(weights) else np.empty(0)

    def step(centers: Floats) -> Floats:
        ledgers = local.blocks.map(updated_ledger, local.frame, centers, True)
        labels = np.concatenate([ledger.labels for ledger in ledgers])
        totals = np.bincount(labels, weights if len(varied_weights) else None, len(centers)).astype(np.float64)
        medians = np.zeros((len(centers), points.features + 1))
        medians[:, -1] = totals > 0
        parallel_map(
            lambda at: _fill_medians(rows, varied_weights, labels, totals, orders[at], firsts[at], medians),
            range(len(firsts)),
        )
        return medians

    return step


@kernel
def _fill_medians(
    rows: Floats, weights: Floats, labels: Integers, totals: Floats, orders: Integers, first: int, medians: Floats
) -> None:
    """Halfway between the two middle values where the weight splits evenly. No weights means equal ones."""
    for column in range(len(orders)):
        # `missing` is the weight still to pass before the lower, and then the upper, middle value.
        missing = totals * (0.5 - 1e-12)
        found = np.zeros(len(totals), np.int64)
        for place in range(orders.shape[1]):
            row = np.uint32(orders[column, place])
            label = np.uint32(labels[row])
            missing[label] -= weights[row] if len(weights) else 1.0
            while missing[label] < 0:
                medians[label, first + column] += rows[row, first + column] / 2
                found[label] += 1
                missing[label] += totals[label] * 2e-12 if found[label] == 1 else np.inf
