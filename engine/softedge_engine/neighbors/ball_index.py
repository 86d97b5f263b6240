"""Cells cut into patches: small balls of reference rows, most of which a search among narrow rows can skip."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.neighbors.nearest import LABEL, nearest_in_block, own_distances, two_nearest
from softedge_engine.simd.jit import kernel, routine
from softedge_engine.simd.tiles import EUCLIDEAN, View, load_strip, new_tile, plain_view
from softedge_engine.simd.vector import lanes

_PATCH_ROWS_PER_FEATURE = 12
"""The wider the rows, the fewer patches are out of reach, and the less small ones are worth."""


class Balls(NamedTuple):
    """Runs of things, each run within `reach` of its anchor."""

    anchors: Floats
    edges: Integers
    """Where each run starts, then where the last one stops."""
    reach: Floats


class Layout(NamedTuple):
    cells: Balls
    """Of patches."""
    patches: Balls
    """Of rows."""
    rows: Floats


def lay_out(rows: Floats, anchors: Floats, edges: Integers) -> Layout:
    """For scaled rows in order of cell, with `edges` between the cells."""
    view, sizes = plain_view(rows), np.diff(edges)
    cells = np.repeat(np.arange(len(anchors)), sizes)
    patch_rows = _PATCH_ROWS_PER_FEATURE * rows.shape[1]
    counts = sizes // patch_rows + 1
    firsts = np.concatenate([[0], np.cumsum(counts)])
    # A cell's first patch is around its anchor, and the others around some of its rows.
    owners = np.repeat(np.arange(len(anchors)), counts)
    ranks = np.arange(len(owners)) - firsts[owners]
    seeds = np.where(ranks[:, None] > 0, rows[(edges[owners] + ranks * patch_rows - 1) % len(rows)], anchors[owners])
    patches, order = _by_patch(view, cells, np.arange(len(rows)), firsts, seeds)
    patch_edges = np.searchsorted(patches[order], np.arange(len(seeds) + 1))
    return Layout(
        Balls(anchors, firsts, _reach(view, cells, anchors)),
        Balls(seeds, patch_edges, _reach(view, patches, seeds)),
        rows if len(seeds) == len(anchors) else rows[order],
    )


def _reach(view: View, labels: Integers, anchors: Floats) -> Floats:
    """With room for rounding."""
    squares = np.zeros(len(anchors), anchors.dtype)
    np.maximum.at(squares, labels, own_distances(view, labels, anchors))
    return np.sqrt(squares) * 1.001


@kernel
def locate(view: View, anchors: Floats, firsts: Integers, seeds: Floats) -> Integers:
    """Three lists, as one array since a lone row pays for each: the rows' cells, their patches, their order by patch.

    It takes the cells' anchors and edges, and the patches' anchors.
    """
    cells = nearest_in_block(view, anchors, EUCLIDEAN)[0]
    patches, order = _by_patch(view, cells, _sorted_by(cells, len(anchors)), firsts, seeds)
    places = np.empty((3, len(cells)), np.int64)
    for row in range(len(cells)):
        places[0, row], places[1, row], places[2, row] = cells[row], patches[row], order[row]
    return places


@kernel
def _by_patch(
    view: View, cells: Integers, order: Integers, firsts: Integers, seeds: Floats
) -> tuple[Integers, Integers]:
    """`order` puts the rows in order of cell."""
    if len(seeds) == len(firsts) - 1:
        return cells, order
    patches, tiles = np.empty_like(cells), (new_tile(seeds, 1, seeds.shape[1]), new_tile(seeds, 1, 3))
    _find_patches(view, cells, order, firsts, seeds, tiles, patches)
    return patches, _sorted_by(patches, len(seeds))


@routine
def _find_patches(
    view: View,
    cells: Integers,
    order: Integers,
    firsts: Integers,
    seeds: Floats,
    tiles: tuple[Floats, Floats],
    out: Integers,
) -> None:
    tile, found = tiles
    first = 0
    while first < len(order):
        cell, stop = cells[order[first]], strip_end(order, cells, first, lanes(tile))
        ahead = load_strip(view, order, first, stop, tile, 0)
        two_nearest(tile, seeds[firsts[cell] : firsts[cell + 1]], EUCLIDEAN, ahead, found)
        for lane in range(stop - first):
            out[np.uint64(order[first + lane])] = firsts[cell] + int(found[0, LABEL, lane])
        first = stop


@routine
def strip_end(order: Integers, cells: Integers, first: int, most: int) -> int:
    """Rows of one cell share a strip."""
    stop = min(first + most, len(order))
    while cells[order[stop - 1]] != cells[order[first]]:
        stop -= 1
    return stop


@kernel
def _sorted_by(keys: Integers, kinds: int) -> Integers:
    places, order = np.zeros(kinds + 1, np.int64), np.empty(len(keys), np.int64)
    for key in keys:
        places[np.uint64(key + 1)] += 1
    for kind in range(kinds):
        places[kind + 1] += places[kind]
    for row in range(len(keys)):
        key = np.uint64(keys[row])
        order[np.uint64(places[key])] = row
        places[key] += 1
    return order
