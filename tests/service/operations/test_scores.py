import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from tests.service.operations.samples import customers, groups

SILHOUETTE, ACCURACY = "/evaluate/silhouette", "/evaluate/accuracy"


@pytest.mark.parametrize("labels", [[0, 0, 1, 1, -1, -1], [0, 0, 1, 1, None, -1], ["a", "a", "b", "b", None, "-1"]])
def test_silhouette_leaves_out_outliers_and_nulls(api, labels):
    reply = api(SILHOUETTE, data=[0, 1, 10, 11, -100, 100], labels=labels)
    assert (reply["score"], reply["excluded"]) == pytest.approx((0.899749, 2))
    assert reply["samples"][4:] == [None, None]
    assert reply["clusters"] == labels[1:3]


@pytest.mark.parametrize("labels", [[7, 7, 42], [-5, -5, 0], [7.0, 7.0, 42.0], [10**30, 10**30, 10**30 + 1]])
def test_labels_are_names(api, labels):
    assert api(SILHOUETTE, data=[0, 2, 10], labels=labels)["samples"] == pytest.approx([0.8, 0.75, 0])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "precomputed"])
def test_silhouette_equals_scikit_learn(api, metric):
    rows, labels = groups(features=3)
    rows = metrics.pairwise_distances(rows, metric="manhattan") if metric == "precomputed" else rows
    reply = api(SILHOUETTE, data=rows, labels=labels, metric=metric)
    assert_allclose(reply["samples"], metrics.silhouette_samples(rows, labels, metric=metric), atol=1e-8)
    assert not reply["sampled"]


def test_one_cluster_has_no_silhouette(api):
    assert "cluster" in api.refused(SILHOUETTE, data=[0, 1, 2], labels=[0, 0, 0])["detail"]
    assert api("/evaluate/elbow", data=[0, 1, 10, 11], k_range=[1, 2])["curve"][0]["silhouette"] is None


def test_a_sample_draws_from_every_cluster(api):
    reply = api(SILHOUETTE, data=[0] * 10_000 + [100] * 3, labels=[0] * 10_000 + [1] * 3, sample_size=50)
    assert reply["sampled"]
    assert reply["per_cluster"] == [1, 1]
    assert sum(sample is not None for sample in reply["samples"]) == reply["parameters"]["sample_size"] == 50


def test_a_sweep_recommends_from_the_silhouette(api):
    reply = api("/evaluate/elbow", data=[0, 1, 10, 11, 20, 21], k_range=[1, 4])
    assert [point["sse"] for point in reply["curve"]] == pytest.approx([401.5, 101.5, 1.5, 1])
    assert reply["recommended_k"] == 3


def test_accuracy_matches_clusters_to_classes(api):
    reply = api(ACCURACY, truth=list("aabb"), labels=[1, 1, 0, 0])
    assert (reply["accuracy"], reply["mapping"]) == (1, {"0": "b", "1": "a"})
    assert (reply["classes"], reply["clusters"], reply["confusion"]) == (["a", "b"], [0, 1], [[0, 2], [2, 0]])
    reply = api(ACCURACY, truth=list("aabb"), labels=[0, 1, 2, 3])
    assert (reply["accuracy"], reply["purity"]) == (0.5, 1)


def test_a_flagged_row_is_wrong_unless_it_is_a_true_outlier(api):
    reply = api(ACCURACY, truth=list("aabb"), labels=[0, 0, 1, -1])
    assert (reply["accuracy"], reply["accuracy_kept"], reply["excluded"]) == (0.75, 1, 1)
    assert api(ACCURACY, truth=["a", "a", "b", -1], labels=[0, 0, 1, -1])["accuracy"] == 1


def test_accuracy_leaves_out_nulls(api):
    reply = api(ACCURACY, truth=["a", None, "b", "b"], labels=[0, 0, 1, None])
    assert (reply["accuracy"], reply["excluded"]) == (1, 2)


def test_a_dataset_holds_the_truth(api):
    fit = api("/cluster/dbkifcm", dataset="wine", k=3)
    assert api(ACCURACY, dataset="wine", labels=fit["labels"])["accuracy"] == fit["accuracy"] > 0.9


@pytest.mark.parametrize("options", [{}, {"scale": "robust"}, {"missing": "drop"}, {"weights": [1, 2, 3] * 20 + [1]}])
def test_sse_equals_the_fits(api, fit_route, options):
    records, _ = customers()
    records.append(records[0] | {"customer_id": "far", "spend": 1e6})
    fit = api(fit_route, data=records, k=3, save_as="scored", **options)
    given = {"data": records, "labels": fit["labels"], "centers": fit["centers"]}
    assert api("/evaluate/sse", **given, **options)["sse"] == pytest.approx(fit["sse"])
    with_model = api("/evaluate/sse", data=records, model="scored", weights=options.get("weights"))
    assert with_model["sse"] == pytest.approx(fit["sse"])
    assert with_model["excluded"] == sum(label in (-1, None) for label in fit["labels"])


def test_a_model_brings_its_space(api):
    rows, _ = groups(features=3)
    labels = api("/cluster/kmedians", data=rows, k=3, scale="minmax", save_as="medians")["labels"]
    reply = api(SILHOUETTE, data=rows, labels=labels, model="medians")
    expected = metrics.silhouette_score(rows / np.ptp(rows, axis=0), labels, metric="manhattan")
    assert reply["score"] == pytest.approx(expected)
    assert (reply["parameters"]["scale"], reply["parameters"]["metric"]) == ("minmax", "manhattan")
    assert api.refused(SILHOUETTE, data=rows, labels=labels, model="medians", scale="none")["field"] == "scale"


def test_crisp_indices_equal_scikit_learn(api):
    rows, labels = groups()
    reply = api("/evaluate/validity", data=rows, labels=labels)
    assert reply["davies_bouldin"] == pytest.approx(metrics.davies_bouldin_score(rows, labels))
    assert reply["calinski_harabasz"] == pytest.approx(metrics.calinski_harabasz_score(rows, labels))
    assert "xie_beni" not in reply


def test_fuzzy_indices_of_iris(api):
    fit = api("/cluster/fcm", dataset="iris", scale="none", k=3, fuzzifier=2, tolerance=1e-10, save_as="flowers")
    for given in ({"scale": "none", "memberships": fit["memberships"]}, {"model": "flowers"}):
        reply = api("/evaluate/validity", dataset="iris", **given)
        assert (reply["partition_coefficient"], reply["partition_entropy"]) == pytest.approx((0.7833975, 0.3954916))


def test_a_fits_arrays_pass_unchanged_with_outliers_and_dropped_rows(api):
    given = {"data": [0, 1, 2, None, 10, 11, 12, 1000], "missing": "drop"}
    fit = api("/cluster/dbkifcm", k=2, **given)
    given |= {name: fit[name] for name in ("labels", "memberships", "centers")}
    assert api("/evaluate/validity", **given)["excluded"] == 2
    assert api.send("/plot/clusters", **given).status_code == 200


def test_a_comparison_shows_who_flags_what(api):
    rows, truth = groups()
    given = {"data": [*rows, [900, 900]], "truth": [*truth, -1], "k": 3, "seeds": [0, 1]}
    plain, robust = api("/evaluate/compare", algorithms=["kmeans", "dbkifcm"], **given)["results"]
    assert (plain["flagged"]["mean"], robust["flagged"]["mean"]) == pytest.approx((0, 1 / 91))
    assert plain["scores"]["accuracy"]["worst"] < robust["scores"]["accuracy"]["worst"] == 1
