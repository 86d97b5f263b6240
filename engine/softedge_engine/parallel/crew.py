"""Threads that help a caller, and stay awake between calls that follow each other closely.

Waking a thread takes longer than a pass over ten thousand rows, so both sides spin for a moment before they sleep.
"""

import os
from collections.abc import Callable
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

import numba
import numpy as np
from numba.core import types

from softedge_engine.arrays import Integers
from softedge_engine.simd.jit import kernel

# In turns of a loop that takes about two nanoseconds.
_CALLERS_PATIENCE, _HELPERS_PATIENCE, _PAUSE, _TURNS_PER_YIELD = 30_000, 50_000, 2000, 8192
_CAN_YIELD = hasattr(os, "sched_yield")
_sched_yield = types.ExternalFunction("sched_yield", types.intc())
_UNWATCHED = np.zeros(1, np.int64)


class Offer:
    """Work for one thread, should one be free before the caller has done it all."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.done = np.zeros(1, np.int64)
        self._work: Callable[[], None] | None = work
        self._error: BaseException | None = None
        self._busy = Lock()

    def take(self) -> None:
        with self._busy:
            try:
                if work := self._work:
                    work()
            except BaseException as error:
                self._error = error

    def close(self) -> None:
        """Withdraw the offer, or wait for the thread that took it and raise its error."""
        self._work = None
        if self._busy.locked():
            _spin_while(self.done, 0, _UNWATCHED, False)
        with self._busy:
            if self._error:
                raise self._error


class Crew:
    def __init__(self) -> None:
        self._size, self._calls = 0, np.zeros(1, np.int64)
        self._offers: SimpleQueue[tuple[Offer, int]] = SimpleQueue()
        self._hiring = Lock()

    def offer(self, work: Callable[[], None], threads: int) -> list[Offer]:
        with self._hiring:
            while self._size < threads:
                warm_up()
                Thread(target=self._serve, name="softedge-kernel", daemon=True).start()
                self._size += 1
        offers, call = [Offer(work) for _ in range(threads)], self._calls.item() + 1
        for offer in offers:
            self._offers.put((offer, call))
        self._calls[0] = call
        return offers

    def _serve(self) -> None:
        while True:
            offer, call = self._offers.get()
            offer.take()
            _spin_while(self._calls, call, offer.done, True)
            # Its error, if any, holds the arrays of the work.
            del offer


def warm_up() -> None:
    _spin_while(_UNWATCHED, -1, _UNWATCHED, False)


@kernel
def _spin_while(cell: Integers, value: int, done: Integers, helping: bool) -> float:
    """Set `done`, and return once `cell` no longer holds `value`, or when out of patience.

    A helper gives way to any thread that wants its core. It also pauses before it returns: the caller holds the
    interpreter lock a little longer, and to ask for that is to sleep after all. The result only keeps the loop.
    """
    done[0] = 1
    turns, idle = _HELPERS_PATIENCE if helping else _CALLERS_PATIENCE, 1.0
    while turns:
        idle = idle * idle * 0.5 + 0.25
        if _CAN_YIELD and helping and turns % _TURNS_PER_YIELD == 0:
            _sched_yield()
        turns = turns - 1 if _fresh(cell) == value else min(turns - 1, _PAUSE * helping)
    return idle


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _fresh(_context: Any, cell: Any) -> Any:
    """`cell[0]`, read from memory each time."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load_atomic(context.make_array(cell)(context, builder, values[0]).data, "monotonic", 8)

    return types.int64(cell), emit
