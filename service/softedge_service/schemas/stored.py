"""What the service tells of its stored datasets and models."""

from datetime import datetime

from pydantic import Field

from softedge_service.schemas.base import Name, Reply, Request, validate
from softedge_service.tables import Description


class _Named(Request):
    name: Name


def checked_name(name: str) -> str:
    return validate(_Named, {"name": name}).name


class DatasetInfo(Description, Reply):
    """A dataset, without its rows."""

    name: str
    """Pass this as `dataset`."""
    built_in: bool = False
    """Whether it comes with the service, and so is read-only."""
    etag: str | None = None
    """What tells this version from any other. Send it as `If-Match` to replace or delete only this version."""
    stored_bytes: int | None = None
    """What it takes on the disk."""
    saved_at: datetime | None = None
    """When this version was stored."""
    credit: str | None = None
    """The source of a built-in dataset."""
    truth_column: str | None = None
    """The default `truth_column` of a built-in dataset."""
    scale: str | None = None
    """The default `scale` of a built-in dataset."""


class DatasetList(Reply):
    """Every dataset."""

    datasets: list[DatasetInfo]
    """The stored ones by name, then those that are built in."""


class ModelInfo(Reply):
    """A revision of a model, without its numbers."""

    name: str
    """Pass this as `model` or `match_model`."""
    revision: int
    """Its number, from 1, which is also its ETag. `name@3` means revision 3."""
    live: bool
    """Whether the bare name means this revision."""
    algorithm: str
    """The algorithm that fitted it."""
    k: int
    """The number of clusters."""
    stored_bytes: int
    """What it takes on the disk."""
    saved_at: datetime
    """When this revision was stored."""


class ModelList(Reply):
    """Every model."""

    models: list[ModelInfo]
    """The live revisions, by name."""


class RevisionList(Reply):
    """The revisions of one model."""

    revisions: list[ModelInfo]
    """Newest first."""


class RollbackRequest(Request):
    """A change of the live revision."""

    revision: int = Field(ge=1, lt=10**9)
    """The revision to make live. It may be older or newer than the one that is."""
