"""Columns as an expert treats them. In each file of inputs/, the true groups are equal runs of rows."""

import csv
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.cluster.hierarchy import linkage
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.metrics.pairwise import haversine_distances

KMEANS, DBKIFCM = "/cluster/kmeans", "/cluster/dbkifcm"
INPUTS = Path(__file__).parent / "inputs"
LIKERT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
GROUPS = [
    ("skewed.csv", 3, 0.95),
    ("dummies.csv", 3, 1),
    ("sentinel.csv", 3, 1),
    ("blanks.csv", 3, 1),
    ("towns.csv", 4, 1),
    ("date_line.csv", 3, 1),
    ("clock_times.csv", 3, 1),
    ("qualtrics.csv", 2, 0.9),
]


@pytest.fixture(scope="module", autouse=True)
def uploads(api):
    for path in INPUTS.iterdir():
        assert api.client.put(f"/datasets/{path.name}", content=path.read_bytes()).is_success


def records(name):
    with (INPUTS / name).open() as file:
        return list(csv.DictReader(file))


def numbers(name):
    return np.array([[float(cell) for cell in list(row.values())[name == "genes.csv" :]] for row in records(name)])


def agreement(reply):
    labels = reply["labels"]
    return adjusted_rand_score(np.arange(len(labels)) * reply["k"] // len(labels), labels)


def roles(reply):
    return {role["name"]: role for role in reply["column_roles"]}


def kilometres(places, others):
    return 6371.0088 * haversine_distances(np.radians(places), np.radians(others))


@pytest.mark.parametrize(("name", "k", "least"), GROUPS)
def test_the_defaults_find_the_groups_and_a_model_repeats_them(api, name, k, least):
    fit = api(KMEANS, dataset=name, k=k, save_as="columns", outputs=["labels", "distances"])
    assert agreement(fit) >= least
    exported = api.client.get("/models/columns").json()
    np.testing.assert_allclose(exported["centers"], fit["centers"], rtol=1e-12)
    assert api.client.put("/models/imported", json=exported).is_success
    assert api("/models/imported/predict", dataset=name, outputs=["distances"])["distances"] == fit["distances"]
    assert api(KMEANS, **fit["parameters"] | {"save_as": None})["distances"] == fit["distances"]
    # Centres go back in as they came out.
    again = api(KMEANS, dataset=name, k=k, init=fit["centers"][::-1], max_iterations=1)
    assert again["labels"] == [k - 1 - label for label in fit["labels"]]


@pytest.mark.parametrize("name", ["blanks.csv", "sentinel.csv"])
@pytest.mark.parametrize("route", [KMEANS, DBKIFCM])
def test_filled_cells_form_no_clusters_of_their_own(api, name, route):
    assert api(route, dataset=name, k="auto")["k"] == 3


@pytest.mark.parametrize(("name", "k", "least"), GROUPS)
def test_the_headline_route_finds_the_groups_too(api, name, k, least):
    fit = api(DBKIFCM, dataset=name, k=k, outputs=["labels", "nearest"])
    assert agreement(fit | {"labels": fit["nearest"]}) >= least
    assert fit["labels"].count(-1) <= 0.01 * len(fit["labels"])


def test_times_are_shown_as_times(api):
    fit = api(DBKIFCM, dataset="clock_times.csv", k=3)
    assert "login_time mostly 22:44 to 01:30" in [profile["distinctive"][0]["text"] for profile in fit["profiles"]]


def test_a_new_row_with_a_blank_goes_by_its_other_cells(api):
    rows = [{"a": 10 * (row % 3) + row / 300, "b": 10 * (row % 3) - row / 300} for row in range(90)]
    api(KMEANS, data=rows, k=3, save_as="complete")
    found = api("/models/complete/predict", data=[{"a": 0, "b": None}], outputs=["labels", "distances"])
    assert found["labels"] == [0]
    assert found["distances"][0][0] < 0.1


def test_a_long_tail_is_logged_and_centres_stay_in_the_data_s_units(api):
    fit, rows = api(KMEANS, dataset="skewed.csv", k=3), numbers("skewed.csv")
    assert {role["transform"] for role in fit["column_roles"]} == {"log"}
    labels = np.array(fit["labels"])
    np.testing.assert_allclose(fit["centers"], [np.exp(np.log(rows[labels == j]).mean(axis=0)) for j in range(3)])
    scored = api("/evaluate/sse", dataset="skewed.csv", labels=labels, centers=fit["centers"])
    assert scored["sse"] == pytest.approx(fit["sse"])
    np.testing.assert_allclose(api(KMEANS, data=rows, k=3, scale="auto")["centers"], fit["centers"])


@pytest.mark.parametrize("name", ["skewed.csv", "towns.csv", "sentinel.csv"])
def test_the_standard_scale_does_nothing_else(api, name):
    rows = numbers(name)
    by_hand = api(KMEANS, data=(rows - rows.mean(axis=0)) / rows.std(axis=0), k=3)
    assert api(KMEANS, dataset=name, k=3, scale="standard")["sse"] == pytest.approx(by_hand["sse"])


def test_answers_in_words_count_as_their_numbers(api):
    digits = [{name: LIKERT.index(cell) + 1 for name, cell in row.items()} for row in records("likert_words.csv")]
    worded, numbered = api(DBKIFCM, dataset="likert_words.csv", k=3), api(DBKIFCM, data=digits, k=3)
    assert (worded["labels"], worded["centers"]) == (numbered["labels"], numbered["centers"])
    assert agreement(worded) > 0.9


def test_dummies_weigh_as_their_category_does(api):
    one = [{"age": row["age"], "gender": "FM"[int(row["gender_m"])]} for row in records("dummies.csv")]
    assert api(KMEANS, dataset="dummies.csv", k=3)["sse"] == pytest.approx(api(KMEANS, data=one, k=3)["sse"])


def test_a_code_for_missing_is_reported_and_can_be_overruled(api):
    fit = api(KMEANS, dataset="sentinel.csv", k=3)
    assert [warning["code"] for warning in fit["warnings"]] == ["missing_code"] * 3
    assert np.min(fit["centers"]) > 0
    real = api(KMEANS, dataset="sentinel.csv", k=3, columns=["temp"], column_options={"temp": {"missing_values": []}})
    assert real["centers"][0] == pytest.approx([-999])
    assert "missing_code" in api.warnings(KMEANS, dataset="sentinel.csv", k=3, scale="standard")


def test_a_file_s_own_category_is_kept_and_a_parcel_number_is_an_id(api):
    random, file = np.random.default_rng(0), io.BytesIO()
    columns = {"PID": random.choice(10**8, 60, replace=False) + 5 * 10**8, "milk": random.normal(50, 9, 60)}
    frame = pl.DataFrame(columns | {"Channel": ["1", "2"] * 30, "Region": [1, 2, 3] * 20})
    frame.cast({"Channel": pl.Categorical}).write_parquet(file)
    assert api.client.put("/datasets/shops.parquet", content=file.getvalue()).is_success
    fit = api(KMEANS, dataset="shops.parquet", k=2, column_options={"Region": {"role": "category"}})
    assert [role["role"] for role in fit["column_roles"]] == ["id", "number", "category", "category"]


def test_a_centre_on_the_date_line_stays_there(api):
    fit = api(KMEANS, dataset="date_line.csv", k=3)
    assert abs(fit["centers"][fit["labels"][0]][1]) > 179


@pytest.mark.parametrize("route", ["kmeans", "dbkifcm", "agglomerative", "divisive"])
def test_correlation_finds_the_patterns(api, route):
    fit = api(f"/cluster/{route}", dataset="genes.csv", k=3, metric="correlation")
    assert agreement(fit) > 0.95
    assert fit["parameters"]["metric"] == "correlation"
    rows = numbers("genes.csv")
    assert np.corrcoef(fit["centers"][fit["labels"][0]], rows[:50].mean(axis=0))[0, 1] > 0.99
    assert np.mean(fit["centers"]) == pytest.approx(rows.mean())


def test_correlation_equals_its_peers(api):
    rows, labels = numbers("genes.csv"), np.arange(150) // 50
    tree = api("/cluster/agglomerative", data=rows, metric="correlation", linkage="average")
    expected = linkage(rows, "average", "correlation")[:, 2]
    np.testing.assert_allclose(np.array(tree["linkage_matrix"])[:, 2], expected, atol=1e-9)
    score = api("/evaluate/silhouette", data=rows, labels=labels, metric="correlation")["score"]
    assert score == pytest.approx(silhouette_score(rows, labels, metric="correlation"))


def test_haversine_measures_in_km(api):
    places = numbers("date_line.csv")
    fit = api(KMEANS, data=places, k=3, metric="haversine", outputs=["labels", "distances"], save_as="places")
    assert (agreement(fit), fit["warnings"]) == (1, [])
    np.testing.assert_allclose(fit["distances"], kilometres(places, fit["centers"]), rtol=1e-6)
    found = api("/models/places/predict", data=places, outputs=["distances"])
    assert (found["distances"], found["parameters"]["metric"]) == (fit["distances"], "haversine")
    tree = api("/cluster/agglomerative", data=places, metric="haversine", linkage="complete", height=500)
    expected = linkage(kilometres(places, places)[np.triu_indices(len(places), 1)], "complete")[:, 2]
    np.testing.assert_allclose(np.array(tree["linkage_matrix"])[:, 2], expected, rtol=1e-6)
    assert tree["k"] == 1 + np.count_nonzero(expected > 500)


def test_haversine_finds_the_place_among_other_columns(api):
    rows = [
        {"lng": row["longitude"], "sales": at**0.5, "lat": row["latitude"]}
        for at, row in enumerate(records("towns.csv"))
    ]
    fit = api(KMEANS, data=rows, k=4, metric="haversine")
    assert (agreement(fit), fit["features"], roles(fit)["sales"]["role"]) == (1, ["lat", "lng"], "unused")


@pytest.mark.parametrize(("metric", "name"), [("haversine", "towns.csv"), ("correlation", "genes.csv")])
def test_every_route_that_takes_rows_takes_the_new_metrics(api, metric, name):
    fields, labels = {"dataset": name, "metric": metric}, np.arange(len(records(name))) // 50
    for measure in ("sse", "silhouette", "validity"):
        assert api(f"/evaluate/{measure}", labels=labels, **fields)["parameters"]["metric"] == metric
    assert api("/evaluate/elbow", k_range=[2, 5], **fields)["recommended_k"] == labels.max() + 1
    assert api("/evaluate/compare", k=3, seeds=[0], **fields)["results"]
    assert api.send("/plot/clusters", labels=labels, **fields).status_code == 200


def test_exclude_and_column_options(api):
    rows = [
        {"region": row % 3 + 1, "hr": (22 + row % 5) % 24, "size": "SML"[row % 3], "x": row, "y": 2.0**row}
        for row in range(30)
    ]
    options = {
        "Region": {"role": "category"},
        "hr": {"period": 24, "weight": 2},
        "size": {"order": ["L", "M", "S"]},
        "y": {"transform": "none"},
    }
    fit = api(KMEANS, data=rows, k=1, exclude=["x"], column_options=options)
    assert fit["features"] == ["region=1", "region=2", "region=3", "hr", "size", "y"]
    assert fit["centers"][0][3:] == pytest.approx([0, 2, (2**30 - 1) / 30])
    assert [role.get("transform") for role in fit["column_roles"]] == [None, "circle", "order", None, None]
    assert (roles(fit)["hr"]["weight"], roles(fit)["x"]["role"]) == (2, "unused")
    assert api(KMEANS, data=rows, **fit["parameters"])["sse"] == fit["sse"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"exclude": ["z"]}, "no column 'z'"),
        ({"exclude": ["x"], "columns": ["x"]}, "disagree about column 'x'"),
        ({"column_options": {"x": {"wieght": 2}}}, "wieght"),
        ({"column_options": {"x": {"weight": 0}}}, "weight"),
        ({"column_options": {"kind": {"order": ["a", "A"]}}}, "repeated value"),
        ({"column_options": {"kind": {"order": ["a", "c"]}}}, "Row 1 of column 'kind' is not in its `order`"),
        ({"column_options": {"kind": {"period": 7}}}, "no quantity"),
        ({"column_options": {"kind": {"role": "number"}}}, "Row 0 of column 'kind'"),
        ({"column_options": {"x": {"role": "latitude"}}}, "one column each"),
        ({"metric": "haversine"}, "Row 5, column 'x' is no latitude"),
        ({"metric": "haversine", "columns": ["x"]}, "needs a latitude and a longitude"),
        ({"metric": "correlation"}, "Row 0 has one value throughout"),
        ({"metric": "correlation", "scale": "standard"}, "does not apply"),
        ({"data": [[1, 2], [3, 4]], "exclude": ["x"]}, "needs a table"),
    ],
)
def test_impossible_choices_name_their_cause(api, fields, cause):
    rows = [{"x": 20 * row, "y": row**2, "kind": "ab"[row % 2]} for row in range(8)]
    assert cause in api.refused(KMEANS, **{"data": rows, "k": 2} | fields)["detail"]


