from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.service.operations.samples import groups, same_partition

PAIRS = [0, 1, 10, 11]


def test_more_clusters_than_distinct_rows(api, cluster_route):
    assert "only 2 distinct rows" in api.refused(cluster_route, data=[4, 4, 4, 9, 9], k=3)["detail"]


def test_identical_rows_are_one_cluster(api, cluster_route):
    reply = api(cluster_route, data=[7, 7, 7], k=1)
    assert (reply["centers"], reply["sse"], reply["labels"]) == ([[7]], 0, [0, 0, 0])


def test_a_far_start_leaves_no_cluster_empty(api):
    reply = api("/cluster/kmeans", data=PAIRS, k=3, init=[0, 1, 1000])
    assert sorted(reply["sizes"]) == [1, 1, 2]
    assert reply["sse"] == pytest.approx(0.5)


def test_a_far_start_leaves_no_cluster_empty_in_any_fit(api, fit_route):
    assert min(api(fit_route, data=PAIRS, k=3, init=[0, 1, 1000])["sizes"]) > 0


def test_data_far_from_the_origin(api, cluster_route):
    reply = api(cluster_route, data=[value + 1e10 for value in PAIRS], k=2)
    assert same_partition(reply["labels"], [0, 0, 1, 1])
    assert reply["sse"] == pytest.approx(1, abs=0.01)


def test_kmedians_assigns_by_manhattan_distance(api):
    reply = api("/cluster/kmedians", data=[[3, 3]] * 3 + [[5, 0]] * 3 + [[0, 0]], k=2)
    assert same_partition(reply["labels"], [0, 0, 0, 1, 1, 1, 1])
    assert reply["objective"] == pytest.approx(5)


@pytest.mark.parametrize("algorithm", ["kmeans", "fcm", "dbkifcm", "agglomerative", "divisive"])
def test_cosine_splits_by_direction(api, algorithm):
    reply = api(f"/cluster/{algorithm}", data=[[1, 0], [50, 0], [0, 1], [0, 50]], k=2, metric="cosine")
    assert same_partition(reply["labels"], [0, 0, 1, 1])
    assert_allclose(np.linalg.norm(reply["centers"], axis=1), 1)


@pytest.mark.parametrize("algorithm", ["kmeans", "fcm", "dbkifcm", "agglomerative", "divisive"])
def test_cosine_names_a_row_of_zeros(api, algorithm):
    assert api.refused(f"/cluster/{algorithm}", data=[[2, 1], [0, 0], [1, 3]], k=2, metric="cosine")["row"] == 1


def test_labels_belong_to_the_returned_centres(api):
    reply = api("/cluster/kmeans", data=[0, 2, 3, 10], k=2, init=[0, 2], max_iterations=1)
    assert (reply["centers"], reply["labels"], reply["sse"]) == ([[0], [5]], [0, 0, 1, 1], 33)
    assert not reply["converged"]
    assert [warning["code"] for warning in reply["warnings"]] == ["not_converged"]


def test_simultaneous_requests_agree(api, cluster_route):
    rows = np.random.default_rng(0).normal(size=(300, 3))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: api(cluster_route, data=rows, k=4), range(8)))
    assert all(reply == replies[0] for reply in replies)


@pytest.mark.parametrize("fuzzifier", [0.8, 1])
def test_a_crisp_fuzzifier_points_to_kmeans(api, fuzzifier):
    problem = api.refused("/cluster/fcm", data=PAIRS, k=2, fuzzifier=fuzzifier)
    assert problem["field"] == "fuzzifier"
    assert "k-means" in problem["detail"]


def test_a_fuzzifier_near_one_is_nearly_crisp(api):
    reply = api("/cluster/fcm", data=PAIRS, k=2, fuzzifier=1.001)
    assert_allclose(reply["memberships"], np.eye(2)[reply["labels"]], atol=1e-9)


@pytest.mark.parametrize("algorithm", ["fcm", "dbkifcm"])
def test_wide_groups_keep_their_centres(api, algorithm):
    random, truth = np.random.default_rng(0), np.repeat(np.arange(5), 40)
    rows = random.normal(size=(5, 384))[truth] + random.normal(size=(200, 384))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    assert same_partition(api(f"/cluster/{algorithm}", data=rows, k=5)["labels"], truth)
    assert "centers_collapsed" in api.warnings(f"/cluster/{algorithm}", data=rows, k=5, fuzzifier=2)


@pytest.mark.parametrize("algorithm", ["dofcm", "dbkifcm"])
def test_an_outlier_is_flagged_and_moves_no_centre(api, algorithm):
    reply = api(f"/cluster/{algorithm}", data=[0, 1, 2, 10, 11, 12, 1000], k=2)
    assert reply["labels"] == [0, 0, 0, 1, 1, 1, -1]
    assert reply["outliers"] == [score > 1 for score in reply["outlier_scores"]] == [False] * 6 + [True]
    assert_allclose(np.sum(reply["memberships"], axis=1), [1] * 6 + [0])
    assert_allclose(reply["centers"], [[1], [11]], atol=0.05)
    assert reply["sizes"] == [3, 3]


def test_a_sparse_cluster_is_no_outlier(api):
    rows = [*np.linspace(0, 0.1, 100), *np.linspace(10, 14, 20), 500]
    assert np.flatnonzero(api("/cluster/dbkifcm", data=rows, k=2)["outliers"]).tolist() == [120]


