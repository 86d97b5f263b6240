"""A fit as one HTML file, and as CSV beside the rows' own columns."""

import csv
import datetime
import html
import io
import json
import re
import statistics

import numpy as np
import polars as pl
import pytest

from benchmarks.service.live import AS_JOB, finished
from softedge_service.operations import OPERATIONS
from softedge_service.storage.workspace import Workspace

FITS = {operation.path: operation for operation in OPERATIONS if operation.tag == "cluster"}
AS_HTML = {"Accept": "text/html"}


def report(api, path, **fields):
    reply = api.send(path, accept="text/html", **fields)
    assert (reply.status_code, reply.headers["content-type"]) == (200, "text/html; charset=utf-8"), reply.text[:300]
    return reply.text


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def table(api, path, **fields):
    reply = api.send(path, accept="text/csv", keep_columns=True, **fields)
    assert reply.status_code == 200, reply.text
    return list(csv.DictReader(io.StringIO(reply.text)))


@pytest.fixture
def uploaded(api, customers):
    api.client.put("/datasets/customers.csv", content=customers.read_bytes())
    return {"dataset": "customers.csv"}


@pytest.mark.parametrize("path", FITS)
def test_every_fit_reports_what_its_json_says(api, uploaded, path):
    fit, text = api(path, **uploaded, k=3), words(report(api, path, **uploaded, k=3, outputs=[]))
    assert "3 segments in customers.csv 240 rows were compared on 6 columns." in text
    for profile in fit["profiles"]:
        assert f"Segment {profile['cluster']} {profile['name']} {profile['size']} row" in text
        assert all(trait["text"] in text for trait in profile["distinctive"])
    for outlier in fit.get("outlier_reasons", [])[:25]:
        assert f"{outlier['id']} {outlier['reasons'][0]['phrase']}" in text
    assert all(column["reason"].replace("`", "") in text for column in fit["column_roles"])
    assert "The request asked for 3 segments." in text


def test_the_heatmap_holds_the_medians_of_the_file(api, uploaded):
    rows, text = table(api, "/cluster/auto", **uploaded), words(report(api, "/cluster/auto", **uploaded))
    groups = [
        [row for row in rows if row["label"] == label] for label in sorted({row["label"] for row in rows} - {"-1"})
    ]
    groups = [*sorted(groups, key=len, reverse=True), rows]
    medians = [statistics.median(float(row["orders"]) for row in group if row["orders"]) for group in groups]
    assert "orders " + " ".join(f"{median:g}" for median in medians) in text
    assert f"{sum(row['label'] == '-1' for row in rows)} outliers fit none" in text
    spends = [sum(float(row["yearly_spend"] or 0) for row in group) for group in groups]
    assert f"Share of the total: yearly_spend {spends[0] / spends[-1]:.0%}" in text


def test_it_says_how_k_and_the_method_were_chosen(api, uploaded):
    fit = api("/cluster/auto", **uploaded, stability=True)
    page = report(api, "/cluster/auto", **uploaded, stability=True)
    assert fit["k_selection"]["reason"].replace("`", "") in words(page)
    assert fit["choice"]["reason"].split(". ")[0] in words(page)
    assert f"Their stability is {fit['stability']['overall']:.2f}" in words(page)


def test_the_request_in_it_gives_it_again_and_stores_nothing(api, uploaded):
    fields = {"k": "auto", "seed": 5, "column_options": {"age": {"weight": 2}}, "outlier_rule": {"share": 0.05}}
    page = report(api, "/cluster/dbkifcm", **uploaded, **fields, save_as="reported")
    assert api.client.get("/models/reported").status_code == 200
    head, body = html.unescape(re.search(r"<pre>(.*)</pre>", page, re.DOTALL)[1]).split("\n\n")
    assert json.loads(body) == uploaded | fields
    assert report(api, head.split()[1], body=body) == page
    job = api.client.post("/cluster/dbkifcm", content=body, headers=AS_HTML | AS_JOB).json()["id"]
    finished(api.client, job)
    result = api.client.get(f"/jobs/{job}/result")
    assert result.text == page
    assert "default-src 'none'" in result.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("path", "fields", "expected"),
    [
        ("kmeans", {"data": [5], "k": 1}, "1 segment 1 row was compared on 1 column."),
        ("kmeans", {"data": [[1, 1, 1]] * 4, "k": 1}, "4 rows were compared on 3 columns."),
        ("dbkifcm", {"data": [0, 1, 2, None, 10, 11, 12, 1000], "k": 2, "missing": "drop"}, "7 x0 1,000"),
        ("kmeans", {"data": [0, 1, 8, 9], "k": 2, "weights": [1, 0, 2, 1]}, "The rows have weights"),
        ("kmedians", {"dataset": "iris", "k": 3}, "which was not used to find them"),
        ("kmeans", {"dataset": "wine", "k": 3, "metric": "correlation"}, "correlation distance"),
        ("kmeans", {"data": [[50, 8], [51, 7], [-33, 151]], "k": 2, "metric": "haversine"}, "on the Earth"),
        ("agglomerative", {"data": [0, 1, 5]}, "The tree was not cut."),
        ("agglomerative", {"data": [0]}, "The tree was not cut."),
        ("agglomerative", {"data": [0, 1, 9], "height": 2}, "gave 2 segments"),
        ("agglomerative", {"data": [[0, 1, 9], [1, 0, 8], [9, 8, 0]], "k": 2, "metric": "precomputed"}, "distances"),
        ("hdbscan", {"data": list(range(12)), "min_cluster_size": 10}, "12 rows were compared"),
    ],
)
def test_awkward_fits(api, path, fields, expected):
    assert expected in words(report(api, f"/cluster/{path}", **fields))


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", "application/json"),
        ("text/*", "text/csv"),
        ("text/html, */*;q=0.8", "text/html"),
    ],
)
def test_only_a_caller_who_asks_gets_a_report(api, accept, expected):
    assert api.send("/cluster/kmeans", accept=accept, data=[0, 1], k=1).headers["content-type"].startswith(expected)


