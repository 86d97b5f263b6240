"""Columns as text, and what is asked of all their cells at once.

A Polars expression costs about 0.1 ms however short its column is, so a short column is handed to Python as a list.
A long column of few values is held packed, as codes, and is asked through those values.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..lazy import pl
from ..table import Mask
from .cells import NO_VALUE

_SAMPLE = 64
"""Cells tried first, which spares reading a whole column in a notation that cannot fit."""
_SHORT = 1000
"""Python looks up or searches this many cells in the time of an expression or two."""
_FEW_VALUES = 200
"""Python reads this many amounts or dates in the time of the dozen expressions that would."""
_SLICE_ROWS = 1 << 16
"""Bounds the temporary copies of a long column."""
_ROWS_PER_PACKED_VALUE = 20
"""With rarer values, looking each cell up costs more time than its code saves."""
_PACKED = "softedge.text"
"""The namespace of packed text. Unlike a file's own categories, it says nothing of a role."""


def packed_type() -> pl.Categorical:
    """A cell takes 4 bytes instead of 16. The codes are the column's own, and are freed with it."""
    return pl.Categorical(pl.Categories.random(_PACKED))


def repeats_itself(cells: pl.Series) -> bool:
    return cells.n_unique() * _ROWS_PER_PACKED_VALUE <= len(cells)


def is_packed(cells: pl.Series) -> bool:
    return isinstance(dtype := cells.dtype, pl.Categorical) and dtype.categories.namespace() == _PACKED


def is_text(cells: pl.Series) -> bool:
    return cells.dtype == pl.String or is_packed(cells)


def seconds_of(cells: pl.Series) -> pl.Series:
    """A duration's length, or the time since midnight."""
    per_second = {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(cells.dtype, "time_unit", "ns")]
    return pl.Series(cells.name, cells.to_physical().to_numpy() / per_second, nan_to_null=True)


def as_texts(cells: pl.Series) -> pl.Series:
    """Any column as text, with whole numbers written without a fraction."""
    if isinstance(cells.dtype, pl.String):
        return cells
    if cells.dtype == pl.Duration:
        cells = seconds_of(cells)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def filled_texts(cells: pl.Series) -> pl.Series:
    """As text, with an empty one for each null."""
    texts = as_texts(cells)
    return texts.zip_with(texts != "", pl.Series([""])) if texts.has_nulls() else texts  # It needs no expression.


def sample_of(cells: pl.Series) -> list[str]:
    """Filled cells, as text, from all along the column."""
    if len(cells) < _SAMPLE:
        return _filled(cells)
    sample = _filled(cells[np.arange(0, len(cells), len(cells) // _SAMPLE + 1, dtype=np.uint32)])
    return sample if len(sample) >= _SAMPLE / 4 else _filled(cells.unique(maintain_order=True).head(_SAMPLE))


def _filled(cells: pl.Series) -> list[str]:
    return [text for text in as_texts(cells).to_list() if text and text.strip().lower() not in NO_VALUE]


def counted(cells: pl.Series) -> pl.DataFrame:
    """Each `text` with its `count`."""
    if not _has_codes(cells):
        return filled_texts(cells).rename("text").value_counts()
    return cells.rename("text").value_counts().cast({"text": pl.String})


def matching(cells: pl.Series, pattern: str) -> Mask:
    """Which cells hold the pattern. A null counts as an empty text."""
    if _has_codes(cells):
        return _by_codes(cells, partial(matching, pattern=pattern))
    texts = filled_texts(cells)
    if len(texts) > _SHORT:
        return texts.str.contains(pattern).to_numpy()
    return np.array(list(map(bool, map(re.compile(pattern).search, texts.to_list()))), dtype=bool)


def first_matches(texts: pl.Series, pattern: str) -> set[str]:
    """What the pattern finds first in any of the texts."""
    if len(texts) > _SHORT:
        return set(texts.str.extract(pattern, 0).unique().drop_nulls())
    return {match[0] for match in map(re.compile(pattern).search, texts.to_list()) if match}


def map_distinct(cells: pl.Series, read: Callable[[str], Any]) -> NDArray[Any]:
    """Apply `read` to a column, calling it once for each distinct cell."""
    if _has_codes(cells):
        return _by_codes(cells, partial(map_distinct, read=read))
    texts = filled_texts(cells)
    if len(texts) > _SHORT:
        distinct = texts.unique()
        places = texts.cast(pl.Enum(distinct)).to_physical().to_numpy()
        return np.array(list(map(read, distinct.to_list()))).take(places)
    listed = texts.to_list()
    values = {text: read(text) for text in set(listed)}
    return np.array([values[text] for text in listed])


def map_cells(
    texts: pl.Series, read: Callable[[str], Any], read_many: Callable[[pl.Series], NDArray[Any]]
) -> NDArray[Any]:
    """Apply `read`, or among many distinct cells `read_many`, which gives the same for a slice of them."""
    if len(texts) <= _FEW_VALUES or all(part.n_unique() <= _FEW_VALUES for part in (texts.head(_SHORT), texts)):
        return map_distinct(texts, read)
    slices = (texts.slice(start, _SLICE_ROWS) for start in range(0, len(texts), _SLICE_ROWS))
    return np.concatenate(list(map(read_many, slices)))


def _has_codes(cells: pl.Series) -> bool:
    return len(cells) > _SHORT and isinstance(cells.dtype, pl.Categorical | pl.Enum) and not cells.has_nulls()


def _by_codes(cells: pl.Series, ask: Callable[[pl.Series], NDArray[Any]]) -> NDArray[Any]:
    distinct = cells.unique()
    answers, codes = ask(distinct.cast(pl.String)), distinct.to_physical().to_numpy()
    by_code = np.zeros(int(codes.max()) + 1, answers.dtype)
    by_code[codes] = answers
    return np.asarray(by_code[cells.to_physical().to_numpy()])
