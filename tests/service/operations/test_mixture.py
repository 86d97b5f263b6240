"""The mixture's route does all that the other fits do."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

_RANDOM = np.random.default_rng(0)
TRUTH, _ALONG = np.arange(300) % 3, _RANDOM.normal(size=300) * 4
STRIPES = np.column_stack([_ALONG, _ALONG + 4 * TRUTH + _RANDOM.normal(size=300) * 0.3])
TABLE = [{"id": f"P{row}", "east": x, "north": y} for row, (x, y) in enumerate(STRIPES.tolist())]


def test_a_table_is_fitted_saved_exported_scored_and_drawn(api):
    fit = api("/cluster/gmm", data=TABLE, k=3, save_as="stripes")
    assert adjusted_rand_score(fit["labels"], TRUTH) == 1
    assert (fit["covariance"], np.shape(fit["covariances"]), len(fit["profiles"])) == ("tied", (3, 2, 2), 3)
    assert api.client.put("/models/stripes-copy", json=api.client.get("/models/stripes").json()).is_success
    assert api("/models/stripes-copy/predict", data=TABLE)["memberships"] == fit["memberships"]
    assert api.send("/plot/clusters", data=TABLE, model="stripes").content.startswith(b"\x89PNG")
    scores = api("/evaluate/validity", data=TABLE, model="stripes")
    assert scores["dbcv"] > api("/evaluate/validity", data=TABLE, labels=(_ALONG > 0) * 1)["dbcv"]
    assert [warning["code"] for warning in scores["warnings"]] == ["favours_round_clusters"]


def test_the_parameters_of_a_reply_repeat_it(api):
    fit = api("/cluster/gmm", data=STRIPES, k=3)
    assert api("/cluster/gmm", data=STRIPES, **fit["parameters"])["memberships"] == fit["memberships"]


def test_k_is_chosen_for_clusters_that_are_not_round(api):
    fit = api("/cluster/gmm", data=STRIPES, k="auto")
    assert (fit["k"], fit["k_selection"]["candidates"][0]["sizes"], fit["warnings"]) == (3, [100] * 3, [])
    assert api("/cluster/gmm", data=STRIPES, **fit["parameters"])["labels"] == fit["labels"]
    assert api.send("/cluster/gmm", data=TABLE, k="auto", accept="text/html").status_code == 200
    assert api("/cluster/gmm", data=STRIPES, k="auto", k_range=[4, 6])["k"] in (4, 5, 6)


def test_a_comparison_takes_it(api):
    compared = api("/evaluate/compare", data=STRIPES, truth=TRUTH, k=3, algorithms=["gmm", "kmeans"], seeds=[0])
    ours, round_ = (standing["scores"]["ari"]["mean"] for standing in compared["results"])
    assert ours == 1 > 0.5 > round_


def test_too_few_distinct_rows_are_named(api):
    assert "distinct" in api.refused("/cluster/gmm", data=[[1, 2]] * 9, k=2)["detail"]
