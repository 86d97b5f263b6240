"""The step of the fuzzy loop."""

from typing import Any

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.cluster.memberships import Fuzziness, fuzzy_pass
from softedge_engine.data.points import Points
from softedge_engine.lloyd.loop import Step
from softedge_engine.parallel.blocks import added
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.simd.tiles import View

_WORTH_TWO_THREADS = 1_000_000
"""Rows times k times the work for each pair, in which the membership counts as a dozen features."""


def fuzzy_step(points: Points, parts: Fuzziness) -> Step:
    no_memberships = np.empty((0, 0), points.dtype)
    can_halve = len(points.blocks.edges) == 2 and points.count > 1
    work_per_center = points.count * (points.features + 12) if can_halve else 0

    def step(centers: Floats) -> Floats:
        task = _in_halves if work_per_center * len(centers) >= _WORTH_TWO_THREADS else fuzzy_pass
        sums: Floats = added(points.map(task, centers, parts, True, no_memberships))
        return sums

    return step


def _in_halves(view: View, *arguments: Any) -> Floats:
    """Rows too few for two blocks can still have work for two threads."""
    middle = len(view.rows) // 2
    halves = view.subset(slice(middle)), view.subset(slice(middle, None))
    sums: Floats = added(parallel_map(lambda half: fuzzy_pass(half, *arguments), halves))
    return sums
