"""Hierarchical clustering: build a tree, and cut it."""

from softedge_engine.precomputed import TreeMetric
from softedge_engine.trees.dendrogram import checked_linkage, cut, leaf_order
from softedge_engine.trees.fits import agglomerative, divisive, with_cut
from softedge_engine.trees.memory import agglomerative_memory, divisive_memory
from softedge_engine.trees.records import Linkage, Method, Tree

__all__ = [
    "Linkage",
    "Method",
    "Tree",
    "TreeMetric",
    "agglomerative",
    "agglomerative_memory",
    "checked_linkage",
    "cut",
    "divisive",
    "divisive_memory",
    "leaf_order",
    "with_cut",
]
