"""Whole columns read as numbers, booleans or dates, in the notation that the table itself shows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple, get_args

import numpy as np

from softedge_engine.errors import InvalidInput, Notice

from ..lazy import pl
from ..table import Mask, Table, Values, cell_error, quoted
from . import cells as one
from .texts import filled_texts, first_matches, is_text, map_cells, map_distinct, matching, sample_of, seconds_of

ValueType = Literal["number", "boolean", "date"]

_READERS: dict[ValueType, Callable[[str, bool], float]] = {"number": one.read_number, "date": one.read_date}
# Only a cell with one of these reads differently in the two notations.
_TELLING = {"number": re.compile("[.,]"), "date": re.compile(rf"^\s*{one.NUMERIC_DATE}")}
_ISO_LENGTH = len("YYYY-MM-DD hh:mm:ss")
_ISO_MOMENT = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-5][0-9]:[0-5][0-9](\.[0-9]+)?Z?$"


class Reading(NamedTuple):
    """A column's values: NaN where a cell is missing, infinity where it cannot be read."""

    type: ValueType
    values: Values
    european: bool | None = None
    """Decimal commas, or the day before the month. None if the cells do not say."""
    alternative: Values | None = None
    """The European reading, where it is as good as `values` and differs."""
    sample: Sequence[str] = ()
    """Some filled cells, if the column is text."""
    currencies: frozenset[str] = frozenset()
    percent: Mask | None = None
    """Which cells have a percent sign, if any has."""
    assumed: bool = False
    texts: pl.Series | None = None
    """The cells, if they were read from text."""
    alone: bool = False
    """Whether it is its table's only column. A title above such a column looks like its name."""

    def settled(self, european: bool, assumed: bool = False) -> Reading:
        values = self.alternative if european and self.alternative is not None else self.values
        return self._replace(values=values, european=european, alternative=None, assumed=assumed)

    def notices(self, name: str) -> list[Notice]:
        if not self.assumed:
            return []
        mark = "comma" if self.european else "point"
        message = (
            f"Column {quoted(name)} has numbers such as 1,234 or 1.234, and the {mark} was taken as the decimal mark."
        )
        return [Notice("notation_assumed", f"{message} If that is wrong, upload the file with `decimal`.")]

    def checked(self, name: str) -> Values:
        """The values, or an error that names the first cell in doubt."""
        advice = "or leave the column out with `columns`."
        if (unreadable := np.isinf(self.values)).any():
            noun = "finite number" if self.type == "number" else self.type
            row = int(unreadable.argmax())
            cell = str(self.values[row]) if self.texts is None else filled_texts(self.texts)[row]
            if self.alone and len(unreadable) > 1 and not unreadable[1:].any():
                advice += " If it is the column's name, below a title, upload the file with `skip_rows`."
            raise cell_error(row, name, f"is not a {noun}: {quoted(cell)}. Correct or empty the cell, {advice}")
        if self.alternative is not None:
            row = int((np.abs(self.values - self.alternative) > 0).argmax())
            doubt = {
                "number": "its mark may be a decimal mark or group thousands. Upload the file with `decimal`",
                "date": "the day or the month may come first. Write the dates as YYYY-MM-DD",
            }[self.type]
            raise cell_error(row, name, f"is ambiguous: {doubt}, {advice}")
        if self.percent is not None and (bare := ~self.percent & (np.abs(self.values) > 1)).any():
            raise cell_error(int(bare.argmax()), name, f"lacks the % that other cells have. Add it, {advice}")
        if len(self.currencies) > 1:
            message = f"Column {quoted(name)} holds amounts in several currencies. Convert them to one, {advice}"
            raise InvalidInput(message, column=name[:80])
        return self.values


def as_durations(texts: pl.Series) -> pl.Series:
    """Text such as 1 days 12:00:00 as durations."""
    microseconds = pl.Series(texts.name, 1e6 * read_column(texts, "number").values, nan_to_null=True)
    return microseconds.round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))


def guess_type(cells: pl.Series) -> ValueType | None:
    """The type that at least half of the filled cells have, if there is one."""
    if not is_text(cells):
        return _native_type(cells)
    texts = sample_of(cells)
    words = {text.strip().lower() for text in texts}
    if words <= one.BOOLEANS.keys() and not words <= {"0", "1"}:
        return "boolean"
    for value_type in ("number", "date"):
        if texts and any(_is_half_read(texts, value_type, european) for european in (False, True)):
            return value_type
    return None


