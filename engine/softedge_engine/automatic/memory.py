"""An upper estimate of the bytes that the automatic fit takes."""

from softedge_engine.automatic.candidates import MOST_SPECTRAL_K
from softedge_engine.automatic.evidence import sample_size
from softedge_engine.registry import Workload
from softedge_engine.shapes.graph import NEIGHBORS
from softedge_engine.shapes.memory import graph_bytes, neighborhood_bytes, saved_bytes

# The labels and scores of k-means, and the labels that are known from the sample.
_BYTES_PER_ROW = 64


def choice_bytes(work: Workload) -> int:
    """Beyond the winner's own fit and the outlier rule."""
    rows = max(sample_size(work.rows, work.k), min(work.rows, 10_000))
    vectors = min(work.k, MOST_SPECTRAL_K)
    sample = neighborhood_bytes(rows, work.features, NEIGHBORS) + graph_bytes(rows, vectors, NEIGHBORS)
    return sample + saved_bytes(work._replace(rows=rows)) + _BYTES_PER_ROW * work.rows
