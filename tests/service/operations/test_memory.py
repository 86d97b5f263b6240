import tracemalloc

import numpy as np
import pytest

from softedge_service.operations import OPERATIONS
from softedge_service.schemas.base import to_json
from softedge_service.storage.workspace import Workspace
from tests.service.operations.samples import groups

BY_PATH = {operation.path: operation for operation in OPERATIONS}
ROWS, LABELS = groups(k=5, size=4000, features=12)
SHAPELESS = np.random.default_rng(0).random((100_000, 20)).round(3)
WIDE = np.random.default_rng(0).random((400, 2000)).round(1)
QUICK = {"init": "random", "fuzzifier": 2, "max_iterations": 1}


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/cluster/kmeans", {"k": 5}),
        ("/cluster/kmeans", {"data": SHAPELESS, "k": 5}),
        ("/cluster/kmedians", {"data": SHAPELESS, "k": 5, "max_iterations": 2}),
        ("/cluster/kmedians", {"k": 5, "outputs": ["profiles"]}),
        ("/cluster/kmeans", {"data": SHAPELESS**4, "k": 2, "scale": "auto", "outputs": ["profiles"]}),
        ("/cluster/fcm", {"k": 20, "max_iterations": 3}),
        ("/cluster/ifcm", {"k": 5, "data": np.vstack([ROWS, [np.nan] * 12]), "missing": "drop"}),
        ("/cluster/dbkifcm", {"k": 5, "save_as": "sized", "outputs": ["hesitation", "distances"]}),
        ("/cluster/kifcm", {"data": ROWS[:, :2], "k": 500, "kernel": {"b": 1}} | QUICK),
        ("/cluster/dbkifcm", {"data": WIDE, "k": 5, "save_as": "sized"}),
        ("/cluster/dofcm", {"data": SHAPELESS[:, :3].round(1), "k": 8, "outputs": ["labels"]}),
        ("/cluster/kmeans", {"data": SHAPELESS[:6000, :2], "k": 3000}),
        ("/cluster/gmm", {"k": 5}),
        ("/cluster/gmm", {"data": WIDE[:, :300], "k": 8, "covariance": "full", "save_as": "sized"}),
        ("/cluster/gmm", {"data": WIDE, "k": 8}),
        ("/cluster/agglomerative", {"data": ROWS[::10], "linkage": "average", "k": 5}),
        ("/cluster/divisive", {"data": SHAPELESS.reshape(-1, 100), "method": "bisecting", "k": 2}),
        ("/evaluate/silhouette", {"labels": LABELS}),
        ("/evaluate/silhouette", {"data": WIDE, "labels": np.arange(len(WIDE)) % 4}),
        ("/evaluate/sse", {"data": WIDE, "labels": np.arange(len(WIDE)) % 4}),
        ("/evaluate/validity", {"memberships": np.eye(5)[LABELS]}),
        ("/evaluate/compare", {"data": SHAPELESS, "k": 5, "algorithms": ["kmeans"], "seeds": [0]}),
        ("/evaluate/elbow", {"k_range": [4, 6]}),
    ],
)
def test_the_estimate_is_above_the_peak_and_not_far_above(settings, path, fields):
    operation, workspace = BY_PATH[path], Workspace(settings)
    request = operation.parse(to_json({"data": ROWS} | fields), settings)
    operation.answer(request, workspace)  # Loading code is not the request's memory.
    tracemalloc.start()
    operation.answer(request, workspace)
    peak = tracemalloc.get_traced_memory()[1] + request.data.nbytes
    tracemalloc.stop()
    assert peak < operation.memory(request, workspace) < 10 * peak
    workspace.close()


def test_an_empty_first_record_hides_no_category_from_the_estimate(settings):
    operation, records = BY_PATH["/cluster/kmeans"], [dict.fromkeys("abc", f"v{row % 20}") for row in range(1000)]
    full, gapped = (
        operation.memory(operation.parse(to_json({"data": data, "k": 2}), settings), Workspace(settings))
        for data in (records, [dict.fromkeys("abc"), *records[1:]])
    )
    assert gapped == full


def test_many_narrow_rows_take_little_memory_on_every_route_but_diana(settings):
    rows, labels = groups(k=5, size=20_000)
    given, workspace = {"data": rows, "labels": labels, "k": 5}, Workspace(settings)
    for operation in OPERATIONS:
        if "columns" in (fields := operation.request.model_fields):
            body = {name: given[name] for name in given.keys() & fields}
            body |= {"method": "bisecting"} if operation.path == "/cluster/divisive" else {}
            request = operation.parse(to_json(body), settings)
            assert operation.memory(request, workspace) < 300e6, operation.path


@pytest.mark.parametrize(
    ("path", "fields", "alternative"),
    [("/cluster/agglomerative", {"linkage": "average"}, "ward"), ("/cluster/divisive", {}, "bisecting")],
)
def test_a_tree_that_cannot_fit_names_the_alternative(make_client, path, fields, alternative):
    body = to_json({"data": np.random.default_rng(0).random((100_000, 2))} | fields)
    response = make_client(memory_limit="2GB").post(path, content=body, headers={"content-type": "application/json"})
    assert response.status_code == 413
    assert alternative in response.json()["detail"]
    assert "SOFTEDGE_MEMORY_LIMIT" in response.json()["detail"]
