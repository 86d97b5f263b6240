from itertools import combinations
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform

from softedge_engine import InvalidInput, prepare
from softedge_engine.neighbors import kdtree
from softedge_engine.trees import Linkage, agglomerative, memory, ward_rounds, with_cut

LINKAGES = tuple(linkage for linkage in get_args(Linkage) if linkage != "genie")
SEARCHED = ("single", "centroid", "median", "ward")
ANY_METRIC = ("single", "complete", "average", "weighted")


@pytest.fixture(params=get_args(memory.Way))
def each_way(request, monkeypatch):
    monkeypatch.setattr(
        memory,
        "way_to_link",
        lambda _count, _features, linkage, _metric: request.param if linkage in SEARCHED else "matrix",
    )
    monkeypatch.setattr(ward_rounds, "_LEAST_VALUES", 100)
    monkeypatch.setattr(kdtree, "_TASK_ROWS", 200)


def groups(count, features):
    random = np.random.default_rng(count)
    return random.normal(size=(count, features)) + 5 * random.normal(size=(6, features))[random.integers(6, size=count)]


def assert_same_tree(matrix, expected):
    np.testing.assert_array_equal(matrix[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(matrix[:, 2], expected[:, 2], rtol=1e-9, atol=1e-14)


def assert_each_merge_is_a_cheapest(rows, matrix, linkage):
    """Replay the tree against the definitions, which leave ties open. Shares halve at each merge."""
    clusters = {row: np.eye(len(rows))[row] for row in range(len(rows))}
    distances = cdist(rows, rows)

    def cost(first, second):
        block = distances[np.ix_(first > 0, second > 0)]
        a, b = block.shape
        between_means = np.linalg.norm(rows[first > 0].mean(axis=0) - rows[second > 0].mean(axis=0))
        return {
            "single": block.min,
            "complete": block.max,
            "average": block.mean,
            "weighted": lambda: first @ distances @ second,
            "centroid": lambda: between_means,
            "median": lambda: np.linalg.norm((first - second) @ rows),
            "ward": lambda: np.sqrt(2 * a * b / (a + b)) * between_means,
        }[linkage]()

    for node, (left, right, height, size) in enumerate(matrix, len(rows)):
        assert height == pytest.approx(min(cost(*pair) for pair in combinations(clusters.values(), 2)), abs=1e-7)
        assert height == pytest.approx(cost(clusters[left], clusters[right]), abs=1e-7)
        clusters[node] = (clusters.pop(left) + clusters.pop(right)) / 2
        assert size == np.count_nonzero(clusters[node])


@pytest.mark.usefixtures("each_way")
@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("shape", [(2, 1), (33, 2), (64, 1), (700, 3), (1201, 9), (301, 70)])
def test_euclidean_trees_equal_scipy(linkage, shape):
    rows = groups(*shape)
    assert_same_tree(agglomerative(rows, linkage=linkage).linkage_matrix, hierarchy.linkage(rows, linkage))


@pytest.mark.usefixtures("each_way")
@pytest.mark.parametrize("linkage", ANY_METRIC)
@pytest.mark.parametrize(("metric", "name"), [("cosine", "cosine"), ("manhattan", "cityblock")])
def test_other_metrics_equal_scipy(linkage, metric, name):
    rows = groups(403, 5)
    tree = agglomerative(rows, linkage=linkage, metric=metric, cophenetic=True)
    expected = hierarchy.linkage(rows, linkage, name)
    assert_same_tree(tree.linkage_matrix, expected)
    assert tree.cophenetic_correlation == pytest.approx(hierarchy.cophenet(expected, pdist(rows, name))[0])


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_precomputed_distances_equal_scipy(linkage, dtype):
    pairs = pdist(groups(290, 4)).astype(dtype)
    tree = agglomerative(squareform(pairs), 3, linkage=linkage, metric="precomputed", cophenetic=True)
    expected = hierarchy.linkage(pairs, linkage)
    np.testing.assert_allclose(hierarchy.cophenet(tree.linkage_matrix), hierarchy.cophenet(expected), rtol=1e-9)
    assert tree.cophenetic_correlation == pytest.approx(hierarchy.cophenet(expected, pairs.astype(float))[0])
    assert (tree.k, tree.sizes.sum(), tree.centers, tree.sse) == (3, 290, None, None)


@pytest.mark.usefixtures("each_way")
@pytest.mark.parametrize("linkage", LINKAGES)
@given(arrays(float, st.tuples(st.integers(2, 9), st.integers(1, 3)), elements=st.integers(0, 3), fill=st.nothing()))
def test_ties_and_repeats_give_a_valid_tree(linkage, rows):
    matrix = agglomerative(rows, linkage=linkage).linkage_matrix
    assert hierarchy.is_valid_linkage(matrix)
    assert linkage in ("centroid", "median") or hierarchy.is_monotonic(matrix)
    assert_each_merge_is_a_cheapest(rows, matrix, linkage)


@pytest.mark.usefixtures("each_way")
@pytest.mark.parametrize("linkage", SEARCHED)
@pytest.mark.parametrize("values", [1, 3, 25])
def test_ties_across_many_leaves_merge_a_cheapest_pair(linkage, values):
    rows = np.random.default_rng(0).integers(values, size=(450, 2)).astype(float)
    matrix = agglomerative(rows, linkage=linkage).linkage_matrix
    if linkage == "single":
        np.testing.assert_allclose(hierarchy.cophenet(matrix), hierarchy.cophenet(hierarchy.single(rows)))
        return
    clusters = {row: np.append(values, 1) for row, values in enumerate(rows)}
    for node, (left, right, height, _) in enumerate(matrix, len(rows)):
        table = np.array([clusters.pop(left), clusters.pop(right), *clusters.values()])
        costs = pdist(table[:, :2])
        if linkage == "ward":
            costs /= np.sqrt(squareform(0.5 / table[:, 2:] + 0.5 / table[:, 2], checks=False))
        assert (costs[0], costs.min()) == pytest.approx((height, height), abs=1e-9)
        center = np.average(table[:2, :2], axis=0, weights=None if linkage == "median" else table[:2, 2])
        clusters[node] = np.append(center, table[:2, 2].sum())


@pytest.mark.usefixtures("each_way")
def test_an_inversion_keeps_its_order_and_its_cut():
    tree = agglomerative([[-1, 0], [1, 0], [0, 1.8]], 2, linkage="centroid")
    assert tree.linkage_matrix[:, 2] == pytest.approx([2, 1.8])
    assert tree.labels.tolist() == [0, 0, 1]


def test_a_cut_by_k_gives_exactly_k_under_ties():
    assert agglomerative([0, 1, 2, 3], 2, linkage="single").k == 2
    assert agglomerative([0, 2, 7], 3, linkage="single").labels.tolist() == [0, 1, 2]


@pytest.mark.usefixtures("each_way")
@pytest.mark.parametrize("linkage", SEARCHED)
def test_the_square_numbers_need_no_recursion(linkage):
    rows = np.arange(3000.0)[:, None] ** 2
    tree = agglomerative(rows, 5, linkage=linkage)
    assert tree.linkage_matrix.shape == (2999, 4)
    np.testing.assert_allclose(tree.linkage_matrix[:, 2], hierarchy.linkage(rows, linkage)[:, 2])


def test_distances_are_used_when_declared_and_noticed_when_not():
    square = [[0, 1, 4], [1, 0, 3], [4, 3, 0]]
    declared = agglomerative(square, linkage="single", metric="precomputed")
    assert (declared.linkage_matrix[:, 2].tolist(), declared.warnings) == ([1, 3], ())
    assert [notice.code for notice in agglomerative(square, linkage="single").warnings] == ["looks_like_distances"]
    assert agglomerative([[0, 1, 4], [2, 0, 3], [4, 3, 0]]).warnings == ()


@pytest.mark.parametrize(
    ("cell", "value", "words"),
    [((7, 280), 50, "differs"), ((3, 5), -1, "negative"), ((270, 270), 1, "itself"), ((299, 1), np.nan, "finite")],
)
def test_a_faulty_distance_is_named(cell, value, words):
    square = squareform(pdist(groups(300, 2)))
    square[cell] = value
    with pytest.raises(InvalidInput, match=words) as caught:
        agglomerative(square, metric="precomputed")
    assert (caught.value.row, caught.value.column) == cell


def test_rounding_in_distances_is_no_fault():
    square = [[1e-9, -1e-9, 2], [0, 0, 3], [2 + 1e-7, 3, 0]]
    assert agglomerative(square, linkage="single", metric="precomputed").linkage_matrix[:, 2].tolist() == [0, 2]


def test_a_cut_has_sizes_centres_in_the_data_units_and_sse():
    rows = groups(200, 3) * [1, 100, 0.01] + 1e4
    tree = agglomerative(rows, 4, scale="standard")
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    assert_same_tree(tree.linkage_matrix, hierarchy.ward(scaled))
    masks = [tree.labels == label for label in range(4)]
    assert tree.sizes.tolist() == [mask.sum() for mask in masks]
    np.testing.assert_allclose(tree.centers, [rows[mask].mean(axis=0) for mask in masks])
    assert tree.sse == pytest.approx(sum(scaled[mask].var(axis=0).sum() * mask.sum() for mask in masks))
    assert tree.parameters == {"linkage": "ward", "metric": "euclidean", "scale": "standard", "k": 4, "height": None}


def test_a_tree_can_be_cut_again():
    points = prepare(groups(100, 2))
    again, direct = with_cut(agglomerative(points, 2), points, height=6), agglomerative(points, height=6)
    assert (again.labels.tolist(), again.sse, again.parameters) == (
        direct.labels.tolist(),
        direct.sse,
        direct.parameters,
    )
    with pytest.raises(InvalidInput, match="these rows"):
        with_cut(again, [1, 2, 3], 2)


def test_cosine_splits_by_direction_with_average_linkage():
    tree = agglomerative([[1, 0], [50, 0], [0, 1], [0, 50]], 2, metric="cosine")
    assert (tree.labels.tolist(), tree.parameters["linkage"]) == ([0, 0, 1, 1], "average")
    np.testing.assert_allclose(tree.centers, np.eye(2))


@pytest.mark.usefixtures("each_way")
@pytest.mark.parametrize("linkage", LINKAGES)
def test_degenerate_rows(linkage):
    for rows in ([7], [7, 7, 7]):
        tree = agglomerative(rows, 1, linkage=linkage, cophenetic=True)
        assert (tree.centers.tolist(), tree.sse, tree.cophenetic_correlation) == ([[7]], 0, None)
    far = agglomerative(np.array([0, 1, 10, 11]) + 1e10, 2, linkage=linkage)
    assert (far.labels.tolist(), far.sse) == ([0, 0, 1, 1], 1)


def test_one_dominant_column_is_noticed_unless_scaled():
    rows = groups(50, 3) * [1, 1e4, 1]
    assert [notice.code for notice in agglomerative(rows).warnings] == ["uneven_scales"]
    assert agglomerative(rows, scale="standard").warnings == ()


def test_float32_rows_give_the_tree_of_their_exact_values():
    rows = groups(500, 3).astype(np.float32)
    assert_same_tree(agglomerative(rows).linkage_matrix, hierarchy.ward(rows.astype(float)))


def test_equal_distances_have_no_cophenetic_correlation():
    assert agglomerative(np.eye(5), linkage="centroid", cophenetic=True).cophenetic_correlation is None


@pytest.mark.parametrize(
    ("rows", "options", "field"),
    [
        ([4, 4, 4, 9, 9], {"k": 3}, "k"),
        ([[0, 0], [0, 0]], {"k": 2, "metric": "precomputed"}, "k"),
        *(([1, 2, 3], {"k": k}, "k") for k in (0, -1, 2.5, True, 4)),
        ([1, 2, 3], {"k": 2, "height": 1}, "height"),
        ([1, 2, 3], {"linkage": "nearest"}, "linkage"),
        ([1, 2, 3], {"linkage": "ward", "metric": "manhattan"}, "linkage"),
        ([1, 2, 3], {"linkage": "centroid", "metric": "cosine"}, "linkage"),
        ([1, 2, 3], {"metric": "hamming"}, "metric"),
        ([1, 2, 3], {"weights": [1, 2, 1]}, "weights"),
        ([1, 2, 3], {"metric": "precomputed"}, "data"),
        ([[0, 1], [1, 0]], {"metric": "precomputed", "scale": "standard"}, "scale"),
        ([[0, 1], [1, 0]], {"metric": "precomputed", "weights": [1, 2]}, "weights"),
        ([[2, 1], [0, 0]], {"metric": "cosine"}, "data"),
        ([], {}, "data"),
    ],
)
def test_bad_input_names_its_field(rows, options, field):
    with pytest.raises(InvalidInput) as caught:
        agglomerative(rows, **options)
    assert caught.value.field == field


@pytest.mark.usefixtures("each_way")
@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("kinds", [1, 2, 300])
def test_repeated_rows_count_as_often_as_they_occur(linkage, kinds):
    rows = groups(kinds, 3)[np.random.default_rng(0).integers(kinds, size=900)]
    found, expected = agglomerative(rows, linkage=linkage).linkage_matrix, hierarchy.linkage(rows, linkage)
    np.testing.assert_allclose(hierarchy.cophenet(found), hierarchy.cophenet(expected), rtol=1e-9)


@pytest.mark.parametrize("linkage", SEARCHED)
def test_100_000_indicator_rows_split_by_category(linkage):
    categories = np.arange(100_000) % 30
    tree = agglomerative(np.eye(30)[categories], height=0, linkage=linkage)
    np.testing.assert_array_equal(tree.labels, categories)
