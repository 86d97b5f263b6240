"""The record of the automatic fit."""

from typing import Any

import numpy as np

from softedge_engine.automatic.candidates import MOST_SPECTRAL_K
from softedge_engine.automatic.choice import AutoResults
from softedge_engine.automatic.choosing_k import choose_k_of_any_shape
from softedge_engine.automatic.evidence import sample_size
from softedge_engine.automatic.fit import AutoOptions, auto
from softedge_engine.cluster.document import CenterDocument
from softedge_engine.mixtures.model import MixtureDocument
from softedge_engine.outliers.screening import screening_bytes
from softedge_engine.registry import Algorithm, Workload, algorithm_named
from softedge_engine.shapes.graph import NEIGHBORS
from softedge_engine.shapes.memory import graph_bytes, neighborhood_bytes, saved_bytes
from softedge_engine.shapes.model import PrototypeDocument
from softedge_engine.specs.outputs import OF_A_FILTER, OF_EVERY_MODEL

# The labels and scores of k-means, and the labels that are known from the sample.
_BYTES_PER_ROW = 64


def _memory(work: Workload, options: AutoOptions) -> int:
    """The outlier rule, k-means and the mixture run one after another."""
    fits = (record.memory(work, record.options()) for record in map(algorithm_named, ("kmeans", "gmm")))
    screening = screening_bytes(work.rows, work.features, work.k, options.outlier_rule, work.saved)
    return max(screening, *fits) + _choice_bytes(work)


def _choice_bytes(work: Workload) -> int:
    """Beyond the winner's own fit and the outlier rule."""
    rows = max(sample_size(work.rows, work.k), min(work.rows, 10_000))
    vectors = min(work.k, MOST_SPECTRAL_K)
    sample = neighborhood_bytes(rows, work.features, NEIGHBORS) + graph_bytes(rows, vectors, NEIGHBORS)
    return sample + saved_bytes(work._replace(rows=rows)) + _BYTES_PER_ROW * work.rows


def _warm_up(dtype: type[np.floating[Any]]) -> None:
    auto(np.random.default_rng(0).normal(size=(40, 2)).astype(dtype))


ALGORITHMS = (
    Algorithm(
        name="auto",
        class_name="Auto",
        title="Choose the algorithm, and k if it is left out",
        description="Flags outliers as DBKIFCM does, tries k-means, Gaussian mixtures, Genie linkage and spectral "
        "clustering on a sample, and labels all rows with the one that the others support most. `algorithm` "
        "names the winner, and `choice` says why.",
        examples={
            "Iris flowers": {"dataset": "iris", "k": 3},
            "Two long lines, with k chosen": {"data": [[x, y] for y in (0, 9) for x in range(40)]},
        },
        fit=auto,
        options=AutoOptions,
        results=AutoResults,
        outputs=(*OF_EVERY_MODEL, "memberships", *OF_A_FILTER),
        finds_k=True,
        choose_k=choose_k_of_any_shape,
        documents=(CenterDocument, MixtureDocument, PrototypeDocument),
        memory=_memory,
        warm_up=_warm_up,
    ),
)
