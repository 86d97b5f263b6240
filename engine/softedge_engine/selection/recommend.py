"""From the scores of each k to one k, and the reason for it."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from softedge_engine.selection.structure import STRONG_SILHOUETTE, Structure

# The SSE's fall before an elbow, over its fall after.
_ELBOW, _SHARP_ELBOW = 2, 4
# Kaufman and Rousseeuw's mark of no structure, for want of rows to look at.
_LEAST_SILHOUETTE = 0.25
VALUES_PER_CLUSTER = 3


class Advice(NamedTuple):
    k: int
    elbow: int | None
    has_clusters: bool
    reason: str


def recommend(
    ks: range,
    silhouettes: Mapping[int, float],
    errors: Mapping[int, float],
    structure: Callable[[int], Structure] | None,
    seed: int,
    distinct: int | None,
) -> Advice:
    """`errors` is the SSE by k, one past each end of `ks` too. Precomputed distances have no SSE or structure.

    `distinct` is the number of distinct rows, if they are few and much repeated.
    """
    advice = _advice(ks, silhouettes, errors, structure, seed)
    # Setting a few far rows apart has the best silhouette, and says nothing about the other rows.
    if structure and silhouettes and not advice.has_clusters and not structure(_best(silhouettes)).without_strays():
        rest = {k: found for k in silhouettes if (found := structure(k).without_strays())}
        beyond = _advice(ks, {k: silhouettes[k] for k in rest}, errors, rest.__getitem__, seed)
        if beyond.has_clusters:
            preface = "A few far rows take clusters of their own, which dbkifcm would flag as outliers."
            return beyond._replace(reason=f"{preface} Where the other rows divide too, {beyond.reason}")
    # Among rounded values, a cluster for each value has a perfect silhouette and says nothing.
    if distinct and advice.k > (top := distinct // VALUES_PER_CLUSTER):
        coarse = _advice(ks, {k: score for k, score in silhouettes.items() if k <= top}, errors, structure, seed)
        if coarse.has_clusters and silhouettes[coarse.k] >= STRONG_SILHOUETTE:
            preface = f"With only {distinct} distinct rows, a k above {top} just sets repeated values apart."
            return coarse._replace(reason=f"{preface} Up to there, {coarse.reason}")
    return advice


def _advice(
    ks: range,
    silhouettes: Mapping[int, float],
    errors: Mapping[int, float],
    structure: Callable[[int], Structure] | None,
    seed: int,
) -> Advice:
    if not silhouettes:
        return Advice(ks[0], None, False, "No k that was tried gives more than one cluster.")
    best = _best(silhouettes)
    bends = {k: bend for k in silhouettes if (bend := _bend(errors, k)) >= _ELBOW}
    highest = f"k = {best} has the highest silhouette ({silhouettes[best]:.2f})"
    # The silhouette prefers few clusters where distinct groups lie in families that are further apart still.
    for k in sorted(bends, reverse=True):
        if k > best and bends[k] >= _SHARP_ELBOW and structure and structure(k).parts_every_neighbor():
            reason = (
                f"{highest}, but its clusters hold smaller ones: the SSE has a sharp elbow at k = {k} "
                f"(silhouette {silhouettes[k]:.2f}), where a gap parts each cluster from its nearest."
            )
            if structure(k).has_clusters(seed):
                return Advice(k, k, True, reason)
    if not (structure(best).has_clusters(seed) if structure else silhouettes[best] > _LEAST_SILHOUETTE):
        reason = (
            f"The data shows no clear clusters, up to k = {ks[-1]}: {highest}, "
            "but data without clusters divides much the same way."
        )
        if ks[0] == 1:
            return Advice(1, None, False, f"{reason} One cluster describes it best.")
        return Advice(best, None, False, f"{reason} Treat these clusters as convenient segments.")
    elbow = max(bends, key=bends.__getitem__, default=None)
    if elbow is None:
        support = ". The SSE has no elbow" if errors else ""
    else:
        support = ", and the SSE has its elbow there too" if elbow == best else f". The SSE's elbow is at k = {elbow}"
    return Advice(best, elbow, True, f"{highest}{support}.")


def _best(silhouettes: Mapping[int, float]) -> int:
    return max(silhouettes, key=silhouettes.__getitem__)


def _bend(errors: Mapping[int, float], k: int) -> float:
    """The gentlest fall into k over the steepest out of it, so that one poor fit makes no elbow next to it."""
    slopes = {other: (error - errors[k]) / (k - other) for other, error in errors.items() if other != k}
    before = min((slope for other, slope in slopes.items() if other < k), default=0)
    after = max((slope for other, slope in slopes.items() if other > k), default=math.inf if errors.get(k) else 0)
    if before <= 0:
        return 0
    return before / after if after > 0 else math.inf
