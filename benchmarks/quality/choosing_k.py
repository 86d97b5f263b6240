"""Choosing k with only the rows given, beside a loop of scikit-learn's k-means and silhouette, and EVoC."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import softedge_engine as engine
from benchmarks.quality import sets
from benchmarks.quality.sets import Labelled, Table

_CLEAN = ("kmeans", "agglomerative", "dbkifcm")
_WITH_OUTLIERS = ("dbkifcm", "dofcm")
_SUBSETS, _SUBSET_SEED = (5, 20, 40), 7


def separated(k: int, features: int, seed: int) -> Labelled:
    """Groups of 20 to 100 rows at random places, the closest two 8 deviations apart."""
    random = np.random.default_rng([k, features, seed])
    centers = random.random((k, features))
    return sets.blobs(centers * 8 / pdist(centers).min(), random.integers(20, 101, k), seed=seed)


def text_embeddings(folder: Path) -> Iterator[tuple[str, Labelled]]:
    """Each set at unit length, and some of its classes if it has many."""
    for name, (rows, classes) in sets.from_archives(folder / "embeddings").items():
        truth = np.where(classes < 0, -1, np.searchsorted(np.unique(classes[classes >= 0]), classes))
        data = Labelled(rows / np.linalg.norm(rows, axis=1, keepdims=True), truth)
        yield name, data
        for count in (count for count in _SUBSETS if 1.5 * count < data.k):
            kept = np.isin(truth, np.random.default_rng([count, _SUBSET_SEED]).choice(data.k, count, replace=False))
            yield f"{name}, {count} classes", Labelled(data.rows[kept], np.unique(truth[kept], return_inverse=True)[1])


def ari(data: Labelled, labels: np.ndarray) -> float:
    """Over the rows that have a class."""
    return adjusted_rand_score(data.truth[data.truth >= 0], labels[data.truth >= 0])


def cpu_seconds(work: Callable[[], object]) -> float:
    """On one thread, the least of three runs after one that compiles."""
    engine.set_threads(1)
    times = []
    with threadpool_limits(1):
        for _ in range(4):
            began = time.process_time()
            work()
            times.append(time.process_time() - began)
    return min(times[1:])


def silhouette_loop(rows: np.ndarray) -> np.ndarray:
    """The usual recipe: the labels of the best silhouette, for k from 2 to 10."""
    fits = [KMeans(k, random_state=0).fit_predict(rows) for k in range(2, 11)]
    return max(fits, key=partial(silhouette_score, rows))


def _automatic(algorithm: str, rows: np.ndarray, seed: int = 0, **options) -> engine.Fit:
    k = engine.choose_k(rows, algorithm=algorithm, seed=seed, **options).recommended_k
    return getattr(engine, algorithm)(rows, k, seed=seed, outputs=["labels", "nearest"], **options)


def _evoc(rows: np.ndarray) -> np.ndarray:
    from evoc import EVoC

    return EVoC(random_state=0).fit_predict(rows)


def _with_noise_assigned(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each noise row joins its nearest clustered row, so that no method is scored on the easy rows alone."""
    return KNeighborsClassifier(1).fit(rows[labels >= 0], labels[labels >= 0]).predict(rows)


def _shown(sweep: engine.Sweep) -> str:
    return f"{sweep.recommended_k}{'' if sweep.has_clusters else ' (no clusters)'}"


def round_sets(folder: Path, _seeds: int) -> Table:
    """The k chosen on round clusters and classic tables"""
    yield "Set", "True k", *_CLEAN, *(f"{name}, 5% outliers" for name in _WITH_OUTLIERS)
    others = {name: sets.built_in(name).standardised() for name in ("iris", "wine", "wisconsin")}
    for name, data in (sets.from_folder(folder) | others | {"digits": sets.digits()}).items():
        runs = [*product([data], _CLEAN), *product([data.with_outliers(0)], _WITH_OUTLIERS)]
        yield name, str(data.k), *(_shown(engine.choose_k(rows, algorithm=method)) for (rows, _), method in runs)


def generated(_folder: Path, seeds: int) -> Table:
    """Generated groups, and single masses"""
    yield "Features", "2 to 30 groups: k found", "60, 120 and 250 groups: k found", "One mass: said to have no clusters"
    draws = range(max(seeds // 50, 1))

    def finds(k: int, features: int, seed: int) -> bool:
        sweep = engine.choose_k(separated(k, features, seed).rows)
        return sweep.has_clusters and sweep.recommended_k == k

    for features in (1, 2, 8, 64):
        found = [[finds(k, features, seed) for k, seed in product(ks, draws)] for ks in (range(2, 31), (60, 120, 250))]
        masses = product(("uniform", "normal", "exponential", "lognormal"), (30, 100, 300, 1000), draws)
        plain = [
            not engine.choose_k(getattr(np.random.default_rng(seed), kind)(size=(count, features))).has_clusters
            for kind, count, seed in masses
        ]
        yield str(features), *(f"{sum(results)} of {len(results)}" for results in (*found, plain))


def embeddings(folder: Path, seeds: int) -> Table:
    """Text embeddings under the cosine metric: the k chosen over the seeds, the mean ARI, and CPU seconds"""
    yield (
        *("Set", "Classes", "k chosen", "DBKIFCM's ARI", "at the true k", "k-means' ARI", "EVoC's k", "EVoC's ARI"),
        *("Seconds to choose k", "and to fit k-means", "EVoC's seconds"),
    )
    for name, data in text_embeddings(folder):
        rows, draws = data.rows, range(max(seeds // 20, 1))
        fuzzy = [_automatic("dbkifcm", rows, seed, metric="cosine") for seed in draws]
        crisp = [_automatic("kmeans", rows, seed, metric="cosine") for seed in draws]
        given = [engine.dbkifcm(rows, data.k, metric="cosine", seed=seed, outputs=["nearest"]) for seed in draws]
        scores = [np.mean([ari(data, fit.nearest) for fit in fits]) for fits in (fuzzy, given, crisp)]
        peer, ks = _evoc(rows), sorted(fit.k for fit in fuzzy)
        works = partial(engine.choose_k, metric="cosine"), partial(_automatic, "kmeans", metric="cosine"), _evoc
        yield (
            *(name, str(data.k), f"{ks[0]} to {ks[-1]}", *(f"{score:.3f}" for score in scores)),
            *(str(peer.max() + 1), f"{ari(data, _with_noise_assigned(rows, peer)):.3f}"),
            *(f"{cpu_seconds(partial(work, rows)):.2f}" for work in works),
        )


def labelled_tables(folder: Path, _seeds: int) -> Table:
    """Real tables, standardised: the ARI of k-means with no k given, and CPU time"""
    yield "Set", "Rows", "Classes", "k chosen", "ARI", "at the true k", "The loop's ARI", "Its time over ours"
    found = []
    for name, raw in sets.from_archives(folder / "labelled").items():
        data = raw.standardised()
        ours, loop = partial(_automatic, "kmeans", data.rows), partial(silhouette_loop, data.rows)
        scores = [ari(data, labels) for labels in (ours().labels, engine.kmeans(data.rows, data.k).labels, loop())]
        found.append([*scores, cpu_seconds(loop) / cpu_seconds(ours)])
        shown = _shown(engine.choose_k(data.rows))
        yield name, f"{len(data.rows):,}", str(data.k), shown, *(f"{value:.2f}" for value in found[-1])
    yield "**Mean**", "", "", "", *(f"{value:.2f}" for value in np.mean(found, axis=0))


PARTS = (round_sets, generated, embeddings, labelled_tables)