def test_integer_rows_are_not_flagged(api):
    rows = np.random.default_rng(0).normal(np.repeat([0, 6, 12], 1000)[:, None], 0.6, (3000, 4)).round()
    reply = api("/cluster/dbkifcm", data=rows, k=3)
    assert np.mean(reply["outliers"]) <= 0.01
    assert np.isfinite(np.array(reply["outlier_scores"], float)).all()


@pytest.mark.parametrize(
    ("algorithm", "options", "x", "y"),
    [
        ("fcm", {}, 2.98537, 0.54353),
        ("ifcm", {}, 2.78007, 0.70973),
        ("dbkifcm", {"kernel": {"h": 6}, "outlier_rule": {"radius": 2.4, "min_neighbors": 4}}, 3.19959, 0),
        (
            "dbkifcm",
            {"kernel": {"h": 6}, "outlier_rule": {"radius": 2.4, "min_neighbors": 4}, "center_update": "kernel"},
            3.30768,
            0,
        ),
    ],
)
def test_options_reach_the_engine(api, algorithm, options, x, y):
    reply = api(f"/cluster/{algorithm}", dataset="diamond", k=2, fuzzifier=2, tolerance=1e-10, **options)
    assert_allclose(reply["centers"], [[-x, y], [x, y]], atol=1e-5)


def test_iris_is_standardised_and_scored_by_default(api):
    reply = api("/cluster/kmeans", dataset="iris", k=3)
    assert (reply["sse"], reply["accuracy"]) == pytest.approx((139.8205, 125 / 150))
    assert api("/cluster/kmeans", dataset="iris", k=3, scale="none")["accuracy"] == pytest.approx(134 / 150)


def test_a_whole_number_may_have_a_point(api):
    assert api("/cluster/kmeans", data=PAIRS, k=2.0, seed=1.0) == api("/cluster/kmeans", data=PAIRS, k=2, seed=1)


def test_weights_count_as_repeats(api):
    weighted = api("/cluster/kmeans", data=PAIRS, k=2, weights=[3, 1, 1, 1])
    assert_allclose(weighted["centers"], api("/cluster/kmeans", data=[0, 0, *PAIRS], k=2)["centers"])


def test_parameters_hold_every_option_resolved(api, fit_route):
    schemas = api.client.get("/openapi.json").json()
    body = schemas["paths"][fit_route]["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"]
    options = schemas["components"]["schemas"][body.rpartition("/")[2]]["properties"].keys()
    parameters = api(fit_route, dataset="iris", k="auto", k_range=[2, 3])["parameters"]
    assert options - parameters.keys() == {"data", "weights", "live"}
    # What `scale: "auto"` did to each column is in `column_roles`.
    assert "auto" not in str(parameters | {"init": None, "scale": None})


def test_outputs_choose_the_arrays(api):
    arrays = {"labels", "memberships", "outliers", "outlier_scores", "hesitation", "distances", "nearest", "profiles"}

    def given(**fields):
        return arrays & api("/cluster/dbkifcm", data=[0, 1, 2, 10, 11, 12, 1000], k=2, **fields).keys()

    assert given() == {"labels", "memberships", "outliers", "outlier_scores"}
    assert given(outputs=[]) == set()
    assert all(given(outputs=[name]) == {name} for name in arrays)
    assert api.refused("/cluster/kmeans", data=PAIRS, k=2, outputs=["memberships"])["field"] == "outputs"


def test_many_memberships_come_only_when_named(make_client):
    client = make_client(max_default_memberships=7)
    reply = client.post("/cluster/fcm", json={"data": PAIRS, "k": 2}).json()
    assert "memberships" not in reply
    assert [warning["code"] for warning in reply["warnings"]] == ["memberships_omitted"]
    assert "memberships" in client.post("/cluster/fcm", json={"data": PAIRS, "k": 2, "outputs": ["memberships"]}).json()


def test_k_is_chosen_on_every_route(api, cluster_route):
    rows, truth = groups(4)
    reply = api(cluster_route, data=rows, k="auto", k_range=[2, 6])
    assert reply["k"] == reply["k_selection"]["recommended_k"] == reply["parameters"]["k"] == 4
    assert reply["parameters"]["k_range"] == [2, 6]
    assert same_partition(reply["labels"], truth)


@pytest.mark.parametrize(
    ("algorithm", "rule"),
    [("dbkifcm", {}), ("dbkifcm", {"min_neighbors": 7}), ("dofcm", {"share": 0.1}), ("dofcm", {}), ("auto", {})],
)
def test_an_automatic_rule_sent_back_stays_automatic_and_stores_no_rows(api, algorithm, rule):
    rows = np.vstack([groups(3)[0], groups(3)[0][:1] + 500])
    first = api(f"/cluster/{algorithm}", data=rows, k=3, outlier_rule=rule, save_as="m")
    again = api(f"/cluster/{algorithm}", data=rows, **first["parameters"])
    assert (again["outlier_scores"], again["parameters"]) == (first["outlier_scores"], first["parameters"])
    assert not api.client.get("/models/m").json()["outlier_filter"].get("rows")


def test_parameters_sent_back_repeat_the_fit(api, cluster_route):
    rows, _ = groups(4)
    is_tree = cluster_route.endswith("ive")
    for options in ({"k": "auto", "k_range": [2, 6]}, {"height": 5} if is_tree else {"k": 2, "init": rows[[-1, 0]]}):
        first = api(cluster_route, data=rows, **options)
        again = api(cluster_route, data=rows, **first["parameters"])
        assert again["labels"] == first["labels"]
        assert_allclose(again["centers"], first["centers"])
