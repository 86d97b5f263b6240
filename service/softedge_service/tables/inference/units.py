"""Recognising numbers that are times of day, durations, hours and places."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

import numpy as np

from ..encoding import Unit
from ..lazy import pl
from ..readers.cells import SECONDS_PER_DAY
from ..readers.columns import Reading
from ..table import Matrix, Values
from .identifiers import words_of

HOURS_PER_DAY = 24
DEGREES: dict[Unit, tuple[int, int]] = {"latitude": (-90, 90), "longitude": (-180, 360)}
"""The range of each. Longitudes run from -180 or from 0."""

_ELAPSED = re.compile(
    r"\b(duration|elapsed|length|spent|lap|pace|split|wait\w*|hold|handl\w+|talk|delay|total|avg|average|runtime"
    r"|hours|(chip|gun|net|race|response|travel|cycle|lead|run) time|time (on|in|to) \w+)\b"
)
_HOUR = re.compile(r"(?!.*\b(per|an|each)\b)(.* )?(hour|hour of (the )?day)")
_AXES: dict[Unit, re.Pattern[str]] = {
    "latitude": re.compile(r"latitude|breitengrad|\b(latitud|lat)\b"),
    "longitude": re.compile(r"longitude|längengrad|\b(longitud|long|lon|lng)\b"),
}


def time_unit(cells: pl.Series, reading: Reading) -> Unit | None:
    """Cells such as 13:30 are times of day, unless the name or the values say that they are durations."""
    if cells.dtype in (pl.Time, pl.Duration):
        return "time" if cells.dtype == pl.Time else "duration"
    if not reading.sample or not all(":" in text for text in reading.sample):
        return None
    within_a_day = _within(reading.values, 0, SECONDS_PER_DAY)
    return "time" if within_a_day and not _ELAPSED.search(words_of(cells.name)) else "duration"


def is_hour_of_day(name: str, values: Matrix) -> bool:
    return bool(_HOUR.fullmatch(words_of(name))) and _within(values, 0, np.nextafter(HOURS_PER_DAY, 0))


def named_axis(name: str) -> Unit | None:
    return next((unit for unit, pattern in _AXES.items() if pattern.search(words_of(name))), None)


def paired(names: Iterable[str]) -> list[tuple[str, str]]:
    """Each latitude with its longitude: names that differ in that word alone."""
    found: dict[Unit, dict[str, str]] = {unit: {} for unit in _AXES}
    for name in names:
        if unit := named_axis(name):
            found[unit].setdefault(_AXES[unit].sub("", words_of(name)), name)
    return [(name, found["longitude"][rest]) for rest, name in found["latitude"].items() if rest in found["longitude"]]


def places(columns: Mapping[str, Values]) -> list[tuple[str, str]]:
    """The pairs of a latitude and a longitude whose values are in range."""
    return paired(
        name for name, values in columns.items() if (unit := named_axis(name)) and _within(values, *DEGREES[unit])
    )


def _within(values: Matrix, low: float, high: float) -> bool:
    return not ((values < low) | (values > high)).any()
