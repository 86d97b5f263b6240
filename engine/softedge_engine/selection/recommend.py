"""From the trials of a range to one k, the reason for it, and a shortlist."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from softedge_engine.selection.records import Candidate
from softedge_engine.selection.trials import (
    ELBOW,
    EVERY_K_UP_TO,
    TIED,
    WEAK_SILHOUETTE,
    Evidence,
    Trial,
    bends,
    plateau,
)

_SHORTLIST = 3
"""As many as a reader will compare."""

_CLEARLY_OTHER = 1.2
"""Two k within this ratio give much the same clusters, so only the better is listed."""
_SHARP_ELBOW = 4
"""A bend that smooth data does not show."""
_DIP = 0.85
"""Two peaks of merit are distinct if it sinks between them to this share of the lower."""
_LEAST_SCORE_AT_ELBOW = 0.1
"""Below this, an elbow only marks the k at which each repeated value has a cluster."""
_CLEAR_CONTRAST = 2
"""Clusters with this many times the silhouette of even rows are more than the parts of a long mass."""
_LEAST_FINER_MERIT, _LEAST_FINER_SIZE = 0.5, 40
"""A finer peak needs this share of the merit of true clusters, and so many rows to each that chance made none."""
_FINER_GAIN = 0.3
"""Up to ten clusters, the merit of a long mass falls about as this power of k."""
_SEGMENTS, _LEAST_SEGMENT = range(3, 9), 0.02
"""What people can use where the data has no clusters: more than high and low, few enough to name, and none tiny."""
_EQUAL_SEGMENTS = 0.96
"""A merit above this share of the best differs from it by little more than the noise of the sample."""


class Advice(NamedTuple):
    candidates: tuple[Candidate, ...]
    """The recommended k is the first."""
    elbow: int | None
    has_clusters: bool


def recommend(trials: Mapping[int, Trial], ks: range, evidence: Evidence) -> Advice:
    """`trials` may reach past each end of `ks`, so that an elbow can show there."""
    in_range = [trial for k, trial in trials.items() if k in ks]
    ranked = sorted((trial for trial in in_range if trial.groups > 1), key=attrgetter("merit"), reverse=True)
    elbows = {k: bend for k, bend in bends(trials).items() if k in ks and bend >= ELBOW and trials[k].groups > 1}
    if not ranked:
        return Advice(_without_clusters(in_range, ranked), None, False)
    # Gaps part any two categories, so among them gaps prove less.
    least_bend = _SHARP_ELBOW if evidence.has_categories else ELBOW
    for trial in sorted(ranked, key=attrgetter("k"), reverse=True):
        if trial.k > ranked[0].k and elbows.get(trial.k, 0) >= least_bend and _is_parted(trial, evidence):
            reason = (
                f"{_lead(ranked)}, but its clusters hold smaller ones: the SSE has an elbow at k = {trial.k}"
                f"{_figure(trial)}, where a gap parts each cluster from its nearest."
            )
            return Advice(_shortlist(trial, reason, _peaks_first(ranked)), trial.k, True)
    best, reason = _best(ranked, elbows)
    has_clusters = _has_clusters(best, evidence)
    # Many groups in an even pattern look like one mass until each has a cluster, and the discount may hide that k.
    finest = max(ranked, key=attrgetter("score"))
    if not has_clusters and finest.k > best.k and finest.k in elbows and _has_clusters(finest, evidence):
        best, reason = finest, _lead([finest, *ranked])
    elif finer := _finer_peak(best, has_clusters, in_range, evidence):
        reason = f"{reason}, but k = {finer.k}{_figure(finer)} stands out more from evenly spread rows of this shape"
        best = finer
    elif not has_clusters:
        return Advice(_without_clusters(in_range, ranked), None, False)
    elbow = max(elbows, key=elbows.__getitem__, default=None)
    support = f" The SSE has its elbow {'there too' if elbow == best.k else f'at k = {elbow}'}." if elbow else ""
    return Advice(_shortlist(best, f"{reason}.{support}", _peaks_first(ranked)), elbow, True)


def _best(ranked: list[Trial], elbows: Mapping[int, float]) -> tuple[Trial, str]:
    """Chance decides which of several tied k is ahead, so an elbow settles it, or among many clusters the middle."""
    first = ranked[0]
    tied = [first, *(trial for trial in ranked[1:] if trial.merit >= TIED * first.merit)]
    sharp = [trial for trial in tied if elbows.get(trial.k, 0) >= _SHARP_ELBOW]
    if sharp and sharp[0] is not first:
        return sharp[0], f"k = {sharp[0].k}{_figure(sharp[0])} is about as good as any other"
    if first.k in elbows or not (flat := plateau(ranked)):
        return first, _lead(ranked)
    best = min(ranked, key=lambda trial: abs(trial.k - flat.choice))
    return best, f"k = {best.k}{_figure(best)} is amid the best k, which run from {flat.low} to {flat.high}"


def _finer_peak(best: Trial, has_clusters: bool, ascending: list[Trial], evidence: Evidence) -> Trial | None:
    """Any long mass has a good silhouette in two or three parts, and so do many groups that lie in a row."""
    peaks = [
        trial
        for before, trial in pairwise(ascending)
        if best.groups < trial.groups <= len(trial.labels) / _LEAST_FINER_SIZE
        and trial.merit >= max(before.merit, _LEAST_FINER_MERIT * best.merit * has_clusters)
    ]
    if not peaks or evidence.has_categories or not (coarse := evidence.structure(best)):
        return None
    finer = max(peaks, key=lambda trial: trial.merit * min(trial.k, EVERY_K_UP_TO) ** _FINER_GAIN)
    to_beat = coarse.contrast(_silhouette(best)) if has_clusters else 0
    fine = evidence.structure(finer) if to_beat < _CLEAR_CONTRAST else None
    return finer if fine and fine.stands_out(_silhouette(finer), to_beat) else None


def _silhouette(trial: Trial) -> float:
    """Without the strays, as a structure is."""
    return float(trial.score / trial.shares.sum())


def _has_clusters(trial: Trial, evidence: Evidence) -> bool:
    structure = evidence.structure(trial)
    return structure.has_clusters(_silhouette(trial)) if structure else _silhouette(trial) > WEAK_SILHOUETTE


def _is_parted(trial: Trial, evidence: Evidence) -> bool:
    structure = evidence.structure(trial) if trial.score >= _LEAST_SCORE_AT_ELBOW else None
    return bool(structure and structure.parts_every_neighbor() and _has_clusters(trial, evidence))


def _without_clusters(in_range: list[Trial], ranked: list[Trial]) -> tuple[Candidate, ...]:
    verdict = (
        f"The data shows no clear clusters, up to k = {in_range[-1].k}: rows without any divide much the same way."
    )
    if in_range[0].k == 1 or not ranked:
        return _shortlist(in_range[0], f"{verdict} k = {in_range[0].k} is the lowest that was tried.", ranked)

    def drawbacks(trial: Trial) -> tuple[bool, bool, bool]:
        return trial.groups > _SEGMENTS[-1], trial.shares.min() < _LEAST_SEGMENT, trial.groups < _SEGMENTS[0]

    usable = sorted(ranked, key=lambda trial: (drawbacks(trial), trial.is_stray.any()))
    # Which division of one mass is a little ahead is chance, so the fewest segments win a tie.
    first = usable[0]
    equals = (
        trial
        for trial in usable
        if drawbacks(trial) == drawbacks(first) and trial.merit >= _EQUAL_SEGMENTS * first.merit
    )
    usable[0] = min(equals, key=lambda trial: (trial.is_stray.any(), trial.k), default=first)
    reason = f"{verdict} Treat k = {usable[0].k}{_figure(usable[0])} as convenient segments."
    # The best division may be in two, which is too coarse to recommend but worth a look.
    return _shortlist(usable[0], reason, sorted(ranked, key=lambda trial: drawbacks(trial)[:2]))


def _peaks_first(ranked: list[Trial]) -> list[Trial]:
    """A peak of its own, such as the topics within themes, tells more than the shoulders of the highest one."""

    def is_peak(trial: Trial) -> bool:
        low, high = sorted((trial.k, ranked[0].k))
        return min(other.merit for other in ranked if low <= other.k <= high) < _DIP * trial.merit

    second = next(filter(is_peak, ranked), None)
    return sorted(ranked, key=lambda trial: trial is not ranked[0] and trial is not second)


def _spread_out(trials: Iterable[Trial]) -> list[Trial]:
    """The first few whose numbers of groups differ clearly."""
    kept: list[Trial] = []
    for trial in trials:
        if all(max(trial.groups, other.groups) >= _CLEARLY_OTHER * min(trial.groups, other.groups) for other in kept):
            kept.append(trial)
    return kept[:_SHORTLIST]


def _shortlist(best: Trial, reason: str, others: list[Trial]) -> tuple[Candidate, ...]:
    def candidate(trial: Trial) -> Candidate:
        view = f"A {'coarser' if trial.k < best.k else 'finer'} view, with {trial.k} clusters{_figure(trial)}."
        sizes = tuple(sorted(trial.sizes[trial.sizes > 0].tolist(), reverse=True))
        return Candidate(trial.k, sizes, (reason if trial is best else view) + _about_strays(trial))

    # A k that mostly adds tiny clusters is no other view of the data.
    views = (trial for trial in others if trial is not best and trial.is_stray.sum() <= best.is_stray.sum() + 1)
    return tuple(map(candidate, _spread_out([best, *views])))


def _figure(trial: Trial, name: str = "silhouette ") -> str:
    return "" if trial.point.silhouette is None else f" ({name}{trial.point.silhouette:.2f})"


def _lead(ranked: list[Trial]) -> str:
    best = ranked[0]
    is_highest = all((trial.point.silhouette or 0) <= (best.point.silhouette or 0) for trial in ranked)
    allowance = "" if is_highest else ", once the easy gains of extra clusters are discounted"
    return f"k = {best.k} has the highest silhouette{_figure(best, '')}{allowance}"


def _about_strays(trial: Trial) -> str:
    if not (strays := int(trial.is_stray.sum())) or trial.groups < 2:
        return ""
    rest = "1 cluster" if strays == 1 else f"{strays} clusters"
    return f" That is {trial.groups} groups, and {rest} of only a few far rows, which DBKIFCM can flag as outliers."
