"""Scoring a given clustering."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from softedge_engine.specs import Count, CountGrid, Counts, Matrix, Numbers, Seed, Vector
from softedge_service.errors import InvalidInput
from softedge_service.schemas.arrays import Labels, Memberships, RowNumbers
from softedge_service.schemas.base import Name, Reply, Request
from softedge_service.schemas.rows import Metric, ResultReply, RowsReply, RowsRequest


class SpaceRequest(RowsRequest):
    """A request that must see the rows as a fit saw them."""

    metric: Literal[Metric, "precomputed"] | None = None
    model: Name | None = None
    """A stored model, whose columns, fill values, scaling and metric to use."""
    weights: Vector | None = None
    """One weight for each row, as given to the fit."""


class PointsRequest(SpaceRequest):
    metric: Metric | None = None
    """The metric of the fit. Default: the model's, else `euclidean`. An SSE is squared Euclidean under any."""


class LabelledRequest(SpaceRequest):
    labels: Labels | None = None
    """Each row's cluster, as a whole number or a string. Rows with -1 or null are left out, also of the scaling.
    With `model`, the default is what the model predicts."""


class SilhouetteRequest(LabelledRequest):
    """Rows and their labels."""

    metric: Literal[Metric, "precomputed"] | None = None
    """With `precomputed`, the rows are a square matrix of distances. Default: the model's, else `euclidean`."""
    sample_size: Count | None = None
    """Score a sample of this many rows, drawn from every cluster. Default: all rows, which is exact."""
    seed: Seed = 0
    """Seeds the sample."""


class SseRequest(PointsRequest, LabelledRequest):
    """Rows, their labels and perhaps their centres."""

    centers: Matrix | None = None
    """The centres in the data's own units: label j means `centers[j]`. Default: each cluster's mean."""


class ValidityRequest(SseRequest):
    """Rows, with their labels or memberships."""

    memberships: Memberships | None = None
    """How much each row belongs to each cluster. Rows of zeros, and null rows, are left out."""
    fuzzifier: Annotated[float, Field(gt=1)] | None = None
    """The exponent of the memberships in the Xie-Beni index. Default: the model's, else 2."""


class AccuracyRequest(Request):
    """Labels, and the truth to hold them against."""

    labels: Labels | None = None
    """Each row's cluster, as a whole number or a string. -1 is a flagged row. Rows with null are left out."""
    model: Name | None = None
    """A stored model that predicts the labels of `dataset`, in place of `labels`."""
    truth: Labels | None = None
    """Each row's true class. -1 marks a true outlier. Rows with null are left out."""
    dataset: Name | None = None
    """A stored table that holds the truth, in place of `truth`."""
    truth_column: str | None = None
    """The column of `dataset` that holds the truth. The built-in datasets have a default."""

    @model_validator(mode="after")
    def _has_one_truth(self) -> Self:
        sent = self.truth is not None
        if sent == (self.dataset is not None) or (sent and self.truth_column is not None):
            raise InvalidInput("Send either `truth`, or a `dataset` and its `truth_column`.", "truth")
        if (self.labels is None) == (self.model is None) or (self.model and sent):
            raise InvalidInput("Send either `labels`, or a `model` to predict them for a `dataset`.", "labels")
        return self


class _Excluding(Reply):
    excluded: int
    """How many rows were left out."""


class _ByCluster(_Excluding):
    clusters: list[int | str]
    """The labels in use, in the order of `per_cluster` and `sizes`."""
    sizes: Counts
    """The number of rows in each cluster."""


class _Silhouettes(Reply):
    score: float
    """The mean silhouette, from -1 to 1. Higher is better. It favours round clusters."""
    per_cluster: Numbers
    """The mean silhouette of each cluster."""
    samples: RowNumbers
    """Each row's silhouette. Null where the row is left out, or not in the sample."""
    sampled: bool
    """Whether the score comes from a sample of the rows."""


class SilhouetteReply(RowsReply, _ByCluster, _Silhouettes):
    """How much nearer the rows are to their own cluster than to the next."""


class _SquaredErrors(Reply):
    sse: float
    """The sum of squared distances from the rows to their centres, in the scaled space. It favours round clusters."""
    per_cluster: Numbers
    """Each cluster's part of the sum."""


class SseReply(RowsReply, _ByCluster, _SquaredErrors):
    """How tight the clusters are."""


class _Agreement(Reply):
    accuracy: float
    """The share of rows that are right after the best one-to-one matching. A flagged row is wrong unless its
    truth is -1."""
    accuracy_kept: float | None
    """The same without the flagged rows. This and the scores below are null if every row is flagged."""
    ari: float | None
    """The adjusted Rand index: 1 is full agreement, 0 is chance."""
    nmi: float | None
    """Normalised mutual information, from 0 to 1."""
    purity: float | None
    """The share of rows that are of their cluster's commonest class."""
    mapping: dict[str, int | str]
    """The class matched to each cluster that has one."""
    classes: list[int | str]
    """The classes, in the order of the rows of `confusion`."""
    clusters: list[int | str]
    """The clusters, in the order of the columns of `confusion`."""
    confusion: CountGrid | None
    """How many rows of each class are in each cluster. Null, with a warning, if it would be too large."""


class AccuracyReply(ResultReply, _Excluding, _Agreement):
    """How well the clusters agree with the truth."""


class _Indices(Reply):
    davies_bouldin: float | None
    """The mean ratio of scatter to separation. Lower is better. An index that is undefined is null, with a warning."""
    calinski_harabasz: float | None
    """The variance between clusters over that within them. Higher is better."""
    dunn: float | None
    """The smallest gap between clusters over the largest diameter. Higher is better."""
    dbcv: float | None
    """Density-based validation, from -1 to 1. Higher is better. The others favour round clusters, and this does not."""
    partition_coefficient: float | None = None
    """With memberships: from 1/k, wholly fuzzy, to 1, crisp."""
    partition_entropy: float | None = None
    """With memberships: from 0, crisp, to ln k."""
    xie_beni: float | None = None
    """With memberships: compactness over separation. Lower is better."""
    fuzzy_silhouette: float | None = None
    """With memberships: the silhouette, with each row weighted by how clearly it belongs."""


class ValidityReply(RowsReply, _Excluding, _Indices):
    """Indices of how well the clusters are separated."""
