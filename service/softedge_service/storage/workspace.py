"""What an operation may reach: the settings, the stored datasets and models, and the Dask cluster."""

from copy import copy
from functools import cache
from typing import NamedTuple, Self

from sqlalchemy import Connection

from softedge_service.schemas.base import Request
from softedge_service.settings import Settings
from softedge_service.storage.blob_store import Scope
from softedge_service.storage.database import Database
from softedge_service.storage.datasets import Datasets, DatasetStore
from softedge_service.storage.models import ModelCache, Models, ModelsOfCall, ModelStore
from softedge_service.storage.placement import Placement
from softedge_service.storage.schema import NO_JOB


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
        self.placement = Placement(settings)
        self._cache = ModelCache()
        self._enter(Scope(), Models)

    def in_space(self, space: str) -> Self:
        """A view in which only that space's datasets and models exist. A new workspace is in the default space."""
        return copy(self)._enter(Scope(space), Models)

    def for_call(self, job: str = NO_JOB) -> Self:
        """A view for one call, whose `models` are a `ModelsOfCall`. A job's view holds what was pinned for it."""
        return copy(self)._enter(Scope(self.space, job), ModelsOfCall)

    def reading_once(self) -> Self:
        """A view that keeps each dataset that it has loaded, and so gives the same rows again."""
        view = copy(self)
        view.datasets = copy(self.datasets)
        view.datasets.load = cache(self.datasets.load)  # type: ignore[method-assign]
        return view

    def pin(self, connection: Connection, inputs: Inputs, job: str) -> None:
        """Keep the present versions of a job's inputs, so that waiting or a rerun cannot change its result."""
        for blobs, names in ((self.datasets.blobs, inputs.datasets), (self.models.blobs, inputs.models)):
            for name in names:
                blobs.pin(connection, name, job)

    def sweep(self) -> None:
        """Remove the files that nothing points to any more."""
        self.datasets.blobs.sweep()
        self.models.blobs.sweep()

    def close(self) -> None:
        self.placement.close()
        self.database.close()

    def _enter(self, scope: Scope, models: type[Models]) -> Self:
        self.space = scope.space
        self.datasets = Datasets(DatasetStore("dataset", self.database, self.settings, scope), self.settings)
        self.models = models(ModelStore("model", self.database, self.settings, scope), self._cache)
        return self
