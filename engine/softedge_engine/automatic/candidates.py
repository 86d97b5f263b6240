"""The candidates for k clusters, and the rule that picks one.

Each is scored by its normalised cut, and the score is multiplied by a handicap that grows with the method's freedom.
So k-means stands unless a mixture cuts a little less, and both stand unless a method on the graph cuts far less.
The handicap of k-means or a mixture also grows with its misfit: how much wider its clusters are, by BIC, than those
of the mixture that fits best.
"""

from typing import Any, NamedTuple

import numpy as np

from softedge_engine.arrays import Integers
from softedge_engine.automatic.cuts import Cuts
from softedge_engine.data.points import already_scaled
from softedge_engine.mixtures.em import Estimator
from softedge_engine.mixtures.gaussians import Form, Gaussians
from softedge_engine.progress import stage
from softedge_engine.shapes.neighborhood import Neighborhood
from softedge_engine.shapes.spectral import cut_graph, usual_neighbors
from softedge_engine.trees.dendrogram import labels_at, to_linkage_matrix
from softedge_engine.trees.genie import link_genie

# Methods on the graph follow the sample's chance gaps, which alone makes their cuts up to about half as costly.
_HANDICAPS = {"kmeans": 1.0, "gmm": 1.05, "agglomerative": 1.8, "spectral": 1.8}
# Real tables do best with more weight on the fit than this, and clusters with long tails with less.
_MISFIT_POWER = 1.5
_DOUBT = 0.5
"""In units of one row's edges."""
_GINI_THRESHOLDS = (0.3, 0.5)
_ROUND: Form = "spherical"
_FORMS: tuple[Form, ...] = ("tied", "full")
_MOST_MIXTURE_FEATURES = 100
"""In more, as in embeddings, covariances have so many numbers that a mixture only repeats its start."""
# There, tight families of near-copies make cheap cuts that are no borders between topics.
_WIDE_HANDICAPS = _HANDICAPS | {"agglomerative": 3.0, "spectral": 3.0}
_MIXTURE_ITERATIONS, _MIXTURE_TOLERANCE = 30, 1e-3


class Candidate(NamedTuple):
    algorithm: str
    options: dict[str, Any]
    """As the algorithm's own route takes them."""
    labels: Integers
    """By node."""
    score: float
    handicap: float
    gaussians: Gaussians | None = None


def ranked_candidates(nodes: Neighborhood, cuts: Cuts, round_labels: Integers, k: int, seed: int) -> list[Candidate]:
    """Best first. `round_labels` are those that k-means gives the nodes."""
    is_wide = nodes.rows.shape[1] > _MOST_MIXTURE_FEATURES
    handicaps = _WIDE_HANDICAPS if is_wide else _HANDICAPS

    def scored(algorithm: str, labels: Integers, **options: Any) -> Candidate:
        score = float(cuts.conductances(labels, k, _DOUBT).mean())
        return Candidate(algorithm, options, labels, score, handicaps[algorithm])

    found = [scored("kmeans", round_labels)]
    if found[0].score <= _HANDICAPS["gmm"] * cuts.uncut_score(round_labels, k, _DOUBT) or k > len(nodes.rows):
        return found
    with stage("trying spectral clustering", 0, 0.4):
        neighbors = usual_neighbors(len(nodes.rows), k)
        found.append(scored("spectral", cut_graph(nodes, k, neighbors, seed).labels, neighbors=neighbors))
    with stage("trying Genie linkage", 0.4, 0.5):
        for threshold in _GINI_THRESHOLDS:
            labels = labels_at(to_linkage_matrix(*link_genie(nodes.spanning_tree, threshold)), k, None)
            found.append(scored("agglomerative", labels, linkage="genie", gini_threshold=threshold))
    if not is_wide:
        with stage("trying mixtures", 0.5, 1):
            estimator = Estimator(already_scaled(nodes.rows, nodes.masses))
            (_, round_misfit), *mixtures = _mixtures(estimator, [start.labels for start in found[:3]], k)
            found[0] = found[0]._replace(handicap=round_misfit)
            for gaussians, misfit in mixtures:
                mixture = scored("gmm", estimator.labels(gaussians), covariance=gaussians.form)
                # A component that is nowhere the likeliest would be an empty cluster.
                if np.bincount(mixture.labels, minlength=k).all():
                    found.append(mixture._replace(handicap=mixture.handicap * misfit, gaussians=gaussians))
    best_of_each: dict[str, Candidate] = {}
    for candidate in sorted(found, key=lambda candidate: candidate.score * candidate.handicap):
        best_of_each.setdefault(f"{candidate.algorithm} {candidate.options}", candidate)
    return list(best_of_each.values())


def _mixtures(estimator: Estimator, starts: list[Integers], k: int) -> list[tuple[Gaussians, float]]:
    """Each with its misfit, from 1 up. The first is of balls from the first start, and stands for k-means."""
    trials = [(starts[0], _ROUND), *((labels, form) for form in _FORMS for labels in starts)]
    runs = [
        estimator.run(estimator.from_labels(labels, k, form), _MIXTURE_ITERATIONS, _MIXTURE_TOLERANCE)
        for labels, form in trials
    ]
    # BIC for each value is about twice the logarithm of the clusters' typical width.
    log_widths = np.array([estimator.bic(run) for run in runs]) / (2 * estimator.rows * estimator.points.features)
    misfits = np.exp(_MISFIT_POWER * (log_widths - log_widths.min()))
    return [(run.gaussians, float(misfit)) for run, misfit in zip(runs, misfits, strict=True)]
