"""Whole JSON requests with default options, over loopback, beside `plain_service`.

Each time runs from the first byte sent to the last byte received. The memory shown is the caller's, not a server's.
"""

import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import orjson
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks.service.live import LiveServer, eventually
from benchmarks.speed.harness import Case
from softedge_engine.trees import Linkage
from softedge_service.schemas.base import to_json

_SIZES = [(150, 4, 3, 1.5, 1), (100_000, 10, 8, 5, 5)]
"""Rows, features, k, the ratio wanted of k-means and the silhouette, and that wanted of FCM."""
# Work that is quadratic, or that is many fits, gets at most this many of the rows.
_SCORED_ROWS, _TREE_ROWS = 15_000, 3_000
_FITS_WITHOUT_PEER = ("k-medians", "IFCM", "KIFCM", "DOFCM", "DBKIFCM")


class _Request(NamedTuple):
    name: str
    path: str
    fields: dict[str, Any]
    has_peer: bool = True
    target: float | None = None


@contextmanager
def _plain_service() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    options = ["--port", str(address[1]), "--log-level", "warning", "--timeout-keep-alive", "600"]
    process = subprocess.Popen([sys.executable, "-m", "uvicorn", "benchmarks.speed.plain_service:app", *options])

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    try:
        eventually(listens)
        yield f"http://{address[0]}:{address[1]}"
    finally:
        process.terminate()
        process.wait()


def _poster(url: str, path: str, body: bytes) -> Callable[[], bytes]:
    """The standard library's client adds the least time of its own. It connects at the first call."""
    connection = HTTPConnection(url.removeprefix("http://"))

    def post() -> bytes:
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        content = response.read()
        if response.status != 200:
            raise RuntimeError(f"{path} answered {response.status}: {content[:300]!r}")
        return content

    return post


def _same_result(ours: bytes, theirs: bytes) -> bool:
    mine, other = orjson.loads(ours), orjson.loads(theirs)
    if "labels" in other:
        return bool(adjusted_rand_score(mine["labels"], other["labels"]) > 0.98)
    return all(np.allclose(mine[name], value, atol=1e-7) for name, value in other.items())


def _requests(count: int, features: int, k: int, target: float, fcm_target: float) -> Iterator[_Request]:
    for kind, deviation in (("separated", 1), ("overlapping", 3)):
        rows, labels = make_blobs(count, features, centers=k, cluster_std=deviation, random_state=1)
        fit = {"data": rows, "k": k}
        yield _Request(f"k-means, {kind}", "/cluster/kmeans", fit, target=target)
        yield _Request(f"FCM, {kind}", "/cluster/fcm", fit, target=fcm_target)
    for name in _FITS_WITHOUT_PEER:
        yield _Request(name, f"/cluster/{name.replace('-', '').lower()}", fit, has_peer=False)
    yield _Request("Bisecting k-means", "/cluster/divisive", fit | {"method": "bisecting"})
    few = {"data": rows[:_TREE_ROWS], "k": k}
    for linkage in get_args(Linkage):
        body = few | {"linkage": linkage}
        yield _Request(f"{linkage.capitalize()} linkage", "/cluster/agglomerative", body, has_peer=linkage != "genie")
    yield _Request("DIANA", "/cluster/divisive", few, has_peer=False)
    scored = {"data": rows[:_SCORED_ROWS], "labels": labels[:_SCORED_ROWS]}
    yield _Request("Silhouette", "/evaluate/silhouette", scored, target=target)
    yield _Request("Validity indices", "/evaluate/validity", scored)
    yield _Request("SSE", "/evaluate/sse", {"data": rows, "labels": labels})
    truth = np.where(np.arange(count) % 5, labels, labels[::-1])
    yield _Request("Accuracy, ARI and NMI", "/evaluate/accuracy", {"labels": labels, "truth": truth})
    yield _Request("Sweep, k = 2 to 10", "/evaluate/elbow", {"data": rows[:_TREE_ROWS], "k_range": [2, 10]})
    yield _Request("Comparison, 7 algorithms x 5 seeds", "/evaluate/compare", few, has_peer=False)


def cases() -> Iterator[Case]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(LiveServer(Path(folder)).start()) as ours,
        _plain_service() as plain,
    ):
        for size in _SIZES:
            for name, path, fields, has_peer, target in _requests(*size):
                body, shape = to_json(fields), fields.get("data", fields.get("labels")).shape
                title = f"{name}, {shape[0]:,} " + (f"x {shape[1]}" if len(shape) > 1 else "rows")
                peers = {"plain FastAPI": _poster(plain, path, body)} if has_peer else {}
                yield Case(title, _poster(ours.url, path, body), peers, target, _same_result)
