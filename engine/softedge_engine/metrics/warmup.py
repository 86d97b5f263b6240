"""Compile or load the scores' kernels."""

import numpy as np

from softedge_engine.metrics.silhouette import silhouette
from softedge_engine.metrics.validity import validity


def warm_up() -> None:
    labels = [0, 0, 1, 1]
    for dtype in (np.float64, np.float32):
        rows = np.array([[1, 0], [2, 1], [0, 1], [1, 3]], dtype)
        validity(rows, labels)
        silhouette(rows, labels, metric="cosine")
        silhouette(1 - np.eye(4, dtype=dtype), labels, metric="precomputed")
