"""The steps of docs/cluster-embeddings.md on a real server: their time, and the server's peak memory.

python -m benchmarks.embeddings [--rows 1000000] [--features 384] [-k 100]
"""

import argparse
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score

from benchmarks.service.live import LiveServer
from softedge_service.client import Client

_BLOCK_ROWS = 20_000
_STRAY_SHARE = 0.005
_SAMPLE_SECONDS = 0.1


def write_embeddings(path: Path, rows: int, features: int, topics: int) -> NDArray[np.int64]:
    """Vectors around topics of unequal size, and a few random strays. Returns the topics, where -1 is a stray."""
    random = np.random.default_rng(0)
    centers = random.standard_normal((topics, features), dtype=np.float32)
    shares = random.uniform(1, 4, topics)
    truth = np.where(random.random(rows) < _STRAY_SHARE, -1, random.choice(topics, rows, p=shares / shares.sum()))
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (rows, features)})
        for start in range(0, rows, _BLOCK_ROWS):
            block = truth[start : start + _BLOCK_ROWS]
            noise = 0.6 * random.standard_normal((len(block), features), dtype=np.float32)
            file.write((noise + centers[block] * (block >= 0)[:, None]).tobytes())
    return truth


def _memory(server: LiveServer) -> int:
    """The proportional set size counts a page that several processes share once, and counts mapped files."""
    total = 0
    for process in server.family():
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


@contextmanager
def _step(name: str, server: LiveServer, file_bytes: int) -> Iterator[None]:
    samples, done = [_memory(server)], threading.Event()

    def sample() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            samples.append(_memory(server))

    sampler = threading.Thread(target=sample)
    sampler.start()
    started = time.perf_counter()
    try:
        yield
    finally:
        seconds = time.perf_counter() - started
        done.set()
        sampler.join()
    print(
        f"{name:<12}{seconds:7.1f} s   peak {max(samples) / 1e9:5.2f} GB = {max(samples) / file_bytes:.2f} x the file"
    )


def run(folder: Path, rows: int, features: int, k: int) -> None:
    file = folder / "embeddings.npy"
    truth = write_embeddings(file, rows, features, k)
    size = file.stat().st_size
    print(f"{rows:,} x {features} float32, {size / 1e9:.2f} GB, k = {k}")
    with closing(LiveServer(folder).start()) as server, Client(server.url) as client:
        with _step("upload", server, size):
            client.upload(file)
        with _step("cluster", server, size):
            outputs = ["labels", "outliers", "outlier_scores", "profiles"]
            fields = {"dataset": file.name, "k": k, "metric": "cosine", "outputs": outputs, "save_as": "topics"}
            fit = client.wait(client.submit("/cluster/dbkifcm", **fields))
        with _step("silhouette", server, size):
            silhouette = client.evaluate("silhouette", dataset=file.name, model="topics", labels=fit.labels)
    strays = truth < 0
    print(f"flagged {fit.outliers[strays].mean():.1%} of the strays and {fit.outliers[~strays].mean():.2%} of the rest")
    print(f"adjusted Rand index {adjusted_rand_score(truth, fit.labels):.3f}, silhouette {silhouette.score:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--features", type=int, default=384)
    parser.add_argument("-k", type=int, default=100)
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), **vars(parser.parse_args()))
