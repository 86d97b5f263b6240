"""The automatic outlier rule: its summaries against their definitions, and what holds for any rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score

import softedge_engine as engine
from benchmarks.quality.sets import blobs
from softedge_engine.data.sampling import Sample
from softedge_engine.outliers.summaries import Summaries, measure_rows, quantile, summarize
from softedge_engine.simd.tiles import plain_view

CORNERS = [[0, 0], [8, 0], [0, 8]]


def _summarize(rows, cells, weights=None):
    return summarize(Sample(rows, np.ones(len(rows)) if weights is None else weights, np.arange(len(rows))), cells)


@given(cells=st.integers(1, 40), features=st.integers(1, 9), mass=st.floats(0.001, 1), whole=st.booleans())
def test_measures_equal_their_definitions(cells, features, mass, whole):
    random = np.random.default_rng(cells)
    rows, means = (random.normal(size=(count, features)).round(0 if whole else 9) for count in (70, cells))
    summaries = Summaries(means, random.dirichlet(np.ones(cells)), random.integers(1, 3, cells) / 4)
    squares = cdist(rows, means, "sqeuclidean") + summaries.variances
    order = squares.argsort(axis=1)
    taken = np.diff(np.minimum(summaries.shares[order].cumsum(axis=1), mass), prepend=0)
    near = (taken * np.sort(squares, axis=1)).sum(axis=1) / mass
    isolation, remoteness = measure_rows(plain_view(rows), summaries, mass)
    assert_allclose(isolation, np.sqrt(near))
    assert_allclose(remoteness, ((squares + near[:, None]) ** -2 @ summaries.shares) ** -0.25)


@given(k=st.integers(1, 6), features=st.integers(1, 20), size=st.integers(10, 40))
def test_a_cell_stands_for_its_rows(k, features, size):
    rows, truth = blobs(np.outer(4.0 ** np.arange(k), np.full(features, 1000)), size, seed=size)
    weights = np.random.default_rng(k).uniform(1, 2, len(rows))
    summaries = _summarize(rows, k, weights)
    order, members = summaries.means[:, 0].argsort(), np.eye(k)[truth] * weights[:, None]
    assert_allclose(summaries.shares[order], members.sum(axis=0) / weights.sum())
    expected = cdist(rows, rows, "sqeuclidean") @ members / members.sum(axis=0)
    assert_allclose(summaries.distances(rows)[:, order] ** 2, expected, rtol=1e-6)


@settings(max_examples=60)
@given(count=st.integers(3, 300), features=st.integers(1, 5), k=st.integers(1, 3), weighted=st.booleans())
def test_a_filter_holds_no_row_and_repeats_its_verdicts(count, features, k, weighted):
    random = np.random.default_rng(count)
    rows = random.standard_t(1, (count, features))
    fit = engine.dbkifcm(rows, k, weights=random.lognormal(0, 2, count) if weighted else None)
    found = fit.model.outlier_filter
    scaled = found.space.apply(rows)
    # Nor the middle of two rows, from which and their variance one of them would give the other away.
    pairs = ((scaled[:, None] + scaled) / 2).reshape(-1, features)
    assert cdist(found.anchors, pairs).min() > 1e-12
    assert_array_equal(engine.predict(fit.model, rows).outlier_scores, fit.outlier_scores)


@pytest.mark.parametrize("features", [2, 1000])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("fit", [engine.dbkifcm, engine.dofcm])
def test_any_width(fit, features, metric):
    centers = np.eye(features)[:2] * 20 * features**0.5
    rows = np.vstack([blobs(centers, 150).rows, -centers, -centers.sum(axis=0)])
    assert np.flatnonzero(fit(rows, 2, metric=metric).outliers).tolist() == [300, 301, 302]


def _texts(likeness, count, seed):
    """Unit vectors about ten topics, which some fit far better than others. One in 25 has no topic."""
    topics, random = np.random.default_rng(0).normal(size=(10, 128)), np.random.default_rng(seed)
    stray = np.arange(count) % 25 == 0
    shares = np.where(stray, 0, likeness * random.uniform(0.5, 1.5, count))[:, None]
    noise = random.normal(size=(count, 128))
    return shares**0.5 * topics[random.integers(10, size=count)] + (1 - shares) ** 0.5 * noise, stray


@pytest.mark.parametrize("likeness", [0.3, 0.45, 0.6])
def test_strays_among_loose_and_tight_topics(likeness):
    rows, stray = _texts(likeness, 2000, 1)
    fit = engine.dbkifcm(rows, 10, metric="cosine")
    assert f1_score(stray, fit.outliers) > 0.75
    rows, stray = _texts(likeness, 1000, 2)
    assert f1_score(stray, engine.predict(fit.model, rows).outliers) > 0.75


@pytest.mark.parametrize("features", [60, 384])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("count", [100, 1000])
def test_wide_noise_has_no_outliers(features, metric, count):
    rows = np.random.default_rng(0).normal(size=(2 * count, features))
    model = engine.dbkifcm(rows[:count], 3, metric=metric).model
    assert engine.predict(model, rows).outliers.mean() <= 0.02


def test_flags_survive_seeds_orders_units_and_a_few_rows_less():
    rows = np.exp(blobs([[0, 0, 0], [2, 2, 0], [0, 2, 2]], 1500, 0.5).rows)
    rows[:20] *= np.random.default_rng(0).uniform(30, 300, (20, 3))
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(len(rows))[10 * seed :]
        flags = engine.dbkifcm(rows[order] * 10.0**seed, 3, seed=seed, scale="auto").outliers
        assert np.count_nonzero(flags != (order < 20)) <= 3


def test_a_few_equal_far_rows_get_no_centre_that_is_merely_spare():
    rows = blobs(CORNERS, 1000).rows
    rows[:6] = -999
    assert np.flatnonzero(engine.dbkifcm(rows, 5).outliers).tolist() == list(range(6))


def test_a_few_strays_beyond_a_gap_in_wide_rows_are_no_tail():
    random = np.random.default_rng(0)
    rows = blobs(random.normal(size=(100, 96)), 60, 0.6).rows
    rows[::250] = random.normal(size=(24, 96))
    assert np.flatnonzero(engine.dbkifcm(rows, 100, metric="cosine").outliers).tolist() == list(range(0, 6000, 250))


@pytest.mark.parametrize(("k", "seed"), [(3, 0), (5, 5)])
def test_noise_between_clusters_is_no_sparse_cluster(k, seed):
    random = np.random.default_rng(seed)
    clusters = blobs(random.uniform(0, 100, (k, 2)), 500).rows
    rows = np.vstack([clusters, random.uniform(0, 100, (70 * k, 2))])
    assert f1_score(np.arange(len(rows)) >= len(clusters), engine.dbkifcm(rows, k).outliers) > 0.95


def test_a_column_in_which_most_rows_are_alike_makes_no_outliers_of_the_rest():
    random = np.random.default_rng(0)
    mostly_alike = np.where(random.random(2000) < 0.85, random.normal(0, 0.01, 2000), random.normal(0, 1, 2000))
    rows = np.column_stack([random.normal(size=(2000, 5)), mostly_alike])
    assert engine.dbkifcm(rows, 2, scale="standard").outliers.mean() < 0.01


@given(count=st.integers(1, 50), level=st.floats(0, 1))
def test_quantile_is_numpys(count, level):
    values = np.random.default_rng(count).normal(size=count)
    assert quantile(values, level) == pytest.approx(np.quantile(values, level))


@pytest.mark.parametrize("k", [1, 2, 3, 6])
def test_rows_between_two_tight_bulks_on_a_line_are_no_outliers(k):
    random = np.random.default_rng(0)
    trips = np.concatenate([random.normal(1, 0.2, 1200), random.normal(17, 0.4, 2200), random.uniform(1, 17, 600)])
    assert np.flatnonzero(engine.dbkifcm(np.append(trips, 300), k).outliers).tolist() == [4000]


@pytest.mark.parametrize("features", [1, 3, 9])
@pytest.mark.parametrize("draw", ["normal", "exponential"])
def test_the_loose_rest_of_a_very_tight_bulk_is_data(features, draw):
    random = np.random.default_rng(0)
    rows = np.vstack([random.normal(0, 0.02, (2500, features)), getattr(random, draw)(size=(400, features))])
    flags = engine.dbkifcm(np.vstack([rows, np.full((1, features), 1000)]), 4).outliers
    assert flags[-1]
    assert flags.mean() < 0.01


def test_a_valley_that_chance_leaves_in_a_long_tail_does_not_end_it():
    tails = (np.random.default_rng(seed).lognormal(0, 2, (400, 3)) for seed in range(20))
    assert max(engine.dbkifcm(rows, 2).outliers.mean() for rows in tails) <= 0.04


@pytest.mark.parametrize("kind", ["even", "normal", "with gross errors"])
def test_much_noise_around_k_clusters_is_flagged(kind):
    random = np.random.default_rng(0)
    noise = random.normal(4, 25, (250, 2)) if kind == "normal" else random.uniform(-30, 38, (250, 2))
    noise[:40] *= 1000 if kind == "with gross errors" else 1
    flags = engine.dbkifcm(np.vstack([blobs(CORNERS, 500).rows, noise]), 3).outliers
    assert f1_score(np.arange(1750) >= 1500, flags) > 0.9


@pytest.mark.parametrize("count", [100, 20_000])
def test_huge_values_of_many_sizes_hide_no_lesser_outlier(count):
    rows = blobs(CORNERS, count).rows
    rows[:6, 0] = [30, 1e3, 1e5, 1e7, 1e9, 1e12]
    assert np.flatnonzero(engine.dbkifcm(rows, 3, scale="standard").outliers).tolist() == list(range(6))
