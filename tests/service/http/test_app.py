import re

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from benchmarks.service.live import AS_JOB, metric
from benchmarks.service.workload import body, groups
from softedge_service.http.accept import preferred
from softedge_service.operations.operation import Operation
from softedge_service.schemas.npz_body import NPZ

FIT = {"data": [0, 1, 10, 11], "k": 2}


def test_every_kind_of_error_is_a_short_problem(make_client):
    client = make_client(max_body_bytes="1MB")
    for status, reply in [
        (404, client.get("/nothing")),
        (404, client.get("/docs/assets/nothing")),
        (404, client.get("/jobs/" + "a" * 10_000)),
        (405, client.get("/cluster/kmeans")),
        (413, client.post("/cluster/kmeans", content=b" " * 1_000_001)),
        (413, client.post("/cluster/kmeans", content=iter([b" " * 600_000] * 2))),
        (415, client.post("/cluster/kmeans", json=FIT, headers={"Content-Encoding": "br"})),
        (422, client.get("/jobs?limit=" + "x" * 10_000)),
        (422, client.post("/cluster/kmeans")),
        (422, client.post("/cluster/kmeans", json={"data": [["x"]] * 20_000, "k": 2})),
        (422, client.post("/cluster/kmeans", content=body(data=groups(20_000, 2)))),
    ]:
        assert (reply.status_code, reply.json()["status"]) == (status, status)
        assert reply.headers["Content-Type"] == "application/problem+json"
        assert len(reply.content) < 1000


def test_the_log_has_the_request_id_and_none_of_the_data(client, log_lines, monkeypatch):
    client.post("/models/secret/predict?secret", json={"data": [{"secret": "secret"}]}, headers={"X-Request-ID": "a-1"})
    monkeypatch.setattr(Operation, "parse", lambda *_: int("secret"))
    fault = client.post("/cluster/kmeans", json=FIT, headers={"X-Request-ID": 'a secret"'})
    assert fault.status_code == 500
    assert "secret" not in fault.text + str(log_lines())
    lines = [line for line in log_lines() if "request_id" in line]
    assert [line["request_id"] for line in lines] == ["a-1", *[fault.headers["X-Request-ID"]] * 2]
    assert (lines[0]["route"], lines[0]["status"], lines[1]["error"]) == ("/models/{name}/predict", 404, "ValueError")


def test_metrics_count_by_route_and_not_by_path(client):
    for name in "ab":
        client.get(f"/datasets/{name}")
        client.get(f"/jobs/{name}")
        client.get(f"/{name}")
    for route in ("/datasets/{name}", "/jobs/{id}", "other"):
        assert metric(client, "requests_total", route=route, status="404") == 2
        assert metric(client, "request_seconds_count", route=route) == 2


def test_a_refused_request_counts_under_no_route(client):
    client.post("/cluster/kmeans", json=FIT, headers={"Sec-Fetch-Site": "cross-site"})
    client.post("/cluster/kmeans", json=FIT)
    assert metric(client, "requests_total", route="other", status="403") == 1
    assert metric(client, "request_seconds_count", route="/cluster/kmeans") == 1


@pytest.mark.parametrize("arrives_as", ["/team/api", ""], ids=["prefix kept", "prefix stripped"])
def test_under_a_path_prefix_every_link_has_it(make_client, arrives_as):
    client = make_client(root_path="team/api/", api_keys="key")
    page = client.get(f"{arrives_as}/docs")
    links = re.findall(r"""(?:href=|src=|url: )["']([^"']+)""", page.text)
    assert len(links) == 4
    for link in links:
        assert link.startswith("/team/api/")
        assert client.get(arrives_as + link.removeprefix("/team/api")).status_code == 200
    assert client.get(f"{arrives_as}/openapi.json").json()["servers"] == [{"url": "/team/api"}]
    assert client.get(f"{arrives_as}/jobs").status_code == 401
    job = client.post(f"{arrives_as}/cluster/kmeans", json=FIT, headers=AS_JOB | {"Authorization": "Bearer key"})
    assert job.headers["Location"] == f"/team/api/jobs/{job.json()['id']}"


