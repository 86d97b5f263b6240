"""The caller's connection to a cluster: it starts a `Share` on each worker, calls them, and notices their loss."""

import asyncio
import pickle
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import uuid4

from distributed import Client, Future, Security
from distributed.comm.core import connect
from distributed.protocol.serialize import to_serialize

from softedge_engine.errors import TooLarge
from softedge_engine.progress import report
from softedge_engine.remote.errors import WorkersUnavailable
from softedge_engine.remote.serialize import checked, engine_version, packed
from softedge_engine.remote.share import Share

Result = TypeVar("Result")

_PING_SECONDS = 2
"""Short, since a readiness probe waits for it."""
_CONNECT_SECONDS = 5
"""A request fails soon when the scheduler is away."""
_ANSWER_SECONDS = 30
"""A scheduler that is connected may be busy for a while."""
_POLL_SECONDS = 0.1
"""How soon a cancellation or a lost worker is noticed."""
_STRAGGLER_SECONDS = 3
"""How long to wait for the rest of the workers, once some are there."""
_MOST_LOSSES = 4
"""A step that loses workers this often is what kills them."""


class WorkerLost(Exception):
    """A call had no answer. The hosts concerned are marked."""


@dataclass(eq=False)
class Host:
    """One worker's `Share`, which lives for as long as this record."""

    address: str
    memory_limit: int
    actor: Future[Any]
    layers: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """The positions that it has of each layer."""
    lost: bool = False

    @property
    def alive(self) -> bool:
        return not self.lost and self.actor.status == "finished"

    def dismiss(self) -> None:
        """Free the share, which also stops what it is doing."""
        self.lost = True
        self.actor.release()


@dataclass
class Traffic:
    """Totals since the start. Bytes are those of calls and results, without Dask's framing."""

    rounds: int = 0
    sent: int = 0
    received: int = 0


