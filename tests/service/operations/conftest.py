import json

import pytest
from fastapi.testclient import TestClient

from benchmarks.service.live import eventually
from softedge_service.app import create_app
from softedge_service.settings import Settings


class Api:
    """Posts JSON, and checks what holds for every reply of its kind."""

    def __init__(self, client):
        self.client = client

    def send(self, path, body=None, accept="*/*", **fields):
        content = json.dumps(fields, default=lambda array: array.tolist()) if body is None else body
        return self.client.post(path, content=content, headers={"content-type": "application/json", "accept": accept})

    def __call__(self, path, **fields):
        response = self.send(path, **fields)
        assert response.status_code == 200, response.text
        return response.json()

    def refused(self, path, status=422, **fields):
        response = self.send(path, **fields)
        assert response.status_code == status, response.text[:500]
        assert response.headers["content-type"] == "application/problem+json"
        assert len(response.content) < 1000
        return response.json()

    def warnings(self, path, **fields):
        return [warning["code"] for warning in self(path, **fields)["warnings"]]


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    app = create_app(Settings(data_dir=tmp_path_factory.mktemp("api")))
    with TestClient(app) as client:
        eventually(app.state.service.runner.warm.is_set, 600)
        yield Api(client)


@pytest.fixture(params=["kmeans", "kmedians", "fcm", "ifcm", "kifcm", "dofcm", "dbkifcm"])
def fit_route(request):
    return f"/cluster/{request.param}"


@pytest.fixture(params=["kmeans", "kmedians", "fcm", "ifcm", "kifcm", "dofcm", "dbkifcm", "agglomerative", "divisive"])
def cluster_route(request):
    return f"/cluster/{request.param}"
