"""Values as a reader expects them: dates as dates, times as times, and numbers to the digits that matter."""

from collections.abc import Callable
from math import ceil, copysign, floor, isfinite, log10

from .encoding import EncodedColumn
from .inference.identifiers import named_like_year
from .readers.cells import SECONDS_PER_DAY, date_text

_DIGITS = 3
"""Significant ones: as many as a reader compares."""
_LONGEST_TEXT = 60
"""A cell may hold a page, which would bury the phrase around it."""
_MOST_DECIMALS = 12
"""A smaller number reads better with an exponent."""
# From here on, digits are too many to read.
_LARGEST_WRITTEN = 1e15


def shown(column: EncodedColumn, value: float) -> float | str:
    """A value for a reply's field: a number, unless it stands for a date, a time or a duration."""
    if column.type == "date":
        return date_text(value)
    if column.unit == "time":
        return _clock(round(value) % SECONDS_PER_DAY)
    return _duration(value) if column.unit == "duration" else value


def written(column: EncodedColumn, value: float, resolution: float | None = None) -> str:
    """A value for a sentence: to three digits, or to as many more as show a difference of `resolution`."""
    if column.unit == "time":
        seconds = round(value) % SECONDS_PER_DAY
        return _clock(seconds if resolution and resolution < 60 else seconds // 60 * 60)
    if column.type == "date" and resolution and resolution < 1:
        return f"{date_text(value)} {_clock(floor(value % 1 * SECONDS_PER_DAY + 1e-3) % SECONDS_PER_DAY)}"
    if isinstance(text := shown(column, value), str):
        return text
    if not abs(value) < _LARGEST_WRITTEN or (decimals := _decimals(value, resolution)) > _MOST_DECIMALS:
        return f"{value:.{_DIGITS}g}"
    # A half goes away from 0, as in a spreadsheet.
    text = f"{value + copysign(1e-6 / 10**decimals, value):z{'' if is_year(column, value) else ','}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def is_year(column: EncodedColumn, value: float) -> bool:
    return 1000 <= value < 2200 and named_like_year(column.name)


def written_range(column: EncodedColumn, low: float, high: float) -> str:
    """Rounded outward, so that it holds every value of the exact range."""
    low, high = rounded_outward(column, low, high)
    return " to ".join(dict.fromkeys(written(column, value, abs(high - low)) for value in (low, high)))


def rounded_outward(column: EncodedColumn, low: float, high: float) -> tuple[float, float]:
    """To the digits that are written."""

    def rounded(value: float, way: Callable[[float], int]) -> float:
        if column.type == "date" or column.unit in ("time", "duration"):
            per_unit = SECONDS_PER_DAY if column.type == "date" else 1 / 60 if column.unit == "time" else 1000
        elif abs(value) < _LARGEST_WRITTEN and (decimals := _decimals(value, abs(high - low))) <= _MOST_DECIMALS:
            per_unit = 10**decimals
        else:
            return value
        # The inner rounding keeps 0.29 * 100 from falling to 28.
        return way(round(value * per_unit, 4)) / per_unit

    return rounded(low, floor), rounded(high, ceil)


def clipped(text: str) -> str:
    """A column's name or a cell, short enough for a phrase."""
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."


def _decimals(value: float, resolution: float | None) -> int:
    decimals = _DIGITS - 1 - floor(log10(abs(value))) if value else 0
    if resolution and isfinite(resolution):
        decimals = max(decimals, 1 - floor(log10(resolution)))
    return max(decimals, 0)


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is neither."""
    text = f"{share + 1e-12:.0%}"  # A half rounds up, as in a spreadsheet.
    if text == "0%" and share > 0:
        return "under 1%"
    return "over 99%" if text == "100%" and share < 1 else text


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}" + (f":{seconds % 60:02}" if seconds % 60 else "")


def _duration(value: float) -> str:
    if abs(value) < 60:
        return f"{'-' * (value < 0)}0:00:{abs(value):06.3f}".rstrip("0").rstrip(".")
    days, seconds = divmod(round(abs(value)), SECONDS_PER_DAY)
    clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * (value < 0) + (f"{days} day{'s' * (days != 1)} {clock}" if days else clock)
