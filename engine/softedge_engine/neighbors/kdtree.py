"""A k-d tree whose leaves are strips. Node 1 is the root, and node i has the children 2i and 2i + 1."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.progress import report
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import LANES, as_tile
from softedge_engine.simd.vector import Pack, load, maximum, minimum, smallest, splat

_AXIS_SAMPLE = 24
"""Rows enough to tell a node's widest axis. A near miss costs little."""
_TASK_ROWS = 1 << 14
"""A subtree of this many rows is worth a thread."""
# A task of searching is long enough to be worth a thread, and short enough to stop soon even if it prunes nothing.
_LEAST_TASK_WORK, _MOST_TASK_WORK = 1 << 22, 1 << 32
_TASKS_WANTED = 8
STACK_DEPTH = 128
"""Nodes that a search can have waiting: at most two for each level."""


class KdTree(NamedTuple):
    """A point's slot is its place in `tile`. Spare slots repeat the last point."""

    tile: Floats
    low: Floats
    high: Floats
    """With `low`, each node's bounding box."""
    axes: Integers
    starts: Integers
    """Each node's first strip."""
    leaves: Integers
    """Each strip's node."""


def build(rows: Floats) -> tuple[KdTree, Integers]:
    """The tree, and the row in each slot."""
    count, features = rows.shape
    strips = -(-count // LANES)
    starts, stops = _spans(strips)
    order, axes, keys = np.arange(count), np.zeros(strips, np.int64), np.empty(count)
    split = partial(_split, rows, order, keys, starts, stops, axes)
    # Large nodes are split one at a time, and each smaller one all the way down, while its rows are in the cache.
    top_levels = (count // _TASK_ROWS).bit_length()
    for level, depth in enumerate([1] * top_levels + [strips.bit_length()]):
        parallel_map(partial(split, depth), range(1 << level, 2 << level))
    low, high = np.empty((2, 2 * strips, features))
    tree = KdTree(as_tile(rows, order), low, high, axes, starts, strips + np.argsort(starts[strips:]))
    _fit_boxes(tree)
    return tree, order


def in_tasks(tree: KdTree, queries: int, search: Callable[[int, int], None], pack: int = LANES) -> None:
    """Call `search(start, stop)` on all threads, for runs of whole packs that cover the queries."""
    work = tree.tile.size
    size = min(max(queries // _TASKS_WANTED, _LEAST_TASK_WORK // work), _MOST_TASK_WORK // work)
    size = (size // pack + 1) * pack

    def task(start: int) -> None:
        search(start, min(start + size, queries))
        report(start / queries)

    parallel_map(task, range(0, queries, size))


def least_below(tree: KdTree, values: Floats) -> Floats:
    """For each node, of values by slot, the spare slots included."""
    strips = len(tree.tile)
    least = np.zeros(2 * strips)
    least[tree.leaves] = values.reshape(strips, LANES).min(axis=1)
    for level in reversed(range(strips.bit_length())):
        nodes = np.arange(1 << level, min(2 << level, strips))
        least[nodes] = np.minimum(least[2 * nodes], least[2 * nodes + 1])
    return least


@inlined
def box_costs(tree: KdTree, node: int, tile: Floats, strip: int, manhattan: bool) -> Pack:
    """Squared Euclidean or Manhattan distances from a strip to the node's box."""
    total = splat(tile, 0)
    for feature in range(tile.shape[1]):
        value = load(tile, strip, feature)
        gap = value - minimum(maximum(value, tree.low[node, feature]), tree.high[node, feature])
        total = total + abs(gap) if manhattan else total + gap * gap
    return total


@kernel
def _spans(strips: int) -> tuple[Integers, Integers]:
    starts, stops = np.zeros(2 * strips, np.int64), np.zeros(2 * strips, np.int64)
    for node in range(2 * strips - 1, 0, -1):
        stops[node] = 1 if node >= strips else stops[2 * node] + stops[2 * node + 1]
    for node in range(2, 2 * strips):
        starts[node] = stops[node - 1] if node % 2 else starts[node // 2]
        stops[node] += starts[node]
    return starts, stops


@kernel
def _split(
    rows: Floats, order: Integers, keys: Floats, starts: Integers, stops: Integers, axes: Integers, depth: int, top: int
) -> None:
    """Split the node `top` and those below it, `depth` levels in all."""
    spreads = np.empty((2, rows.shape[1]))
    for level in range(depth):
        for node in range(top << level, min((top + 1) << level, len(axes))):
            start, stop = starts[node] * LANES, min(stops[node] * LANES, len(order))
            axis = axes[node] = _widest_axis(rows, order, start, stop, spreads)
            for place in range(np.uint64(start), np.uint64(stop)):
                keys[place] = rows[np.uint64(order[place]), np.uint64(axis)]
            _select(keys, order, start, stop, starts[2 * node + 1] * LANES)


@routine
def _widest_axis(rows: Floats, order: Integers, start: int, stop: int, sums: Floats) -> int:
    """The feature of largest variance in a sample."""
    features, widest, taken = rows.shape[1], 0, 0
    for feature in range(features):
        sums[0, feature] = sums[1, feature] = 0
    for place in range(start, stop, (stop - start) // _AXIS_SAMPLE + 1):
        row, pivot, taken = order[place], order[start], taken + 1
        for feature in range(features):
            value = rows[row, feature] - rows[pivot, feature]
            sums[0, feature] += value
            sums[1, feature] += value * value
    for feature in range(features):
        sums[1, feature] -= sums[0, feature] * sums[0, feature] / taken
        if sums[1, feature] > sums[1, widest]:
            widest = feature
    return widest


@routine
def _select(keys: Floats, order: Integers, start: int, stop: int, middle: int) -> None:
    """Rearrange both arrays so that no key before `middle` is above one after it (quickselect)."""
    scramble = start + stop
    while start < middle < stop:
        scramble = (scramble * 1103515245 + 12345) & 0x7FFFFFFF
        span = stop - start
        a, b, c = keys[start + scramble % span], keys[start + (scramble >> 7) % span], keys[middle]
        pivot = max(min(a, b), min(max(a, b), c))
        edge = _partition(keys, order, start, stop, pivot, False)
        if edge == start:
            start = _partition(keys, order, start, stop, pivot, True)
        elif edge < middle:
            start = edge
        else:
            stop = edge


@inlined
def _partition(keys: Floats, order: Integers, start: int, stop: int, pivot: float, with_equal: bool) -> int:
    edge = np.uint64(start)
    for place in range(np.uint64(start), np.uint64(stop)):
        # Swapping every time leaves the processor no branch to guess.
        key, row = keys[place], order[place]
        keys[place], order[place] = keys[edge], order[edge]
        keys[edge], order[edge] = key, row
        edge += np.uint64(key <= pivot if with_equal else key < pivot)
    return np.int64(edge)  # type: ignore[return-value]


@kernel
def _fit_boxes(tree: KdTree) -> None:
    tile, low, high = tree.tile, tree.low, tree.high
    for node in range(len(low) - 1, 0, -1):
        for feature in range(tile.shape[1]):
            if node >= len(tile):
                values = load(tile, tree.starts[node], feature)
                low[node, feature], high[node, feature] = smallest(values), -smallest(-values)
            else:
                low[node, feature] = min(low[2 * node, feature], low[2 * node + 1, feature])
                high[node, feature] = max(high[2 * node, feature], high[2 * node + 1, feature])
