"""Whole fits with k chosen, on real tables and text embeddings. They are read from the folder of `--data`."""

import os
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import softedge_engine as engine
from benchmarks.quality import sets
from benchmarks.quality.choosing_k import evoc_labels, silhouette_loop
from benchmarks.speed.harness import DATA_VARIABLE, Case
from benchmarks.speed.real import large_tables, shape_of

_ALGORITHMS = {"k-means": engine.kmeans, "DBKIFCM": engine.dbkifcm}
_MOST_LOOP_ROWS = 10_000
"""The loop's silhouettes take minutes on more."""


def cases() -> Iterator[Case]:
    warnings.simplefilter("ignore")
    if DATA_VARIABLE not in os.environ:
        return
    folder = Path(os.environ[DATA_VARIABLE])
    for name, rows in large_tables(folder):
        peers = {"scikit-learn, k = 2 to 10": partial(silhouette_loop, rows)} if len(rows) <= _MOST_LOOP_ROWS else {}
        for title, fit in _ALGORITHMS.items():
            yield Case(f"{title}, k auto, {name}, {shape_of(rows)}", partial(fit, rows, "auto"), peers, 5)
    for name, (rows, _) in sets.from_archives(folder / "embeddings").items():
        # Its first call compiles.
        evoc_labels(rows)
        for title, fit in _ALGORITHMS.items():
            ours = partial(fit, rows, "auto", metric="cosine")
            yield Case(f"{title}, k auto, {name}, {shape_of(rows)}", ours, {"EVoC": partial(evoc_labels, rows)}, 1)
