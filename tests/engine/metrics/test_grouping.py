import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softedge_engine import group

CASES = {"count": st.integers(1, 3000), "k": st.integers(1, 200)}


def drawn(count, k):
    """Some rows are left out by their label, and some by their weight."""
    random = np.random.default_rng(count)
    labels = np.append(random.integers(-1, k, count), 5000)
    weights = np.append(random.uniform(0.1, 2, count) * (random.random(count) > 0.1), 1)
    members = [np.flatnonzero((labels == label) & (weights > 0)) for label in np.unique(labels[labels >= 0])]
    return group(labels, weights), [rows for rows in members if len(rows)]


@given(**CASES)
def test_totals_and_order_equal_their_definitions(count, k):
    grouping, members = drawn(count, k)
    values = np.random.default_rng(k).normal(size=count + 1)
    values[~grouping.kept] = np.nan
    expected = [grouping.weights[rows] @ values[rows] for rows in members]
    np.testing.assert_allclose(grouping.totals(values), expected, atol=1e-10)
    np.testing.assert_array_equal(grouping.order(), np.concatenate(members))


@given(size=st.integers(1, 4000), **CASES)
def test_a_sample_takes_the_first_of_each_cluster_in_a_shuffle(size, count, k):
    grouping, members = drawn(count, k)
    sample, shuffle = grouping.sample(size, seed=3), np.random.default_rng(3).permutation(count + 1)
    sizes = np.array([len(rows) for rows in members])
    least = np.minimum(sizes, 2)
    assert len(sample) == np.clip(size, least.sum(), sizes.sum())
    assert (np.diff(sample) > 0).all()
    share = (len(sample) - least.sum()) / max((sizes - least).sum(), 1)
    for rows, quota in zip(members, least + share * (sizes - least), strict=True):
        taken = np.intersect1d(sample, rows)
        assert abs(len(taken) - quota) < 1 + 1e-9
        assert set(taken) == set(shuffle[np.isin(shuffle, rows)][: len(taken)])


@pytest.mark.parametrize("dtype", ["float16", ">f8", "int32"])
def test_weights_may_have_any_type(dtype):
    assert group([0, 1, 1], np.array([1, 2, 3], dtype)).masses.tolist() == [1, 5]


@pytest.mark.parametrize("count", [1, 5])
def test_totals_need_a_value_for_each_row(count):
    with pytest.raises(ValueError, match=f"size {count}"):
        group([0, 1, 1], np.ones(3)).totals(np.ones(count))
