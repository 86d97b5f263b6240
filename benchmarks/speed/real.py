"""Whole default fits on real data: photos, tables and text embeddings.

The photos come with scikit-learn. The rest is read from the folder of `--data`, which docs/quality.md describes.
"""

import os
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_sample_image
from sklearn.preprocessing import scale

import softedge_engine as engine
from benchmarks.speed.harness import DATA_VARIABLE, Case
from softedge_service import tables

_LEAST_TABLE_ROWS = 1000


def shape_of(rows: np.ndarray) -> str:
    return f"{len(rows):,} x {rows.shape[1]}"


def _whole_fit(name: str, rows: np.ndarray, k: int, target: float, **options: str) -> Case:
    peers = {"scikit-learn, ten restarts": lambda: KMeans(k, n_init=10, random_state=0).fit(rows)}
    ours = partial(engine.dbkifcm, rows, k, outputs=["outliers", "outlier_scores"], **options)
    return Case(f"DBKIFCM, converged, {name}, {shape_of(rows)}, k = {k}", ours, peers, target, lambda a, _: a.converged)


def _tables(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    for path in sorted(folder.glob("exports/*.csv")):
        yield path.stem, tables.fit_encoding(tables.read_file(path, "csv", max_bytes=2**30)).matrix
    for path in sorted(folder.glob("labelled/*.npz")):
        yield path.stem, np.load(path)["rows"].astype(np.float64)


def large_tables(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Both sides get the same scaled features."""
    return ((name, scale(features)) for name, features in _tables(folder) if len(features) >= _LEAST_TABLE_ROWS)


def cases() -> Iterator[Case]:
    warnings.simplefilter("ignore")
    for photo, k in (("china", 16), ("china", 64), ("flower", 32), ("flower", 48)):
        yield _whole_fit(f"the photo {photo}", load_sample_image(f"{photo}.jpg").reshape(-1, 3).astype(float), k, 10)
    if DATA_VARIABLE not in os.environ:
        return
    folder = Path(os.environ[DATA_VARIABLE])
    for name, rows in large_tables(folder):
        yield _whole_fit(name, rows, 6, 10)
    for path in sorted(folder.glob("embeddings/*.npz")):
        rows = np.load(path)["rows"].astype(np.float32)
        for k in (20, 77, 150):
            yield _whole_fit(path.stem, rows, k, 5, metric="cosine")
