import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris, load_wine

from benchmarks.quality.choosing_k import separated
from benchmarks.quality.sets import blobs
from softedge_engine import CENTER_FITS, DistanceRule, InvalidInput, kmeans, silhouette, sse, watching
from softedge_engine.selection import partitions, trials
from softedge_engine.selection.nested import in_typical_units
from softedge_engine.selection.records import CurvePoint
from softedge_engine.selection.subspace import leading_subspace
from softedge_engine.selection.sweep import choose_cut, choose_k, elbow
from softedge_engine.trees import agglomerative, cut

PAIRS = [0, 1, 10, 11, 20, 21]


def groups(k, features=2, size=40, seed=0):
    """Unit Gaussians at random places, the closest two 8 apart."""
    random = np.random.default_rng([seed, k])
    centers = random.random((k, features))
    return (centers * 8 / pdist(centers).min()).repeat(size, axis=0) + random.normal(size=(k * size, features))


def codes(result):
    return [warning.code for warning in result.warnings]


def test_three_pairs():
    result = elbow(PAIRS, [1, 4])
    assert [point.sse for point in result.curve] == pytest.approx([401.5, 101.5, 1.5, 1])
    assert (result.recommended_k, result.elbow, result.has_clusters, result.warnings) == (3, 3, True, ())
    assert result.curve[0].silhouette is None
    assert "k = 3 has the highest silhouette" in result.reason


@pytest.mark.parametrize("algorithm", [*CENTER_FITS, "agglomerative", "divisive"])
def test_every_algorithm_finds_k(algorithm):
    assert choose_k(PAIRS, algorithm=algorithm).recommended_k == 3
    assert choose_k(groups(5), [2, 8], algorithm=algorithm).recommended_k == 5


def test_the_curve_holds_each_fits_own_scores():
    rows, options = load_iris().data, {"scale": "standard", "weights": 1 + np.arange(150) % 3}
    for point in elbow(rows, [2, 5], seed=3, **options).curve:
        fit = kmeans(rows, point.k, seed=3, **options)
        assert (point.sse, point.silhouette) == pytest.approx((fit.sse, silhouette(rows, fit.labels, **options).score))


@pytest.mark.parametrize(("k", "features"), [(2, 1), (3, 2), (4, 50), (7, 1), (12, 2), (19, 8), (30, 2)])
def test_separated_groups_give_their_number(k, features):
    result = elbow(groups(k, features), [2, min(2 * k + 2, 30)])
    assert (result.recommended_k, result.has_clusters, result.warnings) == (k, True, ())


def test_groups_within_distant_families_are_found():
    result = elbow(np.vstack([groups(3), groups(2) + 1000]))
    assert result.recommended_k == result.elbow == 5
    assert "k = 2 has the highest silhouette" in result.reason


def test_long_clusters_are_not_cut_up():
    rows = np.random.default_rng(0).random((600, 2)) * [10, 0.1] + np.arange(600)[:, None] % 2 * [0, 100]
    assert elbow(rows, [2, 8]).recommended_k == 2


@pytest.mark.parametrize("features", [1, 2])
def test_rounded_values_do_not_each_get_a_cluster(features):
    assert elbow((0.7 * groups(3, features, 600)).round()).recommended_k == 3


def test_a_few_exactly_repeated_rows_each_get_a_cluster():
    assert elbow(np.repeat([0, 5, 100, 200], 50)).recommended_k == 4


def test_wine_has_three_clusters_despite_a_low_silhouette():
    result = elbow(load_wine().data, scale="standard")
    assert (result.recommended_k, result.has_clusters) == (3, True)


@pytest.mark.parametrize("shape", [(300, 1), (1000, 2), (500, 8), (100, 100)])
@pytest.mark.parametrize("distribution", ["uniform", "normal", "lognormal"])
def test_one_mass_of_rows_shows_no_clusters(distribution, shape):
    result = elbow(getattr(np.random.default_rng(0), distribution)(size=shape), [1, 6])
    assert (result.recommended_k, result.elbow, result.has_clusters) == (1, None, False)
    assert codes(result) == ["no_clusters"]


def test_with_no_clusters_k_stays_in_the_range():
    result = choose_k(np.random.default_rng(0).random((500, 2)))
    assert (result.recommended_k, result.has_clusters) == (4, False)


