"""The automatic start: the best of a few seedings, improved by breathing (after Fritzke, 2020).

Lloyd's steps cannot carry a centre across a gap, and restarts rarely get every cluster right at once.
Breathing adds centres where the error is largest, and then removes those that are missed least.
"""

import math

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.centers.nearest import Nearest, distances_between, nearest
from softedge_engine.distinct import distinct
from softedge_engine.points import already_scaled
from softedge_engine.progress import report
from softedge_engine.space import typical_distance
from softedge_engine.start.seeding import Seeder
from softedge_engine.start.settle import polish, settle

_RESTART_WORK = 2_000_000
_MOST_RESTARTS = 10
_MOST_BREATHS = 60
_WORTHWHILE = 1 - 1e-3


class Search:
    """Finds starts on scaled rows that fit in memory, of which at least k are distinct."""

    def __init__(self, rows: Floats, weights: Floats, random: np.random.Generator) -> None:
        self._dtype, self._random = rows.dtype, random
        self._unit = typical_distance(rows)
        first, kind = distinct(rows)
        self._rows = _without_rounding_noise(rows[first] / np.float64(self._unit))
        self._weights = (np.bincount(kind, weights) / weights.mean()).astype(np.float32).astype(np.float64) + 1e-30
        self._sample = already_scaled(self._rows, self._weights)
        self._seeder = Seeder(self._rows, self._weights)

    @property
    def distinct_count(self) -> int:
        return len(self._rows)

    def random_rows(self, k: int) -> Floats:
        chances = self._weights / self._weights.sum()
        return self._scaled(self._rows[self._random.choice(len(chances), k, replace=False, p=chances)])

    def seeding(self, k: int, manhattan: bool = False) -> Floats:
        return self._scaled(self._seeder.draw(k, self._random, manhattan)[0])

    def rough(self, k: int) -> Floats:
        """One seeding, settled."""
        centers, cost = self._seeder.draw(k, self._random)
        return self._scaled(settle(self._sample, centers, 10 * self._threshold(cost)))

    def restarts(self, k: int) -> int:
        """Small samples have shallow optima that only more tries find, and there tries are cheap."""
        work = len(self._rows) * k * (self._rows.shape[1] + 8)
        return 1 if k == 1 else min(_RESTART_WORK // work + 1, _MOST_RESTARTS)

    def best(self, k: int, restarts: int | None = None) -> Floats:
        tries = []
        for _ in range(restarts or self.restarts(k)):
            centers, cost = self._seeder.draw(k, self._random)
            tries.append(self._polished(settle(self._sample, centers, self._threshold(cost))))
        centers, cost = min(tries, key=lambda outcome: outcome[1])
        return self._scaled(self._breathe(centers, cost))

    def _breathe(self, centers: Floats, cost: float) -> Floats:
        k, start = len(centers), centers
        deepest = depth = min(math.ceil(math.sqrt(k)), k - 1, len(self._rows) - k)
        found = nearest(self._sample, centers)
        for breath in range(_MOST_BREATHS):
            if not deepest or not cost or depth < 0:
                break
            report(1 - depth / deepest)
            count = max(depth, 1)
            threshold = self._threshold(cost)
            crowded = settle(self._sample, self._with_more(centers, found, count, breath % 2 == 0), threshold)
            thinned = settle(self._sample, self._with_fewer(crowded, count), threshold)
            outcome = nearest(self._sample, thinned)
            new_cost = float(outcome.best @ self._weights)
            if new_cost > cost * _WORTHWHILE:
                depth -= math.ceil(count / 4)
            if new_cost < cost:
                centers, cost, found = thinned, new_cost, outcome
        return centers if centers is start else self._polished(centers)[0]

    def _with_more(self, centers: Floats, found: Nearest, count: int, on_rows: bool) -> Floats:
        """Add a centre to each of the worst clusters: on a far row, or so as to halve the cluster towards one."""
        errors = found.best * self._weights
        worst = np.argsort(-np.bincount(found.labels, errors, len(centers)), kind="stable")[:count]
        tickets = (
            errors * (found.best / found.best.max() if on_rows else 1) / self._random.exponential(size=len(errors))
        )
        far = self._rows[[np.argmax(tickets * (found.labels == cluster)) for cluster in worst]]
        return np.concatenate([centers, far if on_rows else centers[worst] + (far - centers[worst]) / 64])

    def _with_fewer(self, centers: Floats, count: int) -> Floats:
        """Remove the centres that are missed least, but never two neighbours: each may be why the other is not."""
        found = nearest(self._sample, centers)
        masses = np.bincount(found.labels, self._weights, len(centers))
        between = distances_between(centers, centers).astype(np.float64) ** 2
        np.fill_diagonal(between, np.inf)
        partners = between.argmin(axis=1)
        # Either its rows scatter to their second centres, or it merges with its neighbour.
        losses = np.minimum(
            np.bincount(found.labels, (found.second - found.best) * self._weights, len(centers)),
            between.min(axis=1) * masses * masses[partners] / (masses + masses[partners] + 1e-300),
        )
        kept = np.ones(len(centers), bool)
        for _ in range(count):
            cheapest = np.flatnonzero(kept)[np.argmin(losses[kept])]
            kept[cheapest] = False
            losses[partners[cheapest]] = np.inf
        return centers[kept]

    def _polished(self, centers: Floats) -> tuple[Floats, float]:
        return polish(self._sample, self._rows, self._weights, centers)

    def _threshold(self, cost: float) -> float:
        return 0.02 * math.sqrt(cost / self._weights.sum())

    def _scaled(self, centers: Floats) -> Floats:
        return (centers.astype(np.float64) * self._unit).astype(self._dtype)


def _without_rounding_noise(rows: Floats) -> Floats:
    """float32, where that merges no rows. The same data in another unit then gives the same bits, and ties."""
    if np.abs(rows).max() < 1e6 and len(distinct(single := rows.astype(np.float32)).first) == len(rows):
        return single
    return rows.clip(-1e100, 1e100)
