"""The clusterings that are tried for k clusters: k-means, mixtures, spectral clustering and Genie linkage."""

from typing import Any, NamedTuple

import numpy as np

from softedge_engine.arrays import Integers
from softedge_engine.automatic.cuts import Cuts
from softedge_engine.data.points import already_scaled
from softedge_engine.mixtures.em import Estimator, Run
from softedge_engine.mixtures.gaussians import Form, Gaussians, free_parameters
from softedge_engine.mixtures.search import trial
from softedge_engine.progress import stage
from softedge_engine.shapes.neighborhood import Neighborhood
from softedge_engine.shapes.spectral import cut_graph, usual_neighbors
from softedge_engine.trees.dendrogram import labels_at, to_linkage_matrix
from softedge_engine.trees.genie import link_genie

MOST_MIXTURE_FEATURES = 100
"""In more, as in embeddings, covariances have so many numbers that a mixture only repeats its start."""
MOST_SPECTRAL_K = 64
"""Its time grows with the square of k, and so many clusters are seldom of odd shapes."""
_LEAST_MEAN_SIZE = 3
"""Smaller clusters have no shape."""
_DOUBT, _NO_EDGE = 0.5, 0.025
"""In units of one row's edges."""
_GINI_THRESHOLDS = (0.3, 0.1, 0.5)
"""The paper's default, which also starts the mixtures, and one to each side of it."""
_FORMS: tuple[Form, ...] = ("tied", "full")
_MOST_PARAMETERS = 500_000
"""A larger mixture is not tried."""


class Candidate(NamedTuple):
    algorithm: str
    options: dict[str, Any]
    """As the algorithm's own route takes them."""
    labels: Integers
    """By node."""
    cut: float
    """The mean conductance of its clusters."""
    doubted_cut: float
    """The same with a charge on each cluster, since a small one may be apart by chance."""
    misfit: float | None = None
    """For k-means and mixtures: half the BIC for each value, which is about the logarithm of the clusters' width."""
    gaussians: Gaussians | None = None

    @property
    def is_on_graph(self) -> bool:
        return self.algorithm in ("spectral", "agglomerative")


def scored(cuts: Cuts, k: int, algorithm: str, labels: Integers, **options: Any) -> Candidate:
    leaving, volumes = cuts.weights_of(labels, k)
    # Chance seldom leaves a gap that no edge at all crosses.
    is_sure = not leaving.any() and bool(volumes.all())
    doubt = _NO_EDGE if is_sure else _DOUBT
    cut = np.divide(leaving, volumes, out=np.ones(k), where=volumes > 0).mean()
    return Candidate(algorithm, options, labels, float(cut), float(np.mean((leaving + doubt) / (volumes + doubt))))


def candidates(nodes: Neighborhood, cuts: Cuts, round_labels: Integers, k: int, seed: int) -> list[Candidate]:
    """The first is k-means, which gives the nodes `round_labels`."""
    found = [scored(cuts, k, "kmeans", round_labels)]
    if cuts.weights_of(round_labels, k)[0].mean() < _NO_EDGE or len(nodes.rows) < _LEAST_MEAN_SIZE * k:
        return found
    if k <= MOST_SPECTRAL_K:
        with stage("trying spectral clustering", 0, 0.4):
            neighbors = usual_neighbors(len(nodes.rows), k)
            found.append(scored(cuts, k, "spectral", cut_graph(nodes, k, neighbors, seed).labels, neighbors=neighbors))
    with stage("trying Genie linkage", 0.4, 0.5):
        for threshold in _GINI_THRESHOLDS:
            labels = labels_at(to_linkage_matrix(*link_genie(nodes.spanning_tree, threshold)), k)
            found.append(scored(cuts, k, "agglomerative", labels, linkage="genie", gini_threshold=threshold))
    if nodes.rows.shape[1] > MOST_MIXTURE_FEATURES:
        return found
    with stage("trying mixtures", 0.5, 1):
        estimator = Estimator(already_scaled(nodes.rows, nodes.masses))
        # A mixture of balls stands for k-means, which has no likelihood.
        found[0] = found[0]._replace(misfit=_misfit(estimator, trial(estimator, round_labels, k, "spherical")))
        forms = [form for form in _FORMS if free_parameters(form, k, nodes.rows.shape[1]) <= _MOST_PARAMETERS]
        for run in [trial(estimator, start.labels, k, form) for form in forms for start in found[:3]]:
            mixture = scored(cuts, k, "gmm", estimator.labels(run.gaussians), covariance=run.gaussians.form)
            # A component that is nowhere the likeliest would be an empty cluster.
            if np.bincount(mixture.labels, minlength=k).all():
                found.append(mixture._replace(misfit=_misfit(estimator, run), gaussians=run.gaussians))
    return found


def _misfit(estimator: Estimator, run: Run) -> float:
    return estimator.bic(run) / (2 * estimator.rows * estimator.points.features)
