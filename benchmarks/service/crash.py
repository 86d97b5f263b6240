"""Kills the server at random moments during uploads, saves, rollbacks and jobs, and checks what it had acknowledged.

python -m benchmarks.service.crash [--kills 50]
"""

import argparse
import itertools
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.service.live import AS_JOB, LiveServer, finished
from benchmarks.service.workload import body, groups, npy, slow_fit
from softedge_service.settings import Settings

VERSIONS = 4
KEPT_REVISIONS: int = Settings.model_fields["kept_revisions"].default


class History(NamedTuple):
    """What a model's list of revisions should say."""

    kept: tuple[int, ...]
    live: int

    def after_a_save(self, live: bool) -> "History":
        newest = (*self.kept, self.kept[-1] + 1)[-KEPT_REVISIONS:]
        serving = newest[-1] if live else self.live
        return History(tuple(sorted({*newest, serving})), serving)


class Dataset:
    """One name that is uploaded again and again, with versions that can be told apart."""

    def __init__(self, client: httpx.Client) -> None:
        self.acknowledged = 0
        self._client = client
        self._versions = itertools.cycle(range(VERSIONS))
        self._expected = []
        for version in range(VERSIONS):
            self.write(version).raise_for_status()
            self._expected.append(self.read())
        assert len(set(self._expected)) == VERSIONS
        self._possible = {self._expected[-1]}

    def write(self, version: int) -> httpx.Response:
        return self._client.put("/datasets/rows.npy", content=npy(groups(50_000, 8, version)))

    def read(self) -> bytes:
        return self._client.post("/cluster/kmeans", json={"dataset": "rows.npy", "k": 1, "outputs": []}).content

    def step(self) -> None:
        version = next(self._versions)
        self._possible.add(self._expected[version])
        self.write(version).raise_for_status()
        self._possible = {self._expected[version]}
        self.acknowledged += 1

    def is_whole(self) -> bool:
        """Whether it holds the last acknowledged version, or the one that was on its way."""
        found = self.read()
        whole, self._possible = found in self._possible, {found}
        return whole


class Model:
    """One name that is refitted, given revisions that wait to go live, and rolled back."""

    def __init__(self, client: httpx.Client) -> None:
        self.acknowledged = 0
        self._client = client
        self._steps = itertools.cycle(("save", "stage", "roll back", "save", "roll back"))
        self._expected = []
        for version in range(VERSIONS):
            self._save(version, live=True)
            self._expected.append(self._scores("model"))
        assert len(set(self._expected)) == VERSIONS
        self._possible = [History(tuple(range(1, VERSIONS + 1)), live=VERSIONS)]

    def step(self) -> None:
        (now,), step = self._possible, next(self._steps)
        after = History(now.kept, now.kept[-3]) if step == "roll back" else now.after_a_save(live=step == "save")
        self._possible.append(after)
        if step == "roll back":
            self._client.post("/models/model/rollback", json={"revision": after.live}).raise_for_status()
        else:
            assert self._save(now.kept[-1] % VERSIONS, live=step == "save") == after.kept[-1]
        self._possible = [after]
        self.acknowledged += 1

    def is_whole(self) -> bool:
        """Whether its history is the acknowledged one, or one step on, and every revision predicts as it did."""
        listed = self._client.get("/models/model/revisions").json()["revisions"]
        (live,) = (revision["revision"] for revision in listed if revision["live"])
        found = History(tuple(revision["revision"] for revision in reversed(listed)), live)
        whole, self._possible = found in self._possible, [found]
        names = {"model": live} | {f"model@{revision}": revision for revision in found.kept}
        return whole and all(
            self._scores(name) == self._expected[(revision - 1) % VERSIONS] for name, revision in names.items()
        )

    def _save(self, version: int, live: bool) -> int:
        request = body(data=groups(500, 4, version), k=5, save_as="model", live=live)
        return int(self._client.post("/cluster/dbkifcm", content=request).raise_for_status().json()["revision"])

    def _scores(self, name: str) -> str:
        reply = self._client.post(f"/models/{name}/predict", content=body(data=groups(50, 4)))
        return str(reply.json().get("memberships"))


class Jobs:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client
        self._requests = [
            slow_fit(restarts=2),
            ("/cluster/dbkifcm", body(data=groups(20_000, 6), k=5)),
            ("/cluster/kmeans", body(dataset="iris", k=3)),
            ("/cluster/kmeans", body(data=groups(20_000, 6), k=5, save_as="nightly")),
        ]
        self._expected = [_result(client.post(path, content=data).raise_for_status()) for path, data in self._requests]
        self.accepted: list[str] = []

    def step(self) -> None:
        """A submission that was cut off is sent again under the same key."""
        number = len(self.accepted)
        path, data = self._requests[number % len(self._requests)]
        reply = self._client.post(path, content=data, headers=AS_JOB | {"Idempotency-Key": str(number)})
        self.accepted.append(reply.raise_for_status().json()["id"])
        time.sleep(0.3)

    def faults(self) -> list[str]:
        self.step()
        ended = [finished(self._client, job, 600) for job in self.accepted]
        print(f"{len(ended)} jobs accepted, {sum(job['attempts'] > 1 for job in ended)} of them taken up again")
        faults = [
            f"job {job['id']} {job['status']} without the result of an undisturbed run: {job.get('error')}"
            for job, expected in zip(ended, itertools.cycle(self._expected))
            if _result(self._client.get(f"/jobs/{job['id']}/result")) != expected
        ]
        saves = 1 + len(ended) // len(self._requests)
        if (last := self._client.get("/models/nightly/revisions").json()["revisions"][0]["revision"]) != saves:
            faults.append(f"{saves} saves of one model made {last} revisions")
        if self._client.get("/jobs", params={"offset": len(ended)}).json()["jobs"]:
            faults.append("a retried submission made a second job")
        return faults


def _result(reply: httpx.Response) -> object:
    """All of a reply that is the same each time."""
    return reply.json() | {"revision": None}


def until_cut_off(writer: Dataset | Model | Jobs) -> None:
    with suppress(httpx.TransportError):
        while True:
            writer.step()


def trial(server: LiveServer, kills: int, seed: int = 0) -> list[str]:
    """The faults found."""
    moments = random.Random(seed)
    stored = Dataset(server.client), Model(server.client)
    jobs = Jobs(server.client)
    faults = []
    for kill in range(1, kills + 1):
        # On a busy machine, the kill would otherwise come before the first worker has started.
        stored[0].step()
        with ThreadPoolExecutor(3) as threads:
            writers = [threads.submit(until_cut_off, writer) for writer in (*stored, jobs)]
            time.sleep(moments.uniform(0.2, 2.0))
            server.kill()
        for writer in writers:
            writer.result()
        server.start()
        faults += [f"{type(item).__name__} lost or corrupt after kill {kill}" for item in stored if not item.is_whole()]
    print(f"{kills} kills; {stored[0].acknowledged} uploads and {stored[1].acknowledged} model changes acknowledged")
    return faults + jobs.faults()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(LiveServer(Path(folder)).start()) as server:
        faults = trial(server, arguments.kills, arguments.seed)
    print("\n".join(faults) or "Nothing was lost or corrupt.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
