"""Columns as text, and what is asked of all their cells at once.

A Polars expression costs about 0.1 ms however short its column is, so a short column is handed to Python as a list.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..lazy import pl
from .cells import NO_VALUE

Mask = NDArray[np.bool_]

_SAMPLE = 64
"""Cells tried first, which spares reading a whole column in a notation that cannot fit."""
_SHORT = 1000
"""Python looks up or searches this many cells in the time of an expression or two."""
_FEW_VALUES = 200
"""Python reads this many amounts or dates in the time of the dozen expressions that would."""
_SLICE_ROWS = 1 << 16
"""Bounds the temporary copies of a long column."""


def seconds_of(cells: pl.Series) -> pl.Series:
    """A duration's length, or the time since midnight."""
    per_second = {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(cells.dtype, "time_unit", "ns")]
    return pl.Series(cells.name, cells.to_physical().to_numpy() / per_second, nan_to_null=True)


def as_texts(cells: pl.Series) -> pl.Series:
    """Any column as text, with whole numbers written without a fraction."""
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


def matching(texts: pl.Series, pattern: str) -> Mask:
    """Which cells hold the pattern. Here and below, `texts` has no nulls."""
    if len(texts) > _SHORT:
        return texts.str.contains(pattern).to_numpy()
    return np.array(list(map(bool, map(re.compile(pattern).search, texts.to_list()))), dtype=bool)


def first_matches(texts: pl.Series, pattern: str) -> set[str]:
    """What the pattern finds first in any cell."""
    if len(texts) > _SHORT:
        return set(texts.str.extract(pattern, 0).unique().drop_nulls())
    return {match[0] for match in map(re.compile(pattern).search, texts.to_list()) if match}


def map_distinct(texts: pl.Series, read: Callable[[str], Any]) -> NDArray[Any]:
    """Apply `read` to a column, calling it once for each distinct cell."""
    if len(texts) > _SHORT:
        distinct = texts.unique()
        places = texts.cast(pl.Enum(distinct)).to_physical().to_numpy()
        return np.array(list(map(read, distinct.to_list()))).take(places)
    cells = texts.to_list()
    values = {text: read(text) for text in set(cells)}
    return np.array([values[text] for text in cells])


def map_cells(
    texts: pl.Series, read: Callable[[str], Any], read_many: Callable[[pl.Series], NDArray[Any]]
) -> NDArray[Any]:
    """Apply `read`, or among many distinct cells `read_many`, which gives the same for a slice of them."""
    if len(texts) <= _FEW_VALUES or all(part.n_unique() <= _FEW_VALUES for part in (texts.head(_SHORT), texts)):
        return map_distinct(texts, read)
    slices = (texts.slice(start, _SLICE_ROWS) for start in range(0, len(texts), _SLICE_ROWS))
    return np.concatenate(list(map(read_many, slices)))


def is_among(cells: pl.Series, words: Collection[str]) -> Mask:
    """Which cells are one of the lower-case `words`, whatever their own letter case and the spaces around them."""
    longest = max(map(len, words))

    def among(texts: pl.Series) -> Mask:
        texts = texts.str.strip_chars()
        found = (texts.str.len_chars() <= longest).to_numpy(writable=True)  # Lower case costs time.
        found[found] = texts.filter(found).str.to_lowercase().is_in(list(words)).to_numpy()
        return found

    return map_cells(filled_texts(cells), lambda text: text.strip().lower() in words, among)
