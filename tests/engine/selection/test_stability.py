import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import softedge_engine as engine
from benchmarks.quality.sets import blobs
from softedge_engine.errors import InvalidInput
from softedge_engine.selection.stability import _best_jaccard

THREE = blobs([[0, 0], [20, 0], [0, 20]], 60).rows


@pytest.mark.parametrize("algorithm", engine.registered())
def test_separated_groups_are_stable(algorithm):
    found = engine.fit(algorithm, THREE, 3, stability=True)
    assert found.stability == (pytest.approx(1, abs=0.02), pytest.approx((1, 1, 1), abs=0.02))
    assert found.labels.tolist() == engine.fit(algorithm, THREE, 3).labels.tolist()


def test_only_the_clusters_that_divide_one_mass_are_unstable():
    rows = blobs([[0, 0, 0, 0, 0], [40, 0, 0, 0, 0]], [600, 40]).rows
    found = engine.kmeans(rows, 4, stability=True)
    overall, per_cluster = found.stability
    assert max(per_cluster[:3]) < 0.85 < per_cluster[3] == 1
    assert np.mean(per_cluster[:3]) < 0.7
    assert overall == pytest.approx(np.average(per_cluster, weights=found.sizes))
    assert engine.kmeans(rows, 4, stability=True).stability == found.stability


def test_outliers_and_rows_of_no_weight_do_not_count():
    rows, weights = np.vstack([THREE, [[500, 500], [10, 0]]]), [1] * 181 + [0]
    found = engine.dbkifcm(rows, "auto", stability=True, weights=weights, scale="standard")
    assert (found.labels[180], found.stability) == (-1, (1, (1, 1, 1)))


def test_a_least_cluster_size_shrinks_with_the_sample():
    assert engine.fit("hdbscan", THREE, min_cluster_size=50, stability=True).stability == (1, (1, 1, 1))


@pytest.mark.parametrize("labels", [[-1] * 4, [0, 0, -2, 1], [0, 0, 1, 10**12]])
def test_labels_must_number_clusters(labels):
    with pytest.raises(InvalidInput, match="from 0"):
        engine.stability([0, 1, 5, 6], labels, lambda some: engine.kmeans(some, 2).labels)


def test_it_is_measured_only_on_request():
    assert engine.kmeans(THREE, 3).stability is None


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 4)), min_size=1))
def test_jaccard_indices_equal_those_of_sets(pairs):
    labels, others = np.array([(0, 0), *pairs]).T
    ours = [set(np.flatnonzero(labels == label)) for label in range(4)]
    theirs = [set(np.flatnonzero((others == label) & (labels >= 0))) for label in range(5)]
    expected = [max(len(one & other) / max(len(one | other), 1) for other in theirs) for one in ours]
    assert _best_jaccard(labels, others, np.ones(len(labels)), 4) == pytest.approx(expected)
