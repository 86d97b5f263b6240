"""How many clusters there are, when they may have any shape.

Three counts are taken, and each misses clusters sooner than it invents them, so the largest stands:
the peaks of density, the pieces that the graph parts into cheaply, and the round clusters of `choose_k`.
"""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.automatic.cuts import Cuts
from softedge_engine.automatic.evidence import Evidence, has_steps
from softedge_engine.cluster.kmeans import kmeans
from softedge_engine.data.points import Points, already_scaled
from softedge_engine.outliers.screening import screen
from softedge_engine.progress import report, stage
from softedge_engine.selection.records import Sweep
from softedge_engine.selection.sweep import choose_k, overruled
from softedge_engine.shapes.neighborhood import Neighborhood
from softedge_engine.simd.jit import kernel
from softedge_engine.specs import DistanceRule, Options
from softedge_engine.trees.dendrogram import labels_at, to_linkage_matrix
from softedge_engine.trees.genie import link_genie

_ROUGH_K = 10
"""For the outlier rule, while k is not yet known."""
# A peak is this many times as dense as the pass to a higher one. Chance does not do that among evenly spread rows.
_PEAK_OVER_PASS = 2.3
# The density around a few neighbours says little where the rows spread in more directions than this.
_MOST_DIMENSIONS = 5
_GINI_THRESHOLDS = (0.1, 0.3, 0.5, 0.7)
"""From even sizes to very uneven ones, since no one threshold suits all shapes."""
_MOST_PIECES, _LEAST_PIECE_ROWS = 25, 8
"""Beyond the first, round clusters are counted better by the sweep. Fewer rows than the second are no cluster."""
_DOUBT = 0.1
"""Added to each cut, since a small piece may have no ties leading out by chance."""
# One more piece must cost this many times what it would among even rows, where cost grows at most like k^1.5.
_JUMP, _EVEN_GROWTH = 3.0, 1.5
# A round cluster is this many times as dense inside as at its border, unless it is a slice of a longer shape.
_INSIDE_OVER_BORDER, _WHOLE_SHARE = 1.65, 0.75
# Along a curve, chance gaps make pieces. There they count only if they are not many more than the peaks.
_CURVE_DIMENSIONS, _PIECES_PER_PEAK = 1.4, 1.5


class Count(NamedTuple):
    k: int
    reason: str = ""


def choose_k_of_any_shape(points: Points, k_range: Sequence[int] | None, options: Options) -> Sweep:
    """The sweep of round clusters, with another k in front if that counts the clusters better."""
    seed, rule = options.seed, getattr(options, "outlier_rule", DistanceRule())
    with stage("finding outliers", 0, 0.2):
        points = screen(points, min(_ROUGH_K, points.weighted_count), rule, seed).inliers
    with stage("counting round clusters", 0.2, 0.7):
        round_clusters = choose_k(points, k_range, seed=seed)
    with stage("counting other shapes", 0.7, 1):
        _, nodes, cuts = Evidence.of(points, 1, seed)
        (k, reason), round_k = _count_shapes(nodes, cuts), round_clusters.recommended_k
    if k_range is not None and not k_range[0] <= k <= k_range[1]:
        return round_clusters
    finds_as_many = round_clusters.has_clusters and round_k >= k
    if k == 1 or (finds_as_many and (round_k in (k, round_clusters.elbow) or _are_whole(nodes, round_k, seed))):
        return round_clusters
    others = [other for other in round_clusters.candidates if other.k != k]
    return overruled(round_clusters, k, reason, others[: len(round_clusters.candidates) - 1])


def shows_clusters(evidence: Evidence, k: int, seed: int) -> bool:
    """Whether the rows have clusters, k or any other number. The cheapest tests come first."""
    _, nodes, cuts = evidence
    points = already_scaled(nodes.rows, nodes.masses)
    return (
        (_gaps_count(nodes) and _density_peaks(nodes) > 1)
        or (k <= len(nodes.rows) and choose_k(points, [k, k], seed=seed).has_clusters)
        or _count_shapes(nodes, cuts).k > 1
        or choose_k(points, seed=seed).has_clusters
    )


