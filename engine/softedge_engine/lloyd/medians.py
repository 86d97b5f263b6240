"""The k-medians step, in time linear in the rows.

Each column's values are put in bins once. Weighing a cluster's bins shows which hold its median, and only the
values in those are looked at.
"""

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import Points, already_scaled, weights_of
from softedge_engine.lloyd.loop import Step
from softedge_engine.lloyd.step import updated_bounds
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.simd.jit import kernel, routine
from softedge_engine.simd.tiles import View, load_strip, new_tile
from softedge_engine.simd.vector import lanes, load, maximum, minimum, splat, write

_VALUES_PER_TASK = 1 << 16
"""Enough to be worth a thread."""
_MOST_BINS, _LEAST_ROWS_PER_BIN = 256, 4
"""The rows are those of an average cluster."""
_STRETCHES = 8
"""Cut at quantiles, so that a skewed column still spreads over its bins."""
_HALVES = (0.5 - 1e-12, 0.5 + 1e-12)
"""The shares of a cluster's weight at which its lower and upper middle values lie."""


def medians_step(points: Points, k: int) -> Step:
    """A median needs whole columns, so the rows come into this process."""
    rows, weights = points.to_array(), weights_of(points)
    if points.weighted_count < points.count:
        rows, weights = rows[weights > 0], weights[weights > 0]
    local, (count, features) = already_scaled(rows, weights), rows.shape
    bin_count = min(count // (k * _LEAST_ROWS_PER_BIN) + 1, _MOST_BINS)
    ordered = np.sort(points.glance, axis=0)
    knots = ordered[np.arange(_STRETCHES + 1) * (len(ordered) - 1) // _STRETCHES].T.copy()
    bins = np.concatenate(local.map(_bins_of, knots, bin_count), axis=1)
    width = max(_VALUES_PER_TASK // count, 1)

    def step(centers: Floats) -> Floats:
        labels = np.concatenate([own.labels for own in local.blocks.map(updated_bounds, local.frame, centers, True)])
        medians = np.zeros((k, features + 1))
        parallel_map(
            lambda first: _fill_medians(rows, weights, labels, bins[first : first + width], bin_count, first, medians),
            range(0, features, width),
        )
        return medians

    return step


@kernel
def _bins_of(view: View, knots: Floats, bin_count: int) -> Integers:
    """By column and row. Each stretch between two of a column's knots has as many bins, of equal width."""
    count, features = view.rows.shape
    bins, tile = np.empty((features, count), np.int16), new_tile(knots, 1, features)
    slopes = np.empty((features, _STRETCHES), knots.dtype)
    for column in range(features):
        for knot in range(_STRETCHES):
            slopes[column, knot] = 1 / max(knots[column, knot + 1] - knots[column, knot], np.finfo(knots.dtype).tiny)
    _fill_bins(view, knots, slopes, (bin_count - 0.5) / _STRETCHES, tile, bins)
    return bins


@routine
def _fill_bins(view: View, knots: Floats, slopes: Floats, per_stretch: float, tile: Floats, bins: Integers) -> None:
    for first in range(0, len(view.rows), lanes(tile)):
        load_strip(view, None, first, len(view.rows), tile, 0)
        for column in range(len(bins)):
            value, passed = load(tile, 0, column), splat(tile, 0)
            for knot in range(_STRETCHES):
                passed += minimum(maximum((value - knots[column, knot]) * slopes[column, knot], 0), 1)
            write(passed * per_stretch, bins[column], first)


@kernel
def _fill_medians(
    rows: Floats, weights: Floats, labels: Integers, bins: Integers, bin_count: int, first: int, medians: Floats
) -> None:
    """Halfway between the two middle values where the weight splits evenly. A last 1 marks a cluster with rows."""
    k = len(medians)
    masses, wanted, targets = np.empty((k, bin_count)), np.empty((k, bin_count), np.bool_), np.empty((k, 2))
    picks, ends = np.empty(len(labels) + 1, np.uint32), np.empty(k + 1, np.int64)
    for column in range(len(bins)):
        _find_middle_bins(weights, labels, bins[column], masses, wanted, targets)
        picked = _pick(labels, bins[column], wanted, picks, ends)
        candidates = np.empty((picked, 2))
        for place in range(picked):
            row = picks[place]
            end = ends[labels[row]]
            candidates[end, 0], candidates[end, 1] = rows[row, first + column], weights[row]
            ends[labels[row]] += 1
        for cluster in range(k):
            start, stop = ends[cluster - 1] if cluster else 0, ends[cluster]
            if start < stop:
                lower, upper = targets[cluster, 0], targets[cluster, 1]
                medians[cluster, first + column] = _middle(candidates, start, stop, lower, upper)
                medians[cluster, -1] = 1


@routine
def _find_middle_bins(
    weights: Floats, labels: Integers, bins: Integers, masses: Floats, wanted: Flags, targets: Floats
) -> None:
    """Mark them as `wanted`. `targets` gets the weights to pass within them, up to the two middle values."""
    k, bin_count = masses.shape
    for cluster in range(k):
        for place in range(bin_count):
            masses[cluster, place] = 0
    for row in range(len(labels)):
        masses[np.uint32(labels[row]), np.uint16(bins[row])] += weights[row]
    for cluster in range(k):
        whole = passed = below = 0.0
        for place in range(bin_count):
            whole += masses[cluster, place]
        for place in range(bin_count):
            before, passed = passed, passed + masses[cluster, place]
            wanted[cluster, place] = passed > whole * _HALVES[0] and before <= whole * _HALVES[1]
            below = below if passed > whole * _HALVES[0] else passed
        targets[cluster, 0], targets[cluster, 1] = whole * _HALVES[0] - below, whole * _HALVES[1] - below


@routine
def _pick(labels: Integers, bins: Integers, wanted: Flags, picks: Integers, starts: Integers) -> int:
    """List the rows in wanted bins, and find where each cluster's would start in that list if it were sorted."""
    picked = 0
    for row in range(len(labels)):
        picks[np.uint64(picked)] = row
        picked += wanted[np.uint32(labels[row]), np.uint16(bins[row])]
    for cluster in range(len(starts)):
        starts[cluster] = 0
    for place in range(picked):
        starts[np.uint32(labels[picks[place]] + 1)] += 1
    for cluster in range(1, len(starts)):
        starts[cluster] += starts[cluster - 1]
    return picked


@routine
def _middle(pairs: Floats, start: int, stop: int, lower_target: float, upper_target: float) -> float:
    """Hoare's selection among the pairs of a value and its weight: the mean of the values that pass the targets."""
    above, state = np.inf, 1
    while True:
        # A small random generator, so that no order of the rows makes the pivots bad.
        state = (state * 48271 + 11) & 0x7FFFFFFF
        pivot = pairs[start + (state * (stop - start) >> 31), 0]
        less = equal = 0.0
        following = above
        for place in range(np.uint64(start), np.uint64(stop)):
            value, weight = pairs[place, 0], pairs[place, 1]
            less += weight if value < pivot else 0.0
            equal += weight if value == pivot else 0.0
            following = min(following, value if value > pivot else above)
        goes_down = less > lower_target and less > 0
        if not goes_down and (less + equal > lower_target or following == above):
            return float(pivot if less + equal > upper_target or following == np.inf else pivot / 2 + following / 2)
        kept = start
        for place in range(np.uint64(start), np.uint64(stop)):
            value, weight = pairs[place, 0], pairs[place, 1]
            pairs[np.uint64(kept), 0], pairs[np.uint64(kept), 1] = value, weight
            kept += value < pivot if goes_down else value > pivot
        stop = kept
        if goes_down:
            above = pivot
        else:
            lower_target, upper_target = lower_target - less - equal, upper_target - less - equal
