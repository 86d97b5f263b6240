import numpy as np
import pytest

from softedge_engine.mixtures.gaussians import covariances_shape, has_correlations
from softedge_engine.mixtures.maximization import Smoothing, maximize
from softedge_engine.mixtures.moments import Moments


def sums_about(means, rows, shares, form):
    deviations = rows[:, None] - means
    products = np.tril(np.einsum("nk,nki,nkj->kij", shares, deviations, deviations))
    held = products.sum(axis=0, keepdims=True) if form == "tied" else products[: len(means) * has_correlations(form)]
    firsts, squares = (np.einsum("nk,nki->ki", shares, deviations**power) for power in (1, 2))
    return Moments(shares.sum(axis=0), firsts, squares, held)


def obvious(rows, shares, form, smoothing):
    masses, identity = shares.sum(axis=0), np.eye(rows.shape[1])
    own = np.array([np.atleast_2d(np.cov(rows.T, aweights=column, ddof=0)) for column in shares.T])
    pooled = np.average(own, axis=0, weights=masses)
    drawn = pooled + (own - pooled) * (masses / (masses + smoothing.prior))[:, None, None]
    matrices = pooled[None] if form == "tied" else drawn
    typical, variances = pooled.diagonal().mean(), matrices.diagonal(axis1=1, axis2=2)
    if form == "spherical":
        variances = variances.mean(axis=1, keepdims=True)
    ridges = np.maximum(smoothing.ridge * np.minimum(typical, rows.var(axis=0)), smoothing.least_ridge)
    ridges = ridges + (np.minimum(smoothing.floors, typical) - variances).clip(0)
    if has_correlations(form):
        return matrices + ridges[:, None] * identity
    widened = (variances + ridges)[:, None]
    return widened.mean(axis=2, keepdims=True) if form == "spherical" else widened


@pytest.mark.parametrize("form", ["full", "tied", "diagonal", "spherical"])
@pytest.mark.parametrize(("k", "features"), [(1, 1), (3, 1), (1, 6), (4, 5)])
def test_the_smoothed_step_equals_the_obvious_version(form, k, features):
    random = np.random.default_rng(0)
    rows = random.normal(size=(40, features)) * np.logspace(0, -3, features)
    shares = random.dirichlet(np.full(k, 0.3), len(rows)) / len(rows)
    smoothing = Smoothing(prior=0.2, ridge=0.1, least_ridge=1e-6, floors=np.resize([5.0, 0.0, 0.01], features))
    means, covariances = rows[:k].copy(), np.zeros(covariances_shape(form, k, features))
    proportions = maximize(sums_about(means, rows, shares, form), smoothing, means, covariances)
    np.testing.assert_allclose(proportions, shares.sum(axis=0))
    np.testing.assert_allclose(means, shares.T @ rows / proportions[:, None])
    np.testing.assert_allclose(covariances, obvious(rows, shares, form, smoothing))
