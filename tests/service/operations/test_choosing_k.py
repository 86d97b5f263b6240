"""The example table has four groups of customers, and two rows far from all of them."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import softedge_engine as engine
from benchmarks.quality.sets import blobs

CUSTOMERS = Path(__file__).parents[3] / "docs/examples/customers.csv"


@pytest.fixture(scope="module")
def customers(api):
    assert api.client.put("/datasets/choosing.csv", content=CUSTOMERS.read_bytes()).is_success
    return {"dataset": "choosing.csv"}


def assert_four_groups(selection):
    best = selection["candidates"][0]
    assert (best["k"], selection["has_clusters"]) == (selection["recommended_k"], True)
    assert min(best["sizes"][:4]) > 35
    assert sum(best["sizes"][4:]) <= 2
    assert ("4 groups" in selection["reason"]) == (best["k"] > 4)


def test_the_elbow_finds_the_groups(api, customers):
    assert_four_groups(api("/evaluate/elbow", **customers))


@pytest.mark.parametrize("algorithm", ["kmeans", "kmedians", "fcm", "agglomerative", "dbkifcm"])
def test_far_rows_do_not_decide_k(api, customers, algorithm):
    reply = api(f"/cluster/{algorithm}", k="auto", **customers)
    assert_four_groups(reply["k_selection"])
    sizes = sorted(reply["sizes"], reverse=True)
    assert min(sizes[:4]) > 35
    assert sum(sizes[4:]) <= 2


@pytest.mark.parametrize("algorithm", ["kmeans", "fcm", "agglomerative"])
def test_far_rows_do_not_take_a_given_cluster_in_silence(api, customers, algorithm):
    reply = api(f"/cluster/{algorithm}", k=4, scale="standard", **customers)
    far = [row for row, label in enumerate(reply["labels"]) if reply["sizes"][label] <= 2]
    (message,) = (warning["message"] for warning in reply["warnings"] if warning["code"] == "far_rows")
    assert re.findall(r"(\d+) \(id (\w+)\)", message) == [(str(row), reply["ids"][row]) for row in far]
    assert "DBKIFCM" in message


def test_far_rows_are_numbered_among_dropped_ones(api):
    rows = [[None, 0], *blobs([[0, 0], [9, 9]], 30).rows.tolist(), [900, 900]]
    reply = api("/cluster/kmeans", data=rows, k=2, missing="drop")
    assert any(warning["message"].startswith("Row 61 lies far") for warning in reply["warnings"])


def test_a_small_cluster_beside_others_is_no_warning(api):
    assert "far_rows" not in api.warnings("/cluster/kmeans", data=blobs([[0, 0]], 500).rows, k=60)


@pytest.mark.parametrize("algorithm", engine.algorithm_names())
def test_stability_is_given_on_request(api, algorithm):
    rows, route = blobs([[0, 0], [20, 20]], 30).rows, f"/cluster/{algorithm}"
    assert api(route, data=rows, k=2, stability=True)["stability"] == {"overall": 1, "per_cluster": [1, 1]}
    assert api(route, data=rows, k=2).get("stability") is None


def test_the_stability_of_a_tree_is_that_of_its_cut(api):
    rows = blobs([[0, 0, 0], [40, 0, 0]], [200, 30]).rows
    distances = {"data": cdist(rows, rows), "metric": "precomputed", "linkage": "complete"}
    reply = api("/cluster/agglomerative", k=4, stability=True, **distances)
    found = np.array(reply["stability"]["per_cluster"])
    assert found[reply["labels"][-1]] > 0.9 > 0.75 > np.sort(found)[-2]
    assert api("/cluster/agglomerative", height=20, stability=True, **distances)["stability"]["per_cluster"] == [1, 1]
    assert "`k` or `height`" in api.refused("/cluster/agglomerative", data=rows, stability=True)["detail"]
