"""Default fits on round clusters, read from the labelled CSV files in the folder."""

from pathlib import Path

import numpy as np
import skfuzzy
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, f1_score

import softedge_engine as engine
from benchmarks.quality import sets
from benchmarks.quality.sets import Labelled, Table

START_SETS = ("s1", "s4", "a1", "a3", "d31", "unbalance")
FAMILY = ("fcm", "ifcm", "kifcm", "dofcm", "dbkifcm")


def starts(folder: Path, seeds: int) -> Table:
    """Share of seeds and row orders in which every true cluster is found"""
    fits = {
        "k-means": lambda rows, k, seed: engine.kmeans(rows, k, seed=seed).centers,
        "FCM": lambda rows, k, seed: engine.fcm(rows, k, seed=seed, outputs=[]).centers,
        "DBKIFCM": lambda rows, k, seed: engine.dbkifcm(rows, k, seed=seed, outputs=[]).centers,
        "scikit-learn": lambda rows, k, seed: KMeans(k, random_state=seed).fit(rows).cluster_centers_,
        "with 10 restarts": lambda rows, k, seed: KMeans(k, n_init=10, random_state=seed).fit(rows).cluster_centers_,
    }
    yield "Data", *fits
    chosen = {name: data for name, data in sets.from_folder(folder).items() if name in START_SETS}
    chosen |= {"10 x 10 grid": sets.grid(10, 100_000)}
    for name, data in chosen.items():
        true = data.centers
        shares = []
        for label, fit in fits.items():
            # Ten restarts on a large set take several seconds each time.
            tried = max(seeds // 10, 1) if "restarts" in label and len(data.rows) > 50_000 else seeds
            found = (fit(data.shuffled(seed).rows, data.k, seed) for seed in range(tried))
            shares.append(np.mean([sets.centroid_index(centers, true) == 0 for centers in found]))
        yield name, *(f"{share:.0%}" for share in shares)


def robustness(folder: Path, seeds: int) -> Table:
    """DBKIFCM with only k given, on clean rows and with 5% outliers added"""
    yield (
        *("Data", "Clean rows flagged", "Most of one cluster", "Outlier F1", "ARI of kept rows"),
        *("ARI of k-means, clean", "scikit-learn, with outliers", "scikit-fuzzy, with outliers"),
    )
    more = {"iris": sets.built_in("iris"), "wine, standardised": sets.built_in("wine").standardised()}
    more |= {"digits": sets.digits(), "20 groups x 384": sets.unit_groups(20, 100)}
    results = {
        name: np.array([_robustness(data.shuffled(seed), seed) for seed in range(max(seeds // 10, 1))])
        for name, data in (sets.from_folder(folder) | more).items()
    }
    for name, runs in (results | {"**Mean**": np.vstack(list(results.values()))}).items():
        means = runs.mean(axis=0)
        yield name, f"{means[0]:.2%}", f"{runs[:, 1].max():.0%}", *(f"{mean:.3f}" for mean in means[2:])


def _robustness(data: Labelled, seed: int) -> list[float]:
    flagged = engine.dbkifcm(data.rows, data.k, seed=seed).outliers
    rows, truth = data.with_outliers(seed).shuffled(seed)
    fit = engine.dbkifcm(rows, data.k, seed=seed)
    original = truth >= 0
    kept = original & ~fit.outliers
    peers = [
        KMeans(data.k, n_init=10, random_state=seed).fit_predict(rows),
        skfuzzy.cmeans(rows.T, data.k, 2, 1e-3, 100, seed=seed)[1].argmax(axis=0),
    ]
    return [
        flagged.mean(),
        max(flagged[data.truth == label].mean() for label in range(data.k)),
        f1_score(~original, fit.outliers),
        adjusted_rand_score(truth[kept], fit.labels[kept]),
        adjusted_rand_score(data.truth, engine.kmeans(data.rows, data.k, seed=seed).labels),
        *(adjusted_rand_score(truth[original], labels[original]) for labels in peers),
    ]


def family(_folder: Path, seeds: int) -> Table:
    """The five fuzzy algorithms with only k given"""
    yield (
        *("Data", "Algorithm", "Centre error", "Misclassified", "Outliers found", "Clean rows flagged"),
        *("Spread over seeds", "Spread from random rows"),
    )
    chosen = {"diamond": sets.built_in("diamond"), "squares with noise": sets.squares(), "iris": sets.built_in("iris")}
    chosen |= {"wine, standardised": sets.built_in("wine").standardised(), "wisconsin": sets.built_in("wisconsin")}
    for name, data in chosen.items():
        for algorithm in FAMILY:
            automatic, random = (
                np.array([_compared(algorithm, data, seed, init) for seed in range(seeds)])
                for init in ("auto", "random")
            )
            error, wrong, found, flagged = automatic.mean(axis=0)
            planted = np.count_nonzero(data.truth < 0)
            yield (
                *(name, algorithm.upper(), f"{error:.3f}", f"{wrong:.1f}"),
                *(f"{found:.1f} of {planted}" if planted else "", f"{flagged:.1f}"),
                *(f"{automatic[:, 0].std():.3f}", f"{random[:, 0].std():.3f}"),
            )


def _compared(algorithm: str, data: Labelled, seed: int, init: str) -> list[float]:
    fit = engine.CENTER_FITS[algorithm](data.rows, data.k, seed=seed, init=init)
    distances = cdist(fit.centers, data.centers)
    pairs = linear_sum_assignment(distances)
    clean, flagged = data.truth >= 0, fit.labels < 0
    wrong = clean & ~flagged & (pairs[1][fit.labels] != data.truth)
    return [distances[pairs].mean(), wrong.sum(), (flagged & ~clean).sum(), (flagged & clean).sum()]


PARTS = (starts, robustness, family)
