"""Drift checks on batches of 1,000 real rows, through the routes.

Each trial sets one group of a data set aside, fits on half of the other rows, and draws batches from the rest.
A table's groups are its k-means clusters, and those of embeddings are their topics. The algorithms take turns.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.quality import sets
from benchmarks.quality.routes import post
from benchmarks.quality.sets import Table
from softedge_service.settings import Settings
from softedge_service.storage.workspace import Workspace

_BATCH, _NEWCOMERS, _MOST_ROWS, _TABLE_GROUPS, _BATCHES = 1000, 100, 8000, 6, 2
_ALGORITHMS = ("dbkifcm", "kmeans", "gmm", "hdbscan", "fcm")
_CASES = ("No change", "Half a deviation in one column", "A cluster missing", "10% from a new group")


class Grouped(NamedTuple):
    rows: pl.DataFrame | np.ndarray
    groups: np.ndarray
    options: dict[str, Any]

    def data(self, positions: np.ndarray) -> Any:
        return _sent(self.rows[positions])

    def one_group(self, random: np.random.Generator) -> np.ndarray:
        """Which rows are in it. A topic with too few rows is joined by the topics nearest to it."""
        sizes = np.bincount(self.groups[self.groups >= 0])
        usable = np.flatnonzero((sizes > 0) & (sizes <= len(self.groups) / 4))
        large = usable[sizes[usable] >= _NEWCOMERS]
        if len(large):
            return self.groups == random.choice(large)
        centers = np.array([self.rows[self.groups == group].mean(axis=0) for group in usable])
        order = usable[np.argsort(np.linalg.norm(centers - random.choice(centers), axis=1))]
        return np.isin(self.groups, order[: np.searchsorted(sizes[order].cumsum(), _NEWCOMERS) + 1])

    def shifted(self, positions: np.ndarray, fit: Any, known: np.ndarray, random: np.random.Generator) -> Any:
        """With one numeric feature raised by half its deviation among the `known` rows."""
        batch = self.rows[positions]
        if isinstance(batch, pl.DataFrame):
            numbers = [role.name for role in fit.column_roles if role.role == "number" and role.transform != "globe"]
            numbers = [name for name in numbers if name in batch and batch[name].dtype.is_numeric()]
            if not numbers:
                return None
            name = str(random.choice(numbers))
            return _sent(batch.with_columns(pl.col(name) + self.rows[name][known].std() / 2))
        deviations = self.rows[known].std(axis=0)
        column = random.choice(np.flatnonzero(deviations))
        batch[:, column] += deviations[column] / 2
        return batch


def _sent(rows: pl.DataFrame | np.ndarray) -> Any:
    return rows.to_dicts() if isinstance(rows, pl.DataFrame) else rows


def _tables(folder: Path) -> Iterator[tuple[str, Grouped]]:
    found: dict[str, Any] = {
        path.stem: pl.read_csv(path, infer_schema_length=None, null_values=["NA", " "])
        for path in sorted((folder / "exports").glob("*.csv"))
    }
    found |= {name: data.rows for name, data in sets.from_archives(folder / "anomalies").items()}
    for name, rows in found.items():
        if len(rows) >= 2.5 * _BATCH:
            rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
            groups = post("/cluster/kmeans", data=_sent(rows), k=_TABLE_GROUPS, scale="auto").labels
            yield name, Grouped(rows, groups, {"scale": "auto"})


def _embeddings(folder: Path) -> Iterator[tuple[str, Grouped]]:
    for name, (rows, truth) in sets.from_archives(folder / "embeddings").items():
        if len(rows) >= 1.4 * _BATCH:
            yield name, Grouped(rows, truth, {"metric": "cosine"})


def _trial(data: Grouped, algorithm: str, seed: int, workspace: Workspace) -> Iterator[tuple[str, bool]]:
    random = np.random.default_rng(seed)
    is_new = data.one_group(random)
    others = random.permutation(np.flatnonzero(~is_new))
    later, known = np.split(others, [max(len(others) // 2, _BATCH)])
    k = {} if algorithm == "hdbscan" else {"k": len(set(data.groups[others]) - {-1})}
    fit = post(f"/cluster/{algorithm}", workspace, data=data.data(known), save_as="model", **k, **data.options)
    labels = post("/models/{name}/predict", workspace, name="model", data=data.data(later), outputs=["labels"]).labels

    def drawn(positions: np.ndarray, count: int = _BATCH) -> np.ndarray:
        return random.permutation(positions)[:count]

    for _ in range(_BATCHES):
        newcomers = drawn(np.flatnonzero(is_new), _NEWCOMERS)
        batches = (
            data.data(drawn(later)),
            data.shifted(drawn(later), fit, known, random),
            data.data(drawn(later[labels != random.integers(fit.k)])) if fit.k > 1 else None,
            data.data(np.concatenate([drawn(later, _BATCH - _NEWCOMERS), newcomers])),
        )
        for case, batch in zip(_CASES, batches, strict=True):
            if batch is not None:
                yield case, post("/models/{name}/drift", workspace, name="model", data=batch).drifted


def _alarms(found: Iterator[tuple[str, Grouped]], seeds: int) -> Table:
    yield "Data", *_CASES
    total = defaultdict(list)
    with TemporaryDirectory() as folder, closing(Workspace(Settings(data_dir=Path(folder)))) as workspace:
        for name, data in found:
            alarms = defaultdict(list)
            for seed, algorithm in zip(range(max(seeds // 5, 1)), cycle(_ALGORITHMS)):
                for case, drifted in _trial(data, algorithm, seed, workspace):
                    alarms[case].append(drifted)
                    total[case].append(drifted)
            yield name, *(f"{sum(alarms[case])} of {len(alarms[case])}" for case in _CASES)
    yield "**All**", *(f"{np.mean(total[case]):.1%} of {len(total[case])}" for case in _CASES)


def tables(folder: Path, seeds: int) -> Table:
    """Batches of a table's rows in which drift is found"""
    return _alarms(_tables(folder), seeds)


def embeddings(folder: Path, seeds: int) -> Table:
    """Batches of embeddings in which drift is found"""
    return _alarms(_embeddings(folder), seeds)


PARTS = (tables, embeddings)
