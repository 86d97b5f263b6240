"""Hierarchical clustering: build a tree, and cut it."""

from softedge_engine.data.precomputed import TreeMetric
from softedge_engine.specs.trees import Linkage, Method
from softedge_engine.trees.dendrogram import cut
from softedge_engine.trees.fits import agglomerative, divisive, with_cut
from softedge_engine.trees.memory import agglomerative_memory, divisive_memory
from softedge_engine.trees.records import Tree

__all__ = [
    "Linkage",
    "Method",
    "Tree",
    "TreeMetric",
    "agglomerative",
    "agglomerative_memory",
    "cut",
    "divisive",
    "divisive_memory",
    "with_cut",
]
