"""How well the clusters of a fit agree with those of the model that numbered them."""

import numpy as np

import softedge_engine as engine
from softedge_engine.errors import Notice
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.clusterings import ClusterMatch

_SAMPLE_VALUES, _MOST_ROWS = 1 << 21, 20_000
# Below this overlap, two clusters differ in more rows than they share.
_LEAST_OVERLAP = 0.5
# Beyond this shift, the earlier centre lies outside most of the cluster.
_MOST_SHIFT = 2.0
_MOST_NAMED = 10


def match_report(
    points: "engine.Points", found: "engine.Fit", earlier: Array
) -> tuple[list[ClusterMatch], list[Notice]]:
    """`earlier` holds the other model's centres, as the engine took them. Both sets of centres divide a sample."""
    from scipy.spatial.distance import cdist

    space, centers = found.model.space, found.model.centers
    size = max(min(_SAMPLE_VALUES // max(points.features, found.k, len(earlier)), _MOST_ROWS), 1)
    rows = engine.Points(points.blocks, space, points.metric, None).sample(size).rows
    before = space.locate(earlier.astype(np.float64))
    distances, old = cdist(rows, centers), cdist(rows, before).argmin(axis=1)
    new, own = distances.argmin(axis=1), distances.min(axis=1)
    report = []
    for cluster in range(min(found.k, len(before))):
        here, there = new == cluster, old == cluster
        # A cluster of identical rows has no radius, and is judged by its overlap alone.
        radius = float(np.median(own[here])) if here.any() else 0.0
        shift = float(np.linalg.norm(centers[cluster] - before[cluster])) / radius if radius > 1e-6 else None
        overlap = int((here & there).sum()) / max(int((here | there).sum()), 1)
        matched = overlap >= _LEAST_OVERLAP and (shift or 0) <= _MOST_SHIFT
        report.append(ClusterMatch(cluster=cluster, matched=matched, overlap=overlap, shift=shift))
    poor = [str(match.cluster) for match in report if not match.matched]
    report += [ClusterMatch(cluster=cluster, matched=False, overlap=0) for cluster in range(len(report), found.k)]
    message = (
        f"These clusters resemble none of `match_model`, so their numbers do not mean what they meant there: "
        f"{', '.join(poor[:_MOST_NAMED])}{', ...' * (len(poor) > _MOST_NAMED)}. See `match`."
    )
    return report, [Notice("poor_match", message)] if poor else []
