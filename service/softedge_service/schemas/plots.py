"""Requests for pictures."""

from typing import Annotated

from pydantic import Field

from softedge_engine.specs import Matrix
from softedge_service.schemas.arrays import Labels, Memberships
from softedge_service.schemas.base import Request
from softedge_service.schemas.scores import LabelledRequest, PointsRequest, SilhouetteRequest
from softedge_service.schemas.selection import ElbowRequest
from softedge_service.schemas.trees import CutRequest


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


class DendrogramRequest(PlotRequest, CutRequest):
    """A tree, and the cut to draw, if any."""

    ids: Labels | None = None
    """The names of the leaves, such as the `ids` of the tree's reply."""


class ElbowPlotRequest(PlotRequest, ElbowRequest):
    """The body of /evaluate/elbow."""


class SilhouettePlotRequest(PlotRequest, SilhouetteRequest):
    """The body of /evaluate/silhouette."""
