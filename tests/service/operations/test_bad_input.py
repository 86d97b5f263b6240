import pytest

from softedge_service.operations import OPERATIONS

ROW_ROUTES = [op.path for op in OPERATIONS if "data" in op.request.model_fields]
PAIRS = [0, 1, 10, 11]


@pytest.mark.parametrize("k", [0, -1, 2.5, True, "2", 5, 10**6, 10**30, [2]])
def test_bad_k(api, cluster_route, k):
    assert api.refused(cluster_route, data=PAIRS, k=k)["field"] == "k"


@pytest.mark.parametrize("path", ROW_ROUTES)
@pytest.mark.parametrize("data", [[], [[]], [[1, 2], [3]], [[1], 2], [{"a": 1}, 2], "1,2", {"a": [1]}, [[[1]]]])
def test_bad_shapes(api, path, data):
    assert api.refused(path, data=data)["field"] == "data"


@pytest.mark.parametrize("rows_before", [1, 500])
@pytest.mark.parametrize(
    "cell", ["NaN", '"NaN"', "1e999", "-Infinity", "true", "null", "[1]", "{}", "9" * 400, "1e200"]
)
def test_a_bad_cell_is_named(api, cell, rows_before):
    problem = api.refused("/cluster/kmeans", body=f'{{"k": 1, "data": [{"[1, 2], " * rows_before}[3, {cell}]]}}')
    assert (problem["field"], problem["row"], problem["column"]) == ("data", rows_before, 1)


def test_errors_stay_short_and_quote_no_data(api):
    assert "secret" not in str(api.refused("/cluster/kmeans", data=[["secret"]] * 20_000, k=2))
    assert api.refused("/cluster/kmeans", data=[[1.5, 2.5]] * 20_000)["detail"] == "`k` is required."
    api.refused("/cluster/kmeans", data=PAIRS, k=2, **{f"{number}" + "x" * 1000: 1 for number in range(100)})
    api.refused("/cluster/kmeans", data=PAIRS, k=2, columns=[1] * 20_000)


def test_a_misspelt_field_gets_a_suggestion(api):
    assert "Did you mean `fuzzifier`?" in api.refused("/cluster/fcm", data=PAIRS, k=2, fuzzifer=2)["detail"]
    assert api.refused("/cluster/kifcm", data=PAIRS, k=2, kernel={"width": 1})["field"] == "kernel.width"


@pytest.mark.parametrize("body", [b"", b"{", b"[1, 2]", b"null", b'{"k": "\xff"}', b'{"\\ud800": 1}', b"[" * 5000])
def test_bodies_that_are_no_json_object(api, body):
    assert "JSON" in api.refused("/cluster/kmeans", body=body)["detail"]


@pytest.mark.parametrize(
    ("path", "fields", "field"),
    [
        ("/cluster/kmeans", {"k": 2, "dataset": "iris"}, "dataset"),
        ("/cluster/kmeans", {"k": 2, "k_range": [3, 4]}, "k_range"),
        ("/cluster/agglomerative", {"k_range": [1, 4]}, "k_range"),
        ("/cluster/kmeans", {"k": "auto", "k_range": [3, 2]}, "k_range"),
        ("/cluster/kmeans", {"k": "auto", "init": [0, 10]}, "init"),
        ("/cluster/kmeans", {"k": 2, "init": [0, 1, 2]}, "init"),
        ("/cluster/kmeans", {"k": 2, "init": "best"}, "init"),
        ("/cluster/kmeans", {"k": 2, "weights": [1, 1]}, "weights"),
        ("/cluster/kmeans", {"k": 2, "weights": [1, 1, -1, 1]}, "weights"),
        ("/cluster/kmeans", {"k": 2, "id_column": "id"}, "id_column"),
        ("/cluster/kmeans", {"k": 2, "tolerance": "0.1"}, "tolerance"),
        ("/cluster/kmeans", {"k": 2, "tolerance": float("nan")}, "tolerance"),
        ("/cluster/kmeans", {"k": 2, "save_as": "../up"}, "save_as"),
        ("/cluster/kmedians", {"k": 2, "metric": "cosine"}, "metric"),
        ("/cluster/kifcm", {"k": 2, "kernel": {"a": 0.5}, "scale": "standard"}, "kernel.a"),
        ("/cluster/dbkifcm", {"k": 2, "outlier_rule": {"share": 0.1, "radius": 1}}, "outlier_rule"),
        ("/cluster/agglomerative", {"k": "auto", "height": 1}, "height"),
        ("/cluster/agglomerative", {"metric": "precomputed", "scale": "standard"}, "scale"),
        ("/cluster/divisive", {"method": "bisecting"}, "k"),
        ("/evaluate/silhouette", {}, "labels"),
        ("/evaluate/silhouette", {"labels": [0, 1]}, "labels"),
        ("/evaluate/silhouette", {"labels": [0, 0, 1, 1.5]}, "labels"),
        ("/evaluate/silhouette", {"labels": [True, True, False, False]}, "labels"),
        ("/evaluate/sse", {"labels": list("aabb"), "centers": [0, 10]}, "labels"),
        ("/evaluate/validity", {"memberships": [[1, 0], [0, 1]]}, "memberships"),
        ("/evaluate/compare", {"k": 2, "truth": [0, 1]}, "truth"),
        ("/models/any/predict", {"name": "other"}, "name"),
    ],
)
def test_the_field_at_fault_is_named(api, path, fields, field):
    assert api.refused(path, data=PAIRS, **fields)["field"] == field


def test_unknown_names(api):
    api.refused("/cluster/kmeans", 404, dataset="nothing", k=2)
    api.refused("/cluster/kmeans", 404, data=PAIRS, k=2, match_model="nothing")
    api.refused("/evaluate/sse", 404, data=PAIRS, model="nothing")
    api.refused("/models/nothing/predict", 404, data=PAIRS)


def test_an_error_counts_dropped_rows(api):
    rows = [[None, 1], [2, 1], [0, 0], [1, 3]]
    problem = api.refused("/cluster/kmeans", data=rows, k=2, metric="cosine", missing="drop")
    assert problem["row"] == 2
    assert problem["detail"].startswith("Row 2 ")


@pytest.mark.parametrize(
    ("path", "fields", "setting"),
    [
        ("/cluster/kmeans", {"data": list(range(20_000)), "k": 10_001}, "MAX_K"),
        ("/cluster/kmeans", {"data": PAIRS, "k": 2, "max_iterations": 10**6}, "MAX_ITERATIONS"),
        ("/cluster/kmeans", {"data": PAIRS, "k": 2, "restarts": 10**6}, "MAX_RESTARTS"),
        ("/cluster/agglomerative", {"data": PAIRS, "k": "auto", "k_range": [1, 5000]}, "MAX_SWEEP"),
        ("/evaluate/elbow", {"data": PAIRS, "k_range": [1, 5000]}, "MAX_SWEEP"),
        ("/evaluate/compare", {"data": PAIRS, "k": 2, "seeds": list(range(200))}, "MAX_SWEEP"),
        ("/cluster/kmeans", {"body": '{"data": [{"a": ' + "[" * 20 + "]" * 20 + "}]}"}, "MAX_NESTING"),
    ],
)
def test_a_limit_names_its_setting(api, path, fields, setting):
    assert f"SOFTEDGE_{setting}" in api.refused(path, 413, **fields)["detail"]
