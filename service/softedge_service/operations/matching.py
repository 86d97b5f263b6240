"""Where the model that numbers a fit's clusters has its own, and how well the two agree."""

import numpy as np

import softedge_engine as engine
from softedge_engine.errors import Notice
from softedge_service import tables
from softedge_service.errors import InvalidInput
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.clusterings import ClusterMatch
from softedge_service.schemas.model import ModelDocument

_SAMPLE_VALUES, _MOST_ROWS = 1 << 21, 20_000
"""Bounds on the sample that is compared, in values and in rows."""
# Below this overlap, two clusters differ in more rows than they share.
_LEAST_OVERLAP = 0.5
# Beyond this shift, the earlier centre lies outside most of the cluster.
_MOST_SHIFT = 2.0
_MOST_NAMED = 10
"""As many as a warning holds."""


def earlier_centers(model: ModelDocument, rows: tables.Encoded, space: "engine.Space") -> Array:
    """The model's centres in the coordinates of these rows, whose features may have come, gone or moved."""
    from scipy.spatial.distance import cdist

    encoding, earlier = rows.encoding, model.encoding
    centers = earlier.restore(model.engine_centers)
    if "matrix" in (encoding.kind, earlier.kind):
        if encoding.width != earlier.width:
            counts = f"{earlier.width} features, but the rows have {encoding.width}"
            raise InvalidInput(f"The model in `match_model` has {counts}.", "match_model")
        return encoding.coordinates(centers)
    known = _usable(earlier, rows, centers)
    absent = np.full(len(centers), np.nan)
    centers = encoding.coordinates(np.column_stack([known.get(feature, absent) for feature in encoding.features]))
    if (lacking := np.isnan(centers[0])).any():
        # In a feature that the model lacks, a centre is the mean of the rows that are nearest to it in the others.
        sample = rows.matrix[:: len(rows.matrix) // _sample_size(encoding.dimensions, len(centers)) + 1]
        middle = sample.mean(axis=0)
        nearest = cdist(*(space.locate(np.where(lacking, middle, own)) for own in (sample, centers))).argmin(axis=1)
        centers[:, lacking] = middle[lacking]
        for cluster in np.unique(nearest):
            centers[cluster, lacking] = sample[nearest == cluster].mean(axis=0)[lacking]
    return centers


def _usable(earlier: tables.Encoding, rows: tables.Encoded, centers: Array) -> dict[str, Array]:
    """The centres by shared feature, but not where a code such as -999, then a number, took them beyond the rows."""
    places = {feature: place for place, feature in enumerate(rows.encoding.features)}
    shared, usable = {}, {}
    for feature, column, values in zip(earlier.features, earlier.owners, centers.T, strict=True):
        if (place := places.get(feature)) is not None:
            shared[feature], cells = values, rows.values[:, place]
            new_codes = set(rows.encoding.owners[place].missing_values) - set(column.missing_values)
            if not new_codes or cells.min() <= values.min() <= values.max() <= cells.max():
                usable[feature] = values
    if not shared:
        raise InvalidInput("The model in `match_model` has no feature in common with these rows.", "match_model")
    return usable or shared


def _sample_size(*widths: int) -> int:
    return max(min(_SAMPLE_VALUES // max(widths), _MOST_ROWS), 1)


def match_report(
    points: "engine.Points", found: "engine.Fit", earlier: Array
) -> tuple[list[ClusterMatch], list[Notice]]:
    """`earlier` holds the other model's centres, as the engine took them. Both sets of centres divide a sample."""
    from scipy.spatial.distance import cdist

    space, centers = found.model.space, found.model.centers
    size = _sample_size(points.features, found.k, len(earlier))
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
