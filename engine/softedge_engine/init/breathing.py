"""The automatic start: the best of a few seedings, improved by breathing (after Fritzke, 2020).

Moving single rows cannot carry a centre across a gap, and restarts rarely get every cluster right at once.
Breathing adds centres where the error is largest, and then removes those that are missed least.
"""

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from operator import attrgetter, itemgetter
from typing import TypeVar

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.robust import typical_distance
from softedge_engine.data.unique import distinct
from softedge_engine.init.kmeans_pp import TRIALS, seed
from softedge_engine.init.refine import POLISHED, ROUGH, SETTLED, Outcome, Refiner
from softedge_engine.init.swaps import far_cuts, halves, with_fewer, with_more
from softedge_engine.neighbors.nearest import gaps, nearest_in_block
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.progress import report
from softedge_engine.simd.tiles import plain_view

Item = TypeVar("Item")

_cost = attrgetter("cost")
_WORTH_A_THREAD = 100_000
"""Multiplications in a step, below which handing a try to a thread costs more than it saves."""
_FEW_ROWS = 300
"""With so few rows there are few optima, and tries that agree have found the best."""
_AGREEING_TRIES = 6
"""This many seldom end in the same poor optimum."""
_ROUGH_STEPS = 2
"""They take centres from single rows to the middle of their clusters."""
_RESTART_WORK = 2_000_000
"""Multiplications in one step of all restarts together, so that only cheap searches get many."""
_MOST_RESTARTS = 10
"""As many as a careful user of k-means++ asks for."""
_MOST_BREATHS = 60
"""In a round: a bound on the time. Most searches stop gaining long before."""
_CLUSTERS_PER_ROUND, _MOST_ROUNDS = 25, 3
"""A round of breaths that gain nothing tries about so many cuts. More clusters get more rounds, while those gain."""
_WORTHWHILE = 0.03
"""The least gain, as a share of an average cluster's cost, that earns another breath as deep."""
_RACED = SETTLED / 2
"""The tolerance of a lap. Rivals are close, so they must be nearer to rest than others before they are compared."""
_REMEMBERED = 20
"""The latest optima, by which a search judges whether it was close."""
_SAME_PLACE = 0.15
"""Of the gap to the next centre. Runs that stop short of one optimum end nearer to each other than this."""


