"""Every route against every access level, and against a key of another space."""

import hashlib

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from benchmarks.service.live import AS_JOB, eventually
from softedge_service.app import create_app
from softedge_service.errors import InvalidInput
from softedge_service.keys import Caller, Keys
from softedge_service.operations import OPERATIONS
from softedge_service.operations.examples import DOCUMENT
from softedge_service.settings import Settings

LEVELS = ("predict", "read", "write")
KEYS = {level: (level, "ours") for level in LEVELS} | {"foreign": ("write", "theirs")}
OUTSIDERS = ("foreign", "default")
CSV = b"x,y\n0,0\n0,1\n9,9\n9,8\n"
ROWS = {"data": [{"x": 1, "y": 1}]}
FIT = {"dataset": "private.csv", "k": 2}

# For each route: the least access, a request about our things, its status, and the status that another space gets.
ROUTES = {
    ("GET", "/"): (None, {}, 200, 200),
    ("GET", "/workbench/{script}"): (None, {}, 200, 200),
    ("GET", "/docs"): (None, {}, 200, 200),
    ("GET", "/openapi.json"): (None, {}, 200, 200),
    ("GET", "/health"): (None, {}, 200, 200),
    ("GET", "/ready"): (None, {}, 200, 200),
    ("GET", "/metrics"): ("read", {}, 200, 200),
    ("GET", "/datasets"): ("read", {}, 200, 200),
    ("POST", "/datasets"): ("write", {"files": {"file": ("private.csv", CSV)}}, 200, 201),
    ("GET", "/datasets/{name}"): ("read", {}, 200, 404),
    ("PUT", "/datasets/{name}"): ("write", {"content": CSV}, 200, 201),
    ("DELETE", "/datasets/{name}"): ("write", {}, 204, 404),
    ("GET", "/models"): ("read", {}, 200, 200),
    ("GET", "/models/{name}"): ("read", {}, 200, 404),
    ("PUT", "/models/{name}"): ("write", {"json": DOCUMENT}, 200, 201),
    ("DELETE", "/models/{name}"): ("write", {}, 204, 404),
    ("GET", "/models/{name}/revisions"): ("read", {}, 200, 404),
    ("POST", "/models/{name}/rollback"): ("write", {"json": {"revision": 1}}, 200, 404),
    ("POST", "/models/{name}/predict"): ("predict", {"json": ROWS}, 200, 404),
    ("POST", "/models/{name}/drift"): ("read", {"json": ROWS}, 200, 404),
    ("GET", "/jobs"): ("read", {}, 200, 200),
    ("GET", "/jobs/{id}"): ("read", {}, 200, 404),
    ("GET", "/jobs/{id}/result"): ("read", {}, 200, 404),
    ("DELETE", "/jobs/{id}"): ("write", {}, 204, 404),
}
COMPUTING = [operation for operation in OPERATIONS if ("POST", operation.path) not in ROUTES]


def keys_file(folder, text):
    (file := folder / "keys.toml").write_text(text)
    return file


def bearer(name):
    return {"Authorization": f"Bearer secret-of-{name}"} if name else {}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    tables = [
        f'[[key]]\nname = "{name}"\nsecret = "secret-of-{name}"\naccess = "{access}"\nspace = "{space}"\n'
        for name, (access, space) in KEYS.items()
    ]
    settings = Settings(data_dir=folder, api_keys="secret-of-default", keys_file=keys_file(folder, "".join(tables)))
    with TestClient(app := create_app(settings)) as client:
        eventually(app.state.service.runner.warm.is_set, 600)
        yield client


@pytest.fixture
def job(client):
    """Our space gets a dataset, a model of one revision and a finished job. The other spaces are empty."""
    for name in ("write", *OUTSIDERS):
        for path in ("/datasets/private.csv", "/models/private.csv"):
            client.delete(path, headers=bearer(name))
    owner = bearer("write")
    client.put("/datasets/private.csv", content=CSV, headers=owner).raise_for_status()
    headers = owner | {"Prefer": "respond-async, wait=600"}
    reply = client.post("/cluster/kmeans", json=FIT | {"save_as": "private.csv"}, headers=headers).raise_for_status()
    return reply.headers["Content-Location"].split("/")[2], reply.json()["revision"]


def test_every_route_is_listed(client):
    served = {
        (method, route.path) for route in iter_route_contexts(client.app.routes) for method in route.methods or ()
    }
    assert served == ROUTES.keys() | {("POST", operation.path) for operation in COMPUTING}


