import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from softedge_engine import InvalidInput, prepare
from softedge_engine.data.unique import distinct

ROWS = np.random.default_rng(0).lognormal(size=(50_001, 3)) + 1e6


@pytest.mark.parametrize(
    ("scale", "scaler"), [("standard", StandardScaler), ("robust", RobustScaler), ("minmax", MinMaxScaler)]
)
def test_scaling_equals_scikit_learn_on_the_rows_kept(scale, scaler):
    left_out = ROWS[:, 0] > 1e6 + 3
    points = prepare(ROWS, scale=scale).without(left_out)
    assert_allclose(points.to_array(), scaler().fit(ROWS[~left_out]).transform(ROWS), atol=1e-7)
    assert_allclose(points.space.restore(points.take(np.array([50_000, 3]))), ROWS[[50_000, 3]])
    assert not left_out[points.sample(500).positions].any()


@pytest.mark.parametrize("scale", ["standard", "robust", "minmax"])
def test_a_column_that_differs_only_by_rounding_is_constant(scale):
    assert np.abs(prepare([0.3, 0.1 + 0.2, 0.3], scale=scale).to_array()).max() < 1e-15


def test_only_the_chosen_columns_are_scaled_and_then_all_are_weighted():
    options = {"scaled_columns": np.array([True, False]), "column_weights": np.array([1, 0.5])}
    assert_array_equal(np.ptp(prepare([[0, 0], [8, 8]], scale="standard", **options).to_array(), axis=0), [2, 4])


def test_the_first_bad_cell_is_named_whichever_thread_meets_it():
    rows = np.full((100_000, 8), np.nan)
    for _ in range(50):
        with pytest.raises(InvalidInput, match="Row 0, column 0"):
            prepare(rows)


def test_distinct_equals_numpy():
    rows = np.random.default_rng(0).integers(-2, 3, (5000, 4)) * -0.5
    first, kind = distinct(rows)
    assert_array_equal(first, np.sort(np.unique(rows + 0, axis=0, return_index=True)[1]))
    assert_array_equal(rows[first][kind], rows)


def test_a_sparse_matrix_is_refused_as_such():
    with pytest.raises(InvalidInput, match="data is a sparse matrix"):
        prepare(csr_array(np.eye(3)))
