"""Outliers in real data, beside scikit-learn's IsolationForest.

The folder holds `anomalies/` and `embeddings/`, with -1 as an outlier's truth, `exports/`, which are CSV files,
and `ordinary/`, which are tables of numbers as .npy files.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest
from sklearn.metrics import f1_score, roc_auc_score

import softedge_engine as engine
from benchmarks.quality import sets
from benchmarks.quality.routes import post
from benchmarks.quality.sets import Labelled, Table

_SHARE = 0.05
_REMOVED_ROWS = 10


def _forests(data: Labelled, seeds: int) -> list[float]:
    """IsolationForest's AUROC, F1 and share of clean rows flagged, at its defaults."""
    results, odd = [], data.truth < 0
    for seed in range(max(seeds // 20, 1)):
        margins = IsolationForest(random_state=seed).fit(data.rows).decision_function(data.rows)
        results.append([_auroc(odd, -margins), f1_score(odd, margins < 0, zero_division=0), (margins[~odd] < 0).mean()])
    return list(np.mean(results, axis=0))


def _auroc(odd: np.ndarray, scores: np.ndarray) -> float:
    return roc_auc_score(odd, scores) if odd.any() else np.nan


def anomalies(folder: Path, seeds: int) -> Table:
    """Labelled anomalies, standardised: the AUROC of the scores, and the flags at k = 1"""
    yield (
        *("Data", "DBKIFCM, k = 1", "DBKIFCM, k = 4", "IsolationForest"),
        *("Anomalies flagged", "Clean rows flagged", "IsolationForest, clean rows flagged"),
    )
    results = {}
    for name, data in sets.from_archives(folder / "anomalies").items():
        odd, (forest, _, forest_clean) = data.truth < 0, _forests(data, seeds)
        fits = [engine.dbkifcm(data.rows, k, scale="standard") for k in (1, 4)]
        flags = fits[0].outliers
        areas = [_auroc(odd, fit.outlier_scores) for fit in fits]
        results[name] = [*areas, forest, flags[odd].mean(), flags[~odd].mean(), forest_clean]
    for name, row in (results | {"**Mean**": np.mean(list(results.values()), axis=0)}).items():
        yield name, *(f"{area:.3f}" for area in row[:3]), *(f"{share:.1%}" for share in row[3:])


def strays(folder: Path, seeds: int) -> Table:
    """Stray texts among embeddings, under the cosine metric, at the true k"""
    yield (
        *("Data", "Strays", "F1", "Clean rows flagged", "AUROC", "DOFCM's AUROC", f"Precision at share {_SHARE}"),
        *("Random vectors flagged", "New clean rows flagged", "IsolationForest's F1", "Its AUROC"),
    )
    for name, data in sets.from_archives(folder / "embeddings").items():
        (rows, truth), k = data.shuffled(0), len(np.unique(data.truth[data.truth >= 0]))
        odd, (forest, forest_f1, _) = truth < 0, _forests(data, seeds)
        fit, by_density = (method(rows, k, metric="cosine") for method in (engine.dbkifcm, engine.dofcm))
        top = engine.dbkifcm(rows, k, metric="cosine", outlier_rule={"share": _SHARE}).outliers
        random = np.random.default_rng(0).normal(size=(1000, rows.shape[1]))
        new = np.arange(len(rows)) % 5 == 0
        unseen = engine.predict(engine.dbkifcm(rows[~new], k, metric="cosine").model, rows[new & ~odd])

        def found(value: float, any_strays: bool = odd.any()) -> str:
            return f"{value:.3f}" if any_strays else ""

        yield (
            *(name, str(odd.sum()), found(f1_score(odd, fit.outliers, zero_division=0))),
            *(
                f"{fit.outliers[~odd].mean():.1%}",
                *(found(_auroc(odd, one.outlier_scores)) for one in (fit, by_density)),
            ),
            *(found(odd[top].mean()), f"{engine.predict(fit.model, random).outliers.mean():.1%}"),
            *(f"{unseen.outliers.mean():.1%}", found(forest_f1), found(forest)),
        )


def stability(folder: Path, seeds: int) -> Table:
    """Tables through the route at its defaults, over seeds and row orders, with ten rows removed in every other run"""
    yield "Table", "Rows", "k", "Ever flagged", "Always flagged", "Most flagged of the last column's top 100"
    for path in sorted((folder / "exports").glob("*.csv")):
        table = pl.read_csv(path, infer_schema_length=None, null_values=["NA", " "])
        last = table[:, -1]
        top = np.argsort(-last.fill_null(0).to_numpy())[:100] if last.dtype.is_numeric() else None
        for k in (3, 4, 6):
            flags = np.array(list(_flags_of_runs(table, k, max(seeds // 10, 2))))
            yield (
                *(path.stem, f"{len(table):,}", str(k)),
                *(f"{extreme(flags, axis=0).sum():.0f}" for extreme in (np.nanmax, np.nanmin)),
                "" if top is None else f"{np.nansum(flags[:, top], axis=1).max():.0f}",
            )


def _flags_of_runs(table: pl.DataFrame, k: int, runs: int) -> Iterator[np.ndarray]:
    """In the table's own order; NaN for a row that the run lacked."""
    for seed in range(runs):
        order = np.random.default_rng(seed).permutation(len(table))[_REMOVED_ROWS * (seed % 2) :]
        flags = np.full(len(table), np.nan)
        flags[order] = post(
            "/cluster/dbkifcm", data=table[order].to_dicts(), k=k, seed=seed, outputs=["outliers"]
        ).outliers
        yield flags


def ordinary(folder: Path, _seeds: int) -> Table:
    """Tables of numbers with no known anomalies: how many have a large share of their rows flagged"""
    yield "Scale", "k", "Tables", "Mean share flagged", "Tables over 5%", "Over 10%"
    tables = [np.load(path) for path in sorted((folder / "ordinary").glob("*.npy"))]
    for scale, k in product(("none", "standard", "auto"), (2, 5)) if tables else ():
        shares = np.array(
            [engine.dbkifcm(rows, k, scale=scale, outputs=["outliers"]).outliers.mean() for rows in tables]
        )
        yield (
            scale,
            str(k),
            str(len(tables)),
            f"{shares.mean():.2%}",
            *(str((shares > bar).sum()) for bar in (0.05, 0.1)),
        )


PARTS = (anomalies, strays, stability, ordinary)
