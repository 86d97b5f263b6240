import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from softedge_engine.data.points import already_scaled
from softedge_engine.lloyd.medians import medians_step
from softedge_engine.neighbors.nearest import nearest_in_block

COLUMNS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "skewed": lambda random, shape: random.lognormal(0, 6, shape),
    "rounded": lambda random, shape: random.normal(size=shape).round(),
    "mostly zero": lambda random, shape: random.normal(size=shape) * (random.random(shape) < 0.3),
    "sorted": lambda random, shape: np.sort(random.normal(size=shape), axis=0),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kind", COLUMNS)
@given(count=st.sampled_from([4, 9, 70, 3000]), k=st.integers(1, 4), weighted=st.booleans(), seed=st.integers(0, 99))
def test_a_step_gives_numpys_medians_of_repeated_rows(dtype, kind, count, k, weighted, seed):
    random = np.random.default_rng(seed)
    rows = COLUMNS[kind](random, (count, 3)).astype(dtype)
    repeats = np.append(1, random.integers(4, size=count - 1)) if weighted else np.ones(count, int)
    points, centers = already_scaled(rows, repeats / 7), rows[:k].copy()
    labels = np.concatenate([part[0] for part in points.map(nearest_in_block, centers, True)])
    found = medians_step(points, k)(centers)
    assert_array_equal(found[:, -1], np.bincount(labels, repeats, k) > 0)
    for cluster in np.flatnonzero(found[:, -1]):
        members = np.repeat(rows, repeats * (labels == cluster), axis=0).astype(np.float64)
        assert_allclose(found[cluster, :-1], np.median(members, axis=0), rtol=1e-15)
