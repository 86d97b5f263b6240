"""The automatic start: the best of a few seedings, improved by breathing (after Fritzke, 2020).

Lloyd's steps cannot carry a centre across a gap, and restarts rarely get every cluster right at once.
Breathing adds centres where the error is largest, and then removes those that are missed least.
"""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import TypeVar

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.robust import typical_distance
from softedge_engine.data.unique import distinct
from softedge_engine.init.kmeans_pp import Seeder, chances_for
from softedge_engine.init.refine import Outcome, Refiner
from softedge_engine.init.split import halves
from softedge_engine.neighbors.pairs import nearest_two
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.progress import report

Item = TypeVar("Item")

_cost = attrgetter("cost")
_WORTH_A_THREAD = 100_000
"""Multiplications in a step, below which handing a try to a thread costs more than it saves."""
_FEW_ROWS = 300
"""With so few rows there are few optima, and tries that agree have found the best."""
_AGREEING_TRIES = 6
"""This many seldom end in the same poor optimum."""
_POLISHED = 3
"""Hartigan's method gains little, so it can only reorder the best few tries."""
_SWEEPS = 6
"""Of Hartigan's method. The first few bring nearly all of its gain."""
_RESTART_WORK = 2_000_000
"""Multiplications in one step of all restarts together, so that only cheap searches get many."""
_MOST_RESTARTS = 10
"""As many as a careful user of k-means++ asks for."""
_MOST_BREATHS = 60
"""A bound on the time. Most searches stop gaining long before."""
_WORTHWHILE = 0.03
"""The least gain, as a share of an average cluster's cost, that earns another breath as deep."""


