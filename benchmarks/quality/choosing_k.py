"""Choosing k with only the rows given, beside a loop of scikit-learn's k-means and silhouette, and EVoC."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.neighbors import KNeighborsClassifier

import softedge_engine as engine
from benchmarks.quality import sets
from benchmarks.quality.routes import post
from benchmarks.quality.sets import Labelled, Table

_CLEAN = ("kmeans", "agglomerative", "dbkifcm")
_WITH_OUTLIERS = ("dbkifcm", "dofcm")
_SUBSETS, _SUBSET_SEED = (5, 20, 40), 7
_LOOP_ROWS = 3000
"""Of a table's numbers, the loop gets this many rows, as its silhouettes take every pair."""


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


def silhouette_loop(rows: np.ndarray) -> np.ndarray:
    """The usual recipe: the labels of the best silhouette, for k from 2 to 10."""
    fits = [KMeans(k, random_state=0).fit_predict(rows) for k in range(2, 11)]
    return max(fits, key=partial(silhouette_score, rows))


def evoc_labels(rows: np.ndarray) -> np.ndarray:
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
    """Text embeddings under the cosine metric: the k chosen over the seeds, and the mean ARI"""
    yield "Set", "Classes", "k chosen", "DBKIFCM's ARI", "at the true k", "k-means' ARI", "EVoC's k", "EVoC's ARI"
    for name, data in text_embeddings(folder):
        rows, draws = data.rows, range(max(seeds // 20, 1))
        fuzzy, given, crisp = (
            [fit(rows, k, metric="cosine", seed=seed, outputs=["nearest"]) for seed in draws]
            for fit, k in ((engine.dbkifcm, "auto"), (engine.dbkifcm, data.k), (engine.kmeans, "auto"))
        )
        scores = [np.mean([ari(data, fit.nearest) for fit in fits]) for fits in (fuzzy, given, crisp)]
        peer, ks = evoc_labels(rows), sorted(fit.k for fit in fuzzy)
        yield (
            *(name, str(data.k), f"{ks[0]} to {ks[-1]}", *(f"{score:.3f}" for score in scores)),
            *(str(peer.max() + 1), f"{ari(data, _with_noise_assigned(rows, peer)):.3f}"),
        )


def labelled_tables(folder: Path, _seeds: int) -> Table:
    """Real tables, standardised: the ARI of k-means with no k given"""
    yield "Set", "Rows", "Classes", "k chosen", "ARI", "at the true k", "The loop's ARI"
    found = []
    for name, raw in sets.from_archives(folder / "labelled").items():
        data = raw.standardised()
        ours, given = engine.kmeans(data.rows, "auto"), engine.kmeans(data.rows, data.k)
        found.append([ari(data, labels) for labels in (ours.labels, given.labels, silhouette_loop(data.rows))])
        yield name, f"{len(data.rows):,}", str(data.k), _shown(ours.k_selection), *(f"{one:.2f}" for one in found[-1])
    if found:
        yield "**Mean**", "", "", "", *(f"{value:.2f}" for value in np.mean(found, axis=0))


def exports(folder: Path, seeds: int) -> Table:
    """Tables through DBKIFCM's route with k "auto": the k over the seeds, and the first seed's segments"""
    yield "Table", "Rows", "k chosen", "Has clusters", "Shortlist", "Smallest cluster", "Stability", "The loop's k"
    for path in sorted((folder / "exports").glob("*.csv")):
        table = pl.read_csv(path, infer_schema_length=None, null_values=["NA", " "])
        fit = partial(post, "/cluster/dbkifcm", data=table.to_dicts(), k="auto", outputs=[])
        replies = [fit(seed=seed, stability=not seed) for seed in range(max(seeds // 20, 1))]
        first, found = replies[0], sum(reply.k_selection.has_clusters for reply in replies)
        numbers = table.select(cs.numeric()).drop_nulls().to_numpy()[:_LOOP_ROWS]
        yield (
            *(path.stem, f"{len(table):,}", ", ".join(str(reply.k) for reply in replies), f"{found} of {len(replies)}"),
            ", ".join(str(candidate.k) for candidate in first.k_selection.candidates),
            *(f"{min(first.sizes) / len(table):.1%}", f"{first.stability.overall:.2f}"),
            str(silhouette_loop(Labelled(numbers, np.empty(0)).standardised().rows).max() + 1),
        )


PARTS = (round_sets, generated, embeddings, labelled_tables, exports)
