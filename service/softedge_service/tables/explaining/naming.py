"""A short name for each cluster, from its strongest traits. No two names say the same."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ..wording import clipped, written
from .summaries import Mix, Quantity, Summary
from .traits import DEGREES, Finding

_LONGEST_NAME = 60
"""Fits a card's heading or a spreadsheet's cell."""
# A cluster is called the highest only if its strength leads the next by this much.
_CLEAR_LEAD = 0.15
# A cluster of most of the rows may differ from the rest and yet be much like all rows. Such a trait names nothing.
_LEAST_SCORE = 0.15


def names(findings: Sequence[Sequence[Finding]], summaries: Sequence[Summary], sizes: Sequence[int]) -> list[str]:
    """From each cluster's findings among the feature columns, whose `summaries` a large matrix lacks."""
    strong = [[finding for finding in own if finding.score >= _LEAST_SCORE] for own in findings]
    parts = [own[: 2 if len(_joined(own[:2])) <= _LONGEST_NAME else 1] for own in _graded(strong, summaries)]
    most = sum(sizes) / 2
    chosen = [
        _joined(own) or ("The majority" if size > most else "Near the average")
        for own, size in zip(parts, sizes, strict=True)
    ]
    alike = defaultdict(list)
    for cluster, own in enumerate(parts):
        if sizes[cluster]:
            alike[frozenset((finding.adjective, finding.subject) for finding in own) or chosen[cluster]].append(cluster)
    for twins in alike.values():
        if len(twins) > 1 and summaries:
            for cluster in twins:
                opening = _joined(parts[cluster][:1]) or chosen[cluster]
                chosen[cluster] = f"{opening}, {_difference(summaries, cluster, twins)}"
    counts = Counter(chosen)
    return [name if counts[name] == 1 else f"{name} ({cluster})" for cluster, name in enumerate(chosen)]


def _difference(summaries: Sequence[Summary], cluster: int, twins: list[int]) -> str:
    """The cluster's value in the column that best tells it from the others with its traits."""

    def apart(summary: Summary) -> float:
        if isinstance(summary, Mix):
            gaps = np.abs(summary.shares[twins] - summary.shares[cluster]).sum(axis=1) / 2
        else:
            gaps = np.abs(summary.strengths[twins] - summary.strengths[cluster])
        # The smallest gap is the cluster's from itself.
        return float(np.sort(np.nan_to_num(gaps))[1]) if summary.masses[cluster] else -1.0

    summary = max(summaries, key=apart)
    column = summary.cells.column
    if not summary.masses[cluster]:
        return f"no {clipped(column.name)}"
    if isinstance(summary, Quantity):
        return f"{clipped(column.name)} around {written(column, float(summary.medians[cluster]))}"
    level = int((summary.shares[cluster] - np.nanmean(summary.shares[twins], axis=0)).argmax())
    often = "often " * bool(summary.shares[cluster, level] <= 0.5)
    return f"{clipped(column.name)}: {often}{clipped(summary.cells.levels[level])}"


def _graded(findings: Sequence[Sequence[Finding]], summaries: Sequence[Summary]) -> list[list[Finding]]:
    """Where several clusters are high in one column, one that clearly leads them all is called the highest."""
    sides = Counter((finding.column, finding.side) for own in findings for finding in own)
    extremes = {}
    for (position, side), count in sides.items():
        if side and count > 1 and summaries and isinstance(summary := summaries[position], Quantity):
            medians, strengths = (
                np.nan_to_num(side * own[: len(findings)], nan=-np.inf) for own in (summary.medians, summary.strengths)
            )
            second, first = np.argsort(strengths)[-2:].tolist()
            if medians[first] == medians.max() and strengths[first] - strengths[second] >= _CLEAR_LEAD:
                extremes[position, side] = first

    def graded(finding: Finding, cluster: int) -> Finding:
        leads = extremes.get((finding.column, finding.side)) == cluster
        return finding._replace(adjective=DEGREES[finding.adjective][1]) if leads else finding

    return [[graded(finding, cluster) for finding in own] for cluster, own in enumerate(findings)]


def _joined(findings: Sequence[Finding]) -> str:
    text = ", ".join(f"{finding.adjective} {finding.subject}".strip() for finding in findings)
    # A column's name keeps its case.
    return text[0].upper() + text[1:] if findings and findings[0].adjective else text