@pytest.mark.parametrize("algorithm", ["dofcm", "dbkifcm"])
@pytest.mark.parametrize("scale", ["none", "standard"])
def test_outliers_change_nothing_for_the_robust_fits(algorithm, scale):
    rows, angles = groups(4, size=100), np.random.default_rng(1).uniform(0, 2 * np.pi, 20)
    far = rows.mean(axis=0) + np.ptp(rows) * np.geomspace(2, 50, 20)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    clean, spoiled = (elbow(data, [2, 8], algorithm=algorithm, scale=scale) for data in (rows, np.vstack([rows, far])))
    assert clean.recommended_k == spoiled.recommended_k == 4
    assert 20 <= spoiled.excluded <= 24
    assert spoiled.curve[2].silhouette == pytest.approx(clean.curve[2].silhouette, abs=0.01)


@pytest.mark.parametrize("metric", ["manhattan", "precomputed"])
def test_cuts_of_one_tree(metric):
    rows = cdist(groups(4, 9), groups(4, 9)) if metric == "precomputed" else groups(4, 9)
    matrix = agglomerative(rows, metric=metric).linkage_matrix
    result = choose_cut(rows, lambda k: cut(matrix, k), metric=metric)
    assert (result.recommended_k, result.has_clusters) == (4, True)
    assert (result.curve[0].sse is None) == (metric == "precomputed")


def test_cosine_groups_by_direction():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(6, 96)).repeat(30, axis=0) + random.normal(size=(180, 96))) * random.random((180, 1))
    result = choose_k(rows.astype(np.float32), metric="cosine")
    assert (result.recommended_k, result.has_clusters) == (6, True)


def test_sampling_is_stated(monkeypatch):
    monkeypatch.setattr(partitions, "SILHOUETTE_ROWS", 500)
    monkeypatch.setattr(trials, "SAMPLE_ROWS", 1500)
    whole, sampled = elbow(groups(3, size=1000), [2, 5]), choose_k(groups(3, size=1000), [2, 5])
    assert (whole.recommended_k, whole.sample_size, codes(whole)) == (3, 500, ["sampled"])
    assert sampled.recommended_k == 3
    assert sum(sampled.candidates[0].sizes) == 3000
    assert "sample of 1,500 of the 3,000 rows" in sampled.warnings[0].message


def test_a_range_ends_with_the_distinct_rows():
    result = elbow([4, 4, 4, 9, 9], [1, 10**12])
    assert ([point.k for point in result.curve], result.recommended_k) == ([1, 2], 2)
    assert codes(result) == ["range_cut_short"]
    assert choose_k([7, 7, 7]).recommended_k == choose_k([7], algorithm="dbkifcm").recommended_k == 1


def test_a_given_outlier_rule_may_leave_too_few_rows_for_the_top_of_the_range():
    rule = DistanceRule(radius=2, min_neighbors=2)
    result = choose_k([0, 1, 10, 11, 500, 900], algorithm="dbkifcm", outlier_rule=rule)
    assert (result.recommended_k, result.excluded, result.curve[-1].k) == (2, 2, 4)


def test_a_best_k_at_the_end_of_the_range_is_pointed_out():
    assert "k_at_range_end" in codes(elbow(20 * np.eye(8).repeat(30, axis=0) + groups(8, 8, 30) % 1, [2, 5]))


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"k_range": [3, 2]}, "k_range"),
        ({"k_range": [0, 2]}, "k_range"),
        ({"k_range": [2]}, "k_range"),
        ({"k_range": [7, 9]}, "k_range"),
        ({"algorithm": "dbscan"}, "algorithm"),
        ({"init": [0, 10]}, "init"),
        ({"algorithm": "fcm", "fuzzifier": 0.5}, "fuzzifier"),
    ],
)
def test_unusable_arguments_name_their_field(arguments, field):
    with pytest.raises(InvalidInput) as caught:
        choose_k(PAIRS, **arguments)
    assert caught.value.field == field


def test_weights_may_differ_by_any_factor():
    assert elbow(PAIRS, [2, 4], weights=[1e-300, 1e15, 1, 1, 1, 1]).recommended_k in (2, 3, 4)


def test_progress_rises_to_one():
    seen = []
    with watching(lambda _stage, fraction: seen.append(fraction)):
        elbow(groups(3), [2, 5])
    assert np.diff(seen).min() > -1e-12
    assert seen[-1] == pytest.approx(1)