def read_column(cells: pl.Series, value_type: ValueType) -> Reading:
    """Read a column in whichever notation leaves fewer cells unreadable."""
    native = _native_type(cells)
    if native == "date" and value_type == "date":
        days, rest = np.divmod(cells.dt.epoch("us").fill_null(0).to_numpy(), one.SECONDS_PER_DAY * 10**6)
        real = cells.is_not_null().to_numpy() & (days >= one.REAL_DAYS[0]) & (days < one.REAL_DAYS[1])
        return Reading("date", np.where(real, days + rest / 1e6 / one.SECONDS_PER_DAY, np.nan))
    if native == "number" and cells.dtype.is_temporal():
        cells = seconds_of(cells)
    if native == value_type:
        return Reading(value_type, cells.cast(pl.Float64).to_numpy())
    if value_type == "boolean":
        return Reading("boolean", map_distinct(cells, one.read_boolean), texts=cells)
    texts = filled_texts(cells)
    sample = sample_of(texts)
    if value_type == "date":
        return Reading("date", *_in_best_notation(partial(_dates, texts), texts, "date", sample), sample, texts=cells)
    if "".join(sample).isdigit() and not (whole := texts.cast(pl.Int64, strict=False)).has_nulls():
        return Reading("number", whole.cast(pl.Float64).to_numpy(), sample=sample, texts=cells)  # In any notation.
    numbers = texts.cast(pl.Float64, strict=False)
    currencies, percent = frozenset[str](), None
    if numbers.has_nulls():  # A cell that Polars can cast has no sign beside its digits.
        if one.currencies(" ".join(sample)):
            currencies = one.currencies(" ".join(first_matches(texts, one.CURRENCY)))
        percent = signed if (signed := matching(texts, "%")).any() else None
    best = _in_best_notation(partial(_numbers, texts, numbers), texts, "number", sample)
    return Reading("number", *best, sample, currencies, percent, texts=cells)


def _in_best_notation(
    read: Callable[[bool], Values], texts: pl.Series, value_type: ValueType, sample: list[str]
) -> tuple[Values, bool | None, Values | None]:
    """The `values`, `european` and `alternative` of a reading."""
    if telling := list(filter(_TELLING[value_type].search, sample)):
        usual, european = (_unreadable(telling, value_type, notation) for notation in (False, True))
        if usual != european:
            return read(european < usual), european < usual, None
    elif not matching(texts, _TELLING[value_type].pattern).any():
        return read(False), None, None
    values, other = read(False), read(True)
    usual, european = (int(np.count_nonzero(np.isinf(own))) for own in (values, other))
    if usual != european:
        return (other, True, None) if european < usual else (values, False, None)
    return values, None, None if np.array_equal(values, other, equal_nan=True) else other


def settle(readings: Sequence[Reading], known: Sequence[bool | None], table: Table) -> list[Reading]:
    """Decide how 1.234 or 01/02/2024 is read: by the user's word, then the other columns, then what is `known`.

    Other columns overrule what is `known` only if their own notation has changed, since a table may mix the two.
    """
    shown = {kind: {own.european for own in readings if own.type == kind} - {None} for kind in get_args(ValueType)}
    changed = {own.type for own, before in zip(readings, known, strict=True) if own.european not in (None, before)}
    settled = []
    for reading, before in zip(readings, known, strict=True):
        european = reading.european
        if european is None and reading.type == "number":
            european = table.decimal_comma
        if european is None:
            follows = len(shown[reading.type]) == 1 and (before is None or reading.type in changed)
            european = next(iter(shown[reading.type])) if follows else before
        settled.append(_by_custom(reading, table.semicolons) if european is None else reading.settled(european))
    return [reading._replace(alone=True) for reading in settled] if table.frame.width == 1 else settled


def _native_type(cells: pl.Series) -> ValueType | None:
    if isinstance(dtype := cells.dtype, pl.String):
        return None
    if dtype.is_numeric() or isinstance(dtype, (pl.Duration, pl.Time)):
        return "number"
    return "boolean" if isinstance(dtype, pl.Boolean) else "date" if dtype.is_temporal() else None


def _is_half_read(texts: list[str], value_type: ValueType, european: bool) -> bool:
    """Reads no more cells than it takes to tell."""
    tally = {True: 0, False: 0}
    for text, count in Counter(texts).most_common():
        tally[_READERS[value_type](text, european) != np.inf] += count
        if 2 * tally[True] >= len(texts) or 2 * tally[False] > len(texts):
            break
    return 2 * tally[True] >= len(texts)


def _unreadable(texts: list[str], value_type: ValueType, european: bool) -> int:
    return sum(texts.count(text) for text in set(texts) if _READERS[value_type](text, european) == np.inf)


