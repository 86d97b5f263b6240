import numpy as np
import pytest
from scipy import stats

import softedge_engine as engine
from benchmarks.quality.sets import blobs, unit_groups
from softedge_engine.monitoring.changes import _g_scores
from softedge_engine.monitoring.joint import joint_test
from softedge_engine.monitoring.summaries import ColumnSummaries

CENTERS = 6 * np.eye(5)
LAST_COLUMN = np.eye(5)[4]


def batch(seed, sizes=(250, 250, 250, 250, 0)):
    return blobs(CENTERS, sizes, seed=seed).rows


def checker(fit, rows):
    before = engine.baseline(fit, rows)
    return lambda new: engine.drift(fit.model, before, new)


def places(found, kind):
    return {change.place for change in found.changes if change.kind == kind}


@pytest.mark.parametrize("algorithm", engine.registered())
def test_every_algorithm_finds_the_three_changes_and_no_other(algorithm):
    rows = batch(0, (500, 500, 500, 500, 0))
    fit = engine.fit(algorithm, rows, 4)
    check = checker(fit, rows)
    assert not any(check(batch(seed)).drifted for seed in range(1, 6))
    assert places(check(batch(1) + 0.5 * LAST_COLUMN), "mean") == {4}
    assert fit.labels[:500].max() in places(check(batch(1, (0, 333, 333, 334, 0))), "cluster")
    mixed = check(batch(1, (225, 225, 225, 225, 100)))
    far = next(change for change in mixed.changes if change.kind == "far")
    assert min(far.examples) >= 900


KINDS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "long-tailed": lambda random, shape: np.exp(1.5 * random.normal(size=shape)),
    "rare flags": lambda random, shape: (random.random(shape) < 0.02) * 1.0,
    "counts": lambda random, shape: random.poisson(0.3, shape) * 1.0,
    "correlated": lambda random, shape: random.normal(size=(shape[0], 1)) + 0.1 * random.normal(size=shape),
}


def test_false_alarms_are_rare_on_any_distribution_and_size():
    random, alarms = np.random.default_rng(0), []
    for draw in KINDS.values():
        for known, later in [(2000, 1000), (100, 1000), (2000, 40), (2000, 1)] * 2:
            rows = draw(random, (known, 12))
            check = checker(engine.kmeans(rows, 3), rows)
            alarms += [check(draw(random, (later, 12))).drifted for _ in range(8)]
    assert np.mean(alarms) <= 0.02


def test_a_new_topic_among_embeddings_is_found_with_its_rows():
    rows, truth = unit_groups(21, 150, features=192).shuffled(0)
    known, later = np.split(rows[truth > 0].astype(np.float32), [2000])
    check = checker(engine.kmeans(known, 20, metric="cosine"), known)
    assert not check(later).drifted
    found = check(np.vstack([later[:900], rows[truth == 0][:100]]))
    assert min(next(change for change in found.changes if change.kind == "means").examples) >= 900


def test_a_trifle_is_no_drift_however_many_rows_show_it():
    rows = batch(0, [10_000] * 4 + [0])
    check = checker(engine.kmeans(rows, 4), rows)
    assert not check(batch(1, [10_500, 10_000, 10_000, 9_500, 0]) + 0.1 * LAST_COLUMN).drifted


def test_a_change_of_spread_or_of_correlation_alone_is_found():
    rows, later = np.random.default_rng(0).normal(size=(2, 2000, 2))
    check = checker(engine.kmeans(rows, 1), rows)
    assert places(check(later * [1, 1.5]), "below") == {1}
    assert places(check(later @ [[1, 0.8], [0, 0.6]]), "region")


def test_the_summaries_hold_no_row_and_no_cell_and_are_in_the_datas_units():
    rows = np.exp(batch(0))
    before = engine.baseline(fit := engine.kmeans(rows, 4, scale="auto"), rows)
    assert fit.model.space.logarithms
    assert np.allclose(before.columns.moments, np.column_stack([rows.mean(axis=0), rows.std(axis=0)]))
    assert not np.isclose(before.columns.cuts[..., None], rows.T[:, None], rtol=1e-9, atol=0).any()
    assert np.abs(fit.model.space.locate(rows)[:, None] - before.regions.centers).max(axis=2).min() > 1e-3


