"""Per-row results as CSV that a spreadsheet opens as data, never as formulas."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import softedge_engine as engine

from .lazy import pl
from .table import Mask, Source, Table, check_width

_SIGN = "[-=+@\uff0d\uff1d\uff0b\uff20]"
_UNSEEN = r"\s\p{Cc}\p{Cf}"
"""Spaces, control characters and byte order marks, which a spreadsheet may skip."""
_FORMULA = rf"^(?:[\t\r\n]|[{_UNSEEN}]*{_SIGN})"
_INNER_FORMULA = rf'([;\t\r\n][{_UNSEEN}"]*)({_SIGN})'
"""A spreadsheet that splits cells at ; or a tab takes no quote for a cell's start, so a line break splits one too."""
_HARMLESS = r"^-(?:-?|[$€£¥]?[.,]?[0-9][0-9., \u00a0\u202f]*(?:[eE][-+]?[0-9]+)?[%$€£¥]?)$"
"""Negative amounts, and the dashes of a missing cell."""


def results_csv(
    arrays: Mapping[str, NDArray[Any]],
    *,
    ids: Sequence[str | None] | None = None,
    id_column: str | None = None,
    kept: Mask | None = None,
) -> bytes:
    """One line per input row, led by its id or number. `arrays` cover the kept rows; a dropped row is empty."""
    columns = _result_columns(arrays, kept)
    if ids is None:
        first = pl.Series("row", np.arange(len(columns[0]) if columns else 0))
    else:
        usable = id_column and all(column.name != id_column for column in columns)
        heading = _as_plain_text(pl.Series([id_column if usable else "id"]))[0]
        first = _as_plain_text(pl.Series(ids, dtype=pl.String).replace("", None)).rename(heading)
    return _written([first, *columns])


def source_csv(
    source: Source,
    arrays: Mapping[str, NDArray[Any]],
    *,
    names: Sequence[str] = (),
    kept: Mask | None = None,
) -> bytes:
    """Every column of `source`, and then the results. With the clusters' `names`, `segment` follows `label`."""
    if isinstance(source, Table):
        own = source.frame.get_columns()
    else:
        check_width(source.shape[1])
        own = [pl.Series(f"x{place}", values, nan_to_null=True) for place, values in enumerate(source.T)]
    results = _result_columns(arrays, kept)
    if names and "labels" in arrays:
        words = pl.Series("segment", ["outlier", *names]).gather(results[0].cast(pl.Int64) + 1)
        results.insert(1, words)
    columns: dict[str, pl.Series] = {}
    headings = _as_plain_text(pl.Series([column.name for column in (*own, *results)]))
    for heading, column in zip(headings, (*own, *results), strict=True):
        while heading in columns:  # The table's own column keeps its name.
            heading += "_"
        columns[heading] = _as_cells(column).rename(heading)
    return _written(list(columns.values()))


def _as_cells(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return _as_plain_text(column.dt.to_string("iso"))
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean:
        return column
    return _as_plain_text(column.cast(pl.String))


def _result_columns(arrays: Mapping[str, NDArray[Any]], kept: Mask | None) -> list[pl.Series]:
    columns = [pl.Series(heading, cells, nan_to_null=True) for heading, cells in engine.result_columns(arrays).items()]
    if kept is not None:
        places = pl.Series(np.cumsum(kept) - 1).set(pl.Series(~kept), None)
        columns = [column.gather(places) for column in columns]
    return columns


def _written(columns: list[pl.Series]) -> bytes:
    output = io.BytesIO()
    pl.DataFrame(columns).write_csv(output)
    return output.getvalue()


def _as_plain_text(texts: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would run."""
    runs = (texts.str.contains(_FORMULA) & ~texts.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + texts).zip_with(runs, texts).str.replace_all(_INNER_FORMULA, "${1}'${2}")