class StartSearch:
    """Finds starts on scaled rows that fit in memory, of which at least k are distinct."""

    def __init__(self, rows: Floats, weights: Floats, random: np.random.Generator) -> None:
        self._dtype, self._random = rows.dtype, random
        self._unit = typical_distance(rows)
        self._rows, kind = _distinct_without_noise(rows, self._unit)
        self._weights = (np.bincount(kind, weights) * (len(kind) / weights.sum())).astype(np.float32) + np.float64(
            1e-30
        )
        self._total_weight = float(self._weights.sum())
        self._refiner = Refiner(self._rows, self._weights)
        self._costs: list[float] = []
        self._seeder = Seeder(self._rows, self._weights)

    @property
    def distinct_count(self) -> int:
        return len(self._rows)

    def random_rows(self, k: int) -> Floats:
        chances = self._weights / self._total_weight
        return self._scaled(self._rows[self._random.choice(len(chances), k, replace=False, p=chances)])

    def seeding(self, k: int, manhattan: bool = False) -> Floats:
        return self._scaled(self._seeder.seed(chances_for(k, self._random, 1)[0], manhattan)[0])

    def rough(self, k: int) -> Floats:
        """One seeding, settled."""
        centers, cost = self._seeder.seed(chances_for(k, self._random, 1)[0])
        return self._scaled(self._refiner.lloyd(centers, 10 * self._threshold(cost)).centers)

    def restarts(self, k: int) -> int:
        """Small samples have shallow optima that only more tries find, and there tries are cheap."""
        return 1 if k == 1 else min(_RESTART_WORK // self._refiner.work(k) + 1, _MOST_RESTARTS)

    def best(self, k: int, restarts: int | None = None) -> Floats:
        tries = self._tries(k, restarts or self.restarts(k))
        best = min((self._refiner.hartigan(outcome, _SWEEPS) for outcome in tries[:_POLISHED]), key=_cost)
        # On so few rows seeding overlooks no group, so an optimum that many tries reach is as good as it gets.
        if len(self._rows) > _FEW_ROWS or sum(cost <= best.cost * 1.001 for cost in self._costs) < _AGREEING_TRIES:
            best = self._breathe(best, math.ceil(math.sqrt(k)))
        return self._scaled(best.centers)

    def was_close(self, k: int) -> bool:
        """Whether `best` met different optima of nearly equal cost, as it does when no k clusters stand out."""
        least = min(self._costs)
        # Less than missing a cluster would cost, which in wide data is a small part of a cluster's noise.
        close = min(0.3, 16 / self._rows.shape[1]) / k
        return any(least * (1 + 1e-5) < cost < least * (1 + close) for cost in self._costs)

    def rivals(self, k: int, tries: int, kept: int) -> list[Floats]:
        """The best few different optima of more tries."""
        return [self._scaled(outcome.centers) for outcome in self._tries(k, tries)[:kept]]

    def best_of(self, starts: list[Floats]) -> Floats:
        """Race starts from a smaller sample, dropping the worse half after each lap."""

        def lap(outcome: Outcome) -> Outcome:
            return self._refiner.lloyd(outcome.centers, self._threshold(outcome.cost) / 8)

        field = [self._refiner.outcome((start / np.float64(self._unit)).astype(self._rows.dtype)) for start in starts]
        while len(field) > 1:
            laps = self._each(lap, field, len(starts[0]))
            field = sorted(laps, key=_cost)[: len(field) // 2]
        return self._scaled(self._refiner.hartigan(self._breathe(field[0], 2), 10 * _SWEEPS).centers)

    def _tries(self, k: int, count: int) -> list[Outcome]:
        """The different optima reached, best first."""

        def attempt(chances: Floats) -> Outcome:
            centers, cost = self._seeder.seed(chances)
            return self._refiner.lloyd(centers, self._threshold(cost))

        outcomes = sorted(self._each(attempt, list(chances_for(k, self._random, max(count, 0))), k), key=_cost)
        self._costs += [outcome.cost for outcome in outcomes]
        return list({f"{outcome.cost:.5e}": outcome for outcome in outcomes}.values())

    def _breathe(self, best: Outcome, depth: int) -> Outcome:
        k, first, refiner = len(best.centers), best, self._refiner
        deepest = depth = min(depth, k - 1, len(self._rows) - k)
        for breath in range(_MOST_BREATHS):
            if not deepest or not best.cost or depth < 0:
                break
            report(1 - depth / deepest)
            count, threshold = max(depth, 1), self._threshold(best.cost)
            crowded = refiner.lloyd(
                (self._with_far_rows if breath % 3 == 1 else self._with_halves)(best, count), threshold
            )
            outcome = refiner.lloyd(self._with_fewer(crowded, count), threshold)
            self._costs.append(outcome.cost)
            if outcome.cost > best.cost * (1 - _WORTHWHILE / max(k, 30)):
                depth -= math.ceil(count / 4)
            best = min(best, outcome, key=_cost)
        return best if best is first else refiner.hartigan(best, _SWEEPS)

    def _with_halves(self, outcome: Outcome, count: int) -> Floats:
        """Cut in two the clusters that gain most by it."""
        _, centers, found = outcome
        axes = self._far_rows(outcome) - centers
        pairs, gains = halves(self._refiner.view, found.labels, centers, axes)
        order = np.argsort(-gains, kind="stable")
        return np.concatenate([centers[order[count:]], *pairs[order[:count]]])

    def _with_far_rows(self, outcome: Outcome, count: int) -> Floats:
        """Add a centre on a far row of each of the worst clusters, for groups too small to tilt an axis."""
        _, centers, found = outcome
        errors = np.bincount(found.labels, found.best * self._weights, len(centers))
        return np.concatenate([centers, self._far_rows(outcome)[np.argsort(-errors, kind="stable")[:count]]])

    def _far_rows(self, outcome: Outcome) -> Floats:
        """One from each cluster, drawn by the fourth power of its distance."""
        _, centers, (labels, best, _second) = outcome
        tickets = self._weights * (best / best.max()) ** 2 / self._random.exponential(size=len(best))
        highest, winners = np.zeros(len(centers)), np.zeros(len(centers), np.int64)
        np.maximum.at(highest, labels, tickets)
        places = np.flatnonzero(tickets == highest[labels])
        winners[labels[places]] = places
        return self._rows[winners]

    def _with_fewer(self, outcome: Outcome, count: int) -> Floats:
        """Remove the centres that are missed least, but never two neighbours: each may be why the other is not."""
        _, centers, found = outcome
        masses = np.bincount(found.labels, self._weights, len(centers))
        (_, partners), (_, between) = nearest_two(centers, centers)
        # Either its rows scatter to their second centres, or it merges with its neighbour.
        losses = np.minimum(
            np.bincount(found.labels, (found.second - found.best) * self._weights, len(centers)),
            between**2 * masses * masses[partners] / (masses + masses[partners] + 1e-300),
        )
        kept = np.ones(len(centers), bool)
        for _ in range(count):
            cheapest = np.flatnonzero(kept)[np.argmin(losses[kept])]
            kept[cheapest] = False
            losses[partners[cheapest]] = np.inf
        return centers[kept]

    def _each(self, task: Callable[[Item], Outcome], items: list[Item], k: int) -> list[Outcome]:
        """Side by side where each is one thread's work, and long enough to be worth handing over."""
        if self._refiner.is_small(k) and self._refiner.work(k) > _WORTH_A_THREAD:
            return parallel_map(task, items)
        return [task(item) for item in items]

    def _threshold(self, cost: float) -> float:
        return 0.02 * math.sqrt(cost / self._total_weight)

    def _scaled(self, centers: Floats) -> Floats:
        return (centers.astype(np.float64) * self._unit).astype(self._dtype)


def _distinct_without_noise(rows: Floats, unit: float) -> tuple[Floats, Integers]:
    """The distinct rows over `unit`, and each row's place among them.

    They are float32 where that merges none. The same data in another unit then gives the same bits, and ties.
    """
    scaled = rows / np.float64(unit)
    if max(scaled.max(), -scaled.min()) < 1e6:
        first, kind = distinct(single := scaled.astype(np.float32))
        if len(first) == len(rows):
            return single, kind
        if (rows[first[kind]] == rows).all():
            return single[first], kind
    first, kind = distinct(rows)
    return scaled[first].clip(-1e100, 1e100), kind
