import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from softedge_engine import InvalidInput
from softedge_engine.trees import cut, divisive


def textbook_diana(distances):
    """For each pair, the diameter of the last cluster that held both."""
    heights, waiting = np.zeros_like(distances), [list(range(len(distances)))]
    while waiting:
        rest, splinter = waiting.pop(), []
        diameter = distances[np.ix_(rest, rest)].max()
        while len(rest) > 1:
            gains = distances[np.ix_(rest, rest)].sum(axis=1) / (len(rest) - 1)
            gains -= distances[np.ix_(rest, splinter)].sum(axis=1) / max(len(splinter), 1)
            if splinter and gains.max() <= 1e-13 * diameter:
                break
            splinter.append(rest.pop(np.argmax(gains >= gains.max() - 1e-13 * diameter)))
        if splinter:
            heights[np.ix_(rest, splinter)] = heights[np.ix_(splinter, rest)] = diameter
            waiting += [rest, sorted(splinter)]
    return squareform(heights)


def test_iris_equals_r():
    tree = divisive(load_iris().data, 3)
    assert tree.linkage_matrix[:-5:-1, 2] == pytest.approx([7.0851958, 4.7127487, 2.9291637, 2.6532998])
    assert tree.sizes.tolist() == [53, 60, 37]
    assert tree.divisive_coefficient == pytest.approx(0.953798)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "precomputed"])
@pytest.mark.parametrize("tails", [1, 30])
def test_diana_equals_the_textbook(metric, tails):
    rows = np.random.default_rng(tails).standard_t(tails, size=(260, 4))
    distances = cdist(rows, rows, {"manhattan": "cityblock", "precomputed": "chebyshev"}.get(metric, metric))
    tree = divisive(distances if metric == "precomputed" else rows, metric=metric, cophenetic=True)
    expected = textbook_diana(distances)
    np.testing.assert_allclose(hierarchy.cophenet(tree.linkage_matrix), expected, atol=1e-14)
    assert tree.cophenetic_correlation == pytest.approx(
        np.corrcoef(expected, squareform(distances, checks=False))[0, 1]
    )


@given(arrays(float, st.tuples(st.integers(2, 25), st.integers(1, 3)), elements=st.integers(0, 3), fill=st.nothing()))
def test_under_ties_and_repeats_the_earliest_row_moves(rows):
    matrix = divisive(rows).linkage_matrix
    assert hierarchy.is_valid_linkage(matrix)
    assert hierarchy.is_monotonic(matrix)
    np.testing.assert_allclose(hierarchy.cophenet(matrix), textbook_diana(cdist(rows, rows)))


def test_a_huge_value_costs_the_other_rows_no_digits():
    rows = np.random.default_rng(0).normal(size=(120, 2))
    rows[5] = 1e17
    np.testing.assert_allclose(hierarchy.cophenet(divisive(rows).linkage_matrix), textbook_diana(cdist(rows, rows)))


@pytest.mark.parametrize("method", ["diana", "bisecting"])
def test_degenerate_rows(method):
    for rows in ([7], [7, 7, 7]):
        tree = divisive(rows, 1, method=method)
        assert (tree.centers.tolist(), tree.sse, tree.divisive_coefficient) == ([[7]], 0, None)
    assert divisive(np.array([0, 1, 10, 11]) + 1e10, 2, method=method).sse == 1
    assert divisive([0.1, 0.1, 0.1, 0.7, 0.7, 0.7, 0, 1e-9], 4, method=method).k == 4
    with pytest.raises(InvalidInput, match="only 2 distinct rows"):
        divisive([4, 4, 4, 9, 9], 3, method=method)


def test_bisecting_records_each_split_at_its_sse():
    tree = divisive([100, 0, 1, 10, 11, 104], 4, method="bisecting")
    assert (tree.labels.tolist(), tree.sse, tree.linkage_matrix) == ([0, 1, 1, 2, 2, 3], 1, None)
    whole = np.var([100, 0, 1, 10, 11, 104]) * 6
    np.testing.assert_allclose(tree.cluster_tree, [[0, 3, 8, 2], [1, 2, 101, 2], [4, 5, whole, 4]])
    assert tree.centers.ravel().tolist() == [100, 0.5, 10.5, 104]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_bisecting_finds_groups_and_its_tree_holds_every_smaller_k(metric):
    random = np.random.default_rng(0)
    truth = random.integers(7, size=3000)
    rows = 10 * random.normal(size=(7, 12))[truth] + random.normal(size=(3000, 12))
    tree = divisive(rows, 7, method="bisecting", metric=metric)
    assert adjusted_rand_score(truth, tree.labels) == 1
    fewer = divisive(rows, 3, method="bisecting", metric=metric)
    np.testing.assert_array_equal(cut(tree.cluster_tree, 3)[tree.labels], fewer.labels)


def test_bisecting_weights_equal_repeats():
    rows, weights = np.array([0, 1, 5, 6, 20, 23, 900]), [3, 1, 2, 1, 1, 4, 0]
    weighted = divisive(rows, 3, method="bisecting", weights=weights)
    repeated = divisive(rows.repeat(weights), 3, method="bisecting")
    np.testing.assert_allclose(weighted.centers, repeated.centers)
    np.testing.assert_allclose(weighted.cluster_tree, repeated.cluster_tree)
    assert weighted.labels[-1] == weighted.labels[-2]


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({}, "k"),
        ({"height": 1}, "k"),
        ({"k": 2, "cophenetic": True}, "cophenetic"),
        ({"k": 2, "metric": "manhattan"}, "metric"),
        ({"k": 2, "metric": "precomputed"}, "metric"),
        ({"k": 2, "seed": -1}, "seed"),
        ({"k": 2, "method": "halving"}, "method"),
    ],
)
def test_bad_input_names_its_field(options, field):
    with pytest.raises(InvalidInput) as caught:
        divisive([[0, 1], [1, 0]], **{"method": "bisecting", **options})
    assert caught.value.field == field
