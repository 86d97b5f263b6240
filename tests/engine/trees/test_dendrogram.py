import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from softedge_engine import InvalidInput
from softedge_engine.trees.dendrogram import cut, leaf_order

TREE = [[0, 1, 1, 2], [2, 3, 2, 2], [4, 5, 9, 4]]


def by_first_row(labels):
    numbers = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


@given(count=st.integers(2, 60), linkage=st.sampled_from(["single", "ward", "centroid", "median"]))
def test_cuts_and_leaves_equal_the_obvious_ones(count, linkage):
    matrix = hierarchy.linkage(np.random.default_rng(count).normal(size=(count, 6)), linkage)
    for height in (0, *matrix[:, 2], 1e9):
        assert cut(matrix, height=height).tolist() == by_first_row(hierarchy.fcluster(matrix, height, "distance"))
    nodes = np.arange(count)
    for step, merge in enumerate(matrix):
        assert cut(matrix, count - step).tolist() == by_first_row(nodes)
        nodes[np.isin(nodes, merge[:2])] = count + step
    assert not cut(matrix, 1).any()
    np.testing.assert_array_equal(leaf_order(matrix)[0], hierarchy.leaves_list(matrix))


def test_the_tree_of_one_row_is_empty():
    assert cut([], 1).tolist() == cut(np.empty((0, 4)), height=3).tolist() == [0]


@pytest.mark.parametrize(
    ("cell", "value"),
    [((0, 0), -1), ((0, 1), 4), ((1, 0), 2.5), ((1, 1), 0), ((2, 1), 1e300), ((1, 2), np.nan), ((2, 3), 3)],
)
def test_a_faulty_cell_is_named(cell, value):
    matrix = np.array(TREE, float)
    matrix[cell] = value
    with pytest.raises(InvalidInput) as caught:
        cut(matrix, 2)
    assert (caught.value.field, caught.value.row, caught.value.column) == ("linkage_matrix", *cell)


@pytest.mark.parametrize("matrix", [[[0, 1, 1]], [0, 1, 1, 2], [[0, 1, 1, 2], [2]], "tree", np.float64(3)])
def test_other_shapes_are_refused(matrix):
    with pytest.raises(InvalidInput, match="linkage_matrix"):
        cut(matrix, 1)


@pytest.mark.parametrize(
    "options", [{}, {"k": 0}, {"k": 5}, {"k": 2, "height": 1}, {"height": -1}, {"height": np.nan}, {"height": True}]
)
def test_a_cut_needs_one_sound_place(options):
    with pytest.raises(InvalidInput):
        cut(TREE, **options)
