import gc
import os
import signal
import weakref
from contextlib import closing, suppress
from dataclasses import fields
from functools import partial

import numpy as np
import psutil
import pytest

import softedge_engine as engine
from benchmarks.service.live import eventually
from softedge_engine.parallel.blocks import Each
from softedge_engine.remote import workers as connection
from softedge_engine.remote.blocks import DaskBlocks
from softedge_engine.remote.errors import WorkersUnavailable
from softedge_engine.remote.workers import Workers
from tests.dask_cluster import WORKER_MEMORY, cluster, started_cluster  # noqa: F401
from tests.engine.remote import tasks

pytestmark = pytest.mark.usefixtures("cluster")


class Stop(Exception):
    pass


@pytest.fixture(scope="module")
def workers(request):
    with closing(Workers(request.getfixturevalue("started_cluster").address)) as workers:
        yield workers


@pytest.fixture
def live(request):
    return request.getfixturevalue("cluster")


def groups(count=40_003, features=8, dtype=np.float64):
    random = np.random.default_rng(1)
    rows = 2 * random.normal(size=(5, features))[random.integers(5, size=count)] + random.normal(size=(count, features))
    rows[::1000] *= 20
    return rows.astype(dtype)


def mapped(rows, path):
    np.save(path, rows)
    return np.load(path, mmap_mode="r")


def assert_same(found, expected):
    """Bit for bit, in every field but the model."""
    for name in {field.name for field in fields(expected)} - {"model"}:
        one, other = getattr(found, name), getattr(expected, name)
        np.testing.assert_equal(one, other, err_msg=name)
        assert getattr(one, "dtype", None) == getattr(other, "dtype", None)


@pytest.mark.parametrize("algorithm", engine.CENTER_FITS)
@pytest.mark.parametrize(
    ("dtype", "options"),
    [(np.float64, {}), (np.float32, {"scale": "standard", "weights": np.arange(40_003) % 3})],
    ids=["plain", "scaled and weighted"],
)
def test_fits_and_predictions_equal_the_embedded_ones(workers, tmp_path, algorithm, dtype, options):
    rows, fit = mapped(groups(dtype=dtype), tmp_path / "rows.npy"), engine.CENTER_FITS[algorithm]
    found, expected = fit(DaskBlocks.of(rows, workers), 5, **options), fit(rows, 5, **options)
    assert_same(found, expected)
    new = groups(20_000)
    assert_same(engine.predict(found.model, DaskBlocks.of(new, workers)), engine.predict(expected.model, new))


def test_a_fit_on_merged_repeats_and_a_grid_equals_the_embedded_one(workers):
    rows = groups(50_003, 3).round()
    assert_same(engine.dbkifcm(DaskBlocks.of(rows, workers), 8), engine.dbkifcm(rows, 8))


@pytest.mark.parametrize(
    ("score", "options"),
    [
        (engine.sse, {"scale": "robust"}),
        (engine.silhouette, {}),
        (engine.silhouette, {"metric": "cosine"}),
        (engine.silhouette, {"metric": "manhattan", "sample_size": 2000}),
        (engine.validity, {}),
    ],
)
def test_scores_equal_the_embedded_ones(workers, score, options):
    rows = groups(18_001)
    labels = engine.dbkifcm(rows, 5).labels
    assert_same(score(DaskBlocks.of(rows, workers), labels, **options), score(rows, labels, **options))


@pytest.mark.parametrize(
    "fit", [engine.kmedians, engine.agglomerative, partial(engine.divisive, method="bisecting")], ids=range(3)
)
def test_work_that_does_not_split_goes_to_the_rows(workers, tmp_path, fit):
    rows = mapped(groups(50_000, 3), tmp_path / "rows.npy")
    points = engine.prepare(DaskBlocks.of(rows, workers), scale="minmax")
    rounds = workers.traffic.rounds
    assert_same(fit(points, 5), fit(rows, 5, scale="minmax"))
    # One for the worker to open the other blocks, and one for the work.
    assert workers.traffic.rounds - rounds == 2


def test_an_iteration_is_one_round_that_moves_no_rows(workers):
    rows = groups()
    points = engine.prepare(DaskBlocks.of(rows, workers))

    def traffic_of(iterations):
        before = np.array(list(vars(workers.traffic).values()))
        engine.fcm(points, 5, init=rows[:5], fuzzifier=2, tolerance=0, max_iterations=iterations)
        return np.array(list(vars(workers.traffic).values())) - before

    traffic_of(1)
    rounds, sent, received = (traffic_of(11) - traffic_of(1)) / 10
    assert rounds == 1
    assert sent + received < rows.nbytes / 100