@pytest.mark.parametrize("algorithm", ["kmeans", "agglomerative"])
@pytest.mark.parametrize("far", [[[500, 0]], [[1e12, 0]], [[500, 0], [0, -900]]])
def test_far_rows_neither_hide_clusters_nor_make_them(algorithm, far):
    result = elbow(np.vstack([groups(3, size=100), far]), algorithm=algorithm)
    assert (result.recommended_k, result.has_clusters) == (3 + len(far), True)
    assert "far rows" in result.reason
    mass = np.random.default_rng(0).normal(size=(300, 2))
    assert not elbow(np.vstack([mass, far]), algorithm=algorithm).has_clusters


def test_a_far_row_does_not_hide_two_triples():
    result = elbow([0, 1, 2, 10, 11, 12, 1000])
    assert (result.recommended_k, result.has_clusters) == (3, True)


@pytest.mark.parametrize(("k", "features"), [(90, 2), (130, 16)])
def test_over_a_hundred_groups_are_found_in_few_tries(k, features):
    result = choose_k(groups(k, features, 25))
    assert (result.recommended_k, result.has_clusters) == (k, True)
    assert len(result.curve) < 40


def test_the_default_elbow_reaches_past_the_groups():
    result = elbow(groups(45, size=20))
    assert (result.recommended_k, result.curve[0].k, result.curve[-1].k) == (45, 2, 90)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_the_quick_curve_holds_true_scores(metric):
    labels = np.arange(160) // 40
    rows = 12 * np.eye(4)[labels] + np.random.default_rng(0).integers(0, 3, (160, 4))
    options = {"metric": metric, "weights": 1 + np.arange(160) % 3}
    (point,) = choose_k(rows, [4, 4], **options).curve
    assert point.silhouette == pytest.approx(silhouette(rows, labels, **options).score, abs=1e-5)
    assert point.sse == pytest.approx(sse(rows, labels, **options).sse, rel=1e-3)


