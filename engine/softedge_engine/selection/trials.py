"""Try some k of a range, from coarse to fine, and score each on the same rows."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import Points
from softedge_engine.data.precomputed import Source
from softedge_engine.metrics.grouping import LEFT_OUT, group
from softedge_engine.progress import stage
from softedge_engine.selection.partitions import rows_of
from softedge_engine.selection.records import CurvePoint
from softedge_engine.selection.separation import PairSample, Separation
from softedge_engine.selection.strays import stray_clusters
from softedge_engine.selection.structure import Structure

SAMPLE_ROWS = 10_000
"""A search looks at this many rows, or more for a very high k."""
_SAMPLE_ROWS_PER_CLUSTER = 30
"""Enough to place each of the most centres."""
_PAIRED_ROWS, _PAIRED_SHARE = (1200, 2000), 0.4
"""Its silhouettes come from this share of them, within these bounds: pairs are its largest cost."""
_PAIRED_ROWS_PER_CLUSTER, _MOST_PAIRED_ROWS = 6, 6000
"""A silhouette needs several rows of each cluster, and costs the square of its rows."""
_PARSIMONY = 0.09
"""Twice the clusters must be 2^0.09 times as well separated, or 6% better. Without that, the silhouette of text
embeddings creeps up to the end of any range."""
_PARSIMONY_WITH_CATEGORIES = 0.2
"""As much again past ten clusters, since every combination of categories is a tight cluster, and no finding."""
_OVERFIT = 0.5
"""Small clusters are fitted to their own rows' noise, which adds about this over their size to the odds."""
TIED = 0.93
"""A merit above this share of the best is as good, given the noise of quick fits and sampled silhouettes."""
_WORTH_A_LOOK = 0.7
"""Between two k that are twice apart, a peak may hide if either has this share of the best merit."""
WEAK_SILHOUETTE = 0.25
"""Kaufman and Rousseeuw's mark of no structure."""
_HIGHEST_SCORE = 1 - 1e-9
"""Keeps the odds of a perfect silhouette finite."""
EVERY_K_UP_TO = 10
"""Among so few clusters, one more is a different answer."""
_NEAR = 1.5
"""No peak hides between two k within this ratio."""
_NEARLY = 0.9
"""A k so near the end of the range need not be tried as well as the end."""
ELBOW = 2
"""The least bend that counts as an elbow."""


class Clustering(NamedTuple):
    """One k's result, before it is scored."""

    labels: Integers
    """Of the sample's rows, from 0 up."""
    sizes: Integers
    sse: float | None
    flagged: float = 0.0
    silhouette: float | None = None
    """If it is known better than from the paired rows."""


