"""Times Softedge beside its peers, in the same run, and prints the ratios as a Markdown table.

A suite is a module with a `cases()` generator. It builds each case's data just before yielding it.
"""

import ctypes
import gc
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

DATA_VARIABLE = "BENCHMARK_DATA"
"""Names the folder of real data to each suite's process."""
_ENOUGH_SECONDS = 0.5
_LONG_SECONDS = 2.0
_MOST_RUNS = 200
_STATUS = Path("/proc/self/status")


@dataclass(frozen=True)
class Case:
    name: str
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    target: float | None = None
    """The least ratio wanted against the fastest peer."""
    agree: Callable[[Any, Any], bool] | None = None
    """Takes our result and a peer's."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    result: Any


def _resident(name: str) -> float:
    with suppress(OSError):
        line = next(line for line in _STATUS.read_text().splitlines() if line.startswith(name))
        return int(line.split()[1]) / 1024
    return float("nan")


def _reset_peak_memory() -> None:
    """Hand freed memory back first, or a run would reuse it unseen. Both steps need Linux."""
    gc.collect()
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        _STATUS.with_name("clear_refs").write_text("5")


def measure(work: Callable[[], Any]) -> Timing:
    """The best time of several runs, and how far resident memory rose during the second, or the only, one."""
    times: list[float] = []
    # A short run is repeated, since the first may have loaded code.
    while len(times) < _MOST_RUNS and sum(times) < (_LONG_SECONDS if len(times) < 3 else _ENOUGH_SECONDS):
        result = None
        if watched := len(times) < 2:
            _reset_peak_memory()
            before = _resident("VmRSS")
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        if watched:
            rise = max(_resident("VmHWM") - before, 0)
    return Timing(min(times), rise, result)


def _shown(timing: Timing) -> str:
    duration = f"{timing.seconds:.2f} s" if timing.seconds >= 1 else f"{timing.seconds * 1000:.3g} ms"
    return f"{duration}, {timing.megabytes:.0f} MB"


def run(cases: Iterable[Case], only: str = "") -> None:
    print("| Work | Softedge | Peers | Ratio | Goal | Same result |\n|---|---|---|---|---|---|")
    for case in cases:
        if only not in case.name:
            continue
        ours = measure(case.ours)
        peers = {name: measure(work) for name, work in case.peers.items()}
        ratio = goal = same = ""
        if peers:
            speedup = min(peer.seconds for peer in peers.values()) / ours.seconds
            ratio = f"{speedup:.1f}x"
            if case.target:
                goal = f"{case.target:g}x" + ("" if speedup >= case.target else " **missed**")
            if case.agree:
                others = [name for name, peer in peers.items() if not case.agree(ours.result, peer.result)]
                same = f"not {', '.join(others)}" if others else "yes"
        listed = "; ".join(f"{name} {_shown(peer)}" for name, peer in peers.items())
        print(f"| {case.name} | {_shown(ours)} | {listed} | {ratio} | {goal} | {same} |", flush=True)
