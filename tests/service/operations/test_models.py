import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.service.operations.samples import customers, groups

KMEANS = "/cluster/kmeans"
PER_ROW = ("labels", "memberships", "outliers", "outlier_scores", "ids")


def per_row(reply):
    return {name: reply.get(name) for name in PER_ROW}


def moved(api, name):
    """Export a model and import it under another name. Returns the path of its predict route."""
    response = api.client.put("/models/imported", content=api.client.get(f"/models/{name}").content)
    assert response.is_success, response.text
    return "/models/imported/predict"


def test_training_rows_get_their_fitted_results(api, fit_route):
    records, _ = customers()
    records.append(records[0] | {"customer_id": "far", "spend": 1e6})
    fit = api(fit_route, data=records, k=3, save_as="segments")
    assert per_row(api("/models/segments/predict", data=records)) == per_row(fit)
    assert per_row(api(moved(api, "segments"), data=records)) == per_row(fit)
    assert api("/models/segments/predict", data=records[-1:])["labels"] == fit["labels"][-1:]


@pytest.mark.parametrize("algorithm", ["kmeans", "dofcm", "dbkifcm"])
def test_a_float32_cosine_model_survives_export(api, algorithm):
    matrix = io.BytesIO()
    np.save(matrix, (groups(features=5)[0] + 3).astype(np.float32))
    api.client.put("/datasets/vectors.npy", content=matrix.getvalue())
    fit = api(f"/cluster/{algorithm}", dataset="vectors.npy", k=3, metric="cosine", save_as="vectors")
    assert per_row(api(moved(api, "vectors"), dataset="vectors.npy")) == per_row(fit)


def test_memberships_of_new_rows(api):
    api("/cluster/fcm", data=[0, 10], k=2, fuzzifier=2, save_as="two")
    assert_allclose(api("/models/two/predict", data=[0, 2])["memberships"], [[1, 0], [16 / 17, 1 / 17]])


def test_a_new_outlier_is_flagged(api):
    api("/cluster/dbkifcm", data=[0, 1, 2, 10, 11, 12], k=2, save_as="guard")
    reply = api("/models/guard/predict", data=[1.5, 500], outputs=["labels", "nearest"])
    assert (reply["labels"], reply["nearest"]) == ([0, -1], [0, 1])


def test_columns_are_matched_by_name(api):
    records = [{"age": age, "spend": spend} for age, spend in [(20, 100), (22, 120), (60, 900), (62, 950)]]
    label = api(KMEANS, data=records, k=2, save_as="named")["labels"][2]
    assert api("/models/named/predict", data=[{"spend": 900, "age": 60, "note": "hello"}])["labels"] == [label]
    assert "spend" in api.refused("/models/named/predict", data=[{"age": 60}])["detail"]


def test_predict_reuses_fills_and_categories(api):
    records = [{"n": 1, "tier": "gold"}, {"n": None, "tier": "gold"}, {"n": 5, "tier": None}]
    fit = api(KMEANS, data=records, k=3, save_as="filled")
    assert fit["features"] == ["n", "tier=gold", "tier=missing"]
    assert fit["centers"][fit["labels"][1]] == pytest.approx([3, 1, 0])
    reply = api("/models/filled/predict", data=records[1:], outputs=["labels", "distances"])
    assert (reply["labels"], np.min(reply["distances"], axis=1).tolist()) == (fit["labels"][1:], [0, 0])
    assert api.warnings("/models/filled/predict", data=[{"n": 1, "tier": "tin"}]) == ["unseen_category"]


def test_predict_may_drop_every_row(api):
    api("/cluster/fcm", data=[0, 10], k=2, save_as="strict")
    reply = api("/models/strict/predict", data=[None], missing="drop")
    assert (reply["labels"], reply["memberships"]) == ([None], [None])


def test_predict_names_a_wrong_width_or_output(api):
    api(KMEANS, data=[[0, 0], [9, 9]], k=2, save_as="flat")
    problem = api.refused("/models/flat/predict", data=[[1, 2, 3]])
    assert problem["field"] == "data"
    assert "2 features" in problem["detail"]
    assert api.refused("/models/flat/predict", dataset="iris")["field"] == "dataset"
    assert api.refused("/models/flat/predict", data=[[1, 2]], outputs=["memberships"])["field"] == "outputs"


@pytest.mark.parametrize("start", [[1, 10], [10, 1]])
def test_a_refit_keeps_the_numbers(api, fit_route, start):
    low = api(fit_route, data=[0, 1, 2, 10, 11], k=2, init=start, save_as="night")["labels"][0]
    assert low == start.index(1)
    assert api(fit_route, data=[12, 11, 10, 1, 0], k=2, match_model="night")["labels"][-1] == low


def test_a_refit_keeps_the_numbers_when_columns_move_and_categories_appear(api):
    records, _ = customers()
    start = np.roll(api(KMEANS, data=records, k=3)["centers"], 1, axis=0)
    first = api(KMEANS, data=records, k=3, init=start, save_as="nightly")
    later = [dict(reversed(record.items())) for record in records]
    later[0]["plan"] = "trial"
    assert api(KMEANS, data=later, k=3, match_model="nightly", save_as="nightly")["labels"] == first["labels"]


def test_a_prediction_whose_rows_are_all_dropped_has_the_usual_csv_columns(api):
    api("/cluster/fcm", data=[0, 1, 10, 11], k=2, missing="drop", save_as="dropping")
    kept, dropped = (api.send("/models/dropping/predict", accept="text/csv", data=[cell]).text for cell in (1, None))
    assert dropped.splitlines() == [kept.splitlines()[0], "0,,,"]
