import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from softedge_engine.neighbors.ball_search import Reference
from softedge_engine.simd.tiles import plain_view


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@given(
    count=st.sampled_from([12, 100, 1500]),
    asked=st.sampled_from([1, 5, 700]),
    features=st.sampled_from([1, 2, 5, 20]),
    cells=st.sampled_from([1, 3, 9]),
    rank=st.integers(2, 11),
    whole=st.booleans(),
    exhaustive=st.booleans(),
)
def test_a_survey_equals_all_distances_sorted(dtype, count, asked, features, cells, rank, whole, exhaustive):
    random = np.random.default_rng([count, asked, features])
    values = random.standard_t(3, size=(count + asked + cells, features)) * 3
    rows, queries, anchors = np.split((values.round() if whole else values).astype(dtype), [count, count + asked])
    reference = Reference.around(anchors, rows, exhaustive)
    found, homes = reference.survey(plain_view(queries), rank, 0.0)

    distances = cdist(queries, reference.rows)
    sizes = np.diff(reference.edges)
    elsewhere = np.repeat(np.arange(cells), sizes) != homes[:, None]
    searched = np.where(elsewhere & (sizes[homes, None] >= rank) & (not exhaustive), np.inf, distances)
    ranked = np.sort(searched)
    assert_allclose(found, np.where(ranked[:, 0] > 0, ranked[:, rank - 2], ranked[:, rank - 1]), rtol=1e-5)
    if exhaustive and whole:
        counts = (distances <= 3).sum(axis=1) + (distances.min(axis=1) > 0)
        assert_array_equal(reference.survey(plain_view(queries), 0, 3.0)[0], counts)