@pytest.mark.parametrize("far", [0, 1000])
def test_wide_rows_are_searched_in_their_leading_directions(far):
    random = np.random.default_rng(0)
    rows = groups(12, 30, 50) @ np.linalg.qr(random.normal(size=(256, 30)))[0].T + random.normal(5, 0.2, (600, 256))
    rows[0] += far * random.normal(size=256)
    assert leading_subspace(in_typical_units(rows)[0], np.ones(600), random)
    result = choose_k(rows)
    assert (result.recommended_k, result.has_clusters) == (12 + bool(far), True)
    if not far:
        errors = {point.k: point.sse for point in result.curve}
        assert errors[12] == pytest.approx(sse(rows, np.arange(600) // 50).sse, rel=0.01)


def test_rows_that_vary_in_all_directions_are_searched_whole():
    random = np.random.default_rng(0)
    assert leading_subspace(in_typical_units(groups(12, 256, 50))[0], np.ones(600), random) is None


def test_the_shortlist_is_led_by_the_recommendation():
    result = choose_k(np.vstack([groups(3), groups(2, size=25) + 1000]))
    first, second, third = result.candidates
    assert (first.k, first.sizes, first.reason) == (5, (40, 40, 40, 25, 25), result.reason)
    assert (second.k, second.sizes) == (2, (120, 50))
    assert "coarser" in second.reason
    assert len(third.sizes) == third.k not in (2, 5)


@pytest.mark.parametrize("seed", range(3))
def test_one_skewed_mass_gets_usable_segments(seed):
    random = np.random.default_rng(seed)
    rows = random.gamma(3, size=(3000, 1)) + 0.5 * random.normal(size=(3000, 3))
    result = choose_k(rows, seed=seed)
    assert (result.recommended_k, result.has_clusters, codes(result)) == (3, False, ["no_clusters"])
    assert min(result.candidates[0].sizes) > 0.02 * len(rows)
    assert result.candidates[1].k == 2


def test_combinations_of_categories_do_not_each_get_a_cluster():
    random = np.random.default_rng(0)
    numbers = blobs(5 * np.eye(3), 150).standardised().rows
    dummies = [np.eye(values)[random.integers(values, size=len(numbers))] for values in (2, 2, 3)]
    assert choose_k(np.hstack([numbers, *dummies])).recommended_k == 3


def test_the_levels_of_one_category_are_no_finding():
    random = np.random.default_rng(0)
    places = random.random((2000, 2))
    regions = cdist(places, random.random((20, 2))).argmin(axis=1)
    assert choose_k(np.hstack([3 * places, np.eye(20)[regions]])).recommended_k <= 10


def test_many_groups_are_found_though_a_category_names_them():
    assert choose_k(np.hstack([groups(15, 4) / 10, np.eye(15).repeat(40, axis=0)])).recommended_k == 15


@pytest.mark.parametrize("seed", range(3))
def test_groups_along_a_line_beat_its_two_halves(seed):
    centers = np.c_[2.5 * np.arange(8), 5 * np.eye(8)[:, :7] / 2**0.5]
    result = choose_k(blobs(centers, 100, seed=seed).rows, seed=seed)
    assert (result.recommended_k, result.has_clusters) == (8, True)
    assert "k = 2 has the highest silhouette" in result.reason


def test_faint_topics_are_found_beside_one_strong_direction():
    random = np.random.default_rng(0)
    rows = blobs(0.45 * random.normal(size=(10, 128)), 100).rows
    rows[:, 0] += 4.5 * random.normal(size=len(rows))
    result = choose_k(rows, metric="cosine")
    assert (result.recommended_k, result.has_clusters) == (pytest.approx(10, abs=3), True)


@pytest.mark.parametrize("seed", range(3))
def test_faint_topics_beat_many_small_clusters_of_similar_rows(seed):
    random = np.random.default_rng(seed)
    families = blobs(0.45 * random.normal(size=(5, 96)), 10, 0.48, seed=seed + 1).rows
    result = choose_k(blobs(families, 7, seed=seed).rows, metric="cosine")
    assert (result.recommended_k, result.has_clusters) == (5, True)


@pytest.mark.parametrize("seed", range(10))
def test_two_small_groups_with_a_gap_between_them_are_clusters(seed):
    result = choose_k(separated(2, 8, seed).rows)
    assert (result.recommended_k, result.has_clusters) == (2, True)


def test_groups_that_nearly_touch_are_found_within_families():
    result = choose_k(blobs([[0, 0], [5, 0], [14, 0], [19, 0], [19, 5]], 300).rows)
    assert (result.recommended_k, result.candidates[1].k) == (5, 2)


def test_the_shortlist_holds_the_topics_within_themes():
    random = np.random.default_rng(0)
    centers = random.normal(size=(6, 96)).repeat(10, axis=0) + random.lognormal(-0.3, 0.4, (60, 1)) * random.normal(
        size=(60, 96)
    )
    rows = blobs(centers, 20, random.uniform(0.8, 1.6, 60)).rows
    themes, topics, _ = choose_k(rows, metric="cosine").candidates
    assert (themes.k, topics.k) == (6, pytest.approx(60, rel=0.25))


def test_a_plateau_is_searched_in_few_tries():
    def attempt(k):
        return trials.Trial(CurvePoint(k, None, None, 0), None, None, None, np.ones(k), 0, min(k, 40) / 200)

    tried = trials.search(attempt, trials.grid(range(2, 161)), range(2, 161), range(161, 163))
    assert trials.plateau(tried.values()) == (40, 160)
    assert sorted(k for k in tried if k >= 40) == [40, 60, 80, 112, 120, 160]


@pytest.mark.parametrize("features", [1, 2, 3])
def test_counts_do_not_each_get_a_cluster(features):
    assert choose_k(np.random.default_rng(0).poisson(4, (4000, features))).recommended_k <= 8


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 60), st.integers(1, 4), st.sampled_from([0, 1, 8]), st.sampled_from([1e-60, 1, 1e60]))
def test_any_rows_get_a_k_that_can_be_fitted(count, features, digits, unit):
    rows = np.random.default_rng(count).standard_cauchy((count, features)).round(digits) * unit
    result = choose_k(rows)
    assert result.candidates[0].k == kmeans(rows, result.recommended_k).k
    assert all(sum(candidate.sizes) == count for candidate in result.candidates)


@pytest.mark.parametrize("seed", range(3))
def test_uneven_weights_make_no_clusters_and_hide_none(seed):
    random = np.random.default_rng(seed)
    for weights in (random.random(1000), random.lognormal(5, 2, 1000)):
        assert not choose_k(random.normal(size=(1000, 3)), weights=weights).has_clusters
    found = choose_k(groups(4, size=250, seed=seed), weights=random.lognormal(5, 1, 1000))
    assert (found.recommended_k, found.has_clusters) == (4, True)