def test_of_the_outlier_rule_only_the_scores_travel(workers, tmp_path):
    def moved(count):
        rows = mapped(groups(count, 2), tmp_path / f"{count}.npy")
        before = workers.traffic.sent + workers.traffic.received
        engine.dbkifcm(DaskBlocks.of(rows, workers), 5, outputs=["outlier_scores"])
        return workers.traffic.sent + workers.traffic.received - before

    # A score of 8 bytes, and a byte for each of the label and the flags.
    assert (moved(600_000) - moved(300_000)) / 300_000 < 14


def test_blocks_stay_on_their_workers_until_dropped(workers, live):
    blocks = DaskBlocks.of(groups(), workers)
    first, second = blocks.map(tasks.count_visit), blocks.map(tasks.count_visit)
    assert {pid for pid, _ in first} == set(live.worker_pids())
    assert second == [(pid, 2) for pid, _ in first]
    del blocks
    eventually(lambda: not live.shares(), 10)


def test_workers_use_the_kernels_that_they_warmed(workers):
    blocks = DaskBlocks.of(groups(), workers)
    before = blocks.map(tasks.compiled_forms)
    engine.dbkifcm(blocks, 5)
    assert blocks.map(tasks.compiled_forms) == before
    assert min(before[0]) > 0


def test_rows_travel_only_if_the_workers_do_not_have_their_file(workers, tmp_path):
    path = tmp_path / "rows.npy"
    rows = mapped(groups(), path)[7:]
    expected = engine.kmeans(rows, 5)

    def share_sent():
        before = workers.traffic.sent
        assert_same(engine.kmeans(DaskBlocks.of(rows, workers), 5), expected)
        return (workers.traffic.sent - before) / rows.nbytes

    assert share_sent() < 0.1
    path.unlink()
    assert 1 < share_sent() < 1.1
    np.save(path, groups() + 1)
    assert 1 < share_sent() < 1.1


def test_bad_rows_are_named_as_in_embedded_mode(workers):
    rows = groups()
    rows[[12_345, 20_000, 39_000], 3] = np.nan
    with pytest.raises(engine.InvalidInput, match="Row 12345, column 3") as raised:
        engine.kmeans(DaskBlocks.of(rows, workers), 5)
    assert (raised.value.field, raised.value.row, raised.value.column) == ("data", 12_345, 3)


def test_a_failed_fit_leaves_nothing_on_the_workers(workers, live):
    gc.collect()
    gc.disable()
    try:
        with suppress(engine.InvalidInput):
            engine.kmeans(DaskBlocks.of(np.full((10, 2), np.nan), workers), 5)
        eventually(lambda: not live.shares(), 10)
    finally:
        gc.enable()


@pytest.mark.parametrize("whole", [False, True])
def test_cancelling_stops_the_workers(workers, tmp_path, whole):
    blocks = DaskBlocks.of(groups(), workers)

    def stop_once_running(_stage, fraction):
        if any(tmp_path.iterdir()) and (fraction == 0.5 or not whole):
            raise Stop

    in_blocks = partial(blocks.map, tasks.until_stopped, tmp_path)
    with pytest.raises(Stop), engine.watching(stop_once_running):
        blocks.whole(partial(tasks.until_stopped, None, tmp_path)) if whole else in_blocks()
    eventually(lambda: not any(tmp_path.iterdir()), 10)
    assert blocks.map(tasks.first_cell) == list(groups()[blocks.edges[:-1], 0])


def test_a_fit_on_more_than_all_the_workers_memory(workers, live, tmp_path):
    """Each worker's half is past its limit. Holes in the file keep the test quick, and read as zeros."""
    features = 64
    shape = (int(2.2 * WORKER_MEMORY) // (8 * features), features)
    filled = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.float64, shape)
    filled[:1000], filled[-3000:] = 1, 2
    filled.flush()
    rows, pids = np.load(tmp_path / "rows.npy", mmap_mode="r"), set(live.worker_pids())
    before = psutil.Process().memory_info().rss
    blocks = DaskBlocks.of(rows, workers)
    fit = engine.kmeans(blocks, 3, init=rows[[5000, 0, -1]])
    assert fit.sizes.tolist() == [len(rows) - 4000, 1000, 3000]
    assert psutil.Process().memory_info().rss - before < rows.nbytes / 5
    assert set(live.worker_pids()) == pids
    assert all(psutil.Process(pid).memory_info().rss < 0.8 * WORKER_MEMORY for pid in pids)
    with pytest.raises(engine.TooLarge, match="one Dask worker"):
        engine.kmedians(blocks, 3)


