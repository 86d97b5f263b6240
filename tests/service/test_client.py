import subprocess
import sys
from decimal import Decimal

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest

from softedge_service import errors
from softedge_service.client import Client
from softedge_service.client.calls import AnyFitReply, _read, reply_schema
from softedge_service.operations import OPERATIONS
from softedge_service.problems import PROBLEM_JSON, STATUSES, problem
from softedge_service.schemas.base import to_json
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.npy_body import NPY
from softedge_service.schemas.npz_body import NPZ

ROWS = np.array([0, 1, 2, 10, 11, 12], dtype=float)
GROUPS = [0, 0, 0, 1, 1, 1]
JOB = {
    "id": "1",
    "status": "running",
    "progress": {"stage": "fitting", "fraction": 0.5},
    "path": "/cluster/kmeans",
    "attempts": 1,
    "created_at": 0,
}


@pytest.fixture
def softedge(server):
    with Client(server.url, trust_env=False) as client:
        yield client


@pytest.fixture
def pauses(monkeypatch):
    """Skips the client's pauses, and lists them."""

    class Clock(list):
        sleep = list.append

        def monotonic(self):
            return sum(self)

    clock = Clock()
    for module in ("connection", "calls"):
        monkeypatch.setattr(f"softedge_service.client.{module}.time", clock)
    return clock


class Scripted(httpx.BaseTransport):
    """Gives its answers in turn, and then repeats the last. It keeps each request's headers and body."""

    def __init__(self, *answers):
        self.answers, self.requests = list(answers), []

    def handle_request(self, request):
        self.requests.append((request.headers, b"".join(request.stream)))
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if isinstance(answer, Exception):
            raise answer
        return answer


def refusal(status):
    headers = {"Content-Type": PROBLEM_JSON, "Retry-After": "3"}
    return httpx.Response(status, content=to_json(problem(status, "the cause")), headers=headers)


def same_partition(labels, groups):
    return len(set(zip(labels, groups, strict=True))) == len(set(labels)) == len(set(groups))


def test_data_frames_and_the_cells_of_database_drivers(softedge):
    frame = pl.DataFrame({"id": list("abcdef"), "x": [Decimal(value) for value in ROWS]})
    for rows in (frame, frame.to_dicts()):
        fit = softedge.cluster("kmeans", rows, k=2)
        assert (fit.ids, sorted(fit.centers[:, 0])) == (list("abcdef"), [1, 11])
    assert softedge.evaluate("accuracy", labels=fit.labels, truth=pl.Series(GROUPS)).accuracy == 1
    with pytest.raises(errors.InvalidInput, match="infinity"):
        softedge.cluster("kmeans", pl.DataFrame({"x": [1.0, np.inf]}), k=1)


def test_the_options_for_reading_a_file(softedge, tmp_path):
    (path := tmp_path / "rows.csv").write_text("a,b\n0,1\n1,1\n9,9\n")
    assert softedge.upload(path, skip_rows=1, header=False, sheet=None).rows == 3
    assert len(softedge.cluster("kmeans", path, k=2, skip_rows=1, header=True).labels) == 2


class Index(list):
    names = ("customer",)


class IndexedFrame(pl.DataFrame):
    """Has a named index, as a pandas frame may."""

    index = Index([70, 31, 52, 13, 94, 25])


@pytest.mark.parametrize("names", [["x", "x"], [1, "1"]])
def test_a_frames_columns_of_one_name_are_refused(softedge, names):
    with pytest.raises(errors.InvalidInput, match="2 columns named"):
        softedge.cluster("kmeans", pd.DataFrame(np.eye(2), columns=names), k=1)


def test_a_data_frame_keeps_its_index_and_its_types(softedge):
    sizes = pl.Series(["wee"] * 3 + ["big", "big", "vast"], dtype=pl.Enum(["wee", "big", "vast"]))
    frame = IndexedFrame({"x": ROWS, "region": pl.Series(list("112233"), dtype=pl.Categorical), "size": sizes})
    softedge.upload(frame, "typed")
    for source in ({"rows": frame}, {"dataset": "typed"}):
        fit = softedge.cluster("kmeans", k=2, **source)
        assert (fit.ids[0], fit.features) == ("70", ["x", "region=1", "region=2", "region=3", "size"])
    softedge.delete_dataset("typed")


def test_importing_it_is_light():
    heavy = "{'numba', 'scipy', 'polars', 'sqlalchemy', 'fastapi', 'matplotlib'}"
    code = f"import sys, softedge_service.client; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_it_knows_the_reply_of_every_operation():
    for operation in filter(lambda operation: operation.reply, OPERATIONS):
        assert reply_schema(operation.path) is (
            AnyFitReply if issubclass(operation.reply, FitReply) else operation.reply
        )