def test_its_size_has_a_bound(api):
    random = np.random.default_rng(0)
    wide = pl.DataFrame({f"{place} {'<&>' * 300}": random.normal(size=900) for place in range(300)})
    api.client.put("/datasets/wide.csv", content=wide.write_csv())
    page = report(api, "/cluster/kmeans", dataset="wide.csv", k=300)
    assert len(page) < 2_000_000
    assert "100 more segments" in page
    assert "100 more columns" in page
    # Noise makes the largest picture, and from 20,000 rows on it is of a sample.
    assert len(report(api, "/cluster/kmeans", data=random.random((40_000, 2)), k=9)) < 1_500_000


def test_it_shows_the_rows_that_were_clustered_though_they_are_replaced(client, settings):
    client.put("/datasets/a.csv", content="x\n0.5\n1\n8\n9\n")
    operation, workspace = FITS["/cluster/kmeans"], Workspace(settings)
    request = operation.parse(b'{"dataset": "a.csv", "k": 2, "keep_columns": true}', settings)
    operation = operation.replying(request, workspace, "text/csv")
    result = operation.run(request, workspace)
    client.put("/datasets/a.csv", content="x\n9\n8\n1\n0.5\n")
    assert operation.writers["text/csv"](result).splitlines()[1].startswith(b"0.5,")
    workspace.close()


def test_a_saved_file_is_styled_loads_nothing_and_fits_a_phone_and_a_page(api, uploaded, open_page, tmp_path):
    (file := tmp_path / "report.html").write_text(report(api, "/cluster/dbkifcm", **uploaded, k=9), "utf-8")
    page = open_page(file.as_uri(), viewport={"width": 360, "height": 740})
    assert page.locator(".segment").first.evaluate("card => getComputedStyle(card).borderTopWidth") == "1px"
    assert page.locator("img").evaluate("image => image.naturalWidth") == 1350
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 less the margins.
    assert page.evaluate("document.documentElement.scrollWidth") == 688


def test_kept_columns_are_the_files_own_and_stay_text(api):
    content = 'zip,label,=x,amount\n007,a,@b,-1.50\n010,b,"x,y",\n020,c,-2+3,"-1e3"\n030,d,ok,9\n'
    api.client.put("/datasets/own.csv", content=content)
    fields = {"dataset": "own.csv", "columns": ["amount"], "missing": "drop", "k": 2, "outputs": ["labels"]}
    rows, fit = table(api, "/cluster/kmeans", **fields), api("/cluster/kmeans", **fields)
    assert list(rows[0]) == ["zip", "label", "'=x", "amount", "label_", "segment"]
    assert [list(row.values())[:4] for row in rows] == [
        ["007", "a", "'@b", "-1.50"],
        ["010", "b", "x,y", ""],
        ["020", "c", "'-2+3", "-1e3"],
        ["030", "d", "ok", "9"],
    ]
    assert [row["label_"] for row in rows] == ["" if label is None else str(label) for label in fit["labels"]]
    assert [row["segment"] for row in rows[1:3]] == ["", fit["profiles"][fit["labels"][2]]["name"]]


def test_columns_are_kept_of_typed_files_matrices_records_and_predictions(api):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 20)]
    frame = pl.DataFrame({"day": days, "wait": [day - days[0] for day in days], "kind": ["=a", "b", "b"]})
    frame.cast({"kind": pl.Categorical}).write_parquet(file := io.BytesIO())
    api.client.put("/datasets/typed.parquet", content=file.getvalue())
    first, second, _ = table(api, "/cluster/agglomerative", dataset="typed.parquet", k=2)
    assert (first["day"], first["kind"], second["wait"]) == ("2024-01-01", "'=a", "P1D")
    assert table(api, "/cluster/kmeans", data=[[1, 2], [8, 9]], k=1, save_as="kept")[1] == {
        "x0": "8.0",
        "x1": "9.0",
        "label": "0",
    }
    assert table(api, "/models/kept/predict", data=[[3, 4]]) == [{"x0": "3.0", "x1": "4.0", "label": "0"}]
    assert table(api, "/cluster/kmeans", data=[{"a": 1.5}, {"a": 3}], k=1)[0]["a"] == "1.5"


def test_shares_are_rounded_as_a_spreadsheet_rounds_them(api):
    assert "81 rows · 41%" in words(report(api, "/cluster/kmeans", data=[0] * 81 + [9] * 119, k=2))
