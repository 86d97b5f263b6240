import asyncio
import gzip
import json
import shutil
import socket
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from benchmarks.service.live import AS_JOB, eventually, finished
from benchmarks.service.workload import body, groups
from softedge_service.http import bodies

FIT = {"data": [0, 1, 10, 11], "k": 2}
CSV = b"x,y\n0,0\n0,1\n9,9\n9,8\n"
GZIP = {"Content-Encoding": "gzip"}


def begin_upload(server, name, start):
    """A connection that has sent only the start of its body."""
    url = httpx.URL(server.url)
    connection = socket.create_connection((url.host, url.port), timeout=30)
    connection.sendall(
        b"PUT /datasets/%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n\r\n" % name + start
    )
    return connection


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("rows", [4, 100_000], ids=["short", "long"])
def test_an_offer_to_upgrade_to_http2_keeps_the_body(server, rows):
    url = f"{server.url}/cluster/kmeans"
    command = ["curl", "-sv", "--noproxy", "*", "--http2", "--data-binary", "@-", url]
    curl = subprocess.run(command, input=body(data=groups(rows, 2), k=2), capture_output=True, check=True)
    assert b"Upgrade: h2c" in curl.stderr
    assert len(json.loads(curl.stdout)["labels"]) == rows
    assert "upgrade" not in server.log.read_text()


def test_no_route_takes_part_of_a_body(client):
    client.put("/datasets/a.csv", content=CSV)
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods.keys() & {"put", "post"}:
            headers = {"Content-Range": f"bytes 12-{len(CSV) - 1}/{len(CSV)}"}
            reply = client.request(method, path.format(name="a.csv"), content=CSV[12:], headers=headers)
            assert (reply.status_code, "Content-Range" in reply.json()["detail"]) == (400, True), path
    assert client.get("/datasets/a.csv").json()["rows"] == 4


@pytest.mark.parametrize("sent", [100, 1_100_000], ids=["at the start", "later"])
def test_uploads_that_stall_hold_up_no_other(server, sent):
    scratch = server.log.parent / "data" / "scratch"
    with ExitStack() as stalled:
        for _ in range(80):
            stalled.enter_context(begin_upload(server, b"stalled.csv", b"1\n" * (sent // 2)))
        eventually(lambda: sent == 100 or len(list(scratch.iterdir())) == 80)
        assert server.client.put("/datasets/prompt.csv", content=CSV).is_success
        assert server.client.post("/cluster/kmeans", content=body(data=groups(40_000, 2), k=2)).is_success
    server.client.delete("/datasets/prompt.csv")
    eventually(lambda: not any(scratch.iterdir()))


def test_a_body_that_stalls_is_given_up(client, monkeypatch):
    monkeypatch.setattr(bodies, "_STALL_SECONDS", 0.01)

    async def stalls():
        yield b"{"
        await asyncio.sleep(60)

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(client.app)) as caller:
            return await caller.post("http://localhost/cluster/kmeans", content=stalls())

    assert client.portal.call(post).status_code == 408


def test_bodies_together_take_a_bounded_share_of_the_disk(make_client):
    client = make_client(max_stored_bytes="5MB", max_upload_bytes="2MB", max_body_bytes="2MB")
    sizes, padded = client.app.state.service.body_sizes, json.dumps(FIT).encode().ljust(1_500_000)
    sizes["of other callers"] = 4_000_000
    assert client.post("/cluster/kmeans", content=padded).status_code == 429
    assert client.post("/cluster/kmeans", json=FIT).status_code == 200
    sizes["of other callers"] = 3_000_000
    assert client.post("/cluster/kmeans", content=padded).status_code == 200
    assert len(sizes) == 1


@pytest.mark.parametrize("rows", [10, 100_000], ids=["in memory", "in a file"])
def test_a_gzipped_body_gives_what_the_plain_one_does(client, rows):
    plain = body(data=groups(rows, 2), k=2)
    packed = gzip.compress(plain[:50], 1) + gzip.compress(plain[50:], 1)  # A gzip file may have several members.
    expected = client.post("/cluster/kmeans", content=plain).raise_for_status().content
    assert client.post("/cluster/kmeans", content=packed, headers=GZIP).content == expected
    job = client.post("/cluster/kmeans", content=packed, headers=GZIP | AS_JOB).json()["id"]
    finished(client, job)
    assert client.get(f"/jobs/{job}/result").content == expected


def test_gzip_is_undone_within_the_limits_and_damage_stores_nothing(make_client, tmp_path):
    client = make_client(max_body_bytes="2MB", max_upload_bytes="9MB", max_decompressed_bytes="3MB")
    packed, swollen = gzip.compress(CSV), gzip.compress(b"1\n" * 10**6) * 500
    assert client.put("/datasets/a.csv", content=packed, headers=GZIP).json()["rows"] == 4
    for method, path, content, status, cause in [
        ("POST", "/cluster/kmeans", swollen, 413, "MAX_BODY_BYTES"),
        ("PUT", "/models/a", swollen, 413, "MAX_BODY_BYTES"),
        ("PUT", "/datasets/a.csv", swollen, 413, "MAX_DECOMPRESSED_BYTES"),
        ("PUT", "/datasets/a.csv", gzip.compress(CSV * 2)[:-4], 422, "damaged"),
        ("PUT", "/datasets/a.csv", packed[:10] + b"\xff" * 20, 422, "damaged"),
        ("PUT", "/datasets/a.csv", CSV, 422, "not gzip"),
    ]:
        reply = client.request(method, path, content=content, headers=GZIP)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)
    assert client.get("/datasets/a.csv").json()["rows"] == 4
    assert not any((tmp_path / "data" / "scratch").iterdir())


def test_replies_are_compressed_for_those_who_ask_where_it_pays(client):
    def coding(path, fields, **headers):
        reply = client.post(path, content=body(**fields), headers={"Accept-Encoding": "gzip"} | headers)
        return reply.raise_for_status().headers.get("Content-Encoding")

    many = {"data": groups(20_000, 2), "k": 2}
    assert coding("/cluster/kmeans", many) == coding("/cluster/fcm", many) == "gzip"
    assert coding("/cluster/kmeans", many, **{"Accept-Encoding": "identity"}) is None
    assert coding("/cluster/kmeans", many, Accept="application/x-npz") is None
    assert coding("/cluster/kmeans", FIT) is None
