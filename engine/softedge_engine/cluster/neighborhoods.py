"""A cheap fuzzy step for very many centres, of which only those nearby have a share in a row.

The rows are cut into compact patches, and each patch is measured against the centres around its bounding box.
"""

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
    # Each row has a centre within this squared distance.
    farthest = nearest_in_block(plain_view(rows), centers[to_box <= 4 * to_box.min()], False)[1].max()
    reach = float(farthest) * ratio
    # Beyond its width a kernel tells no distances apart.
    near = np.flatnonzero(to_box <= (np.inf if parts.h and reach > parts.h**2 else reach))
    # Seen from the patch, float32 has digits enough.
    around = centers[near] - low.astype(np.float64)
    unit = float(max(np.abs(around).max(), (high - low).max())) or 1.0
    view = plain_view(((rows - low) / np.float64(unit)).astype(np.float32), weights)
    arguments = parts._replace(h=parts.h / unit), True, np.empty((0, 0), np.float32)
    sums = fuzzy_pass(view, (around / unit).astype(np.float32), *arguments)[:, : len(low) + 1]
    sums[:, :-1] = sums[:, :-1] * unit + sums[:, -1:] * low
    return near, sums
