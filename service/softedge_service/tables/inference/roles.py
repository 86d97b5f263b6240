"""What one column of a table is for, and why."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import cast, get_args

import numpy as np
from numpy.typing import NDArray

from softedge_engine.errors import InvalidInput, Notice

from ..choices import NO_FEATURE, ColumnOptions
from ..encoding import MAX_CATEGORIES, MAX_LEVELS, MISSING_CATEGORY, FeatureRole, Role, Unit
from ..lazy import pl
from ..readers.cells import BLANKS, as_text, category_key
from ..readers.columns import Reading, ValueType, guess_type
from ..readers.texts import counted, filled_texts, is_text, sample_of
from ..table import quoted
from . import identifiers, units
from .blanks import Codes, blanked, read_without
from .orders import order_of

FEATURE_ROLES = get_args(FeatureRole)
GIVEN = "as set in `column_options`"
_UNITS = {"time": "times of day", "duration": "durations"}
_FEW_ROWS = 10
"""With fewer, a number may be only 0 or 1 by chance."""
# Beyond so many distinct texts, spellings of one value are not merged. The first rows mostly show it.
_MOST_COMPARED, _MANY_ROWS = 2_000, 10_000
_ALMOST_NUMBER = re.compile(r"[-<>~$€£]?[0-9][0-9.,]* ?[^\W\d_]{1,3}([/ ][^\W\d_]{1,3})?")
_ALMOST_DATE = re.compile(r"(?=.*\b(19|20)[0-9]{2}\b).{8,60}|.{6,12} [0-9]{2}[.:][0-9]{2}.{0,20}")


@dataclass(frozen=True)
class Column:
    """A column with its role. `reading` is None where the cells are taken as text."""

    cells: pl.Series
    role: Role
    reason: str
    reading: Reading | None = None
    notice: Notice | None = None
    order: tuple[str, ...] = ()
    unit: Unit | None = None
    missing_values: tuple[str | float, ...] = ()

    @property
    def name(self) -> str:
        return self.cells.name

    @property
    def notices(self) -> list[Notice]:
        return [*filter(None, [self.notice]), *(self.reading.notices(self.name) if self.reading else ())]


def role_of(cells: pl.Series, chosen: bool, options: ColumnOptions) -> Column:
    """A column that is `chosen`, or that has options for a feature, is a feature unless it is constant."""
    codes, role = options.missing_values or [], options.role
    cells, shaped = blanked(cells, codes), bool(options.period or options.transform == "log")
    if role in NO_FEATURE:
        return Column(cells, cast(Role, role), GIVEN)
    if options.order or role == "category":
        column = _as_text(cells, chosen=True)
        if options.order and column.role == "category":
            column = _ordered(column, [str(as_text(value)) for value in options.order])
    elif role:
        value_type: ValueType = "boolean" if role == "boolean" else "date" if role == "date" else "number"
        column = as_values(cells, read_without(cells, value_type, codes), may_be_boolean=False)
    else:
        column = _recognised(cells, chosen or shaped or bool(options.weight), codes)
    if shaped and column.role != "constant" and not (column.role in ("number", "date") or column.order):
        message = f"Column {quoted(cells.name)} is no quantity, so it takes no `period` or logarithm."
        raise InvalidInput(message, "column_options")
    if column.reading and column.role == "number":
        unit = role if role in ("time", "duration", "latitude", "longitude") else units.time_unit(cells, column.reading)
        column = replace(column, unit=unit, reason=_UNITS.get(unit or "", column.reason))
    reason = f"{column.reason}, {GIVEN}" if role and column.role != "constant" else column.reason
    return replace(column, reason=reason, missing_values=tuple(codes))


def with_order(column: Column) -> Column:
    """A category as an ordered one, if its values are the steps of a scale, or its type has an order."""
    if isinstance(dtype := column.cells.dtype, pl.Enum):
        levels = {category_key(level): level for level in dtype.categories if category_key(level)}
        return _ordered(column, list(levels.values())) if 1 < len(levels) <= MAX_LEVELS else column
    if (texts := counted(column.cells)).height > _MOST_COMPARED:
        return column
    values = [spelling for key, spelling in _categories(texts)[1].items() if key]
    # Bare numbers that are categories are codes.
    if len(values) > MAX_CATEGORIES or all(map(str.isdigit, values)) or not (order := order_of(values)):
        return column
    no_answers = {category_key(answer) for answer in order.no_answers}
    spellings = sorted({text.strip() for text in texts["text"] if category_key(text) in no_answers})
    column = replace(
        column, cells=blanked(column.cells, spellings), missing_values=(*column.missing_values, *spellings)
    )
    return _ordered(column, order.levels)


def _ordered(column: Column, levels: list[str]) -> Column:
    reason = f"ordered from {quoted(levels[0])} to {quoted(levels[-1])}, as 1 to {len(levels)}"
    return replace(column, order=tuple(levels), reason=reason, notice=None)


def commonest_categories(cells: pl.Series) -> list[str]:
    """The categories that get an indicator, commonest first, each in its commonest spelling."""
    counts, spellings = _categories(counted(cells))
    # Beside EU and APAC, NA is a place.
    if spellings.get("") != "NA" or not all(len(text) <= 5 and text.isupper() for text in spellings.values()):
        spellings[""] = MISSING_CATEGORY
    return [spellings[key] for key in sorted(counts, key=lambda key: (-counts[key], key))[:MAX_CATEGORIES]]


def _categories(texts: pl.DataFrame) -> tuple[Counter[str], dict[str, str]]:
    """From the count of each text, the count and the commonest spelling of each category."""
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for text, count in sorted(texts.rows(), key=lambda row: (-row[1], row[0])):
        key = category_key(text)
        counts[key] += count
        spellings.setdefault(key, text.strip())
    return counts, spellings


def _recognised(cells: pl.Series, chosen: bool, codes: Codes) -> Column:
    if cells.dtype != pl.Boolean and (label := identifiers.id_label(cells.name)):
        column = _as_label(cells, label, "id")
        # A reply's `columns`, sent back, must leave a category a category.
        if not chosen or column.role == "category":
            return column
    value_type = guess_type(cells)
    if value_type is None:
        column = _as_text(cells, chosen)
        return column if column.role == "constant" else replace(column, notice=_unread_notice(cells))
    if value_type == "number" and identifiers.named_like_date(cells.name) and _holds_compact_dates(cells):
        value_type = "date"
    reading = read_without(cells, value_type, codes)
    present = reading.values[np.isfinite(reading.values)]
    if value_type == "number" and cells.dtype not in (pl.Duration, pl.Time):
        label = identifiers.number_label(cells.name, reading.values, sample_of(cells))
        if label and not chosen:
            return _as_label(cells, label, "code")
        if label and label.kind != "id":
            return _as_text(cells, chosen)
    unreadable = np.flatnonzero(np.isinf(reading.values))
    if value_type == "boolean" and (len(unreadable) or (len(present) < len(cells) and len(np.unique(present)) == 1)):
        return _as_text(cells, chosen)  # A third answer, or a box that is ticked or left empty.
    if not len(unreadable):
        return as_values(cells, reading)
    few = len(unreadable) <= max(3, len(present) / 20) or not is_text(cells)
    if few or (chosen and cells.n_unique() > MAX_CATEGORIES):
        return Column(cells, value_type, f"{value_type}s", reading)  # Using it is an error that names the cell.
    message = f"Column {quoted(cells.name)} mixes {value_type}s with {len(unreadable):,} other cells, the first in "
    message += f"row {unreadable[0]}, so it was read as text. Correct those cells to use it as {value_type}s."
    return replace(_as_text(cells, chosen), notice=Notice("mixed_column", message))


def _unread_notice(cells: pl.Series) -> Notice | None:
    """Say so where text looks like quantities or dates, which the user would expect to be features."""
    sample = sample_of(cells)
    if len(set(sample)) <= 5:
        return None
    if all(map(_ALMOST_NUMBER.fullmatch, sample)):
        advice = "numbers with a unit. Remove the unit to use them as numbers."
    elif identifiers.named_like_date(cells.name) and all(map(_ALMOST_DATE.fullmatch, sample)):
        advice = "dates in an unknown form. Write them as YYYY-MM-DD to use them as dates."
    else:
        return None
    return Notice("read_as_text", f"Column {quoted(cells.name)} was read as text, but seems to hold {advice}")


def _holds_compact_dates(cells: pl.Series) -> bool:
    sample = sample_of(cells)
    return bool(sample) and all(len(text) == 8 and text.isdigit() and "1900" < text < "2200" for text in sample)


def as_values(cells: pl.Series, reading: Reading, *, may_be_boolean: bool = True) -> Column:
    present = reading.values[~np.isnan(reading.values)]
    if not len(present):
        return Column(cells, "constant", "every cell is missing")
    low, high = float(present.min()), float(present.max())
    if np.isfinite(high) and high - low <= 4 * np.finfo(float).eps * abs(high):
        return Column(cells, "constant", "every filled cell holds the same value", reading)
    may_be_boolean &= reading.type == "number" and len(present) >= _FEW_ROWS
    if may_be_boolean and (low, high) == (0, 1) and ((present == 0) | (present == 1)).all():
        return Column(cells, "boolean", "only 0 and 1", reading)
    reasons = {"number": "numbers", "boolean": "yes or no", "date": "dates"}
    return Column(cells, reading.type, reasons[reading.type], reading)


def _category_sizes(cells: pl.Series) -> NDArray[np.int64]:
    """How many filled cells each distinct value has, largest first."""
    if cells.head(_MANY_ROWS).n_unique() > _MOST_COMPARED:  # Counting hashes is five times as quick.
        texts = filled_texts(cells)
        hashes = texts.hash().to_numpy()[~texts.is_in(list(BLANKS)).to_numpy()]
        hashes.sort()
        repeats = hashes[1:][hashes[1:] == hashes[:-1]]
        sizes, further = np.ones(len(hashes) - len(repeats), np.int64), np.unique(repeats, return_counts=True)[1]
        sizes[: len(further)] += np.sort(further)[::-1]
        return sizes
    if (counts := counted(cells)).height > _MOST_COMPARED:
        return counts.filter(~pl.col("text").is_in(list(BLANKS)))["count"].sort(descending=True).to_numpy()
    return np.array([count for key, count in _categories(counts)[0].most_common() if key], dtype=np.int64)


def _as_label(cells: pl.Series, label: identifiers.Label, repeating_role: Role) -> Column:
    if label.kind == "id":
        return Column(cells, "id", label.reason)
    sizes = _category_sizes(cells)
    filled = int(sizes.sum())
    if 1 < len(sizes) <= min(MAX_CATEGORIES, filled / 3):
        return Column(cells, "category", f"{label.reason}, and its {len(sizes)} values group the rows")
    return Column(cells, "id" if label.kind == "code" and len(sizes) == filled > 1 else repeating_role, label.reason)


def _as_text(cells: pl.Series, chosen: bool) -> Column:
    sizes = _category_sizes(cells)
    distinct, filled = len(sizes), int(sizes.sum())
    if distinct + (filled < len(cells)) <= 1:
        return Column(cells, "constant", "every cell holds the same value" if filled else "every cell is missing")
    if not chosen and (column := _as_free_text(cells, sizes)):
        return column
    if distinct + (filled < len(cells)) > MAX_CATEGORIES:
        return Column(cells, "category", f"{distinct:,} values; the {MAX_CATEGORIES} commonest are told apart")
    return Column(cells, "category", "a few repeated values")


def _as_free_text(cells: pl.Series, sizes: NDArray[np.int64]) -> Column | None:
    distinct, filled, sample = len(sizes), int(sizes.sum()), sample_of(cells)
    words = sum(len(text.split()) for text in sample) / max(len(sample), 1)
    prose = identifiers.named_like_prose(cells.name)
    if prose and (words > 1 or distinct == filled):
        return Column(cells, "text", "free text")
    if distinct == filled > 3 and filled > len(cells) / 2 and (words <= 2 or identifiers.named_like_name(cells.name)):
        return Column(cells, "id", "every row has its own value")
    if identifiers.named_like_person(cells.name):
        return Column(cells, "text", "people's names")
    if distinct > filled / 2 and (distinct > 5 or distinct == filled > 3):
        return Column(cells, "text", "free text: few of its values repeat")
    if int(sizes[:MAX_CATEGORIES].sum()) < filled / 5:
        return Column(cells, "text", f"{distinct:,} values, too many for categories and none of them common")
    return None
