"""The routes for clusters of any shape do all that the other fits do."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from benchmarks.service.live import eventually

MOONS, TRUTH = make_moons(400, noise=0.05, random_state=0)
TABLE = [{"id": f"P{row}", "east": x, "north": y} for row, (x, y) in enumerate(MOONS.tolist())]


@pytest.fixture(params=["hdbscan", "spectral", "auto"])
def name(request):
    return request.param


def test_a_table_is_fitted_saved_exported_and_predicted(api, name):
    fit = api(f"/cluster/{name}", data=TABLE, k=2, save_as=f"moons-{name}")
    assert adjusted_rand_score(fit["labels"], TRUTH) > 0.98
    assert (fit["ids"][0], len(fit["profiles"])) == ("P0", 2)
    document = api.client.get(f"/models/moons-{name}").json()
    assert (document["kind"], document["algorithm"]) == ("prototypes", fit["algorithm"])
    assert api.client.put(f"/models/copy-{name}", json=document).is_success
    assert np.mean(np.equal(api(f"/models/copy-{name}/predict", data=TABLE)["labels"], fit["labels"])) >= 0.99
    assert api.send("/plot/clusters", data=TABLE, model=f"copy-{name}").content.startswith(b"\x89PNG")
    assert api("/evaluate/silhouette", data=TABLE, model=f"copy-{name}")["score"] > 0.2
    assert api(f"/cluster/{name}", data=TABLE[::-1], k=2, match_model=f"copy-{name}")["labels"][-1] == fit["labels"][0]


@pytest.mark.parametrize("rows", [MOONS, MOONS[:1], np.ones((9, 2))], ids=["moons", "one row", "one kind"])
def test_the_parameters_of_a_reply_repeat_it(api, name, rows):
    fit = api(f"/cluster/{name}", data=rows, k="auto")
    assert api(f"/cluster/{name}", data=rows, **fit["parameters"])["labels"] == fit["labels"]


@pytest.mark.parametrize("fields", [{}, {"k_range": [2, 6]}])
def test_a_chosen_k_need_not_count_round_clusters(api, name, fields):
    fit = api(f"/cluster/{name}", data=MOONS, k="auto", **fields)
    assert (fit["k"], fit["warnings"]) == (2, [])
    assert api(f"/cluster/{name}", data=MOONS, k="auto", k_range=[3, 4])["k"] in (3, 4)


@pytest.mark.parametrize(
    ("rows", "sizes"),
    [
        ([[1, 2]], [1]),
        ([[1, 2]] * 50, [50]),
        (np.repeat(np.eye(3), 40, axis=0), [40, 40, 40]),
        (np.r_[0:30, 100:130], [30, 30]),
        (np.c_[MOONS * 1e-90, np.zeros(400)], [200, 200]),
    ],
    ids=["one row", "one kind", "three kinds", "one feature", "tiny with a constant column"],
)
def test_degenerate_rows_get_their_clusters(api, name, rows, sizes):
    assert api(f"/cluster/{name}", data=rows, k=len(sizes))["sizes"] == sizes
    assert api.refused(f"/cluster/{name}", data=rows, k=len(rows) + 1)["field"] == "k"


def test_a_row_of_weight_0_is_labelled_but_bridges_nothing(api, name):
    bridge = np.linspace(MOONS[TRUTH == 0].mean(axis=0), MOONS[TRUTH == 1].mean(axis=0), 100)
    fit = api(f"/cluster/{name}", data=np.vstack([MOONS, bridge]), k=2, weights=[2] * 400 + [0] * 100)
    assert len(fit["labels"]) == 500
    assert adjusted_rand_score(fit["labels"][:400], TRUTH) > 0.98


def test_a_fit_runs_as_a_job(api, name):
    body = {"data": MOONS.tolist(), "k": 2}
    job = api.client.post(f"/cluster/{name}", json=body, headers={"Prefer": "respond-async"}).headers["location"]
    eventually(lambda: api.client.get(job).json()["status"] not in ("queued", "running"), 120)
    assert api.client.get(f"{job}/result").json()["labels"] == api(f"/cluster/{name}", **body)["labels"]


def test_sweeps_and_comparisons_take_them(api, name):
    compared = api("/evaluate/compare", data=MOONS, truth=TRUTH, k=2, algorithms=[name, "kmeans"], seeds=[0])
    ours, round_ = (standing["scores"]["ari"]["mean"] for standing in compared["results"])
    assert ours > 0.98 > 0.5 > round_
    assert api("/evaluate/elbow", data=MOONS, algorithm=name, k_range=[2, 4])["curve"][0]["k"] == 2


def test_hdbscan_reports_noise_in_json_and_csv(api):
    rows = np.vstack([MOONS, [[9, 9]]])
    fit = api("/cluster/hdbscan", data=rows)
    assert (fit["k"], fit["labels"][-1], fit["outliers"][-1], fit["strengths"][-1]) == (2, -1, True, 0)
    assert fit["outlier_scores"][-1] == max(fit["outlier_scores"]) > 1
    assert "strength" in api.send("/cluster/hdbscan", data=rows, accept="text/csv").text.partition("\n")[0]


def test_genie_is_a_linkage(api):
    tree = api("/cluster/agglomerative", data=MOONS, k=2, linkage="genie", gini_threshold=0.5)
    assert (adjusted_rand_score(tree["labels"], TRUTH), tree["parameters"]["gini_threshold"]) == (1, 0.5)
    assert api.refused("/cluster/agglomerative", data=MOONS, gini_threshold=0.5)["field"] == "gini_threshold"
