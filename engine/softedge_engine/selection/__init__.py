"""Choosing k, and choosing an algorithm."""

from softedge_engine.selection.comparison import compare
from softedge_engine.selection.records import Candidate, Comparison, CurvePoint, Standing, Summary, Sweep
from softedge_engine.selection.sweep import choose_cut, choose_k, elbow

__all__ = [
    "Candidate",
    "Comparison",
    "CurvePoint",
    "Standing",
    "Summary",
    "Sweep",
    "choose_cut",
    "choose_k",
    "compare",
    "elbow",
]
