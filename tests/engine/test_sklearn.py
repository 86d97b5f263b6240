import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import softedge_engine as engine
from softedge_engine.sklearn import DBKIFCM, ESTIMATORS, KMeans

ROWS, TRUTH = make_blobs(300, 4, centers=3, random_state=1)
_WEIGHTS = "check_sample_weight_equivalence_on_dense_data"
_ONE_HEAVY_ROW = "To an outlier rule, one heavy row is less of a crowd than as many separate rows."
EXCEPTIONS = {"DOFCM": {_WEIGHTS: _ONE_HEAVY_ROW}, "DBKIFCM": {_WEIGHTS: _ONE_HEAVY_ROW}}
EXCEPTIONS["Auto"] = {_WEIGHTS: _ONE_HEAVY_ROW}
_EVEN = "These rows are an even grid, in which there are no two dense groups."
EXCEPTIONS["HDBSCAN"] = {"check_sample_weights_not_an_array": _EVEN, "check_sample_weights_pandas_series": _EVEN}
EXCEPTIONS["HDBSCAN"][_WEIGHTS] = "The default cluster size counts rows, so that no heavy row is a cluster by itself."


@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learns_own_checks(name):
    estimator = ESTIMATORS[name](n_clusters=2)
    results = check_estimator(estimator, expected_failed_checks=EXCEPTIONS.get(name), on_skip=None, on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


def test_an_estimator_gives_what_the_engine_gives():
    options = {"kernel": {"h": 30}, "outlier_rule": {"share": 0.05}, "scale": "standard"}
    estimator, fit = DBKIFCM(3, random_state=4, **options).fit(ROWS), engine.dbkifcm(ROWS, 3, seed=4, **options)
    np.testing.assert_array_equal(estimator.predict_proba(ROWS), fit.memberships)
    np.testing.assert_array_equal(estimator.outliers_, fit.outliers)
    assert not hasattr(KMeans(), "predict_proba")


def test_by_default_k_is_chosen():
    assert adjusted_rand_score(TRUTH, make_pipeline(StandardScaler(), DBKIFCM()).fit_predict(ROWS)) > 0.98


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), DBKIFCM())
    search = GridSearchCV(pipeline, {"dbkifcm__n_clusters": [2, 3, 5]}, scoring="adjusted_rand_score", cv=2)
    assert search.fit(ROWS, TRUTH).best_params_ == {"dbkifcm__n_clusters": 3}
