"""What the methods are called in a sentence."""

from collections.abc import Mapping
from typing import Any

_NAMES = {
    "kmeans": "k-means",
    "kmedians": "k-medians",
    "fcm": "fuzzy c-means",
    "gmm": "a Gaussian mixture",
    "spectral": "spectral clustering",
    "agglomerative": "agglomerative clustering",
    "divisive": "divisive clustering",
}


def method_name(algorithm: str, options: Mapping[str, Any]) -> str:
    """The name of `/cluster/{algorithm}` with these options.

    >>> method_name("agglomerative", {"linkage": "genie"}), method_name("dbkifcm", {})
    ('Genie linkage', 'DBKIFCM')
    """
    if algorithm == "agglomerative" and options.get("linkage"):
        return f"{options['linkage'].capitalize()} linkage"
    return _NAMES.get(algorithm, algorithm.upper())
