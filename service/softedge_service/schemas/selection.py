"""Choosing k, and choosing an algorithm."""

from typing import Annotated

from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

import softedge_engine as engine
from softedge_engine.specs import Count, KRange, Seed
from softedge_service.schemas.arrays import Labels
from softedge_service.schemas.base import Reply
from softedge_service.schemas.rows import RowsReply
from softedge_service.schemas.scores import PointsRequest

# Looked up when a request is first checked, so that the client, which reads only replies, never loads the kernels.
AnyAlgorithm = Annotated[str, GetPydanticSchema(lambda *_: core_schema.literal_schema(engine.algorithm_names()))]


class ElbowRequest(PointsRequest):
    """Fit each k of a range."""

    k_range: KRange | None = None
    """The lowest and the highest k. Default: from 2 to twice the k that `k: "auto"` chooses, and at least to 10."""
    algorithm: AnyAlgorithm = "kmeans"
    """The algorithm to fit, with its defaults."""
    seed: Seed = 0
    """Seeds every random choice, so the same request gives the same reply."""


class CompareRequest(PointsRequest):
    """Fit each algorithm with each seed."""

    k: Count
    """The number of clusters."""
    algorithms: Annotated[list[AnyAlgorithm], Field(min_length=1, fail_fast=True)] | None = None
    """The algorithms, each with its defaults. Default: the seven that fit centres."""
    seeds: Annotated[list[Seed], Field(min_length=1, fail_fast=True)] = Field(default=[0, 1, 2, 3, 4])
    """Each algorithm runs once with each seed."""
    truth: Labels | None = None
    """Each row's true class, in place of `truth_column`. -1 marks a true outlier."""


class CurvePoint(Reply):
    """The scores of one k."""

    k: int
    """The number of clusters."""
    sse: float | None
    """The sum of squared distances to the centres. Null for precomputed distances."""
    silhouette: float | None
    """The mean silhouette. Null for one cluster."""
    flagged: float
    """The share of rows flagged as outliers."""


class Candidate(Reply):
    """A k worth a look."""

    k: int
    """The number of clusters."""
    sizes: list[int]
    """The rows in each cluster of the search's own fit, largest first. A final fit may differ a little."""
    reason: str
    """Why it is listed, in words."""


class Stability(Reply):
    """From 0 to 1, over refits on resampled rows. Above 0.85 is stable, and below 0.6 is not to be trusted."""

    overall: float
    """The mean of `per_cluster`, weighted by the clusters' rows."""
    per_cluster: list[float]
    """Each cluster's mean Jaccard index with the most similar cluster of a refit."""


class KSelection(Reply):
    """A range of k, and the one to use."""

    recommended_k: int
    """The k to use, from the silhouette, with the elbow as support."""
    reason: str
    """Why that k, in words."""
    candidates: list[Candidate] = Field(default_factory=list)
    """A shortlist, best first: the recommended k, and then others that differ clearly from it."""
    has_clusters: bool
    """False if the data shows no clusters, so that any k is an arbitrary division."""
    elbow: int | None
    """Where the SSE stops falling steeply. Null if there is no such k."""
    curve: list[CurvePoint]
    """The scores of each k that was tried."""
    excluded: int
    """The rows that take no part in the scores: outliers, and rows that are dropped or have weight 0."""
    sample_size: int | None
    """How many rows each silhouette used. Null if all."""


class ElbowReply(RowsReply, KSelection):
    """A sweep of k."""


class Summary(Reply):
    """One figure over the seeds."""

    mean: float
    """Its mean."""
    spread: float
    """Its standard deviation."""
    worst: float
    """Its worst value."""


class Standing(Reply):
    """How one algorithm did."""

    algorithm: str
    """The algorithm."""
    runs: int
    """How many times it ran. One that makes no random choice runs once."""
    scores: dict[str, Summary]
    """`sse`, `silhouette`, `silhouette_kept` (without flagged rows) and, given the truth, `accuracy`, `ari`, `nmi`."""
    flagged: Summary
    """The share of rows that it flags as outliers."""
    seconds: Summary
    """The time of one fit."""


class _Standings(Reply):
    results: list[Standing]
    """One entry for each algorithm."""
    sample_size: int | None
    """How many rows each silhouette used. Null if all."""


class CompareReply(RowsReply, _Standings):
    """Algorithms side by side, on the same prepared rows."""
