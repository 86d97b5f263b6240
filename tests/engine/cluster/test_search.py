"""The parts of the search for a start, beside slow and obvious versions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import softedge_engine as engine
from benchmarks.quality.sets import blobs, centroid_index
from softedge_engine.init import refine, swaps
from softedge_engine.init.breathing import StartSearch
from softedge_engine.init.kmeans_pp import TRIALS, seed
from softedge_engine.init.refine import Refiner

SHAPES = {
    "number": st.integers(0, 1000),
    "count": st.integers(20, 300),
    "features": st.sampled_from([1, 2, 8, 9, 70]),
    "k": st.integers(2, 9),
    "dtype": st.sampled_from([np.float32, np.float64]),
}


def drawn(number, count, features, dtype):
    random = np.random.default_rng(number)
    return random, random.normal(size=(count, features)).astype(dtype), random.uniform(0.5, 5, count)


def assert_is_consistent(outcome, rows, weights):
    members = (outcome.labels == np.arange(len(outcome.centers))[:, None]) * weights
    filled = members.any(axis=1)
    assert_allclose(outcome.masses, members.sum(axis=1) / weights.mean(), atol=1e-9)
    assert_allclose(outcome.centers[filled], members[filled] @ rows / members[filled].sum(axis=1)[:, None], atol=1e-9)
    assert outcome.cost == pytest.approx(weights @ np.square(rows - outcome.centers[outcome.labels]).sum(axis=1))


@given(**SHAPES, manhattan=st.booleans())
def test_a_seeding_is_of_distinct_rows_and_labels_the_rest(number, count, features, k, dtype, manhattan):
    random, rows, weights = drawn(number, count, features, dtype)
    refiner = Refiner(rows, weights)
    centers, labels = seed(refiner.rows, weights, refiner.tile, random.random((k, TRIALS)), manhattan)
    distances = cdist(rows, centers, "cityblock" if manhattan else "euclidean")
    assert len(np.unique(centers, axis=0)) == k
    assert not distances.min(axis=0).any()
    assert_allclose(distances[np.arange(count), labels], distances.min(axis=1), rtol=1e-5)


@given(**SHAPES)
def test_no_row_gains_by_moving_once_all_has_settled(number, count, features, k, dtype):
    _, rows, _ = drawn(number, count, features, dtype)
    refiner = Refiner(rows, np.ones(count))
    outcome = refiner.settle(rows[:k], 200, 1e-4)
    # Measuring all centres at once shows each row its true rival.
    while (again := refiner.resettle(outcome.labels, outcome.centers, None, 200, 1e-4)).cost < outcome.cost * (
        1 - 1e-9
    ):
        outcome = again
    squares, masses, own = cdist(rows, outcome.centers, "sqeuclidean"), outcome.masses, (range(count), outcome.labels)
    leaving = (squares * masses / np.maximum(masses - 1, 1))[own]
    joining = squares * masses / (masses + 1)
    joining[own] = np.inf
    assert (leaving <= joining.min(axis=1) * 1.001 + 1e-9).all()


@given(**SHAPES)
def test_means_and_costs_stay_true_through_a_breath(number, count, features, k, dtype):
    random, rows, weights = drawn(number, count, features, dtype)
    refiner = Refiner(rows, weights)
    outcome = refiner.seeded(random.random((k, TRIALS)))
    for cuts in (swaps.halves, swaps.far_cuts):
        crowded = swaps.with_more(refiner, outcome, np.arange(k // 2), cuts(refiner, outcome, random).sides)
        assert crowded.cost <= outcome.cost * (1 + 1e-9)
        assert_is_consistent(crowded, rows, weights)
        outcome = swaps.with_fewer(refiner, crowded, k // 2) or outcome
        assert len(outcome.centers) == k
        assert_is_consistent(outcome, rows, weights)


@given(**SHAPES)
def test_a_cut_saves_what_it_promises(number, count, features, k, dtype):
    random, rows, weights = drawn(number, count, features, dtype)
    refiner = Refiner(rows, weights / weights.mean())
    outcome = refiner.seeded(random.random((k, TRIALS)))
    sides, gains = swaps.halves(refiner, outcome, random)
    cut = refiner.resettle(2 * outcome.labels + sides, np.zeros((2 * k, features)), steps=0)
    assert outcome.cost - cut.cost == pytest.approx(gains.sum(), rel=1e-3)


def test_threads_change_no_start(monkeypatch):
    _, rows, _ = drawn(0, 1001, 5, np.float32)
    alone = engine.kmeans(rows, 12).centers
    monkeypatch.setattr(refine, "_SHARED_WORK", 0)
    monkeypatch.setattr(refine, "_WORK_PER_CALL", 20_000)
    assert_array_equal(engine.kmeans(rows, 12).centers, alone)


def test_every_one_of_many_small_clusters_is_found():
    data = blobs(9 * np.indices((25, 25)).reshape(2, -1).T, 8).shuffled(0)
    assert centroid_index(engine.kmeans(data.rows, data.k).centers, data.centers) == 0


@pytest.mark.parametrize("number", range(3))
def test_a_search_is_close_only_where_no_clusters_stand_out(number):
    random = np.random.default_rng(number)
    overlapping, even = blobs(3 * np.eye(3, 8), 1000).rows, random.random((3000, 2))
    for rows, k, expected in ((overlapping, 3, False), (even, 30, True)):
        search = StartSearch(rows, np.ones(len(rows)), random)
        search.best(k)
        assert search.was_close(k) == expected
