"""What an operation may reach: the settings, and the stored datasets and models."""

from softedge_service.settings import Settings
from softedge_service.storage.database import Database
from softedge_service.storage.datasets import Datasets
from softedge_service.storage.models import Models


class Workspace:
    """Any number of these, in any process, may share one set of settings. Nothing is opened before its first use."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.datasets = Datasets(self.database, settings)
        self.models = Models(self.database, settings)

    def sweep(self) -> None:
        """Remove the files that nothing points to any more."""
        self.datasets.shelf.sweep()
        self.models.shelf.sweep()

    def close(self) -> None:
        self.database.close()
