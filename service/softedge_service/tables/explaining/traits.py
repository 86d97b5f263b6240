"""What sets a group of rows apart, in phrases that each state another fact."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..encoding import EncodedColumn
from ..inference.identifiers import words_of
from ..table import Values
from ..wording import clipped, is_year, percent, written, written_range
from .records import Trait
from .summaries import ALL, Groups, Mix, Quantity, Summary

MOST_TRAITS = 3
"""As many as a reader takes in."""

# The least strength that is worth a phrase, measured against the other rows: 60 of 100 pairs instead of 50.
_NOTABLE = 0.2
# And against all rows, or the two figures of the phrase would hardly differ.
_VISIBLE = 0.04
# To be in the middle says less than to be high or low.
_MIDDLE_WORTH = 0.6
_MOST_CANDIDATES = 30
"""Bounds the work on a wide table."""
# Two quantities that correlate this well within the clusters are one fact, as are two categories that hold for
# nearly the same rows. It is judged on a sample.
_SAME_QUANTITY, _SAME_CATEGORY, _SAMPLE_ROWS = 0.85, 0.9, 2000
_COMPASS = {"latitude": ("south", "north"), "longitude": ("west", "east")}
DEGREES = {
    "low": ("lower", "lowest"),
    "high": ("higher", "highest"),
    "early": ("earlier", "earliest"),
    "late": ("later", "latest"),
} | {side: (f"further {side}", f"furthest {side}") for sides in _COMPASS.values() for side in sides}


class Finding(NamedTuple):
    trait: Trait
    subject: str
    adjective: str = ""
    """With `subject`, its part of a name."""
    column: int = 0
    """The summary's position."""
    levels: tuple[int, ...] = ()
    """Of a category: those that it is about."""
    side: int = 0
    """Of a quantity: 1 if high, and -1 if low."""
    score: float = 1.0


class Finder:
    """Finds the traits of each group."""

    def __init__(self, summaries: Sequence[Summary], groups: Groups) -> None:
        self._summaries, masses = summaries, groups.masses
        with np.errstate(all="ignore"):
            self._scores = np.nan_to_num([_scores(summary, masses) for summary in summaries]).T
        step = len(groups.rows) // _SAMPLE_ROWS + 1
        self._rows = groups.rows[::step]
        self._groups = np.searchsorted(groups.bounds, np.arange(0, len(groups.rows), step), "right") - 1
        self._patterns: dict[tuple[int, tuple[int, ...]], Values] = {}

    def findings(self, group: int, columns: slice) -> list[Finding]:
        """The strongest among these columns."""
        scores, found = self._scores[group, columns].round(3), list[Finding]()
        for place in np.argsort(-scores, kind="stable")[:_MOST_CANDIDATES].tolist():
            if not scores[place] or len(found) == MOST_TRAITS:
                break
            position = (columns.start or 0) + place
            summary = self._summaries[position]
            finding = _of_mix(summary, group) if isinstance(summary, Mix) else _of_quantity(summary, group)
            finding = finding and finding._replace(column=position, score=float(scores[place]))
            if finding and not any(self._same_fact(finding, other) for other in found):
                found.append(finding)
        return found

    def _same_fact(self, one: Finding, other: Finding) -> bool:
        if bool(one.levels) != bool(other.levels):
            return False
        return bool(abs(self._pattern(one) @ self._pattern(other)) > (_SAME_CATEGORY if one.levels else _SAME_QUANTITY))

    def _pattern(self, finding: Finding) -> Values:
        """Over the sample, a vector whose product with another is their correlation."""
        if (key := (finding.column, finding.levels)) not in self._patterns:
            values = self._summaries[finding.column].cells.at(self._rows)
            if finding.levels:
                pattern = np.isin(values, finding.levels).astype(np.float64)
                pattern -= pattern.mean()
            else:
                pattern = np.searchsorted(np.sort(values), values).astype(np.float64)
                pattern -= (np.bincount(self._groups, pattern) / np.bincount(self._groups).clip(1))[self._groups]
                pattern[np.isnan(values)] = 0
            self._patterns[key] = pattern / (np.linalg.norm(pattern) or 1)
        return self._patterns[key]


def _scores(summary: Summary, masses: Values) -> Values:
    """How well the column sets each group apart, or 0 if that is not worth a phrase."""
    if isinstance(summary, Mix):
        scores = _excess(summary, summary.shares).max(axis=1)
    else:
        scores = np.maximum(np.abs(summary.strengths), _MIDDLE_WORTH * summary.narrowness)
    # A column that few of a group's rows have says little about the group.
    scores, others = scores * summary.masses / masses, 1 - masses / masses[ALL]
    return np.where((scores >= _NOTABLE * others) & (scores >= _VISIBLE), scores, 0)


