import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

from softedge_engine import InvalidInput, TooLarge, set_threads, silhouette, watching
from softedge_engine.metrics import cosine, pairs
from softedge_engine.parallel import blocks

SCIPY_NAMES = {"euclidean": "euclidean", "manhattan": "cityblock", "cosine": "cosine"}
METRICS = pytest.mark.parametrize("metric", SCIPY_NAMES)


def obvious(rows, labels, metric="euclidean"):
    distances = cdist(rows, rows, SCIPY_NAMES[metric])
    np.fill_diagonal(distances, 0)
    result = np.full(len(rows), np.nan)
    for row in np.flatnonzero(labels != -1):
        own = labels == labels[row]
        a = distances[row, own].sum() / max(own.sum() - 1, 1)
        b = min(distances[row, labels == other].mean() for other in set(labels.tolist()) - {labels[row], -1})
        result[row] = (b - a) / max(a, b) if own.sum() > 1 else 0
    return result


def labelled(count, features, k, dtype=np.float64):
    random = np.random.default_rng(count)
    labels = random.integers(k, size=count)
    return (random.normal(size=(k, features))[labels] + random.normal(size=(count, features))).astype(dtype), labels


def test_rows_labelled_minus_one_are_left_out():
    result = silhouette([0, 1, 10, 11, -100, 100], [0, 0, 1, 1, -1, -1])
    assert (result.score, result.excluded) == (pytest.approx(0.899749, abs=1e-6), 2)
    assert np.isnan(result.samples).tolist() == [False] * 4 + [True] * 2


def test_a_row_alone_in_its_cluster_scores_zero():
    result = silhouette([0, 2, 10], [7, 7, 42])
    np.testing.assert_allclose(result.samples, [0.8, 0.75, 0])
    np.testing.assert_allclose(result.per_cluster, [0.775, 0])
    assert (result.clusters.tolist(), result.sizes.tolist()) == ([7, 42], [2, 1])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([3, 3, 3], "at least two"),
        ([3, 3, -1], "at least two"),
        ([-1, -1, -1], "Every row is left out"),
        ([0, 1], "2 entries, but there are 3 rows"),
        ([0, 1, 0.5], "whole numbers"),
    ],
)
def test_unusable_labels_are_refused_with_the_reason(labels, cause):
    with pytest.raises(InvalidInput, match=cause) as caught:
        silhouette([0, 1, 2], labels)
    assert caught.value.field == "labels"


def test_a_sample_holds_every_cluster_and_says_so():
    result = silhouette([0] * 10_000 + [100] * 3, [0] * 10_000 + [1] * 3, sample_size=50)
    assert (result.score, result.per_cluster.tolist(), result.sample_size) == (1, [1, 1], 50)
    assert (np.count_nonzero(~np.isnan(result.samples)), result.excluded) == (50, 0)
    assert [warning.code for warning in result.warnings] == ["sampled"]


@METRICS
def test_a_sample_is_scored_exactly_and_estimates_the_whole(metric):
    rows, labels = labelled(3000, 5, 4)
    labels[::7] = -1
    result = silhouette(rows, labels, sample_size=600, metric=metric)
    used = ~np.isnan(result.samples)
    np.testing.assert_allclose(result.samples[used], obvious(rows[used], labels[used], metric), atol=1e-12)
    assert result.score == pytest.approx(silhouette(rows, labels, metric=metric).score, abs=0.03)
    assert silhouette(rows, labels, sample_size=3000, metric=metric).sample_size is None


@METRICS
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-5)])
@pytest.mark.parametrize("shape", [(150, 4, 3), (1501, 130, 2), (2100, 3, 700)])
def test_equals_scikit_learn(metric, dtype, tolerance, shape):
    rows, labels = labelled(*shape, dtype)
    expected = silhouette_samples(rows.astype(np.float64), labels, metric=metric)
    result = silhouette(rows, labels, metric=metric)
    np.testing.assert_allclose(result.samples, expected, atol=tolerance)
    assert result.score == pytest.approx(expected.mean(), abs=tolerance)


