"""Values as a reader expects them: dates as dates, times as times, and numbers to the digits that matter."""

from math import floor, isfinite, log10

from .encoding import EncodedColumn
from .readers.cells import SECONDS_PER_DAY, date_text

_DIGITS = 3
_MOST_DECIMALS = 12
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
        return _clock(round(value) % SECONDS_PER_DAY // 60 * 60)
    if isinstance(text := shown(column, value), str):
        return text
    if not abs(value) < _LARGEST_WRITTEN:
        return f"{value:.{_DIGITS}g}"
    decimals = _DIGITS - 1 - floor(log10(abs(value))) if value else 0
    if resolution and isfinite(resolution):
        decimals = max(decimals, 1 - floor(log10(resolution)))
    if decimals > _MOST_DECIMALS:
        return f"{value:.{_DIGITS}g}"
    # A year has no separator.
    grouping = "" if "year" in column.name.lower() and 1000 <= value < 2200 else ","
    text = f"{value:z{grouping}.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is neither."""
    text = f"{share:.0%}"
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