def _excess(mix: Mix, shares: Values) -> Values:
    """How much commoner each level is than overall. If ordered: each level or lower, and then each level or higher."""
    excess: Values = shares - mix.shares[ALL]
    if not mix.ordered:
        return excess
    lower = excess.cumsum(axis=-1)[..., :-1]
    return np.concatenate([lower, -lower], axis=-1)


def _of_mix(mix: Mix, group: int) -> Finding:
    column, names, shares = mix.cells.column, mix.cells.levels, mix.shares[group]
    best, last = int(_excess(mix, shares).round(9).argmax()), len(names) - 1
    if mix.ordered:
        high = best >= last
        edge = best - last + 1 if high else best
        levels = list(range(edge, last + 1) if high else range(edge + 1))
        held = [level for level in levels if shares[level] > 0]
        levels = held if len(held) == 1 else levels
        beyond = "higher" if high else "lower"
        value = clipped(names[levels[0]]) if len(levels) == 1 else f"{clipped(names[edge])} or {beyond}"
        feature, worth = column.name, np.arange(len(names), dtype=np.float64)
    else:
        levels, value = [best], clipped(names[best])
        feature, worth = f"{column.name}={names[best]}", (np.arange(len(names)) == best).astype(np.float64)
    share, overall = shares[levels].sum().round(9), mix.shares[ALL, levels].sum().round(9)
    mean = mix.clustered @ worth
    with np.errstate(all="ignore"):
        deviations = (shares @ worth - mean) / np.sqrt(mix.clustered @ worth**2 - mean**2)
    return _commoner(column.name, feature, value, share, overall, deviations)._replace(levels=tuple(levels))


def _commoner(name: str, feature: str, value: str, share: float, overall: float, deviations: float) -> Finding:
    text = f"{clipped(name)} is {value} for {percent(share)}, against {percent(overall)} overall"
    return Finding(trait(feature, deviations, text), f"{clipped(name)}: {'often ' * bool(share <= 0.5)}{value}")


def _of_quantity(quantity: Quantity, group: int) -> Finding | None:
    column, strength = quantity.cells.column, quantity.strengths[group]
    name, deviations = clipped(column.name), quantity.deviations[group]
    if quantity.pair:
        other, value = quantity.pair if strength > 0 else quantity.pair[::-1]
        share, overall = ((quantity.means[[group, ALL]] - other) / (value - other)).round(9).tolist()
        text = written(column, value, abs(value - other))
        return _commoner(column.name, column.name, text, share, overall, deviations)
    circular = quantity.circular
    low, high = float(quantity.lows[group]), float(quantity.highs[group])
    if circular or abs(strength) < _MIDDLE_WORTH * quantity.narrowness[group]:
        text = f"{name} mostly {written_range(column, low, high)}"
        found, middle = trait(column.name, deviations, text), written(column, float(quantity.medians[group]))
        if low == high or circular or column.unit or column.type == "date":
            return Finding(found, f"{name} {'around ' * (low != high)}{middle}")
        return Finding(found, name, "mid")
    # The median tells how most rows are. But counts and amounts that are mostly 0 may differ in their means alone.
    for statistic, values in (("median", quantity.medians), ("mean", quantity.means)):
        if (values[group] - values[ALL]) * strength > 0:
            return compared(column, statistic, float(values[group]), float(values[ALL]), deviations)
    return None


def compared(column: EncodedColumn, statistic: str, own: float, overall: float, deviations: float) -> Finding:
    """That a group's mean or median is higher or lower than that of all rows."""
    name, high = clipped(column.name), own > overall
    figures = [written(column, value, abs(own - overall)) for value in (own, overall)]
    if column.unit in _COMPASS:
        # A table may have several places, such as a trip's start and end.
        adjective, subject = _COMPASS[column.unit][high], f"by {name}" if len(words_of(name).split()) > 1 else ""
        opening = f"{DEGREES[adjective][0]}: {statistic} {name}"
    else:
        when = column.type == "date" or column.unit == "time" or is_year(column, own)
        adjective, subject = (("early", "late") if when else ("low", "high"))[high], name
        opening = f"{DEGREES[adjective][0]} {name}: {statistic}"
    text = f"{opening} {figures[0]}, against {figures[1]} overall"
    return Finding(trait(column.name, deviations, text), subject, adjective, side=1 if high else -1)


def trait(feature: str, deviations: float, text: str) -> Trait:
    return Trait(feature=feature, deviations=round(float(deviations), 2) if np.isfinite(deviations) else 0, text=text)