@METRICS
@given(sizes=st.lists(st.sampled_from([1, 2, 3, 31, 63, 64, 65, 128, 200]), min_size=3, max_size=6))
def test_clusters_may_start_and_end_anywhere_in_blocks_and_runs(metric, sizes):
    random = np.random.default_rng(sizes)
    labels = random.permutation(np.repeat(np.arange(len(sizes)) - 1, sizes))
    rows = random.normal(size=(len(labels), 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_ONE_BLOCK_VALUES", 1)
        patch.setattr(pairs, "_MOST_RUN_ROWS", 60)
        patch.setattr(pairs, "_TRAVELLING_VALUES", 500)
        patch.setattr(cosine, "_TASK_WORK", 5000)
        found = silhouette(rows, labels, metric=metric).samples
    np.testing.assert_allclose(found, obvious(rows, labels, metric), atol=1e-9)


@pytest.mark.parametrize("sample_size", [None, 100])
def test_precomputed_distances_equal_the_rows(sample_size):
    rows, labels = labelled(1100, 3, 6)
    result = silhouette(cdist(rows, rows), labels - 1, metric="precomputed", sample_size=sample_size)
    np.testing.assert_allclose(result.samples, silhouette(rows, labels - 1, sample_size=sample_size).samples)


def test_similarities_are_not_taken_for_distances():
    with pytest.raises(InvalidInput, match="distance 0 from itself"):
        silhouette(np.eye(3), [0, 0, 1], metric="precomputed")


@METRICS
def test_weights_equal_repeats(metric):
    rows, labels = labelled(200, 3, 40)
    weights = np.arange(200) % 4
    repeated = silhouette(rows.repeat(weights, axis=0), labels.repeat(weights), metric=metric, scale="standard")
    result = silhouette(rows, labels, weights=weights, metric=metric, scale="standard")
    np.testing.assert_allclose(result.samples.repeat(weights), repeated.samples, atol=1e-9)
    assert result.score == pytest.approx(repeated.score)
    shares = silhouette(rows, labels, weights=np.full(200, 1 / 200), metric=metric)
    assert shares.score == pytest.approx(silhouette(rows, labels, metric=metric).score)


def test_rows_left_out_take_no_part_in_the_scaling():
    rows, labels = labelled(100, 2, 3)
    spoiled = silhouette(np.vstack([rows, [1e9, 0]]), [*labels, -1], scale="standard")
    assert spoiled.score == pytest.approx(silhouette(rows, labels, scale="standard").score)


def test_unit_and_origin_change_nothing():
    rows, labels = labelled(300, 4, 3)
    for moved in (rows + 1e8, rows * 1e-80, rows * 1e80):
        np.testing.assert_allclose(silhouette(moved, labels).samples, obvious(rows, labels), atol=1e-6)


@METRICS
def test_equal_rows_score_zero(metric):
    assert silhouette(np.tile([0.1, 0.7, 0.3], (900, 1)), np.arange(900) % 7 // 5, metric=metric).score == 0


@METRICS
def test_threads_change_no_digit(metric):
    rows, labels = labelled(5000, 30, 7, np.float32)
    results = set()
    for count in (1, 3, None):
        set_threads(count)
        results.add(silhouette(rows, labels, metric=metric).samples.tobytes())
    assert len(results) == 1


@METRICS
def test_memory_is_linear_with_thousands_of_clusters(metric):
    rows, labels = labelled(10_000, 2, 5000)
    silhouette(rows[:50], labels[:50], metric=metric)
    tracemalloc.start()
    silhouette(rows, labels, metric=metric)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_progress_rises_and_the_watcher_can_stop_the_work():
    seen = []

    def watcher(_stage, fraction):
        seen.append(fraction)
        if fraction > 0.01:
            raise TimeoutError

    with pytest.raises(TimeoutError), watching(watcher):
        silhouette(*labelled(100_000, 2, 3))
    assert seen == sorted(seen)
    assert 0.01 < seen[-1] < 0.2


def test_an_absurd_size_is_refused_but_can_be_sampled():
    rows = np.arange(2_500_000, dtype=np.float32)
    with pytest.raises(TooLarge, match="sample_size"):
        silhouette(rows, rows > 1e6)
    assert silhouette(rows, rows > 1e6, sample_size=1000).score == pytest.approx(0.62, abs=0.04)
