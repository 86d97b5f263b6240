"""Each linkage beside fastcluster's two modes and quitefastmst, and DIANA beside R's cluster package."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_args

import fastcluster
import numpy as np
import quitefastmst

from benchmarks.speed.harness import Case
from softedge_engine.arrays import Floats
from softedge_engine.trees import Linkage, Tree, TreeMetric, agglomerative, divisive

_CLASSIC = tuple(linkage for linkage in get_args(Linkage) if linkage != "genie")
# Rows, features and groups. One group is a single Gaussian, where there is least to prune.
# The shapes on which the peers are slow share the linkages out.
_LINKAGES: dict[tuple[int, int, int], tuple[Linkage, ...]] = {
    (401, 8, 3): ("single", "average", "centroid", "ward"),
    (1_003, 2, 5): _CLASSIC,
    (5_003, 2, 5): ("single",),
    (3_001, 32, 10): _CLASSIC,
    (15_000, 8, 1): ("single", "complete", "average", "centroid", "median", "ward"),
    (5_003, 128, 20): ("single", "weighted", "centroid"),
    (2_003, 768, 1): ("single", "average", "ward"),
    (100_000, 2, 30): ("single", "ward"),
    (50_021, 8, 10): ("single", "median"),
}
_LINEAR = ("single", "ward", "centroid", "median")
# Past these sizes fastcluster's vector mode beats its matrix mode, and quitefastmst beats both.
_MOST_MATRIX_ROWS, _MOST_PRIM_ROWS = 12_000, 20_000

_R_DIANA = """
arguments <- commandArgs(TRUE)
rows <- matrix(readBin(arguments[1], "double", 1e7), ncol = as.integer(arguments[2]), byrow = TRUE)
writeBin(cluster::diana(rows, keep.diss = FALSE, keep.data = FALSE)$height, arguments[3])
"""


def _groups(count: int, features: int, groups: int) -> Floats:
    random = np.random.default_rng(count)
    centers = random.normal(scale=4, size=(groups, features))
    return centers[random.integers(groups, size=count)] + random.normal(size=(count, features))


def _same_heights(tree: Tree, heights: Floats) -> bool:
    assert tree.linkage_matrix is not None
    return np.allclose(np.sort(tree.linkage_matrix[:, 2]), np.sort(heights), rtol=1e-7, atol=1e-12)


def _linkage_case(rows: Floats, linkage: Linkage, metric: TreeMetric = "euclidean") -> Case:
    peer_metric = "cityblock" if metric == "manhattan" else metric
    peers: dict[str, Callable[[], Any]] = {}
    if linkage not in _LINEAR or len(rows) <= _MOST_MATRIX_ROWS:
        peers["fastcluster"] = lambda: fastcluster.linkage(rows, linkage, peer_metric)[:, 2]
    if linkage in _LINEAR and (linkage != "single" or len(rows) <= _MOST_PRIM_ROWS):
        peers["fastcluster vector"] = lambda: fastcluster.linkage_vector(rows, linkage, peer_metric)[:, 2]
    if linkage == "single" and metric == "euclidean":
        peers["quitefastmst"] = lambda: quitefastmst.mst_euclid(rows)[0]
    name = f"{linkage.capitalize()} linkage, {metric}, {len(rows):,} x {rows.shape[1]}"
    return Case(name, partial(agglomerative, rows, linkage=linkage, metric=metric), peers, 2, _same_heights)


def _r_diana(rows: Floats) -> Floats:
    """R's start, about 0.1 s, is part of its time."""
    with tempfile.TemporaryDirectory() as folder:
        script, data, heights = (Path(folder) / name for name in ("diana.R", "rows", "heights"))
        script.write_text(_R_DIANA)
        rows.tofile(data)
        subprocess.run(["Rscript", script, data, str(rows.shape[1]), heights], check=True)
        return np.fromfile(heights)


def cases() -> Iterator[Case]:
    for shape, linkages in _LINKAGES.items():
        rows = _groups(*shape)
        for linkage in linkages:
            yield _linkage_case(rows, linkage)
    yield _linkage_case(_groups(2_003, 384, 20), "average", "cosine")
    yield _linkage_case(_groups(10_001, 16, 5), "single", "manhattan")
    for features in (2, 8, 128):
        rows = _groups(2_000, features, 5)
        peers = {"R cluster": partial(_r_diana, rows)} if shutil.which("Rscript") else {}
        yield Case(f"DIANA, 2,000 x {features}", partial(divisive, rows), peers, 50, _same_heights)
    rows = _groups(20_000, 8, 5)
    yield Case("DIANA, 20,000 x 8", partial(divisive, rows))
    yield Case("Ward with cophenetic correlation, 20,000 x 8", partial(agglomerative, rows, cophenetic=True))
    rows = _groups(1_000_000, 3, 30)
    yield Case("Ward linkage, 1,000,000 x 3", partial(agglomerative, rows))
    yield Case("Single linkage, 1,000,000 x 3", partial(agglomerative, rows, linkage="single"))
    yield Case("Bisecting k-means, 1,000,000 x 3, k = 30", partial(divisive, rows, 30, method="bisecting"))
