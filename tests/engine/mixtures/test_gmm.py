import json

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import softedge_engine as engine
from softedge_engine import gmm

FORMS = ("full", "tied", "diagonal", "spherical")


def tilted(count, features, k, gap=3.0, seed=0):
    random = np.random.default_rng(seed)
    truth, centers = random.integers(k, size=count), random.normal(size=(k, features)) * gap
    shapes = random.normal(size=(k, features, features)) / features**0.5
    return (
        centers[truth] + np.einsum("nij,nj->ni", shapes[truth], random.normal(size=(count, features))),
        truth,
        centers,
    )


def peer(rows, centers, form, iterations):
    """scikit-learn's mixture, from the rows nearest to each centre."""

    class FromCenters(GaussianMixture):
        def _initialize_parameters(self, rows, *_, **__):
            self._initialize(rows, np.eye(len(centers))[((rows[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)])

    kind = "diag" if form == "diagonal" else form
    return FromCenters(len(centers), covariance_type=kind, reg_covar=1e-3, tol=0, max_iter=iterations).fit(rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("count", "features", "k", "gap"), [(333, 1, 2, 2), (3001, 5, 9, 4), (1500, 11, 2, 1), (9000, 18, 3, 0.3)]
)
@pytest.mark.parametrize(("dtype", "slack"), [(np.float64, 1e-8), (np.float32, 2e-3)])
def test_equals_scikit_learn_from_the_same_start(form, count, features, k, gap, dtype, slack):
    rows, _, centers = tilted(count, features, k, gap)
    expected = peer(rows, centers, form, 5)
    options = {"covariance": form, "regularization": 1e-3, "max_iterations": 5, "tolerance": 0}
    fit = gmm(rows.astype(dtype), k, init=centers, **options)
    matrices = expected.covariances_
    if form in ("diagonal", "spherical"):
        matrices = matrices.reshape(k, -1, 1) * np.eye(features)
    np.testing.assert_allclose(fit.centers, expected.means_, atol=slack)
    np.testing.assert_allclose(fit.proportions, expected.weights_, atol=slack)
    np.testing.assert_allclose(fit.covariances, np.broadcast_to(matrices, fit.covariances.shape), atol=slack)
    np.testing.assert_allclose(fit.memberships, expected.predict_proba(rows), atol=slack)
    assert fit.bic == pytest.approx(expected.bic(rows), rel=slack)
    assert np.array_equal(fit.labels, fit.memberships.argmax(axis=1))


@pytest.mark.parametrize("form", FORMS)
def test_a_weight_counts_as_repeats(form):
    rows, _, centers = tilted(200, 3, 3)
    weights = np.random.default_rng(1).integers(4, size=200)
    weighted = gmm(rows, 3, init=centers, covariance=form, weights=weights)
    repeated = gmm(rows.repeat(weights, axis=0), 3, init=centers, covariance=form)
    np.testing.assert_allclose(weighted.covariances, repeated.covariances, atol=1e-9)
    assert weighted.bic == pytest.approx(repeated.bic)


def test_a_far_cluster_keeps_its_digits_in_single_precision():
    rows = tilted(900, 6, 1)[0].astype(np.float32)
    rows[:300, 0] = 9_999_999
    options = {"init": rows[[0, -1]], "covariance": "full", "regularization": 1e-3, "scale": "none"}
    exact = gmm(rows.astype(np.float64), 2, **options)
    assert gmm(rows, 2, **options).log_likelihood == pytest.approx(exact.log_likelihood, rel=1e-4)


def test_covariances_are_in_the_units_of_the_data():
    rows = tilted(500, 3, 1)[0] * [1, 100, 0.01]
    fit = gmm(rows, 1, scale="standard", covariance="full", regularization=0)
    np.testing.assert_allclose(fit.covariances[0], np.cov(rows.T, bias=True), rtol=1e-7)
    assert np.array_equal(fit.variances[0], fit.covariances[0].diagonal())


def test_finds_tilted_clusters_whatever_the_seed():
    random = np.random.default_rng(0)
    truth, along = np.arange(600) % 3, random.normal(size=600) * 4
    rows = np.column_stack([along, along + 3 * truth + random.normal(size=600) * 0.3])
    assert adjusted_rand_score(truth, engine.kmeans(rows, 3).labels) < 0.3
    for seed in range(3):
        assert adjusted_rand_score(truth, gmm(rows, 3, seed=seed).labels) > 0.99


def test_an_automatic_k_finds_many_round_clusters_few_rows_and_none():
    random = np.random.default_rng(0)
    grid = np.indices((4, 5)).reshape(2, -1).T * 12.0
    assert gmm(grid.repeat(40, axis=0) + random.normal(size=(800, 2)), "auto").k == 20
    assert gmm([0, 1, 2, 10, 11, 12], "auto").k == 2
    assert gmm([5, 5, 5], "auto").k == 1
    for rows in (random.random((600, 2)), random.normal(size=(600, 3)), random.exponential(size=(600, 2))):
        assert not gmm(rows, "auto").k_selection.has_clusters


def degenerate():
    random = np.random.default_rng(0)
    pair = np.repeat([0.0, 9.0], 30) + random.normal(size=60)
    halves = np.repeat([0, 1], 30)
    yield "three points, repeated", np.repeat(np.eye(3), 20, axis=0), np.repeat([0, 1, 2], 20)
    yield "one point", np.ones((5, 2)), np.zeros(5, int)
    yield "a constant column", np.column_stack([pair, np.full(60, 7)]), halves
    yield "equal columns", np.column_stack([pair, pair, pair]), halves
    yield "a row for each cluster", random.normal(size=(6, 2)), np.arange(6)
    yield "more features than rows", pair[::5, None] + random.normal(size=(12, 40)), halves[::5]
    yield "tiny", pair[:, None] * 1e-9, halves
    yield "huge", pair[:, None] * 1e13, halves
    yield "a far row", np.append(pair, 1e12)[:, None], np.append(halves, 2)


@pytest.mark.parametrize("form", ["auto", *FORMS])
@pytest.mark.parametrize("regularization", ["auto", 0])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_degenerate_rows_get_the_right_answer(form, regularization, dtype):
    for name, rows, truth in degenerate():
        fit = gmm(rows.astype(dtype), truth.max() + 1, covariance=form, regularization=regularization)
        assert np.isfinite([fit.bic, *fit.covariances.ravel(), *fit.memberships.ravel()]).all(), name
        assert regularization == 0 or adjusted_rand_score(truth, fit.labels) == 1, name


def document_of(fit):
    return json.loads(engine.export_model(fit.model))


def model_of(fields):
    return engine.import_model(json.dumps(fields))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("dtype", "metric"), [(np.float64, "euclidean"), (np.float32, "cosine")])
def test_a_stored_model_gives_the_fitted_results(form, dtype, metric):
    rows = tilted(300, 5, 3, gap=1)[0].astype(dtype)
    fit = gmm(rows, 3, covariance=form, scale="standard", metric=metric)
    model = model_of(document_of(fit))
    assert np.array_equal(engine.predict(model, rows).memberships, fit.memberships)
    assert np.array_equal(engine.predict(model, rows[7:8]).memberships, fit.memberships[7:8])
    assert engine.predict(model, rows[:1] * 1e30).memberships.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("field", "value", "named"),
    [
        ("proportions", [1.0], "proportions"),
        ("proportions", [1.5, -0.5], "proportions"),
        ("covariance", "full", "scaled_covariances"),
        ("scaled_covariances", [[1, 2], [2, 1]], "scaled_covariances"),
        ("scaled_covariances", [[1, 0.5], [0, 1]], "scaled_covariances"),
        ("metric", "manhattan", "metric"),
    ],
)
def test_a_damaged_document_is_refused(field, value, named):
    fields = document_of(gmm(tilted(100, 2, 2)[0], 2, covariance="tied"))
    with pytest.raises(engine.InvalidInput, match=named):
        model_of(fields | {field: value})


def test_wide_rows_get_a_form_that_suits_them():
    random = np.random.default_rng(0)
    truth = np.arange(400) % 8
    rows = (random.normal(size=(8, 1536))[truth] + random.normal(size=(400, 1536))).astype(np.float32)
    fit = gmm(rows, 8, metric="cosine")
    assert adjusted_rand_score(truth, fit.labels) == 1
    assert fit.covariances is None
    assert fit.variances.shape == (8, 1536)
    with pytest.raises(engine.TooLarge, match="diagonal"):
        gmm(rows, 8, covariance="full")