def _count_shapes(nodes: Neighborhood, cuts: Cuts) -> Count:
    """The first two of the three counts."""
    if not _gaps_count(nodes):
        return Count(1)
    peaks, pieces = _density_peaks(nodes), _cheap_pieces(nodes, cuts)
    is_chance = 1 < peaks < pieces / _PIECES_PER_PEAK and _dimensions(nodes) < _CURVE_DIMENSIONS
    if peaks >= pieces or is_chance:
        return Count(peaks, f"The rows have {peaks} dense regions, with thin ground or gaps between them.")
    return Count(pieces, f"The rows part into {pieces} groups that few neighbours join, and no further.")


def _gaps_count(nodes: Neighborhood) -> bool:
    """Repeats and stepped columns have gaps that only rounding made."""
    return len(nodes.rows) >= max(2 * _LEAST_PIECE_ROWS, len(nodes.nodes) / 2) and not has_steps(nodes.rows)


def _dimensions(nodes: Neighborhood) -> float:
    """In how many directions the rows spread, from how fast their neighbours recede (Levina and Bickel, 2004)."""
    logs = _log_distances(nodes)
    return 1 / max(float((logs[:, -1:] - logs[:, :-1]).mean()), 1 / nodes.rows.shape[1])


def _log_distances(nodes: Neighborhood) -> Floats:
    return np.asarray(np.log(np.maximum(nodes.distances, np.finfo(float).tiny)))


def _density_peaks(nodes: Neighborhood) -> int:
    """The persistent peaks (Chazal and others, 2013) of HDBSCAN's tree. Each holds at least the root of the rows."""
    if (dimensions := _dimensions(nodes)) > _MOST_DIMENSIONS:
        return 1
    tree = nodes.reachability_tree(nodes.neighbors.costs[:, -1].copy())
    # Under the cosine metric, heights are squared distances.
    ratio = _PEAK_OVER_PASS ** ((2 if nodes.metric == "cosine" else 1) / dimensions)
    return 1 + _persistent_merges(tree, max(sqrt(len(nodes.rows)), float(_LEAST_PIECE_ROWS)), ratio)


@kernel
def _persistent_merges(tree: Floats, least_size: float, ratio: float) -> int:
    """The merges that are `ratio` times as high as that at which either side first held `least_size` rows together."""
    count, found = len(tree) + 1, 0
    peaks = np.full(2 * count - 1, np.inf)
    for merge in range(count - 1):
        first, second, height = peaks[int(tree[merge, 0])], peaks[int(tree[merge, 1])], tree[merge, 2]
        peaks[count + merge] = min(first, second, height if tree[merge, 3] >= least_size else np.inf)
        found += height > ratio * max(first, second)
    return found


def _cheap_pieces(nodes: Neighborhood, cuts: Cuts) -> int:
    """The k after which the worst cluster's conductance jumps most, among Genie's cuts. 1 if it never jumps."""
    ks = np.arange(2, min(_MOST_PIECES, len(nodes.rows) // _LEAST_PIECE_ROWS) + 2)
    trees = [to_linkage_matrix(*link_genie(nodes.spanning_tree, threshold)) for threshold in _GINI_THRESHOLDS]
    costs = []
    for k in ks.tolist():
        report()
        costs.append(min(cuts.conductances(labels_at(tree, k), k, _DOUBT).max() for tree in trees))
    # A cut into more pieces can always be joined into a cut as cheap.
    least = np.minimum.accumulate(costs[::-1])[::-1]
    jumps = least[1:] / least[:-1] / (ks[1:] / ks[:-1]) ** _EVEN_GROWTH
    return int(ks[jumps.argmax()]) if jumps.max() > _JUMP else 1


def _are_whole(nodes: Neighborhood, k: int, seed: int) -> bool:
    """Whether nearly all k-means clusters thin out at their borders. A ring cut into arcs has a good silhouette too."""
    if (dimensions := _dimensions(nodes)) > _MOST_DIMENSIONS:
        return True
    labels: Integers = kmeans(already_scaled(nodes.rows, nodes.masses), k, seed=seed, restarts=1).labels
    sparseness = dimensions * _log_distances(nodes)[:, -1]
    at_border = (labels[nodes.neighbors.slots] != labels[:, None]).any(axis=1)
    whole = 0
    for cluster in range(k):
        inside, border = sparseness[labels == cluster], sparseness[(labels == cluster) & at_border]
        whole += not len(border) or np.quantile(border, 0.25) - np.quantile(inside, 0.25) > np.log(_INSIDE_OVER_BORDER)
    return whole > _WHOLE_SHARE * k
