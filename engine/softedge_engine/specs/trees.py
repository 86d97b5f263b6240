"""The choices of the tree algorithms."""

from typing import Literal

Linkage = Literal["single", "complete", "average", "weighted", "centroid", "median", "ward", "genie"]
Method = Literal["diana", "bisecting"]

GINI_THRESHOLD = 0.3
"""The default that Genie's authors recommend."""
