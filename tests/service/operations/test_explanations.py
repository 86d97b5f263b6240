"""Replies that explain themselves, on every route that labels rows."""

import numpy as np
import pytest

import softedge_engine as engine

RANDOM = np.random.default_rng(0)
SHOP = [
    {
        "customer_id": f"C{row}",
        "income": round(RANDOM.normal(30_000 + 50_000 * (row % 2), 4000)),
        "visits": None if row == 7 else round(RANDOM.normal(40 - 25 * (row % 2), 3), 1),
        "revenue": 10 + 20 * (row % 2),
    }
    for row in range(200)
]
RICH = {"customer_id": "rich", "income": 666_666, "visits": 15, "revenue": 1000}
TABLE = {"data": [*SHOP, RICH], "describe": ["revenue"], "k": 2}


@pytest.mark.parametrize("name", [*engine.registered(), "agglomerative", "divisive"])
def test_every_algorithm_names_its_segments(api, name):
    fit = api(f"/cluster/{name}", **TABLE | {"data": SHOP})
    poor = fit["profiles"][fit["labels"][0]]
    assert set(poor["name"].lower().split(", ")) == {"low income", "high visits"}
    assert poor["totals"]["revenue"] == pytest.approx(0.25, abs=0.02)
    assert poor["distinctive"][-1]["text"] == "revenue is 10 for 100%, against 50% overall"
    assert fit["overall_profile"]["center"]["visits"] == pytest.approx(
        np.mean([row["visits"] for row in SHOP[:7] + SHOP[8:]])
    )
    assert fit["features"] == ["income", "visits"]


@pytest.mark.parametrize("name", [name for name, own in engine.registered().items() if "outliers" in own.outputs])
def test_a_flagged_row_has_its_reasons_in_the_fit_and_from_the_model(api, name):
    fit = api(f"/cluster/{name}", **TABLE, save_as="explained")
    first, flagged = fit["outlier_reasons"][0], fit["outlier_profile"]
    assert (first["row"], first["id"], first["nearest"]) == (200, "rich", fit["labels"][1])
    assert first["reasons"][0]["phrase"].startswith("income 666,666; usual here 7")
    assert flagged["size"] == len(fit["outlier_reasons"]) == fit["labels"].count(-1)
    assert sum(profile["totals"]["revenue"] for profile in (*fit["profiles"], flagged)) == pytest.approx(1)
    assert list(fit).index("outlier_reasons") < list(fit).index("labels")
    assert "nearest" not in fit
    assert api.client.put("/models/imported", json=api.client.get("/models/explained").json()).is_success
    (later,) = api("/models/imported/predict", data=[RICH])["outlier_reasons"]
    assert later["reasons"] == first["reasons"]


def test_reasons_are_an_output(api):
    matrix = [0, 1, 2, 10, 11, 12, 1000]
    assert "outlier_reasons" not in api("/cluster/dbkifcm", **TABLE, outputs=["labels"])
    assert "outlier_reasons" not in api("/cluster/dbkifcm", data=matrix, k=2, save_as="plain")
    assert api("/cluster/kmeans", **TABLE, outputs=["outlier_reasons"])["outlier_reasons"] == []
    fit = api("/cluster/dbkifcm", data=matrix, k=2, outputs=["outlier_reasons"])
    assert fit["outlier_reasons"][0]["reasons"][0]["phrase"] == "x0 1,000; usual here 10 to 12"
    assert not {"labels", "nearest", "outlier_scores"} & fit.keys()
    assert api.refused("/models/plain/predict", data=[5], outputs=["outlier_reasons"])["field"] == "outputs"


def test_a_model_with_a_damaged_record_of_the_usual_is_refused(api):
    api("/cluster/dbkifcm", **TABLE, save_as="explained")
    model = api.client.get("/models/explained").json()
    model["usual"][0]["ranges"].pop()
    assert api.client.put("/models/damaged", json=model).status_code == 422


def test_a_centre_that_is_not_the_mean_is_explained(api):
    assert "membership" in api("/cluster/fcm", dataset="iris", k=3)["centers_note"]
    plain = api("/cluster/kmeans", dataset="iris", k=3)
    assert "centers_note" not in plain
    np.testing.assert_allclose(plain["centers"], [list(profile["center"].values()) for profile in plain["profiles"]])


def test_a_default_model_holds_no_training_row(api):
    rows = RANDOM.lognormal(np.arange(300)[:, None] % 3 * 2, 0.3, (300, 3))
    api("/cluster/dbkifcm", data=[dict(zip("abc", row, strict=True)) for row in rows.tolist()], k=3, save_as="private")
    model = api.client.get("/models/private").json()

    def vectors(part):
        parts = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        if isinstance(part, list) and len(part) == 3 and all(isinstance(cell, float) for cell in part):
            return [part]
        return [vector for own in parts for vector in vectors(own)]

    stored, spaces = np.array(vectors(model)), (model["space"], model["outlier_filter"]["space"])
    assert len(stored) > 30
    for form in (rows, *((np.log(rows) - space["offset"]) / space["spread"] for space in spaces)):
        assert np.abs(stored[:, None] - form).max(axis=2).min() > 1e-6
