"""Every row's mean distance to its own cluster and to the nearest other, from all pairs of rows.

The blocks are refilled in cluster order and cut into runs. In each round a few runs visit the blocks, and
each is tallied against itself and the runs before it. So each pair is measured once, memory is linear in the
rows for any number of clusters, and the caller holds only the rows that are on their way.
"""

import math
from itertools import chain, pairwise, product
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers, frozen
from softedge_engine.data.points import Points
from softedge_engine.data.sampling import take
from softedge_engine.data.scaling import Space
from softedge_engine.metrics.grouping import Grouping
from softedge_engine.metrics.pair_sums import ENDS_EARLIER_CLUSTER, NEAREST, OWN, TAIL, Run, merge_sums, sum_distances
from softedge_engine.parallel.blocks import Block, Blocks, Each
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.progress import report

# The square root and the sums cost about as much as this many features.
_FEATURES_PER_PAIR = 16
# A pair of runs is worth handing to a thread, yet ends soon enough for a cancellation.
_TASK_WORK = (2**24, 2**31)
_RUNS_WANTED = 16
_MOST_RUN_ROWS = 4096
"""Keeps a pair of runs in the processor's cache."""
_RUN_MULTIPLE = 64
"""The widest pack, so that no strip but the last has spare lanes."""
_TASKS_PER_ROUND = 256
"""Bounds the partial sums that wait to be added."""
_TRAVELLING_VALUES = 1 << 20
"""Bounds the rows that are copied, or sent to Dask workers, at a time."""


class MeanDistances(NamedTuple):
    """One entry per row, undefined where the row is left out. The mean to its own cluster includes the row."""

    own: Floats
    nearest: Floats


class _Meeting(NamedTuple):
    host: Run
    visitor: Run
    by_host: Floats
    by_visitor: Floats
    extremes: Floats


def pair_work(count: int, others: int, features: int) -> int:
    """The cost of measuring `count` rows against `others`, in features. A core does some 5e10 a second."""
    return count * others * (features + _FEATURES_PER_PAIR)


def most_paired(work: int, features: int) -> int:
    """How many rows `work` can measure against as many others."""
    return math.isqrt(work // pair_work(1, 1, features))


def all_pairs(points: Points, grouping: Grouping, with_extremes: bool = False) -> tuple[MeanDistances, Floats]:
    """The means and, if wanted, the least distance between two clusters and the largest within one."""
    order = grouping.order()
    blocks = _reordered(points, order)
    by_block = _runs(blocks, grouping, order)
    runs = [run for part in by_block for run in part]
    heads = {run.start: int(run.codes[0]) if run.start and ENDS_EARLIER_CLUSTER in run.endings else -1 for run in runs}
    means = np.zeros((TAIL + 1, len(order)))
    means[NEAREST] = np.inf
    gap, width = np.inf, 0.0
    step = max(min(_TASKS_PER_ROUND // len(runs), _TRAVELLING_VALUES // (len(runs[0].codes) * points.features)), 1)
    for first in range(0, len(runs), step):
        visitors = runs[first : first + step]
        report((visitors[0].start / len(order)) ** 2)
        rows = np.concatenate(blocks.map(_between, visitors[0].start, visitors[-1].start + len(visitors[-1].codes)))
        parts = blocks.map(_receive, Each(by_block), visitors, rows, points.metric == "manhattan", with_extremes)
        for host, visitor, by_host, by_visitor, extremes in chain.from_iterable(parts):
            merge_sums(by_visitor, visitor, heads[host.start], means)
            if host.start < visitor.start:
                merge_sums(by_host, host, heads[visitor.start], means)
            if with_extremes:
                gap, width = min(gap, extremes[0]), max(width, extremes[1])
    result = MeanDistances(np.zeros(points.count), np.zeros(points.count))
    result.own[order], result.nearest[order] = means[OWN], means[NEAREST]
    return result, np.array([gap, width])


def _reordered(points: Points, order: Integers) -> Blocks:
    """Blocks that start with these rows, scaled. What follows them is never read."""
    blocks, edges = points.blocks, points.blocks.edges
    step = (_TRAVELLING_VALUES // (edges[1] * points.features) + 1) * edges[1]
    padded = np.concatenate([order, np.zeros(points.count - len(order), order.dtype)])
    for first in range(0, len(order), step):
        rows = take(points.blocks, padded[first : first + step])
        parts = [rows[max(start - first, 0) : max(stop - first, 0)] for start, stop in pairwise(edges)]
        blocks = blocks.derive(_refill, Each(parts), points.space)
    return blocks


def _refill(block: Block, rows: Floats, space: Space) -> Block:
    return block._replace(rows=frozen(space.apply(rows)), memo={}) if len(rows) else block


def _between(block: Block, start: int, stop: int) -> Floats:
    return block.rows[max(start - block.start, 0) : max(stop - block.start, 0)]


def _runs(blocks: Blocks, grouping: Grouping, order: Integers) -> list[list[Run]]:
    """Each block's runs."""
    codes, ends = grouping.codes[order], grouping.sizes.cumsum()
    shares = (grouping.weights[order] / grouping.masses[codes]).astype(blocks.dtype)
    endings = np.zeros(len(order), np.int8)
    endings[ends - 1] = 1
    least, most = (most_paired(work, blocks.features) + 1 for work in _TASK_WORK)
    wanted = min(max(len(order) // _RUNS_WANTED, least), most, _MOST_RUN_ROWS)

    def run(start: int, stop: int) -> Run:
        if start and codes[start - 1] == codes[start] and ends[codes[start]] <= stop:
            endings[ends[codes[start]] - 1] = ENDS_EARLIER_CLUSTER
        return Run(start, codes[start:stop], shares[start:stop], endings[start:stop])

    def cut(start: int, stop: int) -> list[Run]:
        pieces = max(round((stop - start) / wanted), 1)
        step = ((stop - start - 1) // pieces // _RUN_MULTIPLE + 1) * _RUN_MULTIPLE
        return [run(first, min(first + step, stop)) for first in range(start, stop, step)]

    return [cut(start, min(stop, len(order))) if start < len(order) else [] for start, stop in pairwise(blocks.edges)]


def _receive(
    block: Block, hosts: list[Run], visitors: list[Run], visiting: Floats, manhattan: bool, with_extremes: bool
) -> list[_Meeting]:
    def meet(pair: tuple[Run, Run]) -> _Meeting:
        host, visitor = pair
        rows = block.rows[host.start - block.start :][: len(host.codes)]
        others = frozen(visiting[visitor.start - visitors[0].start :][: len(visitor.codes)])
        extremes = np.array([np.inf, 0.0] if with_extremes else [])
        return _Meeting(*pair, *sum_distances(rows, host, others, visitor, manhattan, extremes), extremes)

    # Blocks are sized for linear work, and are too few here to keep the threads busy.
    return parallel_map(meet, [pair for pair in product(hosts, visitors) if pair[0].start <= pair[1].start])