def _by_custom(reading: Reading, semicolons: bool) -> Reading:
    """Settle what custom makes all but certain, and leave the rest in doubt."""
    if reading.alternative is None:
        return reading
    if reading.type == "date":
        return reading.settled(True) if all(text.count(".") >= 2 for text in reading.sample) else reading
    texts = " ".join(reading.sample)
    if reading.currencies & {"$", "£"}:
        return reading.settled(False)
    # Whoever writes 1.230 for a fraction also writes 5.000, so beside a bare 5 its point may group thousands.
    bare = sum(text.isdigit() and text != "0" for text in reading.sample) > len(reading.sample) / 10
    padded = any(text.endswith("0") and "." in text for text in reading.sample)
    if not (semicolons or "€" in reading.currencies or (bare and padded)):
        return reading.settled(False, assumed="," in texts)
    # Were the mark grouping thousands, some numbers would be too small to have one.
    for mark in ",.":
        if all(mark in text for text in reading.sample):
            return reading.settled(mark == ",", assumed=True)
    return reading


def _numbers(texts: pl.Series, numbers: pl.Series, decimal_comma: bool) -> Values:
    """`numbers` is the cast of the `texts`, which takes a point for the decimal mark."""
    if decimal_comma:
        return map_cells(texts, partial(one.read_number, decimal_comma=True), _with_commas)
    return _completed(texts, numbers, False)


def _with_commas(texts: pl.Series) -> Values:
    with_points = texts.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return _completed(texts, with_points.cast(pl.Float64, strict=False), True)


def _completed(texts: pl.Series, numbers: pl.Series, decimal_comma: bool) -> Values:
    values = numbers.to_numpy(writable=numbers.has_nulls())
    if numbers.has_nulls():
        others, read = np.isnan(values), partial(one.read_number, decimal_comma=decimal_comma)
        texts = texts if others.all() else texts.filter(others)
        values[others] = map_cells(texts, read, partial(_amounts, decimal_comma=decimal_comma))
    return values


def _amounts(texts: pl.Series, decimal_comma: bool) -> Values:
    texts = texts.str.strip_chars()
    # Stripping the commonest marks is quick, and mostly leaves nothing for a pattern to do.
    digits = texts.str.strip_chars("$€£% ")
    sizes = digits.cast(pl.Float64, strict=False)
    if decimal_comma or sizes.has_nulls():
        digits = digits.str.replace_all(one.NOT_DIGIT[decimal_comma], "")
        digits = digits.str.replace(",", ".", literal=True) if decimal_comma else digits
        sizes = digits.cast(pl.Float64, strict=False)
    values: Values = np.abs(sizes.to_numpy())
    values[matching(texts, one.NEGATIVE)] *= -1
    values[matching(texts, "%")] /= 100
    others = ~texts.str.contains(one.AMOUNT[decimal_comma]) | (texts.str.len_chars() > one.LONGEST_VALUE)
    if others.any():
        read = partial(one.read_number, decimal_comma=decimal_comma)
        values[others.to_numpy()] = map_distinct(texts.filter(others), read)
    return values


def _dates(texts: pl.Series, day_first: bool) -> Values:
    return map_cells(texts, partial(one.read_date, day_first=day_first), partial(_many_dates, day_first=day_first))


def _many_dates(texts: pl.Series, day_first: bool) -> Values:
    is_iso = texts.str.contains(_ISO_MOMENT)
    if not is_iso.any():
        return _days_and_clocks(texts, day_first)
    mark = texts.filter(is_iso)[0][len("YYYY-MM-DD")]
    values = np.where(is_iso.to_numpy(), _iso_moments(texts, mark), np.nan)
    if (others := np.isnan(values)).any():
        values[others] = _days_and_clocks(texts.filter(others), day_first)
    return values


def _iso_moments(texts: pl.Series, mark: str) -> Values:
    """NaN unless a cell is written with the `mark`, and its day exists. The arithmetic is that of `read_date`."""
    moments = texts.str.slice(0, _ISO_LENGTH).str.to_datetime(f"%Y-%m-%d{mark}%H:%M:%S", strict=False, cache=False)
    days, seconds = np.divmod(moments.dt.epoch("s").fill_null(0).to_numpy(), one.SECONDS_PER_DAY)
    if (texts.str.len_bytes() > _ISO_LENGTH + len("Z")).any():
        exact = texts.str.slice(_ISO_LENGTH - 2).str.strip_suffix("Z").cast(pl.Float64, strict=False).to_numpy()
        seconds = seconds // 60 * 60 + exact
    return np.where(moments.is_null().to_numpy(), np.nan, days + seconds / one.SECONDS_PER_DAY)


def _days_and_clocks(texts: pl.Series, day_first: bool) -> Values:
    """Days and times of day are read apart, since each takes few distinct values."""
    texts, read_day = texts.str.strip_chars(), partial(one.read_day, day_first=day_first)
    if not texts.str.contains(":", literal=True).any():
        return map_distinct(texts, read_day)
    clocks = texts.str.extract(one.CLOCK, 0).fill_null("")
    seconds = map_distinct(clocks, one.read_clock)
    return np.asarray(map_distinct(texts.str.strip_suffix(clocks), read_day) + seconds / one.SECONDS_PER_DAY)
