"""Per-row results as CSV that a spreadsheet opens as data, never as formulas."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lazy import pl

_HEADINGS = {
    "labels": "label",
    "memberships": "membership",
    "outliers": "outlier",
    "outlier_scores": "outlier_score",
    "distances": "distance",
    "samples": "silhouette",
}
_FORMULA = "^(?:[\t\r\n]|\\s*[-=+@\uff0d\uff1d\uff0b\uff20])"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def results_csv(
    arrays: Mapping[str, NDArray[Any]],
    *,
    ids: Sequence[str | None] | None = None,
    id_column: str | None = None,
    kept: NDArray[np.bool_] | None = None,
) -> bytes:
    """One line per input row, led by its id or number. `arrays` cover the kept rows; a dropped row is empty."""
    columns = []
    for name, array in arrays.items():
        heading = _HEADINGS.get(name, name)
        if array.ndim == 1:
            columns.append(pl.Series(heading, array, nan_to_null=True))
        else:
            columns += [pl.Series(f"{heading}_{cluster}", values) for cluster, values in enumerate(array.T)]
    if kept is not None:
        places = pl.Series(np.cumsum(kept) - 1).set(pl.Series(~kept), None)
        columns = [column.gather(places) for column in columns]
    if ids is None:
        first = pl.Series("row", np.arange(len(columns[0]) if columns else 0))
    else:
        usable = id_column and all(column.name != id_column for column in columns)
        heading = _as_plain_text(pl.Series([id_column if usable else "id"]))[0]
        first = _as_plain_text(pl.Series(ids, dtype=pl.String).replace("", None)).rename(heading)
    output = io.BytesIO()
    pl.DataFrame([first, *columns]).write_csv(output)
    return output.getvalue()


def _as_plain_text(texts: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would run, also where it splits cells at ; or a tab."""
    runs = (texts.str.contains(_FORMULA) & ~texts.str.contains(_NEGATIVE_NUMBER)).fill_null(False)
    return ("'" + texts).zip_with(runs, texts).str.replace_all("([;\t]\\s*)([-=+@])", "${1}'${2}")
