import numpy as np
import pytest

import softedge_engine as engine
from benchmarks.quality.memberships import confidence
from benchmarks.quality.sets import blobs, centroid_index


@pytest.mark.parametrize("algorithm", ["fcm", "dbkifcm"])
@pytest.mark.parametrize("features", [4, 16, 96])
def test_the_top_membership_is_about_the_chance_of_being_right(algorithm, features):
    data = blobs(2.6 * np.eye(4, features), 500)
    _, right, top, _, auroc = confidence(data, engine.fit(algorithm, data.rows, 4).memberships)
    assert 0.85 < right < 0.95
    assert top == pytest.approx(right, abs=0.1)
    assert auroc > 0.8


def test_one_close_pair_does_not_make_all_memberships_crisp():
    centers = 3.5 * np.eye(12, 48)
    centers[1] = (centers[0] + centers[1]) / 2
    data = blobs(centers, 150)
    fit = engine.fcm(data.rows, 12)
    assert centroid_index(fit.centers, data.centers) == 0
    assert fit.memberships.max(axis=1).mean() < 0.95


def test_a_small_cluster_keeps_its_centre_beside_a_large_one():
    data = blobs([[0, 0], [9, 0]], [5000, 60])
    start = engine.kmeans(data.rows, 2).centers
    assert centroid_index(start, data.centers) == 0
    assert np.abs(engine.fcm(data.rows, 2).centers - data.centers).max() < 1.5
    assert np.abs(engine.fcm(data.rows, 2, init=start, fuzzifier=2).centers - data.centers).max() > 5
