"""Recognising codes such as -999 that stand for a missing value."""

from collections.abc import Mapping

import numpy as np

from ..table import Values
from .identifiers import named_like_money

_NINES = (99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99_999, 999_999, 9_999_999, 99_999_999)
"""The codes that surveys and instruments use."""
_CODES = frozenset({-1, -9, *_NINES, *(-code for code in _NINES)})
# A few far cells are outliers, to be flagged. A code is repeated: a positive one, which is easier to meet by chance,
# in at least this share of the cells.
_LEAST_CELLS, _LEAST_SHARE = 3, 0.02
# With fewer other values, -1 may be a step of a scale.
_LEAST_DISTINCT = 10


def sentinels(columns: Mapping[str, Values]) -> dict[str, list[float]]:
    """Each column's codes. A negative code that one column repeats holds wherever else it could be no measurement."""
    repeated = {name: _repeated_codes(name, values) for name, values in columns.items()}
    shared = {code for codes in repeated.values() for code in codes if code < -1}
    return {
        name: sorted({*repeated[name], *(code for code in shared if _is_apart(code, values))})
        for name, values in columns.items()
    }


def _repeated_codes(name: str, values: Values) -> list[float]:
    codes = []
    for code in {float(np.fmin.reduce(values)), float(np.fmax.reduce(values))} & _CODES:
        cells = np.count_nonzero(values == code)
        # 999 is a price like any other.
        likely = code < 0 or (cells >= _LEAST_SHARE * len(values) and not named_like_money(name))
        if cells >= _LEAST_CELLS and likely and _is_apart(code, values):
            codes.append(code)
    return codes


def _is_apart(code: float, values: Values) -> bool:
    """Whether `code` is further from the other values than they span, or is the only negative one."""
    others = values[np.isfinite(values) & (values != code)]
    if not len(others) or (low := float(others.min())) == (high := float(others.max())):
        return False
    if code == -1:
        # Among counts that reach down to it, it has to stand out.
        common = np.count_nonzero(values == -1) > np.count_nonzero(others <= 1)
        return low >= 0 and bool(common) and len(np.unique(others)) > _LEAST_DISTINCT
    return code < 0 <= low or max(low - code, code - high) > high - low
