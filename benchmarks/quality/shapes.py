"""Clusters of any shape: the automatic fit and each of its methods, beside scikit-learn, genieclust and fast_hdbscan.

The folder holds `shapes/`, `labelled/` and `embeddings/`, on which the automatic fit was tuned. Sets on which it was
not are drawn at random, or lie in folders of the same names under `held-out/`, which may be missing. Scores are
adjusted Rand indices over the rows that are no noise; rows that a method calls noise count as one more cluster.
"""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

import softedge_engine as engine
from benchmarks.quality import scenes, sets
from benchmarks.quality.routes import post
from benchmarks.quality.sets import Labelled, Table

Method = Callable[[np.ndarray, int], np.ndarray]
_PEER_CLUSTER_SIZE = 15
"""Better on these sets than the peers' default of 5."""
_HELD_OUT_SEEDS = range(100, 140)


def _ours(name: str, given_k: bool = True, **fields: object) -> Method:
    """By the route's own operation, which is where a table's long tails get their logarithms."""

    def labels(rows: np.ndarray, k: int) -> np.ndarray:
        body = {"data": rows, "k": k if given_k else "auto", "outputs": ["labels"], **fields}
        return post(f"/cluster/{name}", **body).labels

    return labels


def _peers(prepared: Callable[[np.ndarray], np.ndarray] = np.asarray) -> dict[str, Method]:
    import genieclust

    makers = {
        "scikit-learn k-means, ten restarts": partial(cluster.KMeans, n_init=10, random_state=0),
        "scikit-learn mixture": partial(GaussianMixture, random_state=0),
        "scikit-learn spectral": partial(cluster.SpectralClustering, affinity="nearest_neighbors", random_state=0),
        "genieclust": genieclust.Genie,
    }
    return {name: lambda rows, k, make=make: make(k).fit_predict(prepared(rows)) for name, make in makers.items()}


def _fast_hdbscan(rows: np.ndarray, _k: int) -> np.ndarray:
    """Above 30 features it is approximate and needs another package, unless the rows have weights."""
    import fast_hdbscan

    weights = np.ones(len(rows), np.float32) if rows.shape[1] > 30 else None
    estimator = fast_hdbscan.HDBSCAN(min_cluster_size=_PEER_CLUSTER_SIZE, min_samples=_PEER_CLUSTER_SIZE - 1)
    return estimator.fit_predict(rows, sample_weight=weights)


def _methods(**fields: object) -> dict[str, Method]:
    names = {"**auto**": "auto", "k-means": "kmeans", "DBKIFCM": "dbkifcm", "Mixture": "gmm", "Spectral": "spectral"}
    ours = {title: _ours(name, **fields) for title, name in names.items()}
    return ours | {"Genie": _ours("agglomerative", linkage="genie", **fields)}


def _score(method: Method, data: Labelled) -> float:
    kept = data.truth >= 0
    with warnings.catch_warnings(action="ignore"):
        return adjusted_rand_score(data.truth[kept], method(data.rows, len(np.unique(data.truth[kept])))[kept])


def _means(methods: dict[str, Method], groups: dict[str, Iterable[Labelled]]) -> Table:
    lists = {title: found for title, group in groups.items() if (found := list(group))}
    yield "Method", *(f"{len(chosen)} {title}" for title, chosen in lists.items())
    for name, method in methods.items():
        yield name, *(f"{np.mean([_score(method, data) for data in chosen]):.3f}" for chosen in lists.values())


def _shapes(folder: Path) -> dict[str, Iterable[Labelled]]:
    return {
        "public sets": sets.from_archives(folder / "shapes").values(),
        "scenes, held out": map(scenes.scene, _HELD_OUT_SEEDS),
        "clouds, held out": map(scenes.clouds, _HELD_OUT_SEEDS),
    }


def _each(methods: dict[str, Method], chosen: dict[str, Labelled]) -> Table:
    yield "Data", *methods
    for name, data in chosen.items():
        yield name, *(f"{_score(method, data):.3f}" for method in methods.values())


def with_k(folder: Path, _seeds: int) -> Table:
    """Shapes, with the true k"""
    return _means(_methods() | _peers(), _shapes(folder))


def without_k(folder: Path, _seeds: int) -> Table:
    """Shapes, with no k"""
    ours = {"**auto**": "auto", "HDBSCAN": "hdbscan", "k-means": "kmeans"}
    methods = {title: _ours(name, given_k=False) for title, name in ours.items()}
    methods["scikit-learn HDBSCAN"] = lambda rows, _: cluster.HDBSCAN(_PEER_CLUSTER_SIZE).fit_predict(rows)
    methods["fast_hdbscan"] = _fast_hdbscan
    return _means(methods, _shapes(folder))


def tables(folder: Path, _seeds: int) -> Table:
    """Real tables, with the true k. Softedge scales them as it does any table, and the peers get standardised rows"""
    places = {"tables": folder, "tables, held out": folder / "held-out"}
    groups = {title: sets.from_archives(place / "labelled").values() for title, place in places.items()}
    return _means(_methods(scale="auto") | _peers(scale), groups)


def round_and_wide(folder: Path, _seeds: int) -> Table:
    """Round clusters, digits and embeddings, with the true k"""
    more = {"iris": sets.built_in("iris"), "wine, standardised": sets.built_in("wine").standardised()}
    more |= {"digits": sets.digits(), "20 groups x 384": sets.unit_groups(20, 100)}
    yield from _each({name: _ours(name) for name in ("auto", "kmeans")}, sets.from_folder(folder) | more)
    by_direction = {name: _ours(name, metric="cosine") for name in ("auto", "kmeans")}
    held = {f"{name}, held out": data for name, data in sets.from_archives(folder / "held-out/embeddings").items()}
    yield from list(_each(by_direction, sets.from_archives(folder / "embeddings") | held))[1:]


def equality(folder: Path, _seeds: int) -> Table:
    """Agreement with the peers on the shapes, moved by a millionth of their spread so that no distances tie"""
    import genieclust

    agreements: dict[str, list[float]] = {"Genie and genieclust": [], "HDBSCAN and scikit-learn": []}
    for data in sets.from_archives(folder / "shapes").values():
        rows = data.rows + np.random.default_rng(0).normal(0, 1e-6 * data.rows.std(), data.rows.shape)
        pairs = (
            (engine.agglomerative(rows, data.k, linkage="genie"), genieclust.Genie(data.k).fit(rows)),
            (engine.hdbscan(rows, min_cluster_size=15), cluster.HDBSCAN(15, copy=True).fit(rows)),
        )
        for found, (ours, peer) in zip(agreements.values(), pairs, strict=True):
            found.append(adjusted_rand_score(ours.labels, peer.labels_))
    yield "Pair", "Identical", "Mean ARI", "Least ARI"
    for name, found in agreements.items():
        yield name, f"{found.count(1)} of {len(found)}", f"{np.mean(found):.4f}", f"{min(found):.4f}"


PARTS = (with_k, without_k, tables, round_and_wide, equality)
