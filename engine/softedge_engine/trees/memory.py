"""What a tree costs in memory, beyond its input, and the refusal of one that cannot fit."""

import os
from contextlib import suppress
from typing import Literal

from softedge_engine.data.precomputed import TreeMetric
from softedge_engine.errors import TooLarge
from softedge_engine.parallel.threads import thread_count
from softedge_engine.specs.trees import Linkage, Method
from softedge_engine.trees.distances import pairs_before
from softedge_engine.trees.records import CENTER_LINKAGES

Way = Literal["scan", "matrix", "search"]

# Going through all the rows at each merge beats building anything while they are few and fit the processor's cache.
_PRIM_ROWS, _PRIM_VALUES = 3200, 1 << 16
_CENTER_SCAN_ROWS, _CENTER_SCAN_FEATURES = 1600, 10
# A matrix measures each pair once, which is quicker than searching when the rows are wide. Beyond
# `_SMALL_MATRIX_ROWS` (67 MB), it is used only while it is a small multiple of the rows' own size.
_FEW_ROWS = 256
_SMALL_MATRIX_ROWS = 4096
_ROWS_PER_FEATURE = 16
_SMALL_MATRIX_ROWS_PER_FEATURE = 96

_COPIES_OF_ROWS = 6
"""This and the two below cover the working arrays, erring high."""
_BYTES_PER_ROW = 320
_BYTES_PER_THREAD = 1 << 24


def default_linkage(metric: TreeMetric) -> Linkage:
    return "ward" if metric == "euclidean" else "average"


def way_to_link(count: int, features: int, linkage: Linkage, metric: TreeMetric) -> Way:
    suits_prim = count <= _PRIM_ROWS and count * features <= _PRIM_VALUES
    suits_center_scan = count <= _CENTER_SCAN_ROWS and features <= _CENTER_SCAN_FEATURES
    if linkage == "genie":
        return "scan" if metric == "precomputed" or suits_prim else "search"
    if metric == "precomputed" or linkage not in ("single", *CENTER_LINKAGES):
        return "matrix"
    if suits_prim if linkage == "single" else suits_center_scan:
        return "scan"
    is_small = linkage != "single" and count <= _SMALL_MATRIX_ROWS
    most_rows = _FEW_ROWS + features * (_SMALL_MATRIX_ROWS_PER_FEATURE if is_small else _ROWS_PER_FEATURE)
    return "matrix" if count <= most_rows else "search"


def agglomerative_memory(
    count: int, features: int, linkage: Linkage | None = None, metric: TreeMetric = "euclidean"
) -> int:
    """An upper estimate in bytes, with the cut and the cophenetic correlation.

    >>> agglomerative_memory(100_000, 4, "ward") < 10**9 < agglomerative_memory(100_000, 4, "average")
    True
    """
    way = way_to_link(count, features, linkage or default_linkage(metric), metric)
    return _bytes(count, features, metric, way == "matrix")


def divisive_memory(count: int, features: int, method: Method = "diana", metric: TreeMetric = "euclidean") -> int:
    """An upper estimate in bytes, with the cut and the cophenetic correlation.

    >>> divisive_memory(100_000, 4, "bisecting") < 10**9 < divisive_memory(100_000, 4, "diana")
    True
    """
    return _bytes(count, features, metric, method == "diana")


def _bytes(count: int, features: int, metric: TreeMetric, with_matrix: bool) -> int:
    matrix = 8 * pairs_before(count, count)
    rows = 0 if metric == "precomputed" else 8 * _COPIES_OF_ROWS * count * features
    buffers = min(matrix + 2 * rows, _BYTES_PER_THREAD * thread_count())
    return matrix * with_matrix + rows + buffers + _BYTES_PER_ROW * count


def require_memory(needed: int, limit: int | None, work: str, alternative: str) -> None:
    """With no `limit`, it is the machine's memory."""
    if limit is None:
        with suppress(AttributeError, ValueError):  # Not every system tells.
            limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if limit is not None and needed > limit:
        sizes = f"about {needed / 1e6:,.0f} MB of memory, and the limit is {limit / 1e6:,.0f} MB"
        raise TooLarge(f"{work} needs {sizes}. Use {alternative}.")
