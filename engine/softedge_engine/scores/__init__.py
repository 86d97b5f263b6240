"""Scores of a given clustering. Rows labelled -1 are left out, and weights count as repeats of a row."""

from softedge_engine.scores.agreement import accuracy
from softedge_engine.scores.centers import sse
from softedge_engine.scores.indices import validity
from softedge_engine.scores.records import Accuracy, Silhouette, SquaredError, Validity
from softedge_engine.scores.silhouettes import silhouette
from softedge_engine.scores.warmup import warm_up

__all__ = ["Accuracy", "Silhouette", "SquaredError", "Validity", "accuracy", "silhouette", "sse", "validity", "warm_up"]
