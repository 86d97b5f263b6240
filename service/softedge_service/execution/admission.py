"""Hands out workers and memory to large work, and queues what must wait. It lives on the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from softedge_service.capacity import MEMORY_ADVICE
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
    small: bool = False
    """Small work never waits its turn behind large work, and may take one slot more."""
    asked_at: float = field(default_factory=time.monotonic)
    given: asyncio.Event = field(default_factory=asyncio.Event)


class Admission:
    def __init__(self, budget: int, slots: int, metrics: Metrics) -> None:
        self.budget = budget
        self._slots = slots
        self._metrics = metrics
        self._waiting: list[Grant] = []
        self._running: list[Grant] = []
        metrics.memory_budget.set(budget)

    def check(self, memory: int) -> None:
        """Refuse what could not run even alone."""
        if memory > self.budget:
            raise TooLarge(
                f"This needs about {memory // MB:,} MB of memory, and the limit for one request is "
                f"{self.budget // MB:,} MB. {MEMORY_ADVICE}"
            )

    @asynccontextmanager
    async def admitted(self, memory: int, small: bool = False) -> AsyncIterator[Grant]:
        """Wait for a slot and `memory` bytes, and hold them inside the block."""
        self.check(memory)
        grant = Grant(memory, small)
        self._waiting.append(grant)
        self._admit()
        try:
            await grant.given.wait()
            yield grant
        finally:
            (self._running if grant.given.is_set() else self._waiting).remove(grant)
            self._admit()

    def has_room(self, memory: int, small: bool = False) -> bool:
        return len(self._running) < self._slots + small and memory <= self._free()

    def grow(self, grant: Grant, memory: int) -> bool:
        """Raise a grant to `memory` if that much is free now. To wait for more while holding some could deadlock."""
        if memory - grant.memory > self._free():
            return False
        grant.memory = max(grant.memory, memory)
        self._admit()
        return True

    def _free(self) -> int:
        return self.budget - sum(grant.memory for grant in self._running)

    def _admit(self) -> None:
        held_up = False
        for grant in list(self._waiting):
            if (grant.small or not held_up) and self.has_room(grant.memory, grant.small):
                self._waiting.remove(grant)
                self._running.append(grant)
                grant.given.set()
            elif time.monotonic() - grant.asked_at > PATIENCE:
                held_up = True
        self._metrics.waiting.set(len(self._waiting))
        self._metrics.running.set(len(self._running))
        self._metrics.memory_admitted.set(self.budget - self._free())
