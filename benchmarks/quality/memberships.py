"""Whether the top membership tells how likely a row is to be in the right cluster."""

from pathlib import Path

import numpy as np
import skfuzzy
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

import softedge_engine as engine
from benchmarks.quality import sets
from benchmarks.quality.choosing_k import ari, text_embeddings
from benchmarks.quality.sets import Labelled, Table

_METHODS = ("DBKIFCM", "scikit-fuzzy", "scikit-learn's mixture")
_FIGURES = ("ARI", "Share right", "Mean top membership", "Their gap", "AUROC")


def confidence(data: Labelled, memberships: np.ndarray) -> list[float]:
    """`_FIGURES`. A row is right if it is of its cluster's commonest class. Flagged rows count in none of them."""
    kept = (data.truth >= 0) & (memberships.sum(axis=1) > 0)
    truth, labels, top = data.truth[kept], memberships[kept].argmax(axis=1), memberships[kept].max(axis=1)
    counts = np.zeros((memberships.shape[1], data.k))
    np.add.at(counts, (labels, truth), 1)
    right = counts.argmax(axis=1)[labels] == truth
    auroc = np.nan if right.all() else roc_auc_score(right, top)
    return [ari(Labelled(data.rows, truth), labels), right.mean(), top.mean(), abs(top.mean() - right.mean()), auroc]


def _figures(data: Labelled, seeds: int, metric: str = "euclidean") -> np.ndarray:
    """One row for each method. Ours is the mean over the seeds."""
    fits = (engine.dbkifcm(data.rows, data.k, metric=metric, seed=seed) for seed in range(max(seeds // 20, 1)))
    textbook = skfuzzy.cmeans(data.rows.T, data.k, 2, 1e-4, 100, seed=0)[1].T
    mixture = GaussianMixture(data.k, covariance_type="spherical", random_state=0).fit(data.rows)
    ours = np.mean([confidence(data, fit.memberships) for fit in fits], axis=0)
    return np.array([ours, confidence(data, textbook), confidence(data, mixture.predict_proba(data.rows))])


def as_confidence(folder: Path, seeds: int) -> Table:
    """The top membership as a confidence, at the true k"""
    yield "Data", "Method", *_FIGURES
    found = {name: _figures(data, seeds, "cosine") for name, data in text_embeddings(folder)}
    tables = [data.standardised() for data in sets.from_archives(folder / "labelled").values()]
    for kind, group in ("real tables", tables), ("sets of round clusters", list(sets.from_folder(folder).values())):
        if group:
            found[f"Mean of {len(group)} {kind}"] = np.nanmean([_figures(data, seeds) for data in group], axis=0)
    for name, figures in found.items():
        for method, values in zip(_METHODS, figures, strict=True):
            yield name, method, *(f"{value:.3f}" for value in values)


PARTS = (as_confidence,)
