"""The record of the Gaussian mixture."""

import math
from functools import partial
from typing import Any

import numpy as np

from softedge_engine.cluster.memory import start_bytes
from softedge_engine.mixtures.fit import (
    MOST_COVARIANCE_VALUES,
    MOST_REPORTED_VALUES,
    MixtureOptions,
    MixtureResults,
    gmm,
)
from softedge_engine.mixtures.gaussians import covariances_shape
from softedge_engine.mixtures.model import MixtureDocument
from softedge_engine.mixtures.search import forms_for
from softedge_engine.parallel.blocks import block_edges
from softedge_engine.registry import Algorithm, Workload
from softedge_engine.selection.likelihood import choose_by_likelihood
from softedge_engine.specs.outputs import OF_EVERY_MODEL

_WORKING_COPIES = 16
"""Of the covariances: the M step's temporaries, the factors, and the best runs so far."""
_JSON_BYTES = 64
"""What a number takes while it is written."""


def _memory(work: Workload, options: MixtureOptions) -> int:
    form = forms_for(work.features)[-1] if options.covariance == "auto" else options.covariance
    means = work.k * work.features
    held = min(math.prod(covariances_shape(form, work.k, work.features)), MOST_COVARIANCE_VALUES) + 2 * means
    blocks = len(block_edges(max(work.rows, 1), max(work.features, 1)))
    written = min(means * work.features, MOST_REPORTED_VALUES) + means + held * work.saved
    return start_bytes(work.rows, work.features, work.k) + 8 * held * (blocks + _WORKING_COPIES) + _JSON_BYTES * written


def _warm_up(dtype: type[np.floating[Any]]) -> None:
    gmm(np.random.default_rng(0).normal(size=(40, 2)).astype(dtype), 3)


ALGORITHMS = (
    Algorithm(
        name="gmm",
        class_name="GaussianMixture",
        title="Gaussian mixture",
        description="Fits k normal distributions, so clusters may be stretched, tilted and of different widths. "
        "A row's memberships are the probabilities that it came from each.",
        examples={
            "Iris flowers": {"dataset": "iris", "k": 3},
            "Two parallel lines, with one shape for both": {
                "data": [[0, 0], [2, 2], [4, 4], [6, 6], [0, 3], [2, 5], [4, 7], [6, 9]],
                "k": 2,
                "covariance": "tied",
            },
            "Wines, with k chosen": {"dataset": "wine", "k": "auto", "outputs": ["labels"]},
        },
        fit=gmm,
        options=MixtureOptions,
        results=MixtureResults,
        outputs=(*OF_EVERY_MODEL, "memberships"),
        choose_k=partial(choose_by_likelihood, gmm),
        documents=(MixtureDocument,),
        memory=_memory,
        warm_up=_warm_up,
    ),
)
