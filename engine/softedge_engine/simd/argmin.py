"""What the methods that go through all places, a pack at a time, have in common."""

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.simd.jit import inlined
from softedge_engine.simd.vector import DOUBLE_LANES, Pack, load, minimum, smallest, splat, where

Least = tuple[Pack, Pack]
"""For each lane, the least value so far and the first place of the pack that held it."""

_LANE_NUMBERS = np.arange(DOUBLE_LANES, dtype=np.float64)


@inlined
def places_from(first: int) -> Pack:
    return load(_LANE_NUMBERS, 0) + first


@inlined
def no_least(like: Floats) -> Least:
    return splat(like, np.inf), splat(like, 0)


@inlined
def with_pack(least: Least, values: Pack, first: int) -> Least:
    return minimum(values, least[0]), where(values < least[0], first, least[1])


@inlined
def earliest(least: Least) -> tuple[int, float]:
    """The first place with the least value, and that value."""
    value = smallest(least[0])
    return int(smallest(where(least[0] == value, least[1] + places_from(0), np.inf))), value
