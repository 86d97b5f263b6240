"""Predict's .npy bodies, and its counts in the metrics."""

import io
from random import Random

import numpy as np
import pytest

from benchmarks.service.live import metric
from softedge_service import metrics
from softedge_service.errors import InvalidInput
from softedge_service.schemas.npy_body import NPY, from_npy

FIT = {"data": [[0, 0], [0, 1], [1, 0], [9, 9], [9, 8], [8, 9], [500, -500]], "k": 2, "save_as": "m"}
ROWS = np.array([[0, 1], [9, 9], [100, 100]])
PATH = "/models/m/predict"
AWAITED_JOB = {"Prefer": "respond-async, wait=600"}


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.fixture
def client(client):
    client.post("/cluster/dbkifcm", json=FIT).raise_for_status()
    return client


def test_a_npy_body_of_any_layout_gives_what_json_does(client):
    expected = client.post(PATH, json={"data": ROWS.tolist()}).json()
    assert (expected["labels"][2], expected["row_count"], expected["outlier_count"]) == (-1, 3, 1)
    for rows in (ROWS, ROWS.astype("u1"), ROWS.astype(">f8"), ROWS.astype("f2"), np.asfortranarray(ROWS * 1.0)):
        assert client.post(PATH, content=npy(rows), headers={"Content-Type": NPY}).json() == expected


def test_the_query_holds_its_other_fields_also_for_a_job(client):
    fields = {"data": [[0, None], [9, 9]], "missing": "drop", "outputs": ["labels", "nearest"]}
    expected, rows = client.post(PATH, json=fields).raise_for_status().json(), npy(np.array(fields["data"], float))
    for outputs, headers in [("labels,nearest", {}), (["labels", "nearest"], AWAITED_JOB)]:
        query = {"missing": "drop", "outputs": outputs}
        assert client.post(PATH, content=rows, params=query, headers=headers).json() == expected


def test_a_faulty_npy_body_is_refused_with_the_cause(client):
    for content, query, cause in [
        (npy(ROWS)[:-1], "", "not a whole .npy"),
        (npy(np.array([{}])), "", "not a whole .npy"),
        (npy(ROWS).replace(b"(3, 2), }" + b" " * 14, b"(3" + b"0" * 14 + b", 2), }"), "", "not a whole .npy"),
        (npy(np.zeros((10**12, 0))), "", "(1000000000000, 0)"),
        (npy(np.array(["a"])), "", "real numbers"),
        (npy(np.zeros((2, 2, 2))), "", "(2, 2, 2)"),
        (npy(np.array([[0, np.inf]])), "", "row 0, column 1"),
        (npy(np.zeros((2, 3))), "", "3"),
        (npy(ROWS), "output=labels", "Did you mean `outputs`"),
        (npy(ROWS), "name=other", "comes from the path"),
    ]:
        reply = client.post(f"{PATH}?{query}", content=content)
        assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_npy_header_is_read_or_refused():
    random, refused = Random(0), 0
    for _ in range(3000):
        body = bytearray(npy(ROWS))
        for _ in range(random.randint(1, 3)):
            body[random.randrange(6, 72)] = random.choice(b"\0\1\2\3\n\xff'\"(){}[],:-09OUVSMbf<> ")
        try:
            assert from_npy(bytes(body), "")["data"].size
        except InvalidInput:
            refused += 1
    assert 0 < refused < 3000


def test_predictions_are_counted_by_model_wherever_they_ran_and_whatever_they_returned(client):
    rows = {"data": ROWS.tolist()}
    client.post(PATH, json=rows)
    client.post("/models/m@1/predict", json=rows | {"outputs": []})
    client.post(PATH, json=rows, headers={"Accept": "text/csv"} | AWAITED_JOB)
    client.post(PATH, json={"data": [[1, 2, 3]]})
    client.post("/models/unknown/predict", json=rows)
    names = ("predictions_total", "predicted_rows_total", "flagged_rows_total")
    assert [metric(client, name, model="m") for name in names] == [3, 9, 3]
    assert metric(client, "predictions_total") == 3


def test_the_names_of_models_in_the_metrics_are_bounded(client, monkeypatch):
    monkeypatch.setattr(metrics, "_MOST_NAMED_MODELS", 2)
    exported = client.get("/models/m").content
    for name in ['a"}', "b", "c", "d", 'a"}']:
        client.put(f"/models/{name}", content=exported)
        client.post(f"/models/{name}/predict", json={"data": ROWS.tolist()})
    counts = {name: metric(client, "predictions_total", model=name) for name in ['a"}', "b", "c", ".other"]}
    assert counts == {'a"}': 2, "b": 1, "c": 0, ".other": 2}
