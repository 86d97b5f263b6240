import json

import numpy as np
import pytest

from softedge_service.operations.examples import DOCUMENT

DRIFT = "/models/watched/drift"
ANSWERS = ["disagree", "neutral", "agree"]


def customers(seed, count=1000):
    random = np.random.default_rng(seed)
    return [
        {
            "customer_id": f"C{seed}-{row}",
            "age": None if random.random() < 0.05 else round(random.normal(30 + 10 * group, 5)),
            "spend": round(float(np.exp(random.normal(4 + group))), 2),
            "plan": ["basic", "silver", "gold"][group],
            "active": bool(random.random() < 0.7),
            "opinion": ANSWERS[random.integers(3)],
            "joined": str(np.datetime64("2020-01-01") + random.integers(1000)),
        }
        for row, group in enumerate(random.integers(3, size=count).tolist())
    ]


def with_some(rows, step, **cells):
    return [row | cells if number % step == 0 else row for number, row in enumerate(rows)]


@pytest.fixture(scope="module")
def fit(api):
    return api("/cluster/dbkifcm", data=customers(0, 2000), k=3, save_as="watched")


def test_like_rows_have_not_drifted_and_the_figures_are_the_files_own(api, fit):
    reply = api(DRIFT, data=(rows := customers(1)))
    assert (reply["drifted"], reply["row_count"], reply["revision"]) == (False, 1000, fit["revision"])
    assert reply["reason"] == "Nothing in these 1,000 rows differs clearly from the fit's rows."
    assert [share["before"] for share in reply["clusters"]] == pytest.approx(np.divide(fit["sizes"], sum(fit["sizes"])))
    columns = {column["name"]: column for column in reply["columns"]}
    assert list(columns) == [*fit["features"], "plan=(other)"]
    ages = [row["age"] for row in rows if row["age"] is not None]
    assert (columns["age"]["after"], columns["age"]["missing_after"]) == pytest.approx(
        (np.mean(ages), 1 - len(ages) / 1000)
    )
    assert columns["spend"]["after"] == pytest.approx(np.mean([row["spend"] for row in rows]))
    assert columns["joined"]["before"].startswith("2021-0")


@pytest.mark.parametrize(
    ("step", "cells", "column", "phrase"),
    [
        (4, {"age": 70}, "age", "the mean of `age` rose from 40"),
        (5, {"age": None}, "age", "the share of missing `age` rose from 5% to 2"),
        (10, {"plan": "platinum"}, "plan=(other)", "`plan` is none of the model's categories rose from 0% to 10%"),
        (2, {"active": False}, "active", "whose `active` is true fell from"),
        (2, {"opinion": "agree"}, "opinion", "`opinion`"),
        (3, {"joined": "2023-06-01"}, "joined", "the mean of `joined` rose from 2021-0"),
    ],
)
def test_the_reason_names_what_moved(api, fit, step, cells, column, phrase):
    reply = api(DRIFT, data=with_some(customers(1), step, **cells))
    assert reply["drifted"]
    assert phrase in reply["reason"]
    assert {moved["name"] for moved in reply["columns"] if moved["drifted"]} == {column}


def test_a_missing_cluster_is_named(api, fit):
    gone = fit["labels"][[row["plan"] for row in customers(0, 2000)].index("gold")]
    reply = api(DRIFT, data=[row for row in customers(1) if row["plan"] != "gold"])
    assert reply["clusters"][gone] == pytest.approx({"before": 1 / 3, "after": 0, "drifted": True}, abs=0.04)
    assert f"cluster {gone}'s share of the rows fell from" in reply["reason"]


def test_example_rows_count_the_dropped_ones(api):
    known, later = np.random.default_rng(0).normal(size=(2, 1000, 3))
    api("/cluster/kmeans", data=known, k=2, save_as="matrix")
    rows = [[None, 0, 0]] * 200 + later[:900].tolist() + (later[900:] / 4 + 4).tolist()
    reply = api("/models/matrix/drift", data=rows, missing="drop")
    assert (reply["row_count"], [warning["code"] for warning in reply["warnings"]]) == (1000, ["rows_dropped"])
    assert min(reply["example_rows"]) >= 1100
    assert "leaves none" in api.refused("/models/matrix/drift", data=rows[:5], missing="drop")["detail"]
    assert "takes 3 features" in api.refused("/models/matrix/drift", data=[[1, 2]])["detail"]
    assert api.warnings("/models/matrix/drift", data=later[:1]) == ["few_rows"]


@pytest.mark.parametrize("metric", ["haversine", "correlation", "cosine"])
def test_every_metric(api, metric):
    known, later = np.random.default_rng(0).normal(20, 5, (2, 600, 2 if metric == "haversine" else 6))
    api("/cluster/kmeans", data=known, k=2, metric=metric, save_as="metric")
    assert not api("/models/metric/drift", data=later)["drifted"]
    later[:, 1] += 4
    assert "the mean of `x1` rose" in api("/models/metric/drift", data=later)["reason"]


def test_an_exported_model_keeps_its_summaries_which_are_checked(api, fit):
    document, rows = api.client.get("/models/watched").json(), customers(2, 200)
    api.client.put("/models/moved", json=document).raise_for_status()
    assert api("/models/moved/drift", data=rows)["columns"] == api(DRIFT, data=rows)["columns"]
    for part, name in [("", "sizes"), ("columns", "present"), ("columns", "cuts"), ("regions", "centers")]:
        damaged = json.loads(json.dumps(document))
        damaged["baseline"].get(part, damaged["baseline"])[name].pop()
        reply = api.client.put("/models/moved", json=damaged)
        assert (reply.status_code, reply.json()["field"]) == (422, "baseline")


def test_a_model_without_summaries_says_what_to_do(api):
    api.client.put("/models/older", json=DOCUMENT).raise_for_status()
    assert "fit it again with `save_as`" in api.refused("/models/older/drift", 409, data=[[1, 1]])["detail"]
