"""How often the recommended k is the true one: `python -m benchmarks.choosing_k FOLDER`."""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from benchmarks.quality import sets
from softedge_engine import Sweep, elbow

_CLEAN = ("kmeans", "fcm", "agglomerative", "dbkifcm")
_WITH_OUTLIERS = ("dbkifcm", "dofcm")


def separated(k: int, features: int, seed: int) -> sets.Labelled:
    """Groups of 20 to 100 rows at random places, the closest two 8 deviations apart."""
    random = np.random.default_rng([k, features, seed])
    centers = random.random((k, features))
    return sets.blobs(centers * 8 / pdist(centers).min(), random.integers(20, 101, k), seed=seed)


def _shown(sweep: Sweep) -> str:
    return f"{sweep.recommended_k}{'' if sweep.has_clusters else ' (no clusters)'}"


def labelled(folder: dict[str, sets.Labelled]) -> Iterator[list[str]]:
    yield ["Set", "True k", *_CLEAN, *(f"{name}, 5% outliers" for name in _WITH_OUTLIERS)]
    others = {name: sets.built_in(name).standardised() for name in ("iris", "wine", "wisconsin")}
    for name, data in (folder | others | {"digits": sets.digits()}).items():
        runs = [*product([data], _CLEAN), *product([data.with_outliers(0)], _WITH_OUTLIERS)]
        found = [elbow(rows, [2, data.k + 10], algorithm=algorithm) for (rows, _), algorithm in runs]
        yield [name, str(data.k), *map(_shown, found)]


def generated(seeds: int) -> Iterator[list[str]]:
    yield ["Features", "Separated groups, k from 2 to 30: true k found", "One mass: said to have no clusters"]
    for features in (1, 2, 8, 64):
        groups = [separated(k, features, seed) for k, seed in product(range(2, 31), range(seeds))]
        sweeps = [elbow(data.rows, [2, data.k + 5]) for data in groups]
        right = [
            sweep.has_clusters and sweep.recommended_k == data.k for sweep, data in zip(sweeps, groups, strict=True)
        ]
        masses = product(("uniform", "normal", "exponential", "lognormal"), (30, 100, 300, 1000), range(seeds))
        plain = [
            not elbow(getattr(np.random.default_rng(seed), kind)(size=(count, features)), [2, 10]).has_clusters
            for kind, count, seed in masses
        ]
        yield [str(features), *(f"{sum(results)} of {len(results)}" for results in (right, plain))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="labelled CSV files: a header, the features, then the label")
    parser.add_argument("--seeds", type=int, default=2, help="for the generated data")
    arguments = parser.parse_args()
    for table in (labelled(sets.from_folder(arguments.folder)), generated(arguments.seeds)):
        header = next(table)
        print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for cells in table:
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
