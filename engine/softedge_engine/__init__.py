"""Clustering on NumPy arrays."""

from softedge_engine.errors import InvalidInput, Notice, TooLarge
from softedge_engine.points import Points, prepare
from softedge_engine.pool import set_threads
from softedge_engine.progress import report, stage, watching
from softedge_engine.space import Space

__all__ = [
    "InvalidInput",
    "Notice",
    "Points",
    "Space",
    "TooLarge",
    "prepare",
    "report",
    "set_threads",
    "stage",
    "watching",
]
