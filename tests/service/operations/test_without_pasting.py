"""What a user of Swagger UI can send by hand."""

import pytest

from softedge_service.operations import OPERATIONS
from softedge_service.storage.models import EXAMPLE_MODEL as MODEL

PEOPLE = [{"id": name, "age": age} for name, age in zip(["Ada", "Bo", "Cy", "Di"], [20, 21, 60, 63], strict=True)]


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        ("agglomerative", {"k": 3}),
        ("agglomerative", {"k": "auto", "linkage": "average"}),
        ("agglomerative", {"height": 9}),
        ("agglomerative", {}),
        ("divisive", {"k": 3, "method": "diana"}),
    ],
)
def test_a_dendrogram_of_a_dataset_is_that_of_its_tree(api, route, fields):
    tree = api(f"/cluster/{route}", dataset="wine", **fields)
    cut = {"k": tree["k"]} if "k" in fields else fields
    pasted = api.send("/plot/dendrogram", linkage_matrix=tree["linkage_matrix"], **cut)
    assert pasted.content.startswith(b"\x89PNG")
    assert api.send("/plot/dendrogram", dataset="wine", **fields).content == pasted.content


def test_a_dendrogram_names_its_leaves_by_the_ids(api):
    assert "Ada" in api.send("/plot/dendrogram", data=PEOPLE, accept="image/svg+xml").text
    gappy = [*PEOPLE, {"id": "Ed", "age": None}]
    assert api.send("/plot/dendrogram", data=gappy, missing="drop").status_code == 200


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({}, "data"),
        ({"linkage_matrix": [[0, 1, 1, 2]], "dataset": "iris"}, "dataset"),
        ({"linkage_matrix": [[0, 1, 1, 2]], "k": "auto"}, "k"),
        ({"dataset": "iris", "method": "diana", "linkage": "ward"}, "method"),
    ],
)
def test_a_dendrogram_has_one_source(api, fields, named):
    assert api.refused("/plot/dendrogram", **fields)["field"] == named


def test_accuracy_takes_a_model(api):
    fit = api("/cluster/kmeans", dataset="wine", k=3, save_as="wines")
    assert api("/evaluate/accuracy", dataset="wine", model="wines")["accuracy"] == fit["accuracy"]
    assert api.refused("/evaluate/accuracy", dataset="wine")["field"] == "labels"
    assert api.refused("/evaluate/accuracy", model="wines", truth=[0, 1])["field"] == "labels"


def test_no_example_stores_anything():
    assert not [body for operation in OPERATIONS for body in operation.examples.values() if "save_as" in body]


def test_the_example_model_is_built_in_and_gives_way_to_a_stored_one(client):
    def k_of_a_job():
        job = client.post(f"/models/{MODEL}/predict", json={"dataset": "iris"}, headers={"Prefer": "respond-async"})
        return client.get(f"{job.headers['Location']}/result", headers={"Prefer": "wait=120"}).json()["k"]

    exported, (listed,) = (
        client.get(f"/models/{MODEL}").json(),
        client.get(f"/models/{MODEL}/revisions").json()["revisions"],
    )
    assert (listed["algorithm"], listed["k"]) == (exported["algorithm"], len(exported["centers"]))
    assert (k_of_a_job(), client.get("/models").json()["models"]) == (3, [])
    client.post("/cluster/kmeans", json={"dataset": "iris", "k": 2, "save_as": MODEL}).raise_for_status()
    assert k_of_a_job() == 2
    client.delete(f"/models/{MODEL}").raise_for_status()
    assert client.get(f"/models/{MODEL}").status_code == 404  # Its callers must not get another model's answers.


@pytest.mark.parametrize(
    ("fields", "status", "hint"),
    [
        ({"dataset": "customers", "k": 2}, 404, "Did you mean `customers.csv`?"),
        ({"dataset": "Customers.xlsx", "k": 2}, 404, "Did you mean `customers.csv`?"),
        ({"dataset": "custmers.csv", "k": 2}, 404, "Did you mean `customers.csv`?"),
        ({"dataset": "iris.csv", "k": 2}, 404, "Did you mean `iris`?"),
        ({"dataset": "orders.csv", "k": 2}, 404, "GET /datasets lists them."),
        ({"dataset": "iris", "n_clusters": 2}, 422, "Did you mean `k`?"),
        ({"dataset": "iris", "k": 2, "random_state": 1}, 422, "Did you mean `seed`?"),
        ({"dataset": "iris", "k": 2, "reg_covar": 1}, 422, "check its spelling."),
        ({"dataset": "iris", "k": "4"}, 422, "Write 4 without the quotes."),
        ({"dataset": "iris", "k": 4, "stability": "true"}, 422, "Write true without the quotes."),
        ({"dataset": "iris", "k": "-4"}, 422, '"auto".'),
    ],
)
def test_a_slip_gets_a_hint(api, fields, status, hint):
    api.client.put("/datasets/customers.csv", content="x\n1\n2\n").raise_for_status()
    assert api.refused("/cluster/kmeans", status, **fields)["detail"].endswith(hint)