class Trial(NamedTuple):
    point: CurvePoint
    labels: Integers
    sizes: Integers
    is_stray: Flags
    """For each cluster, whether it holds only a few rows."""
    shares: Floats
    """Of each other cluster, in the weight of all rows."""
    score: float
    """See `Separation`."""
    merit: float
    """The odds of the score, (b - a) / a, less what so many clusters gain by their number alone."""

    @property
    def k(self) -> int:
        return self.point.k

    @property
    def groups(self) -> int:
        return len(self.shares)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The sample of rows on which every k is judged."""

    positions: Integers
    rows: Floats | None
    """Scaled. None for precomputed distances."""
    weights: Floats
    metric: str
    pairs: PairSample
    paired_rows: int
    seed: int
    _structures: dict[int, Structure] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source, highest: int, seed: int) -> "Evidence":
        paired = _paired_rows(rows_of(source), highest)
        if not isinstance(source, Points):
            pairs = PairSample.of_distances(source.rows, paired, seed)
            return cls(np.arange(source.count), None, np.ones(source.count), source.metric, pairs, paired, seed)
        rows, weights, positions = source.sample(sample_size(highest), seed)
        pairs = PairSample.of_rows(rows, weights, source.metric, paired, seed)
        return cls(positions, rows, weights, source.metric, pairs, paired, seed)

    def trial(self, k: int, found: Clustering) -> Trial:
        grouping = group(found.labels, self.weights)
        is_stray = stray_clusters(grouping.masses / grouping.unit)
        separation = self.pairs.separation(grouping.codes, is_stray)
        silhouette = separation.silhouette if separation and found.silhouette is None else found.silhouette
        shares = grouping.masses[~is_stray] / grouping.masses.sum()
        point = CurvePoint(k, found.sse, silhouette, found.flagged)
        labels = grouping.codes.astype(np.min_scalar_type(-len(is_stray)))
        score = self._score(k, separation, grouping.codes, is_stray)
        merit = self._discounted(score / (1 - score), k) if len(shares) > 1 else -math.inf
        return Trial(point, labels, found.sizes, is_stray, shares, score, merit)

    def _score(self, k: int, separation: Separation | None, labels: Integers, is_stray: Flags) -> float:
        """The levels of a category are tight clusters and no finding, so many clusters must show in the numbers."""
        score = min(separation.score, _HIGHEST_SCORE) if separation else 0.0
        if k <= EVERY_K_UP_TO or score <= WEAK_SILHOUETTE or not self._pairs_of_numbers:
            return score
        in_numbers = self._pairs_of_numbers.separation(labels, is_stray)
        return min(score, max(in_numbers.score if in_numbers else 0.0, WEAK_SILHOUETTE))

    def _discounted(self, odds: float, k: int) -> float:
        chance = _OVERFIT * max(k - EVERY_K_UP_TO, 0) / len(self.positions)
        extra = max(k / EVERY_K_UP_TO, 1) ** _PARSIMONY_WITH_CATEGORIES if self.has_categories else 1
        return float((odds - chance) / (k**_PARSIMONY * extra))

    @cached_property
    def _values(self) -> Integers:
        """How many values each feature takes: 1, 2, or 3 for more."""
        rows = np.zeros((1, 1)) if self.rows is None else self.rows[self.pairs.places]
        low, high = rows.min(axis=0), rows.max(axis=0)
        return np.asarray(1 + (low < high) + ((low < rows) & (rows < high)).any(axis=0))

    @cached_property
    def has_categories(self) -> bool:
        return 2 in self._values

    @cached_property
    def _pairs_of_numbers(self) -> PairSample | None:
        """Without the categories, if the rows have both."""
        if self.rows is None or not self.has_categories or not (is_number := self._values > 2).any():
            return None
        numbers = self.rows.compress(is_number, 1)
        return PairSample.of_rows(numbers, self.weights, self.metric, self.paired_rows, self.seed)

    def structure(self, trial: Trial) -> Structure | None:
        """Of the clusters that are no strays. Precomputed distances have none."""
        if self.rows is not None and trial.k not in self._structures:
            grouping = group(np.where(trial.is_stray[trial.labels], LEFT_OUT, trial.labels), self.weights)
            self._structures[trial.k] = Structure(self.rows, grouping, self.metric)
        return self._structures.get(trial.k)


def search_memory(rows: int, features: int, highest: int) -> int:
    """The most bytes that choosing among k up to `highest` takes, beyond any fits of all rows.

    >>> search_memory(10**6, 8, 300) < 100e6
    True
    """
    sample = min(rows, sample_size(highest))
    paired = min(sample, _paired_rows(rows, highest))
    # The distances with and without categories; copies of the sample; labels for each k.
    return 16 * paired**2 + sample * (48 * features + 2 * highest + 200)


def _paired_rows(rows: int, highest: int) -> int:
    usual = int(np.clip(_PAIRED_SHARE * rows, *_PAIRED_ROWS))
    return min(max(usual, _PAIRED_ROWS_PER_CLUSTER * highest), _MOST_PAIRED_ROWS)


def sample_size(highest: int) -> int:
    return max(SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * highest)


def grid(ks: range) -> list[int]:
    """Every small k, then doublings, and the last."""
    found = [ks[0]]
    while found[-1] < ks[-1]:
        k = found[-1]
        found.append(k + 1 if k < EVERY_K_UP_TO else 2 * k if 2 * k < _NEARLY * ks[-1] else ks[-1])
    return found


def search(attempt: Callable[[int], Trial | None], first: list[int], ks: range, beyond: range) -> dict[int, Trial]:
    """Try `first`, and then halve the promising gaps among `ks` until none is left.

    `attempt` gives None where the rows are too few for a k, and so for any higher one. The k `beyond` the range
    are tried if its end is promising, so that an elbow can show there.
    """
    trials: dict[int, Trial] = {}
    for done, k in enumerate(first):
        with stage("trying each k", 0.8 * done / len(first), 0.8 * (done + 1) / len(first)):
            if (trial := attempt(k)) is None:
                break
            trials[k] = trial
    with stage("trying each k", 0.8, 0.8):
        while untried := _promising(trials, ks, beyond) - trials.keys():
            trials |= {k: trial for k in sorted(untried) if (trial := attempt(k))}
            if not trials.keys() >= untried:
                break
    return dict(sorted(trials.items()))


def _promising(trials: Mapping[int, Trial], ks: range, beyond: range) -> set[int]:
    """The middles of the wide gaps beside a good k. Then those of all gaps beside the best k or an elbow past it."""
    tried = [trials[k] for k in sorted(trials) if k in ks]
    gaps = [(low.k, high.k) for low, high in pairwise(tried)]
    best = max(tried, key=attrgetter("merit"))
    good = {trial.k for trial in tried if trial.merit >= _WORTH_A_LOOK * best.merit}
    if wide := {(low + high) // 2 for low, high in gaps if high > max(_NEAR * low, low + 1) and good & {low, high}}:
        return wide
    exact = {k for k, sharpness in bends(trials).items() if k >= best.k and sharpness >= ELBOW}
    if not exact and (flat := plateau(tried)):
        return {flat.choice}
    exact.add(best.k)
    reaches_end = ks[-1] in exact or ks[-1] - 1 in trials
    return {(low + high) // 2 for low, high in gaps if exact & {low, high}} | set(beyond if reaches_end else ())


class Plateau(NamedTuple):
    low: int
    high: int

    @property
    def choice(self) -> int:
        """A little past the middle, since merging two groups does more harm than splitting one."""
        return (2 * self.low + 3 * self.high) // 5


def plateau(trials: Collection[Trial]) -> Plateau | None:
    """The k that tie with the best, if those are large and stretch over a doubling."""
    best = max(trials, key=attrgetter("merit"))
    tied = [trial.k for trial in trials if trial.merit >= TIED * best.merit and trial.k > EVERY_K_UP_TO]
    return Plateau(min(tied), max(tied)) if best.k in tied and max(tied) >= 2 * min(tied) else None


def bends(trials: Mapping[int, Trial]) -> dict[int, float]:
    """For each k, the SSE's gentlest fall into it over its steepest fall out of it.

    Taking the extremes over all other k keeps one poor fit from making an elbow next to it.
    """
    ks = sorted(k for k, trial in trials.items() if trial.point.sse is not None)
    errors, steps = np.array([trials[k].point.sse for k in ks]), np.subtract.outer(ks, ks)
    slopes = (errors - errors[:, None]) / np.where(steps, steps, 1)
    into, out = slopes.min(1, initial=np.inf, where=steps > 0), slopes.max(1, initial=0, where=steps < 0)
    return {
        k: 0 if not 0 < before < math.inf else before / after if after > 0 else 0 if error else math.inf
        for k, error, before, after in zip(ks, errors.tolist(), into.tolist(), out.tolist(), strict=True)
    }
