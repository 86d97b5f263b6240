"""Building and cutting trees."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, WithJsonSchema

from softedge_engine.specs import NUMBER, Count, Counts, Grid, K, Vector, array_of, checked_by, matrix
from softedge_engine.specs.trees import Linkage, Method
from softedge_service.schemas.arrays import Array, RowIntegers
from softedge_service.schemas.base import Reply, Request
from softedge_service.schemas.clusterings import ClusteringReply
from softedge_service.schemas.fits import ChoosingRequest, Outputs
from softedge_service.schemas.rows import Metric, ResultReply
from softedge_service.schemas.selection import KSelection, Stability


def _merges(value: object) -> Array:
    """The tree of one row has no merges."""
    return np.empty((0, 4)) if isinstance(value, list | np.ndarray) and not len(value) else matrix(value)


Height = Annotated[float, Field(ge=0)]
Merges = Annotated[Array, checked_by(_merges), WithJsonSchema(array_of(array_of(NUMBER, minItems=4, maxItems=4)))]


class TreeRequest(ChoosingRequest):
    k: K | None = None
    """Cut the tree into this many clusters, or "auto" to have the number chosen."""
    height: Height | None = None
    """Cut the tree at this height, in the scaled space, in place of `k`."""
    metric: Literal[Metric, "precomputed"] = "euclidean"
    """With `precomputed`, the rows are a square matrix of distances."""
    weights: Vector | None = None
    """One weight for each row. Only bisecting k-means takes them: in a full tree every row counts once."""
    cophenetic: bool = False
    """Also measure how faithfully the tree keeps the distances. It takes time quadratic in the rows."""
    outputs: Outputs[Literal["labels", "profiles"]] = None


class AgglomerativeRequest(TreeRequest):
    """Merge the nearest clusters until one is left."""

    linkage: Linkage | None = None
    """The distance between two clusters. Default: `ward`, or `average` for cosine, correlation,
    manhattan and precomputed distances. `genie` is single linkage that keeps the clusters' sizes even, and
    finds clusters of any shape."""
    gini_threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    """How uneven `genie` lets the sizes become: 0 is even, and 1 is single linkage. Default: 0.3."""


class DivisiveRequest(TreeRequest):
    """Split the rows from the top down."""

    method: Method = "diana"
    """`diana` splits down to single rows. `bisecting` k-means suits large inputs, needs `k`, and stops there."""


class CutRequest(Request):
    """A tree, and where to cut it."""

    linkage_matrix: Merges
    """A tree in SciPy's layout, as the tree routes return it."""
    k: Count | None = None
    """Cut the tree into this many clusters."""
    height: Height | None = None
    """Cut the tree at this height, in place of `k`."""


class _Tree(Reply):
    algorithm: Literal["agglomerative", "divisive"]
    """The algorithm of the tree."""
    k: int | None = None
    """The number of clusters, if the tree was cut."""
    labels: RowIntegers | None = None
    """Each row's cluster, from 0 to k-1, if the tree was cut. A dropped row has null."""
    linkage_matrix: Grid | None = None
    """SciPy's layout: one row [left, right, height, count] for each merge. The leaves are the rows not dropped."""
    cluster_tree: Grid | None = None
    """From `bisecting`: the same layout, with the k clusters as leaves. A height is the SSE before the split."""
    centers: Grid | None = None
    """Each cluster's mean, in the data's own units."""
    sizes: Counts | None = None
    """The number of rows in each cluster."""
    sse: float | None = None
    """The sum of squared distances from the rows to their centres, in the scaled space."""
    cophenetic_correlation: float | None = None
    """With `cophenetic`: the correlation of the distances with the heights at which the rows join."""
    divisive_coefficient: float | None = None
    """From `diana`: how strong the cluster structure is, from 0 to 1."""
    k_selection: KSelection | None = None
    """With `k: "auto"`, how k was chosen."""
    stability: Stability | None = None
    """With `stability: true`, how well the clusters of the cut hold when the rows change."""


class TreeReply(ClusteringReply, _Tree):
    """A tree, and its cut if one was asked for."""


class _Cut(Reply):
    k: int
    """The number of clusters."""
    labels: RowIntegers
    """Each leaf's cluster, from 0 to k-1."""
    sizes: Counts
    """The number of leaves in each cluster."""


class CutReply(ResultReply, _Cut):
    """The clusters of a cut."""