class StartSearch:
    """Finds starts on scaled rows that fit in memory, of which at least k are distinct."""

    def __init__(self, rows: Floats, weights: Floats, random: np.random.Generator) -> None:
        self._dtype, self._random = rows.dtype, random
        self._unit = typical_distance(rows)
        self._rows, kind = _distinct_without_noise(rows, self._unit)
        relative = np.bincount(kind, weights) * (len(kind) / weights.sum())
        self._weights = relative.astype(np.float32) + np.float64(1e-30)
        self._refiner = Refiner(self._rows, self._weights)
        self._met: deque[tuple[float, Floats]] = deque(maxlen=_REMEMBERED)

    @property
    def distinct_count(self) -> int:
        return len(self._rows)

    def random_rows(self, k: int) -> Floats:
        chances = self._weights / self._weights.sum()
        return self._scaled(self._rows[self._random.choice(len(chances), k, replace=False, p=chances)])

    def seeding(self, k: int, manhattan: bool = False) -> Floats:
        chances = self._random.random((k, TRIALS))
        return self._scaled(seed(self._refiner.rows, self._weights, self._refiner.tile, chances, manhattan)[0])

    def rough(self, k: int) -> Floats:
        """One seeding, after a few steps."""
        return self._scaled(self._refiner.seeded(self._random.random((k, TRIALS)), _ROUGH_STEPS).centers)

    def restarts(self, k: int) -> int:
        """Small samples have shallow optima that only more tries find, and there tries are cheap."""
        return 1 if k == 1 else min(_RESTART_WORK // self._refiner.work(k) + 1, _MOST_RESTARTS)

    def best(self, k: int, restarts: int | None = None) -> Floats:
        best = self._tries(k, restarts or self.restarts(k))[0]
        # On so few rows seeding overlooks no group, so an optimum that many tries reach is as good as it gets.
        if len(self._rows) > _FEW_ROWS or sum(cost <= best.cost * 1.001 for cost, _ in self._met) < _AGREEING_TRIES:
            for round_ in range(min(k // _CLUSTERS_PER_ROUND + 1, _MOST_ROUNDS)):
                # Measured afresh, since rows lose sight of rivals that have long been at rest.
                before = self._refiner.resettle(best.labels, best.centers) if round_ else best
                best = self._breathe(before, math.ceil(math.sqrt(k)))
                if best is before:
                    break
        return self._polished(best)

    def was_close(self, k: int) -> bool:
        """Whether `best` met different optima of nearly equal cost, as it does when no k clusters stand out."""
        least, best = min(self._met, key=itemgetter(0))
        # Less than missing a cluster would cost, which in wide data is a small part of a cluster's noise.
        close = min(0.3, 16 / self._rows.shape[1]) / k
        return any(cost < least * (1 + close) and _differ(best, centers) for cost, centers in self._met)

    def rivals(self, k: int, tries: int, kept: int) -> list[Floats]:
        """The best few different optima of more tries."""
        found: list[Floats] = []
        for outcome in self._tries(k, tries):
            if len(found) < kept and all(_differ(outcome.centers, other) for other in found):
                found.append(outcome.centers)
        return [self._scaled(centers) for centers in found]

    def best_of(self, starts: list[Floats]) -> Floats:
        """Race starts from a smaller sample, dropping the worse half after each lap."""
        refiner, k = self._refiner, len(starts[0])
        field = self._each(lambda start: refiner.settle(start / np.float64(self._unit), tolerance=_RACED), starts, k)
        while len(field := sorted(field, key=_cost)[: max(len(field) // 2, 1)]) > 1:
            field = self._each(lambda last: refiner.resettle(last.labels, last.centers, tolerance=_RACED), field, k)
        return self._polished(self._breathe(field[0], 2))

    def _polished(self, outcome: Outcome) -> Floats:
        return self._scaled(self._refiner.resettle(outcome.labels, outcome.centers, tolerance=POLISHED).centers)

    def _tries(self, k: int, count: int) -> list[Outcome]:
        """Best first."""
        attempt = partial(self._refiner.seeded, tolerance=ROUGH if len(self._rows) > _FEW_ROWS else POLISHED)
        # The random numbers are drawn first, so threads change nothing.
        chances = list(self._random.random((max(count, 0), k, TRIALS)))
        outcomes = sorted(self._each(attempt, chances, k), key=_cost)
        self._met += [(outcome.cost, outcome.centers) for outcome in outcomes]
        return outcomes

    def _breathe(self, best: Outcome, depth: int) -> Outcome:
        k, refiner, cuts = len(best.centers), self._refiner, None
        deepest = depth = min(depth, k - 1, len(self._rows) - k)
        for breath in range(_MOST_BREATHS):
            if not deepest or not best.cost or depth < 0:
                break
            report(1 - depth / deepest)
            if breath % 3 == 1:
                sides, gains = far_cuts(refiner, best, self._random)
            else:
                sides, gains = cuts = cuts or halves(refiner, best, self._random)
            chosen = np.argsort(-gains, kind="stable")[: max(depth, 1)]
            # If this breath fails, other cuts get their turn.
            gains[chosen] /= 2
            outcome = with_fewer(refiner, with_more(refiner, best, chosen, sides), len(chosen)) or best
            self._met.append((outcome.cost, outcome.centers))
            if outcome.cost > best.cost * (1 - _WORTHWHILE / max(k, 30)):
                depth -= math.ceil(len(chosen) / 4)
            if outcome.cost < best.cost * (1 - 1e-6):
                best, cuts = outcome, None
        return best

    def _each(self, task: Callable[[Item], Outcome], items: list[Item], k: int) -> list[Outcome]:
        """Side by side where each is long enough to be worth handing over."""
        if self._refiner.work(k) > _WORTH_A_THREAD:
            return parallel_map(task, items)
        return [task(item) for item in items]

    def _scaled(self, centers: Floats) -> Floats:
        return (centers.astype(np.float64) * self._unit).astype(self._dtype)


def _differ(one: Floats, other: Floats) -> bool:
    """Whether two sets of centres are different optima."""
    return bool((np.sqrt(nearest_in_block(plain_view(one), other, False)[1]) > _SAME_PLACE * gaps(one)).any())


def _distinct_without_noise(rows: Floats, unit: float) -> tuple[Floats, Integers]:
    """The distinct rows over `unit`, and each row's place among them.

    They are float32 where that merges none. The same data in another unit then gives the same bits, and ties.
    """
    if max(rows.max(), -rows.min()) < 1e6 * np.float64(unit):
        single = np.multiply(rows, 1 / np.float64(unit), out=np.empty(rows.shape, np.float32), casting="same_kind")
        first, kind = distinct(single)
        if len(first) == len(rows):
            return single, kind
        if (rows[first[kind]] == rows).all():
            return single[first], kind
    first, kind = distinct(rows)
    return (rows[first] / np.float64(unit)).clip(-1e100, 1e100), kind
