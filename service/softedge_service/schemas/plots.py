"""Requests for pictures."""

from typing import Annotated, Literal

from pydantic import Field

from softedge_engine.specs import Matrix
from softedge_service.errors import InvalidInput
from softedge_service.schemas.arrays import Labels, Memberships
from softedge_service.schemas.base import Request
from softedge_service.schemas.scores import LabelledRequest, PointsRequest, SilhouetteRequest
from softedge_service.schemas.selection import ElbowRequest
from softedge_service.schemas.trees import AgglomerativeRequest, CutRequest, DivisiveRequest, Merges


class PlotRequest(Request):
    title: Annotated[str, Field(max_length=200)] | None = None
    """The title, as plain text. Default: one that says what is drawn."""
    size: Annotated[list[Annotated[int, Field(ge=300, le=4000)]], Field(min_length=2, max_length=2)] = Field(
        default=[900, 600]
    )
    """The width and the height, in pixels."""


class ClustersPlotRequest(PlotRequest, PointsRequest, LabelledRequest):
    """Rows and their labels. Rows labelled -1 are marked as outliers."""

    centers: Matrix | None = None
    """Centres to mark, in the data's own units. Default: none, or the model's if it predicts the labels."""
    memberships: Memberships | None = None
    """Each row's memberships. A row is as opaque as its largest."""


class DendrogramRequest(PlotRequest, AgglomerativeRequest):
    """The body of /cluster/agglomerative, or a tree that is already built. `k` or `height` draws a cut."""

    method: Literal["diana"] | None = None
    """Build the tree from the top down, as /cluster/divisive does, in place of `linkage`."""
    linkage_matrix: Merges | None = None
    """A tree in SciPy's layout, as the tree routes return it, in place of `data` or `dataset`."""
    ids: Labels | None = None
    """The names of the leaves. Default: the table's ids, if it has any."""

    def _check_source(self) -> None:
        if self.method and (self.linkage or self.gini_threshold is not None):
            raise InvalidInput("`method` builds the tree without a `linkage`. Remove one of them.", "method")
        if self.linkage_matrix is None:
            super()._check_source()
            return
        given = {name for name in self.model_fields_set if getattr(self, name) is not None}
        unused = given.difference(PlotRequest.model_fields, CutRequest.model_fields, ["ids"])
        if field := "k" if self.k == "auto" else min(unused, default=None):
            raise InvalidInput(f"This `{field}` is for building a tree, and `linkage_matrix` is one. Remove it.", field)

    @property
    def tree(self) -> AgglomerativeRequest | DivisiveRequest:
        """The request that builds the tree."""
        schema = DivisiveRequest if self.method else AgglomerativeRequest
        return schema.model_construct(**{name: getattr(self, name) for name in schema.model_fields} | {"outputs": None})


class ElbowPlotRequest(PlotRequest, ElbowRequest):
    """The body of /evaluate/elbow."""


class SilhouettePlotRequest(PlotRequest, SilhouetteRequest):
    """The body of /evaluate/silhouette."""
