import tracemalloc
from functools import partial

import numpy as np
import pytest

from softedge_engine import TooLarge, set_threads, watching
from softedge_engine.trees import agglomerative, agglomerative_memory, divisive, divisive_memory

BUILDERS = pytest.mark.parametrize(
    "build",
    [
        *(partial(agglomerative, linkage=linkage, cophenetic=True) for linkage in ("single", "ward", "average")),
        divisive,
        partial(divisive, method="bisecting"),
    ],
    ids=["single", "ward", "average", "diana", "bisecting"],
)
TIED_ROWS = np.random.default_rng(0).integers(12, size=(4100, 4))


@BUILDERS
def test_the_thread_count_changes_nothing(build):
    trees = []
    try:
        for threads in (1, 5):
            set_threads(threads)
            trees.append(vars(build(TIED_ROWS, 6)))
    finally:
        set_threads()
    np.testing.assert_equal(*trees)


@BUILDERS
def test_progress_rises_to_the_end_and_the_watcher_can_stop_the_work(build):
    fractions = []
    with watching(lambda _stage, fraction: fractions.append(fraction)):
        build(TIED_ROWS, 6)
    assert (np.diff(fractions) > -1e-9).all()
    assert len(set(fractions)) > 5
    assert fractions[-1] == pytest.approx(1)

    def stop_halfway(_stage, fraction):
        if 0.3 < fraction < 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), watching(stop_halfway):
        build(TIED_ROWS, 6)


@pytest.mark.parametrize("shape", [(1500, 10), (3000, 2), (4100, 2), (2000, 100), (300, 700)])
@pytest.mark.parametrize("kind", ["single", "ward", "complete", "diana", "bisecting"])
def test_the_estimate_covers_the_peak(kind, shape):
    rows = np.random.default_rng(0).normal(size=shape)
    if kind in ("diana", "bisecting"):
        build, estimate = partial(divisive, method=kind), divisive_memory(*shape, kind)
    else:
        build, estimate = partial(agglomerative, linkage=kind, cophenetic=True), agglomerative_memory(*shape, kind)
    build(rows[:400, :2], 3)
    tracemalloc.start()
    try:
        build(rows, 3)
        assert tracemalloc.get_traced_memory()[1] < estimate
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("linkage", ["single", "ward", "centroid", "median"])
def test_100_000_rows_need_no_matrix(linkage):
    truth = np.arange(100_000) % 4
    rows = np.random.default_rng(0).uniform(size=(100_000, 2)) + 9 * truth[:, None]
    tree = agglomerative(rows, 4, linkage=linkage, memory_limit=60_000_000 + agglomerative_memory(5000, 2, linkage))
    np.testing.assert_array_equal(tree.labels, truth)


@pytest.mark.parametrize("build", [partial(agglomerative, linkage="average"), divisive])
def test_a_matrix_that_cannot_fit_is_refused_with_the_limit_and_the_alternative(build):
    with pytest.raises(TooLarge, match=r"100,000 rows needs about 4\d,\d+ MB.* 2,000 MB.*bisecting"):
        build(np.arange(100_000), memory_limit=2_000_000_000)
    with pytest.raises(TooLarge):
        build(np.arange(3_000_000))
