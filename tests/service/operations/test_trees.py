import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from tests.service.operations.samples import customers, groups, same_partition

MERGE = "/cluster/agglomerative"
DISTANCES = [[0, 1, 4], [1, 0, 3], [4, 3, 0]]


def heights(reply):
    return [merge[2] for merge in reply["linkage_matrix"]]


@pytest.mark.parametrize("linkage", ["single", "complete", "average", "weighted", "centroid", "median", "ward"])
def test_trees_equal_scipy(api, linkage):
    rows = groups()[0]
    reply, expected = api(MERGE, data=rows, linkage=linkage, cophenetic=True), hierarchy.linkage(rows, linkage)
    correlation, joins = hierarchy.cophenet(expected, pdist(rows))
    assert_allclose(hierarchy.cophenet(np.array(reply["linkage_matrix"])), joins)
    assert reply["cophenetic_correlation"] == pytest.approx(correlation)
    assert "labels" not in reply


def test_a_cut_under_an_inversion(api):
    reply = api(MERGE, data=[[-1, 0], [1, 0], [0, 1.8]], linkage="centroid", k=2)
    assert heights(reply) == pytest.approx([2, 1.8])
    assert same_partition(reply["labels"], [0, 0, 1])


def test_a_cut_under_ties_gives_exactly_k(api):
    assert len(set(api(MERGE, data=[0, 1, 2, 3], linkage="single", k=2)["labels"])) == 2
    assert api(MERGE, data=[0, 2, 7], linkage="single", k=3)["sizes"] == [1, 1, 1]


def test_a_deep_tree_and_its_dendrogram(api):
    merges = api(MERGE, data=np.arange(3000) ** 2, linkage="single")["linkage_matrix"]
    assert len(merges) == 2999
    drawing = api.send("/plot/dendrogram", linkage_matrix=merges, accept="image/svg+xml")
    assert drawing.status_code == 200
    assert drawing.text.count("<path") < 500


def test_distances_declared_and_not(api):
    assert heights(api(MERGE, data=DISTANCES, linkage="single", metric="precomputed")) == [1, 3]
    assert "looks_like_distances" in api.warnings(MERGE, data=DISTANCES, linkage="single")


def test_the_default_linkage_follows_the_metric(api):
    assert api(MERGE, data=DISTANCES)["parameters"]["linkage"] == "ward"
    assert api(MERGE, data=DISTANCES, metric="manhattan")["parameters"]["linkage"] == "average"


def test_a_later_cut_equals_a_cut_with_the_fit(api):
    rows, truth = groups()
    for where in ({"k": 3}, {"height": 30}):
        fitted = api(MERGE, data=rows, **where)
        again = api("/hierarchy/cut", linkage_matrix=fitted["linkage_matrix"], **where)
        assert (again["labels"], again["sizes"], again["k"]) == (fitted["labels"], fitted["sizes"], 3)
        assert same_partition(again["labels"], truth)


def test_the_tree_of_one_row(api):
    assert api("/hierarchy/cut", linkage_matrix=api(MERGE, data=[5])["linkage_matrix"], k=1)["labels"] == [0]


def test_a_matrix_that_is_no_tree(api):
    problem = api.refused("/hierarchy/cut", linkage_matrix=[[0, 1, 1, 2], [0, 9, 2, 3]], k=2)
    assert (problem["field"], problem["row"]) == ("linkage_matrix", 1)


def test_diana_on_iris(api):
    reply = api("/cluster/divisive", dataset="iris", scale="none", k=3)
    assert heights(reply)[:-5:-1] == pytest.approx([7.0851958, 4.7127487, 2.9291637, 2.6532998])
    assert sorted(reply["sizes"]) == [37, 53, 60]
    assert reply["divisive_coefficient"] == pytest.approx(0.953798)


@pytest.mark.parametrize("k", [3, "auto"])
def test_bisecting_ends_at_k_leaves(api, k):
    rows, truth = groups()
    reply = api("/cluster/divisive", data=rows, k=k, method="bisecting")
    assert same_partition(reply["labels"], truth)
    assert len(reply["cluster_tree"]) == 2
    assert "linkage_matrix" not in reply


def test_k_is_chosen_for_precomputed_distances(api):
    rows, truth = groups()
    distances = np.abs(rows[:, None] - rows).sum(axis=2)
    assert same_partition(api(MERGE, data=distances, metric="precomputed", k="auto")["labels"], truth)


def test_the_tree_of_a_table(api):
    records, _ = customers()
    reply = api(MERGE, data=records, k=3, missing="drop")
    assert [row for row, label in enumerate(reply["labels"]) if label is None] == [3, 7]
    assert len(reply["linkage_matrix"]) == len(records) - 3
    assert [profile["size"] for profile in reply["profiles"]] == reply["sizes"] == [18, 20, 20]


def test_only_bisecting_takes_weights(api):
    given = {"data": [0, 1, None, 10, 11], "missing": "drop", "k": 2, "weights": [3, 1, 5, 1, 1]}
    assert_allclose(sorted(api("/cluster/divisive", method="bisecting", **given)["centers"]), [[0.25], [10.5]])
    for path in (MERGE, "/cluster/divisive"):
        assert "bisecting" in api.refused(path, **given)["detail"]
