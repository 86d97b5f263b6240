"""Threads stay awake for a moment between passes, since waking one takes as long as a pass over 10,000 narrow rows.

A fit would otherwise wait twice in each pass: for its helpers to start, and to hear that they have ended.
"""

import time
from concurrent.futures import Future
from functools import cache, partial

import numpy as np
from numba import types

from softedge_engine.arrays import Integers
from softedge_engine.simd.jit import kernel

_PATIENCE = 100_000
"""Nanoseconds. A longer wait gains little from polling."""
_HEAD_START = 4000
"""Nanoseconds for the caller to reach its own kernel. To ask for the interpreter lock sooner is to sleep after all."""
_CLOCK = time.CLOCK_MONOTONIC
_clock_gettime = types.ExternalFunction("clock_gettime", types.intc(types.intc, types.voidptr))
_sched_yield = types.ExternalFunction("sched_yield", types.intc())
_latest_pass, _unread = np.zeros((2, 1), np.int64)


def begin_pass(helpers: list[Future[None]]) -> Integers:
    """Call the threads that still poll, and have these poll in turn when done. Gives their flags for `poll_for`."""
    warm_up()
    flags, number = np.zeros((len(helpers), 1), np.int64), _latest_pass.item() + 1
    for at, helper in enumerate(helpers):
        helper.add_done_callback(partial(_poll_for_next_pass, flags[at], number))
    _latest_pass[0] = number
    return flags


def poll_for(flag: Integers) -> None:
    """Return when the helper is done, or after a moment."""
    _poll(_unread, flag, 0, 0)


@cache
def warm_up() -> None:
    poll_for(np.ones(1, np.int64))


def _poll_for_next_pass(flag: Integers, number: int, helper: Future[None]) -> None:
    if not helper.cancelled():
        _poll(flag, _latest_pass, number, _HEAD_START)


@kernel
def _poll(flag: Integers, cell: Integers, value: int, delay: int) -> None:
    """Set `flag`, now that the interpreter lock is free. Return `delay` after `cell` stops holding `value`."""
    flag[0] = 1
    clock, deadline = np.empty(2, np.int64), 0
    while True:
        _clock_gettime(_CLOCK, clock.ctypes.data)
        now = clock[0] * 10**9 + clock[1]
        deadline = deadline or now + _PATIENCE
        if cell[0] != value:
            deadline = min(deadline, now + delay)
        if now >= deadline:
            return
        _sched_yield()  # Any thread that has work for this core goes first.
