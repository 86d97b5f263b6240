import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from softedge_engine import InvalidInput, TooLarge, accuracy


def test_clusters_are_matched_to_classes_one_to_one():
    renamed, split = accuracy([1, 1, 0, 0], [0, 0, 1, 1]), accuracy([0, 1, 2, 3], [0, 0, 1, 1])
    assert (renamed.accuracy, renamed.mapping, renamed.confusion.tolist()) == (1, {0: 1, 1: 0}, [[0, 2], [2, 0]])
    assert (split.accuracy, split.purity) == (0.5, 1)


def test_a_flagged_row_is_wrong_unless_it_is_a_true_outlier():
    result = accuracy([0, 0, 1, -1], [0, 0, 1, 1])
    assert (result.accuracy, result.accuracy_kept, result.excluded) == (0.75, 1, 1)
    assert accuracy([0, 0, 1, -1], [0, 0, 1, -1]).accuracy == 1


def test_no_cluster_is_matched_to_the_true_outliers():
    assert accuracy([0, 0, 1, 1], [5, 5, -1, -1]).accuracy == 0.5
    assert accuracy([0, 0], [-1, -1]).mapping == {}


def test_with_every_row_flagged_only_accuracy_has_a_value():
    result = accuracy([-1, -1], [-1, 0])
    assert (result.accuracy, result.accuracy_kept, result.ari, result.excluded) == (0.5, None, None, 2)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([-7, 0, 1, 2, 10**15])), min_size=1, max_size=40))
def test_equals_scikit_learn_and_scipy(pairs):
    labels, truth = np.array(pairs).T
    result, table = accuracy(labels, truth), contingency_matrix(truth, labels)
    assert result.confusion.tolist() == table.tolist()
    assert result.accuracy == table[linear_sum_assignment(table, maximize=True)].sum() / len(pairs)
    assert result.accuracy == np.mean([result.mapping.get(label) == wanted for label, wanted in pairs])
    assert len(set(result.mapping.values())) == len(result.mapping)
    assert result.purity == table.max(axis=0).sum() / len(pairs)
    assert result.ari == pytest.approx(adjusted_rand_score(truth, labels))
    assert result.nmi == pytest.approx(normalized_mutual_info_score(truth, labels), abs=1e-12)


def test_a_hundred_thousand_clusters_need_no_dense_table():
    truth = np.arange(400_000) // 4
    result = accuracy(np.roll(truth, 1), truth)
    assert (result.accuracy, result.confusion) == (0.75, None)
    assert result.ari == pytest.approx(0.5, abs=1e-4)
    assert [warning.code for warning in result.warnings] == ["confusion_too_large"]
    assert accuracy(np.arange(400_000), truth).accuracy == 0.25


def test_a_huge_matching_with_no_agreement_is_refused():
    with pytest.raises(TooLarge, match="limit"):
        accuracy(*np.random.default_rng(0).integers(10_000, size=(2, 100_000)))


def test_lengths_must_agree():
    with pytest.raises(InvalidInput, match="truth has 3 entries"):
        accuracy([0, 1], [0, 1, 1])
