"""Times the start, then /health and one-row predict: idle, and beside long fits and a large body and reply.

python -m benchmarks.service.latency [--seconds 20] [--megabytes 100]
"""

import argparse
import socket
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np

from benchmarks.service.live import AS_JOB, LiveServer, eventually, metric
from benchmarks.service.workload import body, groups, slow_fit

LIMIT_SECONDS = 0.1
ROW = body(data=groups(1, 10))
PROBES = {
    "/health": b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "predict": b"POST /models/model/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
    % (len(ROW), ROW),
}


def probe(server: LiveServer, request: bytes, seconds: float, pause: float = 0) -> np.ndarray:
    """The times of one request after another. A bare socket keeps the client's share of them small."""
    url, times = httpx.URL(server.url), []
    with socket.create_connection((url.host, url.port)) as connection:
        end = time.perf_counter() + seconds
        while (started := time.perf_counter()) < end:
            connection.sendall(request)
            reply = b""
            while not reply.endswith(b"}"):
                reply += (part := connection.recv(65536))
                assert part, "the server closed the connection"
            times.append(time.perf_counter() - started)
            assert reply.startswith(b"HTTP/1.1 200"), reply
            if pause:
                time.sleep(pause)
    return np.array(times)


def exchange_large_bodies(server: LiveServer, data: bytes, stop: threading.Event) -> list[int]:
    """The sizes of the replies."""
    sizes: list[int] = []
    while not stop.is_set():
        pieces = (data[start : start + 2**20] for start in range(0, len(data), 2**20))
        with server.client.stream("POST", "/cluster/fcm", content=pieces) as reply:
            sizes.append(sum(map(len, reply.raise_for_status().iter_raw())))
    return sizes


def report_rates(server: LiveServer, algorithm: str, seconds: float) -> None:
    fit = body(data=groups(2000, 10), k=5, save_as="model")
    server.client.post(f"/cluster/{algorithm}", content=fit).raise_for_status()
    health, predict = (1 / probe(server, request, seconds / 2).mean() for request in PROBES.values())
    print(f"one connection: /health {health:,.0f}/s, {algorithm} predict {predict:,.0f}/s")


def trial(server: LiveServer, seconds: float, megabytes: int) -> list[str]:
    """The faults found."""
    faults = []
    for algorithm in ("kmeans", "dbkifcm"):
        report_rates(server, algorithm, seconds / 4)
    rows = groups(megabytes * 10**6 // 190, 10)
    large = body(data=rows, k=10, init=rows[:10], max_iterations=3, outputs=["labels", "memberships"])
    path, slow = slow_fit()
    for _ in range(2):
        server.client.post(path, content=slow, headers=AS_JOB).raise_for_status()
    eventually(lambda: metric(server.client, "work_running") == 2)
    stop = threading.Event()
    with ThreadPoolExecutor(3) as threads:
        replies = threads.submit(exchange_large_bodies, server, large, stop)
        try:
            timings = list(threads.map(lambda request: probe(server, request, seconds, 0.005), PROBES.values()))
        finally:
            stop.set()
    sizes = replies.result()
    print(
        f"beside two fits and {len(sizes)} bodies of {len(large) / 1e6:.0f} MB with replies of {sizes[0] / 1e6:.0f} MB:"
    )
    for name, times in zip(PROBES, timings, strict=True):
        median, high, worst = np.percentile(times, [50, 99, 100]) * 1000
        print(f"  {name}: median {median:.1f} ms, 99th percentile {high:.1f} ms, worst {worst:.1f} ms, of {len(times)}")
        if high > LIMIT_SECONDS * 1000:
            faults.append(f"{name} is slow under load")
    if metric(server.client, "jobs_running") != 2:
        faults.append("the long fits ended before the trial did")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--megabytes", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(LiveServer(Path(folder)).start()) as server:
        server.kill()
        started = time.perf_counter()
        server.start()
        print(f"second start: ready after {time.perf_counter() - started:.2f} s")
        faults = trial(server, arguments.seconds, arguments.megabytes)
    print("\n".join(faults) or "Both routes stayed prompt.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
