"""HDBSCAN, Genie, spectral clustering and the automatic fit, beside fast_hdbscan, genieclust and scikit-learn."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import fast_hdbscan
import genieclust
import numpy as np
import quitefastmst
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.datasets import load_sample_image, make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

import softedge_engine as engine
from benchmarks.speed.harness import DATA_VARIABLE, Case
from benchmarks.speed.real import large_tables, shape_of
from softedge_engine.arrays import Floats, Integers

_K, _CLUSTER_SIZE = 10, 15
# In more features fast_hdbscan is approximate, so the peer is the spanning tree that genieclust uses, alone.
_MOST_EXACT_FEATURES = 16
_LEAST_SPECTRAL_ROWS = 20_000
"""Where the goal begins."""


def _groups(count: int, features: int, spread: float) -> Floats:
    return make_blobs(count, features, centers=_K, cluster_std=spread, random_state=0)[0]


def _same_labels(ours: Any, theirs: Integers) -> bool:
    return adjusted_rand_score(ours.labels, theirs) > 0.95


def _labels_of(estimator: Any, rows: Floats) -> Callable[[], Integers]:
    return partial(estimator.fit_predict, rows)


def _real_rows() -> Iterator[tuple[str, Floats]]:
    """Pixels and tables have many ties, which each side breaks in its own way."""
    yield "a photo's pixels", load_sample_image("china.jpg").reshape(-1, 3)[::9].astype(float)
    if DATA_VARIABLE in os.environ:
        folder = Path(os.environ[DATA_VARIABLE])
        yield from large_tables(folder)
        for path in sorted(folder.glob("embeddings/*.npz"))[:1]:
            yield path.stem, np.load(path)["rows"].astype(float)


def _tree_cases(name: str, rows: Floats) -> Iterator[Case]:
    shape = f"{name}, {shape_of(rows)}"
    peers = {"genieclust": lambda: genieclust.Genie(_K).fit_predict(rows)}
    yield Case(f"Genie, {shape}", partial(engine.agglomerative, rows, _K, linkage="genie"), peers, 2, _same_labels)
    ours = partial(engine.hdbscan, rows, min_cluster_size=_CLUSTER_SIZE)
    if rows.shape[1] <= _MOST_EXACT_FEATURES:
        peers = {"fast_hdbscan": _labels_of(fast_hdbscan.HDBSCAN(min_cluster_size=_CLUSTER_SIZE), rows)}
        yield Case(f"HDBSCAN, {shape}", ours, peers, 2, _same_labels)
    else:
        peers = {"genieclust's tree": partial(quitefastmst.mst_euclid, rows, M=_CLUSTER_SIZE - 1)}
        yield Case(f"HDBSCAN, {shape}", ours, peers, 2)


def cases() -> Iterator[Case]:
    for shape in ((200_000, 2, 0.6), (50_000, 4, 1.5), (30_000, 8, 2), (20_000, 32, 2), (10_000, 64, 6)):
        yield from _tree_cases("groups", _groups(*shape))
    real = {name: np.ascontiguousarray(rows) for name, rows in _real_rows()}
    for name, rows in real.items():
        yield from _tree_cases(name, rows)
    moons = make_moons(20_000, noise=0.1, random_state=0)[0]
    graphs = {"moons": (moons, 2), "groups": (_groups(20_000, 8, 3), _K), "more groups": (_groups(50_000, 3, 1), _K)}
    graphs["wide groups"] = _groups(20_000, 32, 9), _K
    graphs |= {name: (rows, _K) for name, rows in real.items() if len(rows) >= _LEAST_SPECTRAL_ROWS}
    for name, (rows, k) in graphs.items():
        peer = SpectralClustering(k, affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=0, n_jobs=-1)
        title = f"Spectral, {name}, {shape_of(rows)}"
        yield Case(title, partial(engine.spectral, rows, k), {"scikit-learn": _labels_of(peer, rows)}, 5, _same_labels)
    for count, features, spread in ((100_000, 2, 1), (100_000, 10, 1), (100_000, 10, 4), (1_000_000, 10, 4)):
        rows = _groups(count, features, spread)
        peers = {"scikit-learn k-means": _labels_of(KMeans(_K, n_init=10, random_state=0), rows)}
        title = f"Auto, {count:,} x {features}, spread {spread}"
        yield Case(title, partial(engine.auto, rows, _K), peers, 2)
