"""Datasets and models over HTTP."""

import gc
import io

import numpy as np
import pytest

from softedge_service.errors import NotFound

TABLE = b"x,y\n0,0\n0,1\n9,9\n9,8\n"


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def stored_files(client):
    data_dir = client.app.state.service.settings.data_dir
    return [path for pattern in ("scratch/*", "store-*/*/*") for path in data_dir.glob(pattern)]


def fit_model(client, data, name="m"):
    assert client.post("/cluster/kmeans", json={"data": data, "k": 2, "init": data, "save_as": name}).is_success


def predicted(client, name="m"):
    return client.post(f"/models/{name}/predict", json={"data": [1]}).json().get("labels")


def test_a_dataset_is_stored_described_used_replaced_and_deleted(client):
    created = client.put("/datasets/Köln 1.CSV", content=TABLE)
    assert created.status_code == 201
    assert [column["name"] for column in created.json()["columns"]] == ["x", "y"]
    assert client.get("/datasets/Köln 1.CSV").json() == created.json()
    listed = client.get("/datasets").json()["datasets"]
    assert listed[0] == created.json()
    assert {dataset["name"] for dataset in listed if dataset["built_in"]} == {"iris", "wine", "wisconsin", "diamond"}
    assert client.post("/cluster/kmeans", json={"dataset": "Köln 1.CSV", "k": 2}).json()["sizes"] == [2, 2]

    replaced = client.put("/datasets/Köln 1.CSV", content=TABLE + b"5,5\n")
    assert (replaced.status_code, replaced.json()["rows"]) == (200, 5)
    assert client.delete("/datasets/Köln 1.CSV").status_code == 204
    assert client.get("/datasets/Köln 1.CSV").status_code == client.delete("/datasets/Köln 1.CSV").status_code == 404
    assert stored_files(client) == []


def test_the_format_comes_from_the_extension_or_else_the_content_type(client):
    assert client.put("/datasets/a.npy", content=npy(np.eye(3)), headers={"Content-Type": "text/csv"}).is_success
    assert client.put("/datasets/b", content=TABLE, headers={"Content-Type": "text/csv; charset=utf-8"}).is_success
    assert "format is unknown" in client.put("/datasets/c", content=TABLE).json()["detail"]


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"", 422),
        (npy(np.eye(3))[:-1], 422),
        (npy(np.array([{}])), 422),
        (npy(np.eye(20)), 507),
        (npy(np.eye(40)), 413),
    ],
    ids=["empty", "cut short", "pickled", "past the stored bytes", "past the upload limit"],
)
def test_a_failed_upload_leaves_the_earlier_version(make_client, content, status):
    client = make_client(max_stored_bytes=1000, max_upload_bytes=10_000)
    earlier = client.put("/datasets/a.npy", content=npy(np.eye(2))).json()
    assert client.put("/datasets/a.npy", content=content).status_code == status
    assert client.get("/datasets/a.npy").json() == earlier
    assert [path.read_bytes() for path in stored_files(client)] == [npy(np.eye(2))]


def test_built_in_datasets_are_read_only(client):
    assert client.put("/datasets/iris", content=TABLE).status_code == 409
    assert client.post("/datasets", files={"file": ("a.csv", TABLE)}, data={"name": "iris"}).status_code == 409
    assert client.delete("/datasets/iris").status_code == 409
    iris = client.get("/datasets/iris").json()
    assert (iris["rows"], "Fisher" in iris["credit"]) == (150, True)


def test_names_that_look_like_paths_are_refused(client):
    for name in ["..%2Fa.csv", "%2E%2E", "..%5Ca.csv", ".a.csv", "a%00.csv", "a%0A.csv", "a" * 201]:
        for collection in ("datasets", "models"):
            for method in ("PUT", "GET", "DELETE"):
                assert client.request(method, f"/{collection}/{name}", content=TABLE).status_code in (404, 422)
    assert client.post("/datasets", files={"file": ("a.csv", TABLE)}, data={"name": "../a"}).status_code == 422
    assert stored_files(client) == []


def test_a_form_names_its_dataset_after_the_file_unless_told(client):
    matrix = np.random.default_rng(0).random((100_000, 4))
    assert client.post("/datasets", files={"file": ("exports/größe.csv", TABLE)}).json()["name"] == "größe.csv"
    assert client.post("/datasets", files={"file": ("a.npy", npy(matrix))}, data={"name": "b"}).status_code == 201
    np.testing.assert_array_equal(client.app.state.service.workspace.datasets.load("b"), matrix)


def test_a_faulty_form_stores_nothing(client):
    whole = client.build_request("POST", "/datasets", files={"file": ("a.csv", TABLE)})
    headers = {"Content-Type": whole.headers["Content-Type"]}
    for options in [
        {"content": whole.read()[:-45], "headers": headers},
        {"content": TABLE, "headers": headers},
        {"content": TABLE},
        {"files": {"name": (None, "a.csv")}},
        {"files": {"upload": ("a.csv", TABLE)}},
        {"files": [("file", ("a.csv", TABLE)), ("file", ("b.csv", TABLE))]},
        {"files": {"file": ("a.csv", TABLE)}, "data": {"name": "a" * 5000}},
    ]:
        assert client.post("/datasets", **options).status_code == 422
    assert stored_files(client) == []


def test_rows_in_use_keep_their_version_and_their_file(replica, tmp_path):
    reader, writer = replica(), replica()

    def upload(value):
        np.save(tmp_path / "upload.npy", np.full((4, 2), value))
        writer.datasets.save("a", tmp_path / "upload.npy", "npy")

    upload(1.0)
    first_file = reader.datasets.blobs.get("a").path
    view = reader.datasets.load("a")[1:]
    upload(2.0)
    assert reader.datasets.load("a").mean() == 2
    writer.datasets.delete("a")
    writer.sweep()
    assert view.mean() == np.load(first_file).mean() == 1
    with pytest.raises(NotFound):
        reader.datasets.load("a")
    del view
    gc.collect()
    writer.sweep()
    assert not first_file.exists()


def test_what_get_returns_put_accepts(client):
    fit_model(client, [10, 0])
    exported = client.get("/models/m").content
    assert [client.put("/models/copy", content=exported).status_code for _ in range(2)] == [201, 200]
    assert client.get("/models/copy").content == exported
    assert client.put("/models/copy", content=exported[:-1]).status_code == 422
    assert predicted(client, "copy") == [1]
    listed = client.get("/models").json()["models"]
    assert [(model["name"], model["algorithm"], model["k"]) for model in listed] == [
        ("copy", "kmeans", 2),
        ("m", "kmeans", 2),
    ]


def test_every_replica_sees_a_replaced_or_deleted_model_at_once(make_client, shared_settings):
    writer, reader = (make_client(database_url=shared_settings.database_url) for _ in range(2))
    models = reader.app.state.service.workspace.models
    fit_model(writer, [0, 10])
    assert predicted(reader) == [0]
    assert models.cached("m") is models.load("m")
    fit_model(writer, [10, 0])
    assert predicted(reader) == [1]
    assert writer.delete("/models/m").status_code == 204
    assert reader.post("/models/m/predict", json={"data": [1]}).status_code == 404


def test_the_cache_of_models_is_bounded(client, monkeypatch):
    models = client.app.state.service.workspace.models
    for name in "abc":
        fit_model(client, [0, 10], name)
    monkeypatch.setattr("softedge_service.storage.models._CACHE_BYTES", 2 * models.describe("a").stored_bytes)
    for name in "abc":
        models.load(name)
    assert [models.cached(name) is not None for name in "abc"] == [False, True, True]