def test_another_version_is_refused(workers, monkeypatch):
    monkeypatch.setattr(connection, "engine_version", lambda: "earlier")
    with pytest.raises(WorkersUnavailable, match="another version"):
        engine.kmeans(DaskBlocks.of(groups(), workers), 5)


def with_stand_ins():
    """Groups far from the origin, where a cell filled with 0 would make an outlier."""
    rows = groups() + 30
    filled = np.zeros(rows.shape, bool)
    filled[5::200, 2] = True
    return np.where(filled, 0, rows), filled


def wide_and_overlapping():
    """Rows on which k-means quantizes."""
    return np.random.default_rng(2).normal(size=(40_003, 32)), None


def test_filled_cells_make_no_outliers_on_the_workers(workers):
    rows, filled = with_stand_ins()
    found, expected = (engine.dbkifcm(given, 5, filled=filled) for given in (DaskBlocks.of(rows, workers), rows))
    assert_same(found, expected)
    assert found.outliers.sum() < engine.predict(found.model, rows).outliers.sum()
    assert_same(
        engine.predict(found.model, DaskBlocks.of(rows, workers), filled=filled),
        engine.predict(expected.model, rows, filled=filled),
    )


def test_a_recipe_keeps_its_rows_in_one_file_and_none_in_memory(workers):
    blocks, rows = DaskBlocks.of(groups(), workers), groups()
    blocks.map(tasks.first_cell)
    original, before = weakref.ref(rows), psutil.Process().num_fds()
    *parts, last = blocks.split(rows).values
    derived = blocks.derive(tasks.unchanged, Each([*parts, last[:0]]))
    del rows, parts, last
    assert original() is None
    assert psutil.Process().num_fds() - before < len(derived.edges) / 2


def test_a_temporary_file_that_cannot_be_written_is_named(live, tmp_path):
    rows, filled = with_stand_ins()
    with (
        closing(Workers(live.address, folder=tmp_path / "gone")) as workers,
        pytest.raises(WorkersUnavailable, match="temporary file"),
    ):
        engine.prepare(DaskBlocks.of(rows, workers), filled=filled)


@pytest.mark.parametrize(("algorithm", "data"), [("kmeans", wide_and_overlapping), ("dbkifcm", with_stand_ins)])
def test_a_worker_killed_in_a_fit_changes_no_result(workers, live, algorithm, data):
    rows, filled = data()
    options = {"weights": 1 + np.arange(len(rows)) % 3, "filled": filled}
    fit = partial(engine.CENTER_FITS[algorithm], k=9, init="kmeans++", max_iterations=20, **options)
    victims, rounds_in_loop = live.worker_pids()[:1], set()

    def kill_one(stage, fraction):
        if stage == "fitting" and fraction > 0.65:
            rounds_in_loop.add(workers.traffic.rounds)
        if len(rounds_in_loop) == 3 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with engine.watching(kill_one):
        found = fit(DaskBlocks.of(rows, workers))
    assert not victims
    assert len(rounds_in_loop) > 3
    assert_same(found, fit(rows))


def test_whole_work_moves_on_when_its_worker_is_killed(workers, tmp_path):
    assert workers.run(partial(tasks.die_once, tmp_path / "died"), 0, "") == "survived"


def test_derived_blocks_outlive_all_their_workers(workers, live):
    rows = groups()
    blocks = DaskBlocks.of(rows, workers)
    derived = blocks.derive(tasks.shifted, blocks.split(rows)).derive(tasks.shifted, 1)
    for pid in live.worker_pids():
        os.kill(pid, signal.SIGKILL)
    assert derived.map(tasks.first_cell) == list(2 * rows[blocks.edges[:-1], 0] + 1)


def test_a_step_that_kills_its_workers_is_given_up(workers, monkeypatch):
    monkeypatch.setattr(connection, "_MOST_LOSSES", 1)
    with pytest.raises(WorkersUnavailable, match="were lost"):
        DaskBlocks.of(groups(100), workers).map(tasks.die)