@pytest.mark.parametrize("count", [4, 10, 50, 100, 1000])
@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("gap", [3, 30])
def test_the_row_that_is_furthest_in_every_column_cannot_be_worked_out(count, side, gap):
    rows = np.random.default_rng(0).normal(size=(count, 40))
    rows[0] += gap if side else -gap
    kept = engine.baseline(engine.kmeans(rows, 1), rows).columns
    bound, (mean, deviation), (held_mean, held_deviation) = kept.bounds[:, side], kept.moments.T, kept.held_moments.T
    sign, squares = 2 * side - 1, mean**2 + deviation**2 - held_mean**2 - held_deviation**2
    for guess in (
        bound - sign * deviation,
        bound + count * (mean - held_mean),
        sign * np.sqrt(np.abs(bound**2 + count * squares)),
        2 * kept.cuts[:, -side] - bound,
    ):
        assert not np.isclose(guess, rows[0], rtol=1e-7).any()
        assert np.median(np.abs(guess - rows[0])) > 0.01


def test_bounds_and_cuts_tell_only_the_means_of_three_ranked_cells():
    values = np.arange(50.0)[:, None]
    moved = values + np.r_[0.25, -0.25, np.zeros(46), -0.25, 0.25][:, None]
    one, other = ColumnSummaries.of(values), ColumnSummaries.of(moved)
    assert np.array_equal(one.bounds, other.bounds)
    assert np.array_equal(one.cuts, other.cuts)


@pytest.mark.parametrize("count", [1, 2])
def test_nothing_is_kept_of_a_column_with_one_or_two_cells(count):
    one, other = (ColumnSummaries.of(np.r_[cells[:count], [np.nan] * 50][:, None]) for cells in ([3, 8], [70, 41]))
    np.testing.assert_equal(dict(one), dict(other))
    assert not one.has_mean(0)


def test_the_sample_never_leaves_out_just_a_row_or_two():
    rows = np.random.default_rng(0).normal(size=(8002, 2))
    assert engine.baseline(engine.kmeans(rows, 1), rows).columns.rows == len(rows)


def test_rows_of_weight_0_take_no_part():
    rows = batch(0, [300] * 5)
    points = engine.prepare(rows, weights=np.arange(1500) < 1200)
    assert not checker(engine.kmeans(points, 4), points)(batch(1)).drifted


@pytest.mark.parametrize("rows", [[[1.0]], [[0, 5]] * 200, [[-1e100], [1e100]] * 100, [[1e-90], [3e-90]] * 100])
def test_degenerate_rows_have_not_drifted_from_themselves(rows):
    check = checker(engine.kmeans(rows, 1), rows)
    assert not check(rows).drifted
    assert check(np.full((200, len(rows[0])), 7.0)).drifted == (len(rows) > 1)


def test_column_summaries_equal_the_obvious_ones():
    random = np.random.default_rng(0)
    values = np.where(random.random((300, 4)) < [0, 0.3, 0.97, 1], np.nan, random.poisson(3, (300, 4)))
    found = ColumnSummaries.of(values)
    for place, column in enumerate(values.T[:3]):
        known = column[~np.isnan(column)]
        held = known.clip(*found.bounds[place])
        assert found.present[place] == len(known)
        assert np.allclose(found.moments[place], [known.mean(), known.std()])
        assert np.allclose(found.held_moments[place], [held.mean(), held.std()], 0, held.std() / len(held) ** 0.5 / 4)
        assert found.below[place].tolist() == [(known < cut).sum() for cut in found.cuts[place]]
    assert found.present[3] == 0


def test_the_test_of_shares_equals_scipys():
    for old, new in np.random.default_rng(0).integers(1, 99, (30, 2)):
        expected = stats.chi2_contingency([[old, 200 - old], [new, 100 - new]], lambda_="log-likelihood").statistic
        assert _g_scores(np.array([old], float), 200, np.array([new], float), 100) ** 2 == pytest.approx(expected)


@pytest.mark.parametrize(("count", "width"), [(300, 6), (50, 200)])
def test_the_joint_score_is_normal_under_chance(count, width):
    random = np.random.default_rng(0)
    mixing = np.eye(width) + random.normal(size=(width, 1)) @ random.normal(size=(1, width)) / width
    samples = random.normal(size=(200, count, width)) @ (mixing / np.linalg.norm(mixing, axis=0))
    scores = [joint_test(rows.mean(axis=0) * count**0.5, rows).score for rows in samples]
    assert abs(np.mean(scores)) < 0.25
    assert 0.8 < np.std(scores) < 1.25
