"""The records of HDBSCAN and spectral clustering."""

from typing import Any

import numpy as np

from softedge_engine.automatic.choosing_k import choose_k_of_any_shape
from softedge_engine.neighbors.knn import nearest_neighbors
from softedge_engine.registry import Algorithm
from softedge_engine.shapes.hdbscan import METRICS, HdbscanOptions, hdbscan
from softedge_engine.shapes.memory import hdbscan_memory, spectral_memory
from softedge_engine.shapes.model import PrototypeDocument
from softedge_engine.shapes.spectral import SpectralOptions, spectral
from softedge_engine.specs.outputs import OF_A_FILTER, OF_EVERY_MODEL

_TWO_LINES = [[x, y] for y in (0, 4) for x in range(12)]


def _warm_up(dtype: type[np.floating[Any]]) -> None:
    rows = np.random.default_rng(0).normal(size=(40, 2)).astype(dtype)
    hdbscan(rows)
    nearest_neighbors(np.random.default_rng(0).normal(size=(40, 500)), 1)
    spectral(rows, 2, outputs=["distances", "center_distance"])


ALGORITHMS = (
    Algorithm(
        name="hdbscan",
        class_name="HDBSCAN",
        title="HDBSCAN: dense clusters of any shape, and noise",
        description="Finds the number of clusters by itself, and labels the rows between them -1. "
        "It suits few features, such as places on a map.",
        examples={
            "Two lines and a stray row": {"data": [*_TWO_LINES, [30, 30]], "min_cluster_size": 4},
            "Iris flowers, in three clusters": {"dataset": "iris", "k": 3, "min_cluster_size": 5},
        },
        fit=hdbscan,
        options=HdbscanOptions,
        outputs=(*OF_EVERY_MODEL, *OF_A_FILTER, "strengths"),
        metrics=METRICS,
        finds_k=True,
        choose_k=choose_k_of_any_shape,
        documents=(PrototypeDocument,),
        memory=hdbscan_memory,
        warm_up=_warm_up,
    ),
    Algorithm(
        name="spectral",
        class_name="Spectral",
        title="Spectral clustering",
        description="Joins each row to its nearest neighbours, and cuts that graph where few edges cross. "
        "The clusters may have any shape, and every row gets one.",
        examples={"Two lines": {"data": _TWO_LINES, "k": 2, "neighbors": 3}, "Wines": {"dataset": "wine", "k": 3}},
        fit=spectral,
        options=SpectralOptions,
        choose_k=choose_k_of_any_shape,
        metrics=METRICS,
        documents=(PrototypeDocument,),
        memory=spectral_memory,
        warm_up=_warm_up,
    ),
)
