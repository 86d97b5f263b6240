"""Request bodies for Swagger UI. Each runs as it stands, gives a short reply, and stores nothing."""

from typing import Any

from softedge_service.storage.models import EXAMPLE_MODEL

Examples = dict[str, dict[str, Any]]

_PAIRS = {"data": [[1, 1], [1, 2], [2, 1], [8, 8], [8, 9], [9, 8]]}
_DIAMOND = {"dataset": "diamond", "labels": [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, -1, -1]}
_MODELLED = {"The clusters of a model": {"dataset": "iris", "model": EXAMPLE_MODEL}}
_IRIS = {"dataset": "iris", "k": 3}

PREDICT: Examples = {
    "A flower, and an outlier": {
        "data": [
            {"sepal_length": 5.1, "sepal_width": 3.4, "petal_length": 1.5, "petal_width": 0.2},
            {"sepal_length": 15, "sepal_width": 0.4, "petal_length": 9.5, "petal_width": 6.2},
        ]
    },
    "A dataset": {"dataset": "iris", "outputs": ["labels"]},
}
DRIFT: Examples = {"The rows of the fit itself": {"dataset": "iris"}}
AGGLOMERATIVE: Examples = {
    "Ward's linkage, cut in two": _PAIRS | {"k": 2},
    "Genie linkage, for clusters of any shape": {"dataset": "iris", "k": 3, "linkage": "genie"},
    "Single linkage of given distances": {
        "data": [[0, 1, 4], [1, 0, 3], [4, 3, 0]],
        "metric": "precomputed",
        "linkage": "single",
    },
}
DIVISIVE: Examples = {"DIANA, cut in two": _PAIRS | {"k": 2}, "Bisecting k-means": _IRIS | {"method": "bisecting"}}
CUT: Examples = {
    "Five leaves in two clusters": {
        "linkage_matrix": [[0, 1, 1, 2], [2, 3, 1.5, 2], [4, 6, 2.5, 3], [5, 7, 9, 5]],
        "k": 2,
    }
}
SILHOUETTE: Examples = _MODELLED | {"Two diamonds, with outliers left out": _DIAMOND}
SSE: Examples = _MODELLED | {"A matrix": _PAIRS | {"labels": [0, 0, 0, 1, 1, 1]}}
ACCURACY: Examples = _MODELLED | {
    "Clusters against classes": {"labels": [1, 1, 0, 0, 0, -1], "truth": ["a", "a", "a", "b", "b", "b"]},
    "Against a dataset's truth": _DIAMOND,
}
VALIDITY: Examples = _MODELLED | {
    "From labels": _DIAMOND,
    "From memberships": {"data": [0, 1, 10, 11], "memberships": [[0.9, 0.1], [1, 0], [0, 1], [0.1, 0.9]]},
}
ELBOW: Examples = {"Wines": {"dataset": "wine", "k_range": [1, 8]}}
COMPARE: Examples = {"Iris flowers": _IRIS | {"algorithms": ["kmeans", "fcm", "dbkifcm"], "seeds": [0, 1, 2]}}
DENDROGRAM: Examples = {"Ward's tree of a dataset, cut in three": _IRIS} | CUT
CLUSTERS_PLOT: Examples = _MODELLED | {
    "Two diamonds and their outliers": _DIAMOND | {"centers": [[-3.34, 0], [3.34, 0]]},
}
DOCUMENT = {
    "version": 2,
    "kind": "centers",
    "algorithm": "kmeans",
    "metric": "euclidean",
    "scale": "none",
    "precision": "float64",
    "centers": [[1, 1], [8, 8]],
    "scaled_centers": [[1, 1], [8, 8]],
    "space": {"offset": [0, 0], "spread": [1, 1]},
    "encoding": {"kind": "matrix", "width": 2, "missing": "reject"},
}
