"""Revisions, conditional requests and spaces."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.service.live import AS_JOB, finished
from softedge_service.errors import NotFound
from softedge_service.execution import calls
from softedge_service.execution.calls import Call, Needs
from softedge_service.jobs.store import JobStore, Submission
from softedge_service.operations.operation import JSON
from softedge_service.settings import Settings
from softedge_service.storage.conditions import ALWAYS
from softedge_service.storage.workspace import Inputs, Workspace
from tests.service.storage.test_blob_store import content_of, put
from tests.service.storage.test_routes import TABLE


@pytest.fixture
def either(make_client, shared_settings):
    return make_client(database_url=shared_settings.database_url, kept_revisions=3)


def fit(client, center, name="m", headers=None, **fields):
    return client.post("/cluster/kmeans", json={"data": [center], "k": 1, "save_as": name, **fields}, headers=headers)


def served(client, name="m"):
    """The revision that answers, and its centre."""
    reply = client.post(f"/models/{name}/predict", json={"data": [0], "outputs": ["distances"]}).json()
    return reply["revision"], reply["distances"][0][0]


def history(client, name="m"):
    return [(found["revision"], found["live"]) for found in client.get(f"/models/{name}/revisions").json()["revisions"]]


def add(blobs, name, content, live=True):
    with blobs.staging() as staged:
        staged.write_bytes(content)
        with blobs.adding(name, staged, {}, ALWAYS, live) as (_, entry, _):
            return entry.revision


def test_each_save_adds_a_revision_that_can_be_named_and_made_live(either):
    assert [fit(either, center).json()["revision"] for center in (10, 20)] == [1, 2]
    imported = either.put("/models/m", content=either.get("/models/m@1").content)
    assert (imported.status_code, imported.json()["revision"], imported.headers["ETag"]) == (200, 3, '"3"')
    assert [served(either, name) for name in ("m", "m@1", "m@2")] == [(3, 10), (1, 10), (2, 20)]
    assert either.post("/evaluate/sse", json={"data": [23], "model": "m@2"}).json()["sse"] == 9
    assert fit(either, 5, "other", match_model="m@2").is_success

    assert either.post("/models/m/rollback", json={"revision": 2}).json()["live"]
    assert (served(either), either.get("/models/m").headers["ETag"]) == ((2, 20), '"2"')
    assert history(either) == [(3, False), (2, True), (1, False)]
    assert [model["revision"] for model in either.get("/models").json()["models"]] == [2, 1]
    assert fit(either, 40).json()["revision"] == 4
    assert "has no revision 1" in either.get("/models/m@1").json()["detail"]


def test_a_revision_can_wait_to_go_live_and_the_live_one_outlasts_the_limit(client):
    fit(client, 1, live=False)
    for center in range(2, 14):
        fit(client, center, live=False)
    assert client.put("/models/m?live=false", content=client.get("/models/m@5").content).json()["live"] is False
    assert history(client) == [*((revision, False) for revision in range(14, 4, -1)), (1, True)]
    assert served(client) == (1, 1)


def test_what_would_change_a_revisions_meaning_is_refused(client):
    fit(client, 1), fit(client, 2)
    assert fit(client, 3, "m@1").status_code == fit(client, 3, "new@7").status_code == 422
    assert client.put("/models/m@1", content=client.get("/models/m").content).status_code == 422
    assert [client.delete(f"/models/m@{revision}").status_code for revision in (2, 1, 1)] == [409, 204, 404]
    for body, status in [({"revision": 1}, 404), ({"revision": "2"}, 422), ({"revision": 2**63}, 422), ({}, 422)]:
        assert client.post("/models/m/rollback", json=body).status_code == status
    assert client.delete("/models/m").status_code == 204
    assert client.get("/models/m/revisions").status_code == client.get("/models/m@2").status_code == 404
    assert fit(client, 3).json()["revision"] == 3
    assert fit(client, 3, "team@example.org").is_success


def test_an_older_name_that_looks_like_a_revision_keeps_its_model(replica):
    blobs = replica().models.blobs
    put(blobs, "m@1", b"old")
    add(blobs, "m", b"other")
    assert content_of(blobs, "m@1") == b"old"
    assert add(blobs, "m", b"newer") == 2


@given(st.lists(st.sampled_from(["save", "stage", "delete"]) | st.integers(1, 6), max_size=12))
def test_any_history_matches_a_plain_record_of_it(tmp_path_factory, steps):
    workspace = Workspace(Settings(data_dir=tmp_path_factory.mktemp("history"), kept_revisions=2))
    blobs, kept, live, last = workspace.models.blobs, [], None, 0
    for step in steps:
        if step in ("save", "stage"):
            last += 1
            assert add(blobs, "m", bytes([last]), step == "save") == last
            other = [live] if step == "save" and live else kept[-1:]
            live = last if step == "save" or live is None else live
            kept = sorted({*other, last, live})
        elif step == "delete" and live:
            blobs.delete("m")
            kept, live = [], None
        elif step in kept:
            live = blobs.make_live("m", step).revision
        if live:
            assert [entry.revision for entry in blobs.revisions("m")] == kept[::-1]
            assert content_of(blobs, "m") == bytes([live])
        assert len(list(workspace.database.folder.glob("models/*"))) == len(kept)
    workspace.close()


def test_a_save_keeps_the_revision_that_it_replaces(either):
    for center in range(5):
        fit(either, center, live=False)
    fit(either, 5)
    assert history(either) == [(6, True), (5, False), (1, False)]


def test_the_example_never_answers_for_a_stored_model_of_its_name(client):
    path = "/models/iris-example"
    assert client.get(path).status_code == 200
    fit(client, 0, "iris-example")
    client.delete(path)
    assert [client.get(path + suffix).status_code for suffix in ("", "@1")] == [404, 404]


def test_a_job_reads_the_revisions_it_was_submitted_with(replica):
    workspace = replica(kept_revisions=2)
    add(workspace.models.blobs, "m", b"1"), add(workspace.models.blobs, "m", b"2")
    submission = Submission(Call("/cluster/kmeans", None, JSON, b"{}"), None)
    job = JobStore(workspace).add(submission, Needs(0, Inputs(set(), {"m", "m@1"})))
    workspace.models.delete("m")
    pinned = workspace.for_call(job.id).models.blobs
    assert [(content_of(pinned, name), pinned.get(name).revision) for name in ("m", "m@1")] == [(b"2", 2), (b"1", 1)]


def test_racing_saves_each_get_the_revision_that_their_reply_names(either):
    with ThreadPoolExecutor(3) as threads:
        revisions = list(threads.map(lambda center: fit(either, center).json()["revision"], range(3)))
    assert [served(either, f"m@{revision}")[1] for revision in revisions] == [0, 1, 2]


def test_a_save_that_is_overtaken_writes_its_reply_again(client, monkeypatch):
    written, rivals = calls.spilled, [lambda: fit(client, 1)]

    def written_slowly(*arguments):
        if rivals:
            rivals.pop()()
        return written(*arguments)

    monkeypatch.setattr(calls, "spilled", written_slowly)
    assert fit(client, 2).json()["revision"] == 2
    assert [served(client, name) for name in ("m@1", "m")] == [(1, 1), (2, 2)]


@pytest.mark.parametrize("kind", ["fit", "job", "import", "dataset"])
def test_racing_conditional_saves_have_one_winner(either, kind):
    fit(either, 1, "source")
    exported = either.get("/models/source").content
    path = "/datasets/a.csv" if kind == "dataset" else "/models/m"

    def save(headers):
        if kind in ("import", "dataset"):
            return either.put(path, content=TABLE if kind == "dataset" else exported, headers=headers).status_code
        return fit(either, 1, headers=headers | {"Prefer": "respond-async, wait=60" * (kind == "job")}).status_code

    with ThreadPoolExecutor(2) as threads:
        assert sorted(threads.map(save, [{"If-None-Match": "*"}] * 2)) in ([200, 412], [201, 412])
        assert sorted(threads.map(save, [{"If-Match": either.get(path).headers["ETag"]}] * 2)) == [200, 412]
    assert kind == "dataset" or history(either) == [(2, True), (1, False)]


@pytest.mark.parametrize("path", ["/models/m", "/datasets/a.csv"])
def test_conditions_hold_for_reading_replacing_and_deleting(client, path):
    fit(client, 1, "source")
    content = TABLE if "datasets" in path else client.get("/models/source").content
    assert client.put(path, content=content, headers={"If-Match": "*"}).status_code == 412
    old, new = (client.put(path, content=content).headers["ETag"] for _ in range(2))
    for method, headers, status in [
        ("GET", {"If-None-Match": f'"x", W/{new}'}, 304),
        ("GET", {"If-None-Match": old}, 200),
        ("GET", {"If-Match": old}, 412),
        ("PUT", {"If-None-Match": "*"}, 412),
        ("PUT", {"If-Match": old}, 412),
        ("PUT", {"If-Match": f"W/{new}"}, 412),
        ("PUT", {"If-Match": ""}, 412),
        ("DELETE", {"If-Match": old}, 412),
    ]:
        reply = client.request(method, path, content=content if method == "PUT" else None, headers=headers)
        assert (reply.status_code, client.get(path).headers["ETag"]) == (status, new), (method, headers)
    assert client.delete(path, headers={"If-Match": f"{old}, {new}"}).status_code == 204
    assert client.put(path, content=content).headers["ETag"] not in (old, new)


def test_predict_and_rollback_take_conditions(client):
    fit(client, 1), fit(client, 2)
    for route, body in [("predict", {"data": [0]}), ("rollback", {"revision": 1})]:
        statuses = [client.post(f"/models/m/{route}", json=body, headers={"If-Match": tag}).status_code for tag in "12"]
        assert statuses == [412, 200]


def test_spaces_share_no_name_and_sweep_nothing_of_each_other(replica):
    default, other = replica(), replica().in_space("other")
    for kind in ("datasets", "models"):
        ours, theirs = getattr(default, kind).blobs, getattr(other, kind).blobs
        put(ours, "a", b"ours")
        assert theirs.entries() == []
        for use in (theirs.get, theirs.delete):
            with pytest.raises(NotFound):
                use("a")
        put(theirs, "a", b"theirs")
        default.sweep(), other.sweep()
        assert (content_of(ours, "a"), content_of(theirs, "a")) == (b"ours", b"theirs")
    assert add(default.models.blobs, "m", b"") == add(other.models.blobs, "m", b"") == 1


def test_a_job_lives_and_saves_in_its_callers_space(make_client, tmp_path):
    keys = tmp_path / "keys.toml"
    keys.write_text('[[key]]\nname = "b"\nsecret = "b"\naccess = "write"\nspace = "b"')
    client, jobs = make_client(api_keys="a", keys_file=keys), {}
    for center, key in enumerate("ab"):
        client.headers["Authorization"] = f"Bearer {key}"
        assert client.get("/jobs").json() == {"jobs": []}
        jobs[key] = finished(client, fit(client, center, headers=AS_JOB | {"Idempotency-Key": "same"}).json()["id"])
        assert served(client) == (1, center)
    path = f"/jobs/{jobs['a']['id']}"
    assert {reply.status_code for reply in (client.get(path), client.get(f"{path}/result"), client.delete(path))} == {
        404
    }
