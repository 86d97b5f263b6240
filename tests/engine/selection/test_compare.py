import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score, silhouette_score

from softedge_engine import CENTER_FITS, InvalidInput, compare, kmeans

ROWS, TRUTH = load_iris(return_X_y=True)


def test_summaries_equal_separate_fits():
    rows = np.random.default_rng(0).random((3000, 6))
    truth, fits = (rows[:, 0] > 0.5).astype(int), [kmeans(rows, 25, seed=seed) for seed in (1, 2)]
    (standing,) = compare(rows, 25, ["kmeans"], [1, 2], truth=truth).standings
    errors, indices = [fit.sse for fit in fits], [adjusted_rand_score(truth, fit.labels) for fit in fits]
    assert errors[0] != errors[1]
    assert standing.scores["sse"] == pytest.approx((np.mean(errors), np.std(errors), max(errors)))
    assert standing.scores["ari"] == pytest.approx((np.mean(indices), np.std(indices), min(indices)))
    assert standing.scores["silhouette"].worst == pytest.approx(min(silhouette_score(rows, fit.labels) for fit in fits))


def test_the_default_is_every_centre_fit_that_takes_the_metric():
    assert [standing.algorithm for standing in compare(ROWS, 3, seeds=[0]).standings] == list(CENTER_FITS)
    assert len(compare(ROWS, 3, seeds=[0], metric="cosine").standings) == len(CENTER_FITS) - 1


def test_trees_run_once():
    result = compare(ROWS, 3, ["kmeans", "agglomerative", "divisive"], truth=TRUTH)
    assert [standing.runs for standing in result.standings] == [5, 1, 1]
    assert result.standings[0].scores["accuracy"] == (134 / 150, 0, 134 / 150)


def test_flagging_rows_wins_nothing():
    rows, truth = [0, 1, 2, 10, 11, 12, 1000], [0, 0, 0, 1, 1, 1, 1]
    plain, robust = compare(rows, 2, ["kmeans", "dbkifcm"], [0], truth=truth, scale="standard").standings
    assert (plain.flagged.mean, robust.flagged.mean) == (0, 1 / 7)
    assert robust.scores["sse"].mean > plain.scores["sse"].mean
    assert robust.scores["silhouette_kept"].mean > robust.scores["silhouette"].mean
    assert robust.scores["accuracy"].mean == 6 / 7
    assert robust.scores["ari"].mean < 1


def test_one_cluster_has_no_silhouette():
    assert list(compare(ROWS, 1, ["kmeans"]).standings[0].scores) == ["sse"]


@pytest.mark.parametrize(
    "arguments", [{"k": 151}, {"algorithms": ["x"]}, {"algorithms": []}, {"seeds": []}, {"seeds": [-1]}, {"truth": [0]}]
)
def test_unusable_arguments_name_their_field(arguments):
    with pytest.raises(InvalidInput) as caught:
        compare(ROWS, **{"k": 3} | arguments)
    assert [caught.value.field] == list(arguments)