def test_a_match_says_how_well_each_cluster_matched(api):
    rows = records("skewed.csv")
    api(KMEANS, data=rows[::2], k=3, save_as="earlier")
    alike = api(KMEANS, data=rows[1::2], k=3, match_model="earlier")
    assert [(match["matched"], match["overlap"] > 0.95) for match in alike["match"]] == [(True, True)] * 3
    assert alike["warnings"] == []
    others = [{"spend": 100 + row % 3 + row / 900, "orders": 5000 - row % 3} for row in range(90)]
    unrelated = api(KMEANS, data=others, k=3, match_model="earlier")
    assert not any(match["matched"] for match in unrelated["match"])
    assert "poor_match" in [warning["code"] for warning in unrelated["warnings"]]


@pytest.mark.parametrize("earlier", [{"scale": "standard"}, {"exclude": ["temp"]}])
def test_numbers_carry_over_from_a_model_that_treated_a_column_otherwise(api, earlier):
    group, random = np.arange(300) // 100, np.random.default_rng(0)
    cells = 10 * group[:, None] + random.normal(size=(300, 8))
    cells[:40:2, 3], cells[100:104, 3], cells[200:210, 3] = -999, -999, -999
    rows = [dict(zip(("a", "b", "c", "temp", *"defg"), row, strict=True)) for row in cells.tolist()]
    first = api(KMEANS, data=rows, k=3, save_as="otherwise", **earlier)
    later = api(KMEANS, data=rows[::-1], k=3, match_model="otherwise")
    assert np.mean(np.equal(later["labels"][::-1], first["labels"])) > 0.9
    assert [match["matched"] for match in later["match"]] == [True] * 3


def test_a_code_for_missing_is_reported_wherever_it_changes_the_reply(api):
    rows = [{"lat": row / 9, "lon": row % 7, "temp": -999 if row < 5 else row} for row in range(60)]
    codes = [
        [warning["code"] for warning in api(KMEANS, data=rows, k=2, **fields)["warnings"]]
        for fields in ({"describe": ["temp"]}, {"metric": "haversine"})
    ]
    assert codes == [["missing_code"], []]


def test_a_plot_is_in_the_data_s_units(api):
    picture = api.send("/plot/clusters", dataset="clock_times.csv", labels=np.arange(180) // 60, accept="image/svg+xml")
    assert "login_time" in picture.text
    assert {"03:00", "12:00", "21:00"} <= {part.partition("<")[0] for part in picture.text.split(">")}
