"""Hands out workers and memory to large work, and queues what must wait. It lives on the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from softedge_service.errors import Busy, TooLarge
from softedge_service.metrics import Metrics
from softedge_service.settings import MB

PATIENCE = 30.0
"""Seconds for which later work that fits may pass work that does not fit yet."""


class Places:
    """A bounded number of requests in some state."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.in_use = 0

    @contextmanager
    def taken(self) -> Iterator[None]:
        if self.in_use == self._count:
            raise Busy("The queue is full (SOFTEDGE_MAX_QUEUED). Try again shortly.")
        self.in_use += 1
        try:
            yield
        finally:
            self.in_use -= 1


@dataclass(eq=False)
class Grant:
    memory: int
    asked_at: float = field(default_factory=time.monotonic)
    given: asyncio.Event = field(default_factory=asyncio.Event)


class Admission:
    def __init__(self, budget: int, slots: int, metrics: Metrics) -> None:
        self._budget = budget
        self._slots = slots
        self._metrics = metrics
        self._waiting: list[Grant] = []
        self._running: list[Grant] = []
        metrics.memory_budget.set(budget)

    def check(self, memory: int) -> None:
        """Refuse what could not run even alone."""
        if memory > self._budget:
            raise TooLarge(
                f"This needs about {memory // MB:,} MB of memory, and the limit for one request is "
                f"{self._budget // MB:,} MB. Send fewer rows, ask for fewer `outputs`, upload the rows as a "
                "`.npy` dataset, or give the service more memory (SOFTEDGE_MEMORY_LIMIT and the container's limit)."
            )

    @asynccontextmanager
    async def admitted(self, memory: int) -> AsyncIterator[Grant]:
        """Wait for a slot and `memory` bytes, and hold them inside the block."""
        self.check(memory)
        grant = Grant(memory)
        self._waiting.append(grant)
        self._admit()
        try:
            await grant.given.wait()
            yield grant
        finally:
            (self._running if grant.given.is_set() else self._waiting).remove(grant)
            self._admit()

    def has_room(self, memory: int) -> bool:
        return len(self._running) < self._slots and memory <= self._free()

    def grow(self, grant: Grant, memory: int) -> bool:
        """Raise a grant to `memory` if that much is free now. To wait for more while holding some could deadlock."""
        if memory - grant.memory > self._free():
            return False
        grant.memory = max(grant.memory, memory)
        self._admit()
        return True

    def _free(self) -> int:
        return self._budget - sum(grant.memory for grant in self._running)

    def _admit(self) -> None:
        for grant in list(self._waiting):
            if self.has_room(grant.memory):
                self._waiting.remove(grant)
                self._running.append(grant)
                grant.given.set()
            elif time.monotonic() - grant.asked_at > PATIENCE:
                break
        self._metrics.waiting.set(len(self._waiting))
        self._metrics.running.set(len(self._running))
        self._metrics.memory_admitted.set(self._budget - self._free())