@pytest.mark.parametrize(("method", "route"), ROUTES)
def test_a_route_needs_its_access_and_shows_another_space_nothing(client, job, method, route):
    least, options, ours, theirs = ROUTES[method, route]
    identifier, revision = job
    if route.endswith("/rollback"):
        options = {"json": {"revision": revision}}

    def send(name):
        path = route.format(name="private.csv", id=identifier, script="main.js")
        return client.request(method, path, headers=bearer(name), **options)

    def our_things():
        return [client.get(path, headers=bearer("read")).json() for path in ("/datasets", "/models", "/jobs")]

    client.post("/models/private.csv/predict", json=ROWS, headers=bearer("predict")).raise_for_status()
    before = our_things()
    for name in (None, "nobody"):
        assert send(name).status_code == (401 if least else 200)
    for name in OUTSIDERS:
        reply = send(name)
        assert reply.status_code == theirs
        assert theirs != 200 or ("private.csv" not in reply.text and identifier not in reply.text)
    allowed = LEVELS[LEVELS.index(least or "predict") :]
    for name in set(LEVELS) - set(allowed):
        assert send(name).status_code == 403
    assert our_things() == before
    assert [send(name).status_code for name in allowed] == [ours] * len(allowed)


def test_computing_needs_read_and_finds_nothing_of_another_space(client, job):
    for operation in COMPUTING:
        path, known = operation.path.format(name="private.csv"), operation.request.model_fields
        example = next(iter(operation.examples.values()))
        example = {name: value for name, value in example.items() if name not in ("save_as", "model", "match_model")}
        assert client.post(path, json=example).status_code == 401
        assert client.post(path, json=example, headers=bearer("predict")).status_code == 403
        # A body that is refused only after the guard, since running every example would take long.
        for name in ("read", "write"):
            assert client.post(path, json={"?": 1}, headers=bearer(name)).status_code == 422
        if "save_as" in known:
            for headers in (bearer("read"), bearer("read") | AS_JOB):
                assert client.post(path, json=example | {"save_as": "new"}, headers=headers).status_code == 403, path
        for field in known.keys() & {"dataset", "model", "match_model"}:
            fields = example | {field: "private.csv"}
            if field == "dataset":
                fields = {name: value for name, value in fields.items() if name not in ("data", "truth")}
            if "labels" in known and not fields.keys() & {"labels", "model"}:
                fields["labels"] = [0, 1]
            for name in OUTSIDERS:
                reply = client.post(path, json=fields, headers=bearer(name))
                assert reply.status_code == 404, (path, field, reply.text)
    assert client.post("/cluster/kmeans", json=FIT, headers=bearer("read")).status_code == 200
    assert client.get("/models/new", headers=bearer("read")).status_code == 404


def test_a_predict_key_reads_no_dataset_and_starts_no_job(client, job):
    """With `id_column`, a prediction on a dataset would return any of its columns."""
    path = "/models/private.csv/predict"
    for fields, headers, status in [({"dataset": "private.csv"}, {}, 200), (ROWS, AS_JOB, 202)]:
        assert client.post(path, json=fields, headers=bearer("predict") | headers).status_code == 403
        assert client.post(path, json=fields, headers=bearer("read") | headers).status_code == status


def test_the_log_names_the_key_and_never_its_secret(client, log_lines):
    for name in ("read", "predict", "default", "nobody"):
        client.get("/models", headers=bearer(name))
    lines = [line for line in log_lines() if line.get("method") == "GET"]
    named = [("read", 200), ("predict", 403), ("api-key-1", 200), (None, 401)]
    assert [(line.get("key"), line["status"]) for line in lines] == named
    assert "secret" not in str(log_lines())


def test_a_key_may_be_given_by_its_digest_which_is_no_key_itself(tmp_path):
    digest = hashlib.sha256("sésame".encode()).hexdigest()
    text = f'[[key]]\nname = "shop"\nsecret_sha256 = "{digest.upper()}"\naccess = "predict"'
    keys = Keys(Settings(keys_file=keys_file(tmp_path, text)))
    assert keys.holder("sésame".encode()) == Caller("shop", "predict", "")
    assert keys.holder(digest.encode()) is None


GOOD = '[[key]]\nname = "a"\naccess = "read"\nsecret = "hidden"\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", r"\[\[key\]\] table"),
        ("key = []", r"\[\[key\]\] table"),
        (GOOD.replace("[[key]]", "[[keys]]"), r"\[\[key\]\] table"),
        ('space = "b"\n' + GOOD, "nothing else"),
        (GOOD.replace('"hidden"', "hidden"), "not valid TOML.*line 4"),
        (GOOD.replace("read", "admin"), "key 1: `access`"),
        (GOOD.replace('access = "read"', ""), "`access` is required"),
        (GOOD.replace("hidden", ""), "`secret` should be"),
        (GOOD.replace('secret = "hidden"', ""), "either `secret` or"),
        (GOOD.replace("secret", "secret_sha256"), "64 hexadecimal"),
        (GOOD + 'spaces = "b"', "Did you mean `space`"),
        (GOOD + 'space = "../b"', "`space` should be"),
        (GOOD + 'space = ""', "`space` should be"),
        (GOOD * 2, "key 2: It has the same secret as `a`"),
    ],
)
def test_a_faulty_keys_file_is_refused_with_the_cause_and_without_the_secret(tmp_path, text, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        Keys(Settings(keys_file=keys_file(tmp_path, text)))
    assert "hidden" not in str(refusal.value)
