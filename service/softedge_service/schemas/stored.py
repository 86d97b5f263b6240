"""What the service tells of its stored datasets and models."""

from datetime import datetime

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
    """A model, without its numbers."""

    name: str
    """Pass this as `model` or `match_model`."""
    algorithm: str
    """The algorithm that fitted it."""
    k: int
    """The number of clusters."""
    stored_bytes: int
    """What it takes on the disk."""
    saved_at: datetime
    """When this version was stored."""


class ModelList(Reply):
    """Every model."""

    models: list[ModelInfo]
    """By name."""
