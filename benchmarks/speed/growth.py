"""Default fits at a size and at ten times it, and the main kernels beside what the machine can do at best."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import softedge_engine as engine
from benchmarks.speed.centers import OVERLAPPING, SEPARATED, groups
from benchmarks.speed.harness import Case
from softedge_engine.cluster.tuning import fuzzy_step
from softedge_engine.neighbors.nearest import nearest
from softedge_engine.parallel.threads import parallel_map

_SIDE = 1536


def _products(count: float) -> dict:
    """BLAS on square matrices, which runs at the processor's peak, for about `count` multiplications."""
    left = np.ones((max(round(count / _SIDE**2), 1), _SIDE))
    return {"BLAS, as many products": partial(np.matmul, left, np.ones((_SIDE, _SIDE)), out=np.empty_like(left))}


def _ceilings() -> Iterator[Case]:
    """A ratio of 1 is the machine's limit."""
    points = engine.prepare(groups(50_021, 384, 100, OVERLAPPING))
    work = partial(nearest, points, points.take(np.arange(100)))
    yield Case("One unpruned k-means pass, 50,021 x 384, k = 100", work, _products(50_021 * 384 * 100))
    rows = groups(40_009, 768, 3, OVERLAPPING)
    points = engine.prepare(rows)
    reading = {"reading the rows": partial(parallel_map, np.max, np.array_split(rows, 16))}
    yield Case(
        "One unpruned k-means pass, 40,009 x 768, k = 3", partial(nearest, points, points.take(np.arange(3))), reading
    )
    for count, features, k in ((2_000_003, 8, 8), (200_003, 128, 20)):
        points = engine.prepare(groups(count, features, k, OVERLAPPING))
        work = partial(fuzzy_step(points, engine.Fuzziness(2.0)), points.take(np.arange(k)))
        yield Case(f"One FCM pass, {count:,} x {features}, k = {k}", work, _products(2 * count * features * k))
    for features in (8, 128):
        work = partial(engine.silhouette, groups(20_000, features, 8, OVERLAPPING), np.arange(20_000) % 8)
        yield Case(f"Silhouette, 20,000 x {features}", work, _products(20_000**2 / 2 * features))


def cases() -> Iterator[Case]:
    for count in (100_000, 1_000_000, 10_000_000):
        rows = groups(count, 8, 8, SEPARATED)
        for name in ("kmeans", "kmedians", "fcm", "dofcm", "dbkifcm"):
            yield Case(
                f"{name}, {count:,} x 8, k = 8, labels only", partial(engine.CENTER_FITS[name], rows, 8, outputs=[])
            )
    yield from _ceilings()
