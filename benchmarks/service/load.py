"""Many clients mix small, large, invalid and oversized requests, against a server that may use 2 GB.

python -m benchmarks.service.load [--clients 64] [--seconds 300]
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import psutil

from benchmarks.service.live import AS_JOB, LiveServer, finished
from benchmarks.service.workload import body, groups, npy

MEMORY_LIMIT = 2 * 10**9


class Kind(NamedTuple):
    name: str
    weight: int
    status: int
    path: str
    data: bytes
    as_job: bool = False


def kinds() -> list[Kind]:
    table = [{"id": f"c{i}", "age": 20 + i % 50, "plan": "abc"[i % 3]} for i in range(300)]
    return [
        Kind("predict", 30, 200, "/models/model/predict", body(data=groups(1, 4))),
        Kind("small fit", 15, 200, "/cluster/dbkifcm", body(dataset="iris", k=3)),
        Kind("table", 5, 200, "/cluster/kmeans", body(data=table, k=3)),
        Kind("score", 5, 200, "/evaluate/silhouette", body(data=groups(500, 3), labels=np.arange(500) % 3)),
        Kind("tree", 3, 200, "/cluster/agglomerative", body(data=groups(1000, 3), k=5)),
        Kind("stored rows", 2, 200, "/cluster/kmeans", body(dataset="rows.npy", k=5)),
        Kind("large", 2, 200, "/cluster/fcm", body(data=groups(100_000, 10), k=5)),
        Kind("job", 2, 200, "/cluster/kmeans", body(data=groups(10_000, 5), k=5), as_job=True),
        Kind("not JSON", 5, 422, "/cluster/kmeans", b'{"data": [[1, 2], '),
        Kind("large, no k", 1, 422, "/cluster/kmeans", body(data=groups(30_000, 10))),
        Kind("text cells", 2, 422, "/cluster/fcm", body(data=[["x"]] * 20_000, k=2)),
        Kind("unknown name", 3, 404, "/cluster/kmeans", body(dataset="absent", k=2)),
        Kind("oversized", 2, 413, "/cluster/agglomerative", body(dataset="rows.npy", linkage="average")),
    ]


def send(client: httpx.Client, kind: Kind) -> httpx.Response:
    reply = client.post(kind.path, content=kind.data, headers=AS_JOB if kind.as_job else {})
    if reply.status_code != 202:
        return reply
    return client.get(f"/jobs/{finished(client, reply.json()['id'], 300)['id']}/result")


def call_until(end: float, url: str, expected: dict[Kind, bytes], seed: int) -> Counter[tuple[str, str]]:
    """How often each kind of request met each outcome."""
    choices, outcomes = random.Random(seed), Counter[tuple[str, str]]()
    with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
        while time.monotonic() < end:
            (kind,) = choices.choices(list(expected), [kind.weight for kind in expected])
            reply = send(client, kind)
            if reply.status_code == 429:
                outcomes[kind.name, "busy"] += 1
                time.sleep(int(reply.headers["Retry-After"]))
            elif (reply.status_code, reply.content) == (kind.status, expected[kind]):
                outcomes[kind.name, "right"] += 1
            else:
                outcomes[kind.name, f"WRONG {reply.status_code}"] += 1
    return outcomes


def memory_in_use(server: LiveServer) -> int:
    """Pages that the processes share count once."""
    total = 0
    for process in server.family():
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


def trial(server: LiveServer, clients: int, seconds: float) -> list[str]:
    """The faults found. Every reply must equal, byte for byte, the one that the idle server gave."""
    server.client.put("/datasets/rows.npy", content=npy(groups(100_000, 4))).raise_for_status()
    server.client.post("/cluster/dbkifcm", content=body(data=groups(500, 4), k=5, save_as="model")).raise_for_status()
    expected = {kind: send(server.client, kind).content for kind in kinds()}
    end, samples = time.monotonic() + seconds, []
    with ThreadPoolExecutor(clients) as threads:
        callers = [threads.submit(call_until, end, server.url, expected, seed) for seed in range(clients)]
        while time.monotonic() < end or len(samples) < 5:
            samples.append(memory_in_use(server))
            time.sleep(min(seconds / 10, 0.5))
    outcomes = sum((caller.result() for caller in callers), Counter())
    for (name, outcome), count in sorted(outcomes.items()):
        print(f"{name:14} {outcome:10} {count:7,}")
    fifths = [float(np.median(part)) for part in np.array_split(samples, 5)]
    print(f"MB in each fifth of the time: {[round(fifth / 1e6) for fifth in fifths]}; peak {max(samples) / 1e6:.0f}")
    faults = [f"{name}: {outcome}" for name, outcome in outcomes if outcome.startswith("WRONG")]
    if max(samples) > MEMORY_LIMIT:
        faults.append("memory passed the limit")
    if seconds >= 120 and fifths[-1] > 1.15 * fifths[2]:
        faults.append("memory did not level off")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=300)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(LiveServer(Path(folder), memory_limit=MEMORY_LIMIT).start()) as server,
    ):
        faults = trial(server, arguments.clients, arguments.seconds)
    print("\n".join(faults) or "No wrong reply, and memory stayed within its limit.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
