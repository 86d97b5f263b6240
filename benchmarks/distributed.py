"""Fits on two single-threaded Dask workers beside the same fits on two threads of this process.

    python -m benchmarks.distributed [--rows 10000000] [--features 16] [-k 16]

Both sides map the same .npy file afresh for each fit, as the service does for each request.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import closing
from copy import copy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

import softedge_engine as engine
from benchmarks.dask_cluster import LiveCluster
from softedge_engine.remote.blocks import DaskBlocks
from softedge_engine.remote.workers import Workers
from softedge_engine.warmup import warm_up

GOAL = 1.3
_WORKERS = 2
_REPEATS = 3
_STEPS = 20
_CHUNK_ROWS = 1 << 18
_SPREADS = {"separated": 0.3, "overlapping": 1.5}
"""Each group's deviation. The groups' centres have deviation 1."""


class Outcome(NamedTuple):
    seconds: float
    fit: Any
    rounds: int
    megabytes: float


def write_groups(path: Path, count: int, features: int, k: int, spread: float) -> None:
    random = np.random.default_rng(0)
    centers, rows = random.normal(size=(k, features)), np.lib.format.open_memmap(path, "w+", float, (count, features))
    for start in range(0, count, _CHUNK_ROWS):
        part = rows[start : start + _CHUNK_ROWS]
        part[:] = centers[random.integers(k, size=len(part))] + spread * random.standard_normal(part.shape, np.float32)
    rows.flush()


def both_ways(fit: Callable[[Any], Any], path: Path, workers: Workers) -> tuple[Outcome, Outcome]:
    """The quickest embedded and distributed runs. They take turns, so that a busy spell slows both."""

    def run(place: Callable[[Any], Any]) -> Outcome:
        before, start = copy(workers.traffic), time.perf_counter()
        result = fit(place(np.load(path, mmap_mode="r")))
        seconds, after = time.perf_counter() - start, workers.traffic
        moved = after.sent + after.received - before.sent - before.received
        # The workers free their shares in the background.
        time.sleep(0.2)
        return Outcome(seconds, result, after.rounds - before.rounds, moved / 1e6)

    runs = [(run(np.asarray), run(partial(DaskBlocks.of, workers=workers))) for _ in range(_REPEATS)]
    embedded, distributed = (min(side, key=lambda outcome: outcome.seconds) for side in zip(*runs, strict=True))
    return embedded, distributed


def whole_fit(name: str, data: str, k: int, path: Path, workers: Workers) -> str:
    here, there = both_ways(partial(engine.CENTER_FITS[name], k=k), path, workers)
    ratio = there.seconds / here.seconds
    same = np.array_equal(here.fit.labels, there.fit.labels) and np.array_equal(here.fit.centers, there.fit.centers)
    return (
        f"| {name}, {data} | {here.fit.iterations} | {here.seconds:.2f} s | {there.seconds:.2f} s "
        f"| {ratio:.2f}x{'' if ratio <= GOAL else ' **missed**'} | {there.rounds} | {there.megabytes:.1f} MB "
        f"| {'yes' if same else '**no**'} |"
    )


def iteration(name: str, k: int, path: Path, workers: Workers) -> str:
    """From the difference between a short fit and a longer one with the same start."""
    start = np.load(path, mmap_mode="r")[:k]
    options = {"k": k, "init": start, "tolerance": 0, "outputs": ()} | ({} if name == "kmeans" else {"fuzzifier": 2})
    short, long = (
        both_ways(partial(engine.CENTER_FITS[name], max_iterations=steps, **options), path, workers)
        for steps in (1, 1 + _STEPS)
    )
    steps = long[0].fit.iterations - 1
    here, there = (1000 * (more.seconds - less.seconds) / steps for less, more in zip(short, long, strict=True))
    kilobytes = 1000 * (long[1].megabytes - short[1].megabytes) / steps
    return f"| {name} | {here:.1f} ms | {there:.1f} ms | {there - here:.1f} ms | {kilobytes:.0f} kB |"


def idle_round(path: Path, workers: Workers) -> float:
    """Milliseconds for a round in which the blocks do no work."""
    blocks, times = DaskBlocks.of(np.load(path, mmap_mode="r"), workers), []
    for _ in range(100):
        start = time.perf_counter()
        blocks.map(len)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--features", type=int, default=16)
    parser.add_argument("-k", type=int, default=16)
    given = parser.parse_args()
    engine.set_threads(_WORKERS)
    warm_up()
    with (
        TemporaryDirectory() as folder,
        closing(LiveCluster(Path(folder)).start()) as cluster,
        closing(Workers(cluster.address)) as workers,
    ):
        cluster.add_workers(_WORKERS)
        print(f"{given.rows:,} x {given.features}, float64, k = {given.k}\n")
        print(
            "| Default fit | Iterations | Embedded | On Dask | Ratio | Rounds | Moved | Same bits |\n"
            + "|---" * 8
            + "|"
        )
        for data, spread in _SPREADS.items():
            path = Path(folder) / f"{data}.npy"
            write_groups(path, given.rows, given.features, given.k, spread)
            for name in ("kmeans", "fcm", "dbkifcm"):
                print(whole_fit(name, data, given.k, path, workers), flush=True)
        print("\n| One iteration | Embedded | On Dask | Overhead | Moved |\n" + "|---" * 5 + "|")
        for name in ("kmeans", "fcm"):
            print(iteration(name, given.k, path, workers), flush=True)
        print(f"\nA round with no work takes {idle_round(path, workers):.1f} ms.")


if __name__ == "__main__":
    main()