def test_arrays_records_and_files_give_the_same_clusters_and_leave_nothing(softedge, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("x\n" + "\n".join(map(str, ROWS)))
    before = softedge.datasets()
    for rows in (ROWS, ROWS.tolist(), [{"x": x} for x in ROWS], file, str(file)):
        assert same_partition(softedge.cluster("kmeans", rows, k=2).labels, GROUPS)
    large = np.asfortranarray(np.tile(ROWS.astype(">f4")[:, None], (100_000, 2)))
    fit = softedge.cluster("kmeans", large, k=2)
    assert "dataset" in fit.parameters
    assert sorted(fit.centers.round(3).tolist()) == [[1, 1], [11, 11]]
    with pytest.raises(errors.InvalidInput):
        softedge.cluster("kmeans", file, k=7)
    assert softedge.datasets() == before


@pytest.mark.parametrize("missing", ["median", "drop"])
def test_a_reply_reads_the_same_from_an_archive_as_from_json(server, missing):
    rows = [{"id": f"r{x}", "x": x, "y": None if x == 1 else -x} for x in ROWS.tolist()]
    server.client.post("/cluster/dbkifcm", json={"data": rows, "k": 2, "save_as": "archived"})
    for path, fields in {
        "/cluster/dbkifcm": {"k": 2, "outputs": ["labels", "memberships", "outliers", "nearest", "distances"]},
        "/cluster/agglomerative": {"k": 2},
        "/cluster/divisive": {"k": 1, "method": "bisecting"},
        "/evaluate/silhouette": {"labels": GROUPS},
        "/models/archived/predict": {},
    }.items():
        replies = []
        for media_type in ("application/json", NPZ):
            body = fields | {"data": rows, "missing": missing}
            response = server.client.post(path, json=body, headers={"Accept": media_type})
            assert response.headers["Content-Type"] == media_type
            reply = _read(reply_schema(path), response)
            layouts = [(value.dtype, value.shape) for _, value in reply if isinstance(value, np.ndarray)]
            replies.append((to_json(reply), layouts))
        assert replies[0] == replies[1]
    server.client.delete("/models/archived")


def test_a_reply_feeds_the_next_call(softedge):
    fit = softedge.cluster("fcm", ROWS, k=2)
    assert softedge.evaluate("sse", ROWS, labels=fit.labels, centers=fit.centers).sse == pytest.approx(fit.sse)
    assert softedge.evaluate("validity", ROWS, memberships=fit.memberships).partition_coefficient > 0.9
    assert softedge.evaluate("accuracy", labels=fit.labels, truth=GROUPS).accuracy == 1
    assert softedge.plot("clusters", ROWS, labels=fit.labels).startswith(b"\x89PNG")
    tree = softedge.cluster("agglomerative", ROWS)
    assert same_partition(softedge.cut(tree.linkage_matrix, k=2).labels, GROUPS)
    assert b"<svg" in softedge.plot("dendrogram", linkage_matrix=tree.linkage_matrix, svg=True)
    assert len(softedge.csv("/cluster/kmeans", ROWS, k=2).splitlines()) == 7


def test_an_array_to_predict_travels_as_npy_with_its_fields(server):
    sent, rows, name = [], np.tile([*ROWS, np.nan], 2000), "a?#b"
    with Client(server.url, trust_env=False, event_hooks={"request": [sent.append]}) as client:
        client.cluster("fcm", ROWS, k=2, save_as=name)
        for fields in ({"outputs": ["distances", "labels"], "missing": "drop"}, {"outputs": [], "missing": "drop"}):
            as_npy, as_json = (client.predict(name, given, **fields) for given in (rows, rows.tolist()))
            assert [request.headers["Content-Type"] for request in sent[-2:]] == [NPY, "application/json"]
            assert to_json(as_npy) == to_json(as_json)
        client.delete_model(name)


def test_datasets_and_models_take_any_name(softedge):
    name = "a b?#%2F é"
    assert softedge.upload([{"x": x} for x in ROWS], name) == softedge.dataset(name)
    fit = softedge.cluster("kmeans", dataset=name, k=2, save_as="original")
    assert softedge.import_model(name, softedge.export_model("original")) in softedge.models()
    assert softedge.predict(name, [{"x": 11}]).labels[0] == fit.labels[-1]
    for delete in (softedge.delete_dataset, softedge.delete_model):
        delete(name)
        with pytest.raises(errors.NotFound):
            delete(name)
        with pytest.raises(errors.InvalidInput):
            delete("../jobs/1")
    with pytest.raises(errors.InvalidInput, match="travel as npy"):
        softedge.upload(ROWS, "rows.csv")


def test_nan_is_a_missing_cell_and_infinity_is_not(softedge):
    assert softedge.cluster("kmeans", np.array([0, np.nan, 9]), k=2, missing="drop").labels[1] is None
    for rows in (np.array([0, np.inf, 9]), [{"x": 0}, {"x": -np.inf}, {"x": 9}]):
        with pytest.raises(errors.InvalidInput, match="infinity"):
            softedge.cluster("kmeans", rows, k=2, missing="median")


def test_a_job_returns_or_raises_what_the_plain_call_would(softedge):
    job = softedge.submit("/cluster/kmeans", ROWS, k=2, idempotency_key="client test")
    assert softedge.submit("/cluster/kmeans", ROWS, k=2, idempotency_key="client test").id == job.id
    assert to_json(softedge.wait(job)) == to_json(softedge.cluster("kmeans", ROWS, k=2))
    assert job.id in [listed.id for listed in softedge.jobs(status="succeeded")]
    softedge.delete_job(job)
    with pytest.raises(errors.NotFound):
        softedge.job(job.id)
    with pytest.raises(errors.InvalidInput, match="distinct"):
        softedge.wait(softedge.submit("/cluster/kmeans", [4, 4, 9], k=3))


@pytest.mark.parametrize(
    ("kind", "status"),
    [*(pair for pair in STATUSES.items() if pair[0].__name__ in vars(errors)), (httpx.HTTPStatusError, 500)],
)
def test_it_raises_what_the_service_raised(kind, status):
    with pytest.raises(kind, match="the cause"):
        Client(transport=Scripted(refusal(status)), retry_seconds=0).models()


def test_a_busy_service_gets_the_whole_upload_again_until_time_is_up(pauses, tmp_path):
    (file := tmp_path / "a.csv").write_bytes(b"x\n1\n")
    service = Scripted(refusal(503), refusal(429))
    with pytest.raises(errors.Busy) as raised:
        Client(transport=service, retry_seconds=8, api_key="key").upload(file)
    assert raised.value.retry_after == 3
    assert [round(pause) for pause in pauses] == [3, 3]
    assert [(headers["Authorization"], body) for headers, body in service.requests] == [("Bearer key", b"x\n1\n")] * 3


def test_after_a_broken_connection_only_harmless_calls_are_repeated(pauses):
    broken, accepted = httpx.ReadError("broken"), httpx.Response(202, json=JOB)
    service = Scripted(broken, accepted, broken, accepted, broken, accepted)
    client = Client(transport=service)
    with pytest.raises(httpx.ReadError):
        client.job("1")
    client.job("1")
    client.submit("/cluster/kmeans", ROWS, k=2)
    assert service.requests[2] == service.requests[3]
    with pytest.raises(httpx.ReadError):
        client.delete_job("1")


@pytest.mark.parametrize("status", [502, 503, 504])
def test_waiting_outlasts_a_restart_behind_a_proxy(pauses, status):
    away = httpx.Response(status, html="<h1>The proxy's own page</h1>")
    running, done = (httpx.Response(200, json=JOB | {"status": state}) for state in ("running", "succeeded"))
    result = httpx.Response(200, content=b"label", headers={"Content-Type": "text/csv"})
    assert Client(transport=Scripted(away, running, away, away, done, away, result)).wait("1") == b"label"


def test_a_call_that_a_proxy_may_have_passed_on_is_not_repeated(pauses):
    with pytest.raises(httpx.HTTPStatusError):
        Client(transport=Scripted(httpx.Response(502), httpx.Response(204))).delete_job("1")


@pytest.mark.parametrize("gzip", [False, True])
def test_gzip_works_both_ways_and_only_when_asked_for(server, gzip):
    replies, rows = [], np.tile(ROWS, 200)
    with Client(server.url, gzip=gzip, trust_env=False, event_hooks={"response": [replies.append]}) as client:
        assert client.upload(rows, "zipped").rows == len(rows)
        assert same_partition(client.cluster("kmeans", rows, k=2).labels, GROUPS * 200)
        client.delete_dataset("zipped")
    upload, fit, _ = replies
    assert ["Content-Encoding" in message.headers for message in (upload.request, fit.request, fit)] == [gzip] * 3


def test_waiting_shows_progress_and_can_time_out(pauses, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    service = Scripted(httpx.Response(200, json=JOB))
    with pytest.raises(TimeoutError, match="still running"):
        Client(transport=service).wait("1", timeout=5)
    assert [service.requests[turn][0]["Prefer"] for turn in (0, -1)] == ["wait=1", "wait=0"]
    assert 5 <= sum(pauses) < 6
    assert "50%" in capsys.readouterr().err


def test_revisions_and_conditions(softedge):
    first = softedge.cluster("kmeans", ROWS, k=2, save_as="nightly", if_absent=True).revision
    second = softedge.import_model("nightly", softedge.export_model("nightly"), live=False, if_match=first).revision
    assert [(found.revision, found.live) for found in softedge.revisions("nightly")] == [(second, False), (first, True)]
    assert softedge.predict(f"nightly@{second}", ROWS).revision == second
    assert softedge.rollback("nightly", second, if_match=first).live
    old, new = (softedge.upload(ROWS, "nightly").etag for _ in range(2))
    for stale in (
        lambda: softedge.cluster("kmeans", ROWS, k=2, save_as="nightly", if_match=first),
        lambda: softedge.submit("/cluster/kmeans", ROWS, k=2, save_as="nightly", if_absent=True),
        lambda: softedge.predict("nightly", ROWS, if_match=first),
        lambda: softedge.rollback("nightly", first, if_match=first),
        lambda: softedge.delete_model("nightly", if_match=first),
        lambda: softedge.upload(ROWS, "nightly", if_absent=True),
        lambda: softedge.delete_dataset("nightly", if_match=old),
    ):
        with pytest.raises(errors.PreconditionFailed):
            stale()
    softedge.delete_model("nightly", if_match=second)
    softedge.delete_dataset("nightly", if_match=new)
