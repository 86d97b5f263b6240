"""Replies that give each row a cluster, and the request to predict."""

from typing import Any

from pydantic.json_schema import SkipJsonSchema

import softedge_engine as engine
from softedge_engine.specs import Counts, Grid
from softedge_service.schemas.arrays import RowFlags, RowIntegers, RowNumbers, RowVectors
from softedge_service.schemas.base import Name, Reply
from softedge_service.schemas.fits import KeepColumns, Output, Outputs
from softedge_service.schemas.rows import RowsReply, SourceRequest
from softedge_service.schemas.selection import KSelection, Stability
from softedge_service.tables import OutlierReasons, Profile


class PredictRequest(SourceRequest):
    """Assign rows with a stored model. Columns are matched by name, and `missing` defaults to the model's."""

    name: SkipJsonSchema[Name]
    outputs: Outputs[Output] = None
    keep_columns: KeepColumns = False


class ClusteringReply(engine.Displayed, RowsReply):
    _index: Any = None
    """Of the rows that the client sent, if they were a pandas frame."""

    accuracy: float | None = None
    """With a truth column: the share of rows that are right, after the best matching of clusters to classes."""
    profiles: list[Profile] | None = None
    """Each cluster in the data's own units and words."""
    outlier_profile: Profile | None = None
    """With `profiles`: the flagged rows, if there are any, in the same form."""
    overall_profile: Profile | None = None
    """With `profiles`: all rows, in the same form."""
    outlier_reasons: list[OutlierReasons] | None = None
    """Why rows are flagged, for the 100 with the highest scores."""


class _Assignments(Reply):
    algorithm: str
    """The algorithm of the fit."""
    k: int
    """The number of clusters."""
    revision: int | None = None
    """The revision of the stored model: the one that a fit saved, or the one that answered."""
    labels: RowIntegers | None = None
    """Each row's cluster, from 0 to k-1. An outlier has -1. A dropped row has null, here and in every array."""
    memberships: RowVectors | None = None
    """How much each row belongs to each cluster. They sum to 1, but an outlier's are all 0."""
    outliers: RowFlags | None = None
    """Whether each row is an outlier."""
    outlier_scores: RowNumbers | None = None
    """How isolated each row is. An outlier's score is above 1."""
    strengths: RowNumbers | None = None
    """How firmly each row belongs to its cluster, from 0 to 1."""
    hesitation: RowVectors | None = None
    """The doubt about each membership, from Yager's generator."""
    distances: RowVectors | None = None
    """The distance from each row to each centre, in the scaled space."""
    nearest: RowIntegers | None = None
    """The number of each row's nearest centre, for outliers too."""


class PredictReply(ClusteringReply, _Assignments):
    """The rows as the model assigns them."""

    row_count: int
    """The number of rows that got a label, which is all but the dropped ones."""
    outlier_count: int
    """The number of those that are flagged, with the label -1."""


class ClusterMatch(Reply):
    """How well one cluster agrees with the cluster of the same number in `match_model`."""

    cluster: int
    """The cluster's label."""
    matched: bool
    """Whether it is much the same cluster: `overlap` is at least 0.5, and `shift` at most 2."""
    overlap: float
    """Of the rows that are nearest to its centre in either model, the share that are in both. 0 for a new cluster."""
    shift: float | None = None
    """How far the centre has moved, over the median distance of the cluster's rows from it."""


class _Centers(_Assignments):
    centers: Grid
    """The k centres, in the data's own units."""
    centers_note: str | None = None
    """With `profiles`: why `centers` differ from the means there, if they do."""
    sizes: Counts
    """The number of rows in each cluster."""
    sse: float
    """The sum of squared distances from the clustered rows to their centres, in the scaled space."""
    k_selection: KSelection | None = None
    """With `k: "auto"`, how k was chosen."""
    match: list[ClusterMatch] | None = None
    """With `match_model`, how well each cluster matched."""
    stability: Stability | None = None
    """With `stability: true`, how well the clusters hold when the rows change."""


class FitReply(ClusteringReply, _Centers):
    """What the reply of every fit has. Each route adds its algorithm's own results."""
