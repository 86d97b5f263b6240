from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits, make_blobs, make_moons

from softedge_engine import InvalidInput, hdbscan, predict, spectral
from softedge_engine.shapes import prototypes
from softedge_engine.shapes.model import PrototypeDocument
from softedge_engine.specs import validate

DATA = {
    "moons": make_moons(3000, noise=0.12, random_state=0)[0],
    "few": make_blobs(60, 3, cluster_std=3, random_state=0)[0],
    "shapeless": np.random.default_rng(0).normal(size=(1500, 12)).astype(np.float32),
    "digits": load_digits().data[:700],
}
FITS = {"hdbscan": partial(hdbscan, min_cluster_size=5, min_samples=2), "spectral": partial(spectral, k=6)}


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("algorithm", FITS)
@pytest.mark.parametrize("name", DATA)
def test_a_stored_model_agrees_with_its_fit_and_holds_no_row(name, algorithm, metric):
    rows = DATA[name]
    fit = FITS[algorithm](rows, metric=metric, scale="standard")
    model = validate(PrototypeDocument, PrototypeDocument.fields_of(fit.model)).for_engine
    assert (predict(model, rows).labels == fit.labels)[fit.labels >= 0].mean() >= 0.99
    assert cdist(model.prototypes, model.space.apply(rows)).min() > 0
    assert len(model.prototypes) < len(rows) / 2


def test_new_rows_get_their_cluster_and_far_ones_are_noise():
    fit = hdbscan(make_moons(2000, noise=0.05, random_state=0)[0])
    rows, truth = make_moons(2000, noise=0.05, random_state=1)
    assert (predict(fit.model, rows).labels == truth).mean() > 0.99
    far = predict(fit.model, [[0, 3], [9, 9]], ["outlier_scores", "strengths", "nearest"])
    assert (far.labels.tolist(), far.strengths.tolist(), far.nearest[0]) == ([-1, -1], [0, 0], 0)
    assert 1 < far.outlier_scores[0] < far.outlier_scores[1]


@pytest.mark.parametrize("algorithm", FITS)
def test_match_keeps_another_models_numbers(algorithm):
    first = FITS[algorithm](DATA["few"])
    again = FITS[algorithm](DATA["few"], match=first.centers[::-1])
    np.testing.assert_array_equal(again.labels, np.where(first.labels < 0, -1, first.k - 1 - first.labels))


@pytest.mark.parametrize(
    ("field", "spoil"),
    [
        ("prototypes", lambda values: values[:, :1]),
        ("prototype_labels", lambda values: values + 50),
        ("prototype_labels", lambda values: values[1:]),
        ("reaches", lambda values: -values),
        ("strengths", lambda _: None),
    ],
)
def test_a_damaged_document_is_refused(field, spoil):
    fields = PrototypeDocument.fields_of(FITS["hdbscan"](DATA["few"]).model)
    with pytest.raises(InvalidInput, match=field):
        validate(PrototypeDocument, fields | {field: spoil(fields[field])})


def test_no_two_prototypes_lie_on_one_line_from_a_row():
    rows = np.random.default_rng(0).normal(size=(600, 12))
    points = spectral(rows, 6, scale="none").model.prototypes
    assert min(pdist(points - row, "cosine").min() for row in rows) > 1e-9


def test_border_prototypes_are_bounded_and_a_rough_model_says_so(monkeypatch):
    rows = DATA["shapeless"]
    full = spectral(rows, 6)
    monkeypatch.setattr(prototypes, "_MOST_ADDED", 50)
    monkeypatch.setattr(prototypes, "_MOST_ADDED_PER_CELL", 0)
    bounded = spectral(rows, 6)
    assert len(bounded.model.prototypes) < len(full.model.prototypes) / 2
    assert f"{(predict(bounded.model, rows).labels == full.labels).mean():.1%}" in dict(bounded.warnings)["rough_model"]
    assert "rough_model" not in dict(full.warnings)


@pytest.mark.parametrize("manhattan", [False, True])
def test_trying_only_the_points_near_a_run_finds_the_nearest_of_all(manhattan):
    random = np.random.default_rng(0)
    rows, points = random.integers(10, 16, (300, 3)).astype(float), random.integers(40, size=(500, 3)).astype(float)
    costs = cdist(rows, points, "cityblock" if manhattan else "sqeuclidean")
    np.testing.assert_array_equal(prototypes._nearest_to_run(rows, points, manhattan), [costs.argmin(1), costs.min(1)])
