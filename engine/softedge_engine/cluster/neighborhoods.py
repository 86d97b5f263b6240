"""A cheap fuzzy step for very many centres, of which only those nearby have a share in a row.

The rows are cut into compact patches, and each patch is measured against the centres around its bounding box.
"""

import math
from collections.abc import Iterator

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.cluster.memberships import Fuzziness, fuzzy_pass
from softedge_engine.lloyd.loop import Step
from softedge_engine.neighbors.nearest import nearest_in_block
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.simd.tiles import plain_view

_PATCH_ROWS = 128
"""Smaller patches have fewer centres around them, but each costs a call."""
_SINGLE_REACH = 1e4
"""In a row's usual distances to a centre. Within it, float32 gives those three digits."""


def local_step(rows: Floats, weights: Floats, parts: Fuzziness, negligible: float) -> Step:
    """For scaled rows, and the Gaussian kernel or none. It leaves out `negligible` shares of a row's top membership."""
    ratio = negligible ** (1 - min(parts.fuzzifier, 3))
    patches = [(rows[places], weights[places]) for places in _patches(rows, np.arange(len(rows)))]

    def step(centers: Floats) -> Floats:
        sums, columns = np.zeros((len(centers), rows.shape[1] + 1)), centers.T.copy()
        for near, part in parallel_map(lambda patch: _patch_sums(*patch, centers, columns, parts, ratio), patches):
            sums[near] += part
        return sums

    return step


def _patches(rows: Floats, places: Integers) -> Iterator[Integers]:
    if len(places) <= _PATCH_ROWS:
        yield places
        return
    order = np.argsort(rows[places, np.ptp(rows[places], axis=0).argmax()], kind="stable")
    for half in np.split(places[order], [-(-len(places) // (2 * _PATCH_ROWS)) * _PATCH_ROWS]):
        yield from _patches(rows, half)


def _patch_sums(
    rows: Floats, weights: Floats, centers: Floats, columns: Floats, parts: Fuzziness, ratio: float
) -> tuple[Integers, Floats]:
    low, high = rows.min(axis=0), rows.max(axis=0)
    to_box = np.square(columns - columns.clip(low[:, None], high[:, None]), dtype=np.float64).sum(axis=0)
    # Each row has a centre within so much, squared.
    closest = np.sort(nearest_in_block(plain_view(rows), centers[to_box <= 4 * to_box.min()], False)[1])
    reach = float(closest[-1]) * ratio
    # Beyond its width a kernel tells no distances apart.
    near = np.flatnonzero(to_box <= (np.inf if parts.h and reach > parts.h**2 else reach))
    # Seen from the patch, float32 has digits enough, unless some rows or centres lie far from the rest.
    origin = rows[len(rows) // 2].astype(np.float64)
    rows, around = rows - origin, centers[near] - origin
    unit = float(max(np.abs(around).max(), np.abs(rows).max())) or 1.0
    dtype = np.float32 if unit < _SINGLE_REACH * math.sqrt(closest[len(closest) // 2]) else np.float64
    view, around = plain_view((rows / unit).astype(dtype), weights), (around / unit).astype(dtype)
    sums = fuzzy_pass(view, around, parts._replace(h=parts.h / unit), True, np.empty((0, 0), dtype))[:, : len(low) + 1]
    sums[:, :-1] = sums[:, :-1] * unit + sums[:, -1:] * origin
    return near, sums
