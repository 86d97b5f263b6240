import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softedge_engine.arrays import frozen
from softedge_engine.data.robust import dominant_column, median_row, typical_distance
from softedge_engine.data.sampling import glance
from softedge_engine.parallel.blocks import LocalBlocks


def lower_median(values):
    return np.sort(values, axis=0)[(len(values) - 1) // 2]


@given(count=st.integers(1, 90), features=st.integers(1, 5), step=st.integers(1, 4), digits=st.sampled_from([0, 9]))
def test_they_equal_the_obvious_ones(count, features, step, digits):
    rows = frozen(np.random.default_rng(count).normal(size=(count, features)).round(digits))
    np.testing.assert_array_equal(median_row(rows, step), lower_median(rows[::step]))
    distances = np.linalg.norm(rows - lower_median(rows), axis=1)
    assert typical_distance(rows) == pytest.approx(lower_median(distances[distances > 0]) if distances.any() else 1)


@pytest.mark.parametrize(("factors", "column"), [([1, 1, 1], -1), ([1, 30, 1], 1), ([1, 5, 1], -1), ([0, 0, 9], -1)])
def test_a_column_dominates_others_that_vary(factors, column):
    rows = np.random.default_rng(0).normal(size=(200, 3)) * factors + 1e6
    assert dominant_column(frozen(rows), np.ones(3)) == column


@pytest.mark.parametrize("period", [2, 3, 7, 24, 40])
def test_a_glance_sees_every_phase_of_periodic_rows(period):
    rows = (np.arange(256.0 * period * 5) % period)[:, None]
    assert len(np.unique(glance(LocalBlocks.of(rows)))) >= 0.95 * period
