"""The working memory of the centre-based fits, in bytes. The estimates err on the high side."""

from softedge_engine.cluster.kmeans import RACE_VALUES
from softedge_engine.cluster.repeats import MOST_COPY_BYTES, NARROW, copy_bytes
from softedge_engine.init.coreset import ROWS_PER_CLUSTER
from softedge_engine.lloyd.quantized import quantized_bytes
from softedge_engine.lloyd.step import MOST_QUANTIZED_BYTES

SAMPLE_ROWS = 16_384
"""No sample of a fit is larger, unless k is large."""


def start_bytes(rows: int, features: int, k: int) -> int:
    """The search for a start, the bounds that skip distances, and each block's sums."""
    sample = min(rows, max(SAMPLE_ROWS, 2 * ROWS_PER_CLUSTER * k))
    return 8 * (4 * sample * features + 4 * sample * min(k, 64) + 64 * k * features)


def fuzzy_copy_bytes(rows: int, features: int) -> int:
    """The merged rows and their float32 copy."""
    return min(copy_bytes(rows, features), MOST_COPY_BYTES) if features <= NARROW else 0


def race_bytes(rows: int, features: int) -> int:
    """The larger sample on which the rival starts of k-means race."""
    return 40 * min(rows * features, 2 * RACE_VALUES) if rows > SAMPLE_ROWS else 0


def quantized_copy_bytes(rows: int, features: int) -> int:
    return min(quantized_bytes(rows, features), MOST_QUANTIZED_BYTES)