def test_a_prefix_that_only_looks_like_the_start_of_a_route_hides_none(make_client):
    assert make_client(root_path="/clu").post("/cluster/kmeans", json=FIT).json()["k"] == 2


def test_ready_waits_for_the_kernels_and_health_does_not(client):
    assert client.get("/ready").status_code == 200
    client.app.state.service.runner.warm.clear()
    assert (client.get("/ready").status_code, client.get("/health").status_code) == (503, 200)
    assert "% loaded" in client.get("/ready").json()["detail"]
    assert client.post("/cluster/kmeans", json=FIT).json()["k"] == 2


def test_a_large_reply_is_offered_as_a_download(client):
    large = client.post("/cluster/fcm", content=body(data=groups(10_000, 2), k=5))
    assert len(large.json()["labels"]) == 10_000
    assert large.headers["Content-Disposition"] == 'attachment; filename="result.json"'
    assert "Content-Disposition" not in client.post("/cluster/fcm", json=FIT).headers


def test_an_archive_and_an_svg_are_offered_as_downloads_however_short(client):
    plot = {"data": FIT["data"], "labels": [0, 0, 1, 1]}
    for path, fields, accept, name in [
        ("/cluster/fcm", FIT, NPZ, "npz"),
        ("/plot/clusters", plot, "image/svg+xml", "svg"),
    ]:
        reply = client.post(path, json=fields, headers={"Accept": accept})
        assert reply.headers["Content-Disposition"] == f'attachment; filename="result.{name}"'


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", "application/json"),
        ("*/*", "application/json"),
        ("text/html", "application/json"),
        ("Text/CSV; charset=utf-8", "text/csv"),
        ("text/*", "text/csv"),
        ("text/csv, */*", "text/csv"),
        ("text/csv;q=0.5, application/json;q=0.9", "application/json"),
        ("text/csv;q=0", "application/json"),
        ("application/json;q=0, */*", "text/csv"),
        ("application/json;q=0.9, application/*", "application/json"),
        (f"{NPZ}, application/json;q=0.9", NPZ),
    ],
)
def test_accept_chooses_the_media_type(accept, chosen):
    assert preferred(accept, ("application/json", "text/csv", NPZ)) == chosen


def test_a_405_names_every_method_of_the_path(client):
    paths = client.get("/openapi.json").json()["paths"] | {"/docs": ["get"], "/docs/assets/favicon.png": ["get"]}
    for path, methods in paths.items():
        reply = client.patch(path.format(name="a", id="a"))
        expected = {method.upper() for method in methods} | ({"HEAD"} if "get" in methods else set())
        assert (reply.status_code, set(reply.headers["Allow"].split(", "))) == (405, expected)


def test_a_very_long_header_is_read_in_one_pass(client):
    """A pattern that backtracks would take minutes."""
    for header in ("Accept", "Prefer", "X-Request-ID", "If-None-Match"):
        for filling in (" ", ", ", "; ", ";q=0.0", "1"):
            headers = {header: "a," + filling * 200_000 + "b"}
            assert client.post("/cluster/kmeans", json=FIT, headers=headers).status_code < 500


def test_a_span_joins_the_callers_trace_and_the_log_names_it(make_client, log_lines, monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    trace_id, parent = "ab" * 16, "cd" * 8
    fields = {"data": [{"secret": "secret"}]}
    make_client().post("/models/m/predict", json=fields, headers={"traceparent": f"00-{trace_id}-{parent}-01"})
    (span,) = exporter.get_finished_spans()
    assert span.name == "POST /models/{name}/predict"
    assert (span.context.trace_id, span.parent.span_id) == (int(trace_id, 16), int(parent, 16))
    assert "secret" not in span.to_json()
    assert log_lines()[-1]["trace_id"] == trace_id
