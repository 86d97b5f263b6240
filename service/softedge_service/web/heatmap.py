"""The table of segments by columns, shaded by how far each segment departs from the rows as a whole."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from math import ceil
from typing import NamedTuple, Self

from softedge_service.tables import Profile

_MOST_COLUMNS = 30
"""With the segments below, what fits a printed page."""
_MOST_SEGMENTS = 24
_ACROSS = 8
"""As many segments as fit across a printed page."""
_SHADES = (0.1, 0.3, 0.6)
"""The strengths at which a cell gets darker."""


class Cell(NamedTuple):
    text: str
    shade: str
    """The stylesheet's class."""


class Block(NamedTuple):
    """Some of the segments, side by side."""

    profiles: Sequence[Profile]
    cells: dict[str, list[Cell]]
    """By column."""


class Heatmap(NamedTuple):
    blocks: list[Block]
    overall: Profile
    columns: list[str]
    """Those that are shown, the most telling first."""
    segment_count: int
    """How many are shown."""

    @property
    def has_mixes(self) -> bool:
        return any(_is_unordered(column, self.overall) for column in self.columns)

    @classmethod
    def of(cls, profiles: Sequence[Profile], overall: Profile, described: Collection[str]) -> Self:
        """Of many segments it keeps the first, and of many columns the `described` and those that differ most."""
        profiles = profiles[:_MOST_SEGMENTS]

        def departure(column: str) -> float:
            return sum(profile.strengths.get(column, 0) ** 2 for profile in profiles)

        def cell(profile: Profile, column: str) -> Cell:
            strength = profile.strengths.get(column, 0)
            kind = "mix" if _is_unordered(column, overall) else "high" if strength > 0 else "low"
            depth = bisect_right(_SHADES, abs(strength))
            return Cell(profile.shown.get(column, ""), f"{kind}-{depth}" if depth else "usual")

        kept = sorted(overall.shown, key=lambda column: (column not in described, -departure(column)))[:_MOST_COLUMNS]
        columns = sorted(kept, key=departure, reverse=True)
        across = ceil(len(profiles) / ceil(len(profiles) / _ACROSS))
        runs = (profiles[start : start + across] for start in range(0, len(profiles), across))
        blocks = [Block(run, {column: [cell(one, column) for one in run] for column in columns}) for run in runs]
        return cls(blocks, overall, columns, len(profiles))


def _is_unordered(column: str, overall: Profile) -> bool:
    return column in overall.categories and column not in overall.medians
