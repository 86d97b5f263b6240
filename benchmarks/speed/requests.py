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
from typing import Any

import numpy as np
import orjson
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks.service.live import LiveServer, eventually
from benchmarks.speed.harness import Case
from softedge_service.schemas.base import to_json

_SIZES = [(150, 4, 3, 150, 2), (100_000, 10, 8, 15_000, 5)]
"""Rows, features, k, the rows of the silhouette, and the ratio wanted."""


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
    if "samples" in mine:
        return bool(np.allclose(mine["samples"], other["samples"], atol=1e-7))
    return bool(adjusted_rand_score(mine["labels"], other["labels"]) > 0.98)


def cases() -> Iterator[Case]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(LiveServer(Path(folder)).start()) as ours,
        _plain_service() as plain,
    ):

        def case(name: str, path: str, target: float, **fields: Any) -> Case:
            body, (count, features) = to_json(fields), fields["data"].shape
            peers = {"plain FastAPI": _poster(plain, path, body)}
            return Case(f"{name}, {count:,} x {features}", _poster(ours.url, path, body), peers, target, _same_result)

        for count, features, k, scored, target in _SIZES:
            for kind, deviation in (("separated", 1), ("overlapping", 3)):
                rows, labels = make_blobs(count, features, centers=k, cluster_std=deviation, random_state=1)
                yield case(f"k-means, {kind}", "/cluster/kmeans", target, data=rows, k=k)
                yield case(f"FCM, {kind}", "/cluster/fcm", target, data=rows, k=k)
            yield case("Silhouette", "/evaluate/silhouette", target, data=rows[:scored], labels=labels[:scored])
