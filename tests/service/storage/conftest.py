import pytest

from softedge_service.settings import Settings
from softedge_service.storage.workspace import Workspace


@pytest.fixture(params=["sqlite", "postgres"])
def shared_settings(request, tmp_path):
    """The settings of a new deployment, on each database in turn."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    return Settings(data_dir=tmp_path / "data", database_url=url)


@pytest.fixture
def replica(shared_settings):
    """Opens one more workspace of that deployment."""
    opened = []

    def open_workspace(**changes):
        opened.append(Workspace(shared_settings.model_copy(update=changes)))
        return opened[-1]

    yield open_workspace
    for workspace in opened:
        workspace.close()