class Workers:
    """Connects when first used, and again after a break. It waits `patience` seconds for a cluster with no worker.

    Rows that a lost worker would need again wait in `folder`, by default the system's temporary one.
    """

    def __init__(self, scheduler: str, patience: float = 60, folder: Path | None = None) -> None:
        self.traffic, self.folder = Traffic(), folder
        self._scheduler, self._patience = scheduler, patience
        self._client: Any = None
        self._connecting = threading.Lock()

    def close(self) -> None:
        if self._client:
            self._client.close()

    async def ping(self) -> None:
        """Raise `WorkersUnavailable` unless the scheduler answers."""
        with _reaching_the_scheduler():
            connection = await connect(self._scheduler, _PING_SECONDS, **Security().get_connection_args("client"))
            await connection.close()

    def run(self, work: Callable[[], Result], memory: int, alternative: str) -> Result:
        """Run work that takes `memory` bytes on one worker, and on another if that one is lost."""

        def attempt() -> Result:
            host = roomy(self.hosts((), (1, 1)), memory, alternative)
            return cast(Result, self.call("whole", {host: (work,)})[host])

        return surviving(attempt)

    def hosts(self, kept: Collection[Host], shape: tuple[int, ...]) -> list[Host]:
        """Those of `kept` that are alive, and a new share of a matrix on each of the other workers."""
        hosts = [host for host in kept if host.alive]
        # The scheduler may still list a worker that has just died. Only with no survivor is that worth a try.
        taken = {host.address for host in kept if hosts}
        deadline = time.monotonic() + self._patience
        while True:
            limits = {address: limit for address, limit in self._memory_limits().items() if address not in taken}
            if hosts := hosts + self._started(limits, shape):
                return hosts
            if time.monotonic() > deadline:
                raise WorkersUnavailable(f"The Dask cluster has had no free worker for {self._patience:g} s.")
            report()
            time.sleep(_POLL_SECONDS)

    def call(self, method: str, arguments: Mapping[Host, object], layers: Collection[int] = ()) -> dict[Host, Any]:
        """One round, in which the hosts also drop all but these `layers`. A loss is raised once the rest are idle."""
        bodies = {host: packed((layers, method, own)) for host, own in arguments.items()}
        calls = {host: self._begun(self._execute(host, "call", body)) for host, body in bodies.items()}
        try:
            while waiting := futures.wait(calls.values(), _POLL_SECONDS).not_done:
                report()
                for host, call in calls.items():
                    if call in waiting and not host.alive:
                        call.cancel()
                    elif call in waiting and method == "whole":
                        report(self._progress(host))
                calls = {host: call for host, call in calls.items() if not call.cancelled()}
        except BaseException:
            for host, call in calls.items():
                call.cancel()
                host.dismiss()
            raise
        answers = {host: answer for host, call in calls.items() if (answer := call.result()) is not None}
        self.traffic.rounds += 1
        self.traffic.sent += sum(map(len, bodies.values()))
        self.traffic.received += sum(map(len, answers.values()))
        if lost := arguments.keys() - answers.keys():
            for host in lost:
                host.dismiss()
            raise WorkerLost
        return {host: checked(pickle.loads(answer)) for host, answer in answers.items()}

    async def _execute(self, host: Host, method: str, *arguments: bytes) -> Any:
        """None if the worker or its share is gone. Dask's own `Actor` binds to a global client, and cannot give up."""
        try:
            reply = await self._client.rpc(host.address).actor_execute(
                actor=host.actor.key, function=method, args=list(map(to_serialize, arguments))
            )
        except (OSError, KeyError, RuntimeError):
            return None
        return reply.get("result")

    def _progress(self, host: Host) -> float:
        call = self._begun(self._execute(host, "progress"))
        futures.wait([call], _POLL_SECONDS)
        return 0.0 if call.cancel() else call.result() or 0.0

    def _started(self, limits: Mapping[str, int], shape: tuple[int, ...]) -> list[Host]:
        """A worker that is busy with other tasks, or has just died, is left out."""
        hosts = []
        for address, limit in limits.items():
            key = f"softedge-share-{uuid4().hex}"
            arguments = key, engine_version(), shape
            actor = self._client.submit(Share, *arguments, key=key, actor=True, workers=[address])
            hosts.append(Host(address, limit, actor))
        deadline = time.monotonic() + _STRAGGLER_SECONDS
        while not all(host.actor.done() for host in hosts) and time.monotonic() < deadline:
            report()
            time.sleep(0.001)
        started = [host for host in hosts if host.alive]
        for host in hosts:
            if not started and host.actor.status == "error":
                raise WorkersUnavailable(f"A Dask worker cannot take part: {host.actor.exception()}")
        return started

    def _memory_limits(self) -> dict[str, int]:
        """Of the workers that are running, by address. 0 stands for no limit."""
        with _reaching_the_scheduler():
            with self._connecting:
                if not self._client or self._client.status != "running":
                    self.close()
                    self._client = Client(self._scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            found = self._begun(self._client.scheduler.identity(n_workers=-1)).result(_ANSWER_SECONDS)["workers"]
        return {address: facts["memory_limit"] or 0 for address, facts in found.items() if facts["status"] == "running"}

    def _begun(self, work: Coroutine[Any, Any, Result]) -> futures.Future[Result]:
        return asyncio.run_coroutine_threadsafe(work, self._client.loop.asyncio_loop)


def surviving(step: Callable[[], Result]) -> Result:
    """Repeat a step that lost a worker, but not for ever: the step may be what kills them."""
    for _ in range(_MOST_LOSSES):
        report()
        with suppress(WorkerLost):
            return step()
    raise WorkersUnavailable(
        f"Dask workers were lost {_MOST_LOSSES} times in one step. They lack memory, or cannot be reached from here."
    )


def roomy(hosts: Collection[Host], memory: int, alternative: str) -> Host:
    """Any of the hosts whose worker may use this many bytes. If none may, the error names the `alternative`."""
    if enough := [host for host in hosts if not 0 < host.memory_limit < memory]:
        return random.choice(enough)
    raise TooLarge(
        f"This work does not split, and takes about {memory // 10**6:,} MB on one Dask worker. The largest may use "
        f"{max(host.memory_limit for host in hosts) // 10**6:,} MB (--memory-limit). {alternative}"
    )


@contextmanager
def _reaching_the_scheduler() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise WorkersUnavailable("The Dask scheduler does not answer.") from None
    except ValueError:
        raise WorkersUnavailable("The Dask scheduler's address should look like tcp://host:8786.") from None
