import csv
import io

import numpy as np
import pytest

from tests.service.operations.samples import customers, groups, same_partition

KMEANS = "/cluster/kmeans"


def roles(reply):
    return {column["name"]: column["role"] for column in reply["column_roles"]}


def csv_rows(response):
    assert response.headers["content-type"].startswith("text/csv"), response.text
    return list(csv.DictReader(io.StringIO(response.text)))


def test_a_table_on_every_route(api, cluster_route):
    records, truth = customers()
    for record, segment in zip(records, truth, strict=True):
        record["segment"] = "abc"[segment]
    reply = api(cluster_route, data=records, k=3, truth_column="segment")
    assert reply["accuracy"] > 0.95
    assert reply["ids"] == [record["customer_id"] for record in records]
    assert list(roles(reply).values()) == ["id", "number", "number", "date", "category", "truth"]
    assert len(reply["features"]) == len(reply["centers"][0])
    assert [profile["size"] for profile in reply["profiles"]] == reply["sizes"]


def test_ids_come_back_as_the_same_text(api):
    records = [{"key": key, "x": x} for key, x in [(9007199254740993, 0), ("007", 1), (None, 10)]]
    reply = api(KMEANS, data=records, k=2, id_column="key")
    assert (reply["ids"], reply["features"]) == (["9007199254740993", "007", None], ["x"])


@pytest.mark.parametrize("name", ["customer_id", ""])
def test_an_unnamed_id_is_no_feature(api, name):
    reply = api(KMEANS, data=[{name: row, "x": row % 2 * 10 + row % 3} for row in range(30)], k=2)
    assert (list(roles(reply).values()), reply["features"]) == (["id", "number"], ["x"])


def test_an_irrelevant_category_does_not_decide(api):
    rows, truth = groups()
    records = [{"x": x, "y": y, "colour": ["red", "blue"][row % 2]} for row, (x, y) in enumerate(rows)]
    assert same_partition(api(KMEANS, data=records, k=3)["labels"], truth)


def test_a_constant_column_with_rounding_in_its_deviation(api):
    reply = api(KMEANS, data=[{"x": x, "rate": 0.1} for x in (0, 1, 10)], k=2)
    assert roles(reply)["rate"] == "constant"


def test_text_in_a_numeric_column(api):
    records = [{"x": x} for x in (1, 2, 3, 2.5, 10, 11, 12, 11.5)]
    assert roles(api(KMEANS, data=[*records, {"x": "n/a"}], k=2)) == {"x": "number"}
    problem = api.refused(KMEANS, data=[*records, {"x": "12x"}], k=2)
    assert (problem["row"], problem["column"]) == (8, "x")


def test_the_engine_names_a_tables_column(api):
    problem = api.refused(KMEANS, data=[{"x": 1, "y": 2}, {"x": 2, "y": 1e200}, {"x": 5, "y": 0}], k=2)
    assert (problem["row"], problem["column"]) == (1, "y")


def test_a_dropped_row_keeps_its_place(api):
    given = {"data": [0, 1, None, 10, 11], "k": 2, "missing": "drop", "weights": [1, 1, 50, 1, 1]}
    reply = api("/cluster/dbkifcm", **given)
    assert (reply["labels"], reply["sizes"]) == ([0, 0, None, 1, 1], [2, 2])
    assert [reply[name][2] for name in ("memberships", "outliers", "outlier_scores")] == [None] * 3
    lines = csv_rows(api.send("/cluster/dbkifcm", accept="text/csv", **given))
    assert [line["label"] for line in lines] == ["0", "0", "", "1", "1"]
    assert float(lines[3]["membership_1"]) == reply["memberships"][3][1]


def test_a_null_in_a_matrix_is_refused_or_filled(api):
    assert "`missing`" in api.refused(KMEANS, data=[1, None, 5], k=1)["detail"]
    assert api(KMEANS, data=[1, None, 2, 9], k=1, missing="median")["centers"] == [[3.5]]


def test_a_formula_in_an_id_stays_text(api):
    lines = csv_rows(api.send(KMEANS, accept="text/csv", data=[{"id": "=1+1", "x": 0}, {"id": "b", "x": 9}], k=2))
    assert lines == [{"id": "'=1+1", "label": "0"}, {"id": "b", "label": "1"}]


def test_silhouettes_and_cuts_as_csv(api):
    lines = csv_rows(api.send("/evaluate/silhouette", accept="text/csv", data=[0, 2, 10, 5], labels=[7, 7, 42, -1]))
    assert [line["silhouette"] and round(float(line["silhouette"]), 9) for line in lines] == [0.8, 0.75, 0, ""]
    lines = csv_rows(api.send("/hierarchy/cut", accept="text/csv", linkage_matrix=[[0, 1, 1, 2]], k=2))
    assert [line["label"] for line in lines] == ["0", "1"]
    api.refused("/cluster/agglomerative", accept="text/csv", data=[0, 2, 10])


def test_stored_datasets_have_their_own_default_scale(api):
    rows, truth = groups()
    matrix = io.BytesIO()
    np.save(matrix, rows.astype(np.float32))
    api.client.put("/datasets/rows.npy", content=matrix.getvalue())
    api.client.put("/datasets/rows.csv", content="x,y\n" + "".join(f"{x},{y}\n" for x, y in rows))
    for dataset, scale in {"rows.npy": "none", "rows.csv": "auto"}.items():
        reply = api(KMEANS, dataset=dataset, k=3)
        assert reply["parameters"]["scale"] == scale
        assert same_partition(reply["labels"], truth)
    assert api(KMEANS, dataset="rows.csv", k=3, metric="cosine")["parameters"]["scale"] == "none"
    assert api(KMEANS, dataset="diamond", k=2)["parameters"]["scale"] == "none"


@pytest.mark.parametrize("route", ["/cluster/dbkifcm", "/cluster/dofcm"])
def test_a_filled_cell_makes_no_outlier(api, route):
    random = np.random.default_rng(0)
    staff, revenue = (np.repeat([[10, 200, 900], [1, 20, 90]], 40, axis=1) + random.normal(size=(2, 120))).tolist()
    records = [{"staff": one, "revenue": other} for one, other in zip(staff, revenue, strict=True)]
    records += [{"staff": None, "revenue": 90.5}, {"staff": None, "revenue": 500.5}]
    fit = api(route, data=records, k=3, save_as="gaps")
    assert fit["outliers"][-2:] == [False, True]
    for some in (records[-2:], records * 2):
        assert api("/models/gaps/predict", data=some)["outlier_scores"][-2:] == fit["outlier_scores"][-2:]
