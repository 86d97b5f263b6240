"""What an operation may reach: the settings, the stored datasets and models, and the Dask cluster."""

from copy import copy
from typing import NamedTuple, Self

from sqlalchemy import Connection

from softedge_service.schemas.base import Request
from softedge_service.settings import Settings
from softedge_service.storage.database import Database
from softedge_service.storage.datasets import Datasets
from softedge_service.storage.models import Models
from softedge_service.storage.placement import Placement


class Inputs(NamedTuple):
    """The stored things that a request reads, by name."""

    datasets: set[str]
    models: set[str]

    @classmethod
    def of(cls, request: Request) -> Self:
        def named_by(*fields: str) -> set[str]:
            return {name for field in fields if (name := getattr(request, field, None))}

        return cls(named_by("dataset"), named_by("model", "match_model", "name"))


class Workspace:
    """Any number of these, in any process, may share one set of settings. Nothing is opened before its first use."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.datasets = Datasets(self.database, settings)
        self.models = Models(self.database, settings)
        self.placement = Placement(settings)

    def pin(self, connection: Connection, inputs: Inputs, job: str) -> None:
        """Keep the present versions of a job's inputs, so that waiting or a rerun cannot change its result."""
        for blobs, names in ((self.datasets.blobs, inputs.datasets), (self.models.blobs, inputs.models)):
            for name in names:
                blobs.pin(connection, name, job)

    def as_pinned_for(self, job: str) -> Self:
        pinned = copy(self)
        pinned.datasets = Datasets(self.database, self.settings, job)
        pinned.models = Models(self.database, self.settings, job)
        return pinned

    def sweep(self) -> None:
        """Remove the files that nothing points to any more."""
        self.datasets.blobs.sweep()
        self.models.blobs.sweep()

    def close(self) -> None:
        self.placement.close()
        self.database.close()
