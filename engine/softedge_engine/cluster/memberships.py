"""One pass of the fuzzy loop over a block: dissimilarities, memberships, hesitation, and the centres' sums."""

import math
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.math import exp2, exp2m1, is_single, log2
from softedge_engine.simd.matmul import PATCH, add_products
from softedge_engine.simd.tiles import (
    View,
    copy_lanes,
    distance_to_four,
    distance_to_one,
    load_strip,
    measure,
    new_tile,
    scaled_length,
    scaled_value,
)
from softedge_engine.simd.vector import PACK_BYTES, Pack, bits, lanes, load, minimum, read, splat, store, total, where

_CACHED_PACKS = 128
"""A tile and its pulls should stay in the fastest cache."""
_LEAST_STRIPS = 1024 // PACK_BYTES
"""With fewer rows in a tile, summing across the lanes takes as long as the products do."""
_WIDE, _MANY_CENTERS = PACK_BYTES // 2, 24
"""From so many features and centres, it pays to copy the rows and sum them with a feature in each lane."""


class Fuzziness(NamedTuple):
    """The parts of the loop. The defaults leave out the hesitation and the kernel, which is FCM."""

    fuzzifier: float
    alpha: float = 1.0
    h: float = 0.0
    """The kernel's width; 0 for plain squared distances."""
    a: float = 1.0
    b: float = 2.0
    kernel_weighted: bool = False
    """Whether a row's pull on a centre is multiplied by K."""

    @property
    def is_reshaped(self) -> bool:
        """Whether the kernel ranks centres otherwise than by Euclidean distance."""
        return (self.a, self.b) != (1, 2)


@kernel
def fuzzy_pass(view: View, centers: Floats, parts: Fuzziness, moving: bool, memberships: Floats) -> Floats:
    """If `moving`, each cluster's weighted sum of rows and total weight. If not, its sums of u*^m D and of
    hesitation, and the total weight of the rows. `memberships` is filled if it has rows.
    """
    count, features = view.rows.shape
    k = len(centers)
    is_wide = moving and features >= _WIDE and k >= _MANY_CENTERS
    strips = _LEAST_STRIPS // 2 if is_wide else min(max(_CACHED_PACKS // (features + k), _LEAST_STRIPS), 16)
    strips = min(strips, -(-count // lanes(centers)))
    tile, pulls = new_tile(centers, strips, features), new_tile(centers, strips, k)
    scratch = new_tile(centers, 1, k), new_tile(centers, 1, k)
    sums, masses = np.zeros((k + PATCH, features + lanes(centers) if moving else 3)), np.zeros(k)
    # An odd number of packs to a row, so that a column of them spreads over the cache.
    packs = -(-features // lanes(centers)) | 1
    batch = new_tile(centers, strips * lanes(centers) * is_wide, packs).reshape((-1, packs * lanes(centers)))
    for start in range(0, count, strips * lanes(centers)):
        used = _weigh_tile(view, start, centers, parts, moving, memberships, tile, pulls, scratch, sums)
        if is_wide:
            _add_wide_rows(view, start, pulls, used, batch, scratch[0], sums)
        elif moving:
            add_products(pulls, tile, used, sums)
        if moving:
            _add_masses(pulls, used, masses)
    if moving:
        for center in range(k):
            sums[center, features] = masses[center]
    return sums[:k]


@routine
def _weigh_tile(
    view: View,
    start: int,
    centers: Floats,
    parts: Fuzziness,
    moving: bool,
    memberships: Floats,
    tile: Floats,
    pulls: Floats,
    scratch: tuple[Floats, Floats],
    sums: Floats,
) -> int:
    """Load the rows from `start` on and find their pulls, or their terms. Returns the number of strips filled."""
    distances, shares = scratch
    used = min(len(tile), -(-(len(view.rows) - start) // lanes(tile)))
    is_plain = moving and parts.fuzzifier == 2 and parts.alpha == 1 and not parts.h
    for strip in range(used):
        first = start + strip * lanes(tile)
        ahead = load_strip(view, None, first, len(view.rows), tile, strip)
        weight = read(tile, view.weights, first)
        if is_plain and _try_plain_pulls(tile, strip, centers, weight, ahead, pulls):
            continue
        _dissimilarities(tile, strip, centers, parts, ahead, distances)
        inverse = _shares(distances, parts.fuzzifier, shares)
        for center in range(len(centers)):
            store(load(shares, 0, center) * inverse, shares, 0, center)
        copy_lanes(shares, 0, memberships, first)
        if parts.alpha != 1:
            if not moving:
                _tally(shares, -weight, sums, 1)
            _add_hesitation(shares, parts.alpha)
            if not moving:
                _tally(shares, weight, sums, 1)
        _raise(shares, parts.fuzzifier)
        if moving:
            _pulls(shares, distances, weight, parts.kernel_weighted, pulls, strip)
        else:
            for center in range(len(centers)):
                sums[center, 0] += total(weight * load(shares, 0, center) * load(distances, 0, center))
                sums[center, 2] += total(weight)
    return used


@inlined
def _try_plain_pulls(tile: Floats, strip: int, centers: Floats, weight: Pack, ahead: int, out: Floats) -> bool:
    """The commonest case, FCM at m = 2, in two loops. The divider works while the next distances are measured.

    Fails if a row is too near a centre for the inverse of its distance.
    """
    whole, first = splat(tile, 0), 0
    while first + 4 <= len(centers):
        a, b, c, d = distance_to_four(tile, strip, centers, first, False, ahead)
        a, b, c, d = 1 / a, 1 / b, 1 / c, 1 / d
        store(a, out, strip, first)
        store(b, out, strip, first + 1)
        store(c, out, strip, first + 2)
        store(d, out, strip, first + 3)
        whole += (a + b) + (c + d)
        first += 4
    for center in range(first, len(centers)):
        share = 1 / distance_to_one(tile, strip, centers, center, False, ahead)
        store(share, out, strip, center)
        whole += share
    if bits(whole > (1e37 if is_single(tile) else 1e307)):
        return False
    inverse = 1 / whole
    for center in range(len(centers)):
        membership = load(out, strip, center) * inverse
        store(membership * membership * weight, out, strip, center)
    return True


@routine
def _power(base: Pack, exponent: float) -> Pack:
    """For bases from 0 up. Huge results are capped so that their squares still add up."""
    return where(base > 0, exp2(minimum(log2(base) * exponent, 55 if is_single(base) else 480)), 0)


@routine
def _dissimilarities(tile: Floats, strip: int, centers: Floats, parts: Fuzziness, ahead: int, out: Floats) -> None:
    """Squared distances, or 2 (1 - K)."""
    if parts.a == 1 and (parts.b == 1 or parts.b == 2):
        measure(tile, strip, centers, 0, len(centers), parts.b == 1, out, ahead)
    else:
        _general_distances(tile, strip, centers, parts.a, parts.b, out)
    if parts.h:
        rate = max(-math.log2(math.e) / parts.h**2, -1e37 if is_single(tile) else -1e300)
        for center in range(len(centers)):
            store(exp2m1(load(out, 0, center) * rate) * -2, out, 0, center)


@routine
def _general_distances(tile: Floats, strip: int, centers: Floats, a: float, b: float, out: Floats) -> None:
    for center in range(len(centers)):
        store(splat(tile, 0), out, 0, center)
    for feature in range(tile.shape[1]):
        value = _signed_power(load(tile, strip, feature), a)
        for center in range(len(centers)):
            difference = value - _signed_power(splat(tile, centers[center, feature]), a)
            store(load(out, 0, center) + _power(abs(difference), b), out, 0, center)


@routine
def _signed_power(value: Pack, exponent: float) -> Pack:
    if exponent == 1:
        return value
    size = _power(abs(value), exponent)
    return where(value < 0, -size, size) if exponent % 2 == 1 else size


@routine
def _raise(packs: Floats, exponent: float) -> None:
    """`_power` of each pack, for bases up to 1. Two short loops overlap in the processor better than one long one."""
    if exponent == 2:
        for place in range(packs.shape[1]):
            store(load(packs, 0, place) * load(packs, 0, place), packs, 0, place)
    elif exponent != 1:
        for place in range(packs.shape[1]):
            base = load(packs, 0, place)
            store(where(base > 0, log2(base) * exponent, -np.inf), packs, 0, place)
        for place in range(packs.shape[1]):
            store(exp2(load(packs, 0, place)), packs, 0, place)


@routine
def _complement(packs: Floats) -> None:
    for place in range(packs.shape[1]):
        store(1 - load(packs, 0, place), packs, 0, place)


@routine
def _shares(distances: Floats, fuzzifier: float, out: Floats) -> Pack:
    """Write the memberships but for a factor, which is returned.

    Ratios to the least dissimilarity are at most 1, so no power of them overflows.
    """
    k = distances.shape[1]
    least = load(distances, 0, 0)
    for center in range(1, k):
        least = minimum(least, load(distances, 0, center))
    whole = splat(out, 0)
    for center in range(k):
        distance = load(distances, 0, center)
        ratio = where(distance > least, least / distance, 1)
        store(ratio, out, 0, center)
        whole += ratio
    if fuzzifier != 2:
        _raise(out, 1 / (fuzzifier - 1))
        whole = splat(out, 0)
        for center in range(k):
            whole += load(out, 0, center)
    return 1 / whole


@routine
def _add_hesitation(shares: Floats, alpha: float) -> None:
    """u becomes u* = u + pi = 1 - (1 - u^alpha)^(1 / alpha)."""
    _raise(shares, alpha)
    _complement(shares)
    _raise(shares, 1 / alpha)
    _complement(shares)


@routine
def _tally(packs: Floats, weight: Pack, sums: Floats, column: int) -> None:
    for center in range(packs.shape[1]):
        sums[center, column] += total(weight * load(packs, 0, center))


@routine
def _pulls(shares: Floats, distances: Floats, weight: Pack, kernel_weighted: bool, out: Floats, strip: int) -> None:
    """Each row's weight on each centre."""
    for center in range(shares.shape[1]):
        pull = weight * load(shares, 0, center)
        store(pull * (1 - load(distances, 0, center) * 0.5) if kernel_weighted else pull, out, strip, center)


@routine
def _add_wide_rows(
    view: View, start: int, pulls: Floats, strips: int, batch: Floats, scratch: Floats, sums: Floats
) -> None:
    """`add_products` of the pulls and the rows from `start` on, by way of a row-major `batch` of them."""
    (count, features), k, width = view.rows.shape, pulls.shape[1], lanes(pulls)
    for place in range(min(strips * width, count - start)):
        row = np.uint64(start + place)
        factor = 1 / scaled_length(view, row)
        for feature in range(features):
            batch[place, feature] = scaled_value(view, row, feature) * factor
    for feature in range(0, features, width):
        for center in range(0, k, 4):
            # The last four overlap those before.
            first = max(min(center, k - 4), 0)
            a = b = c = d = splat(pulls, 0)
            for strip in range(strips):
                for lane in range(width):
                    value = load(batch, strip * width + lane, feature)
                    a, b = a + value * pulls[strip, first, lane], b + value * pulls[strip, first + 1, lane]
                    c, d = c + value * pulls[strip, first + 2, lane], d + value * pulls[strip, first + 3, lane]
            store(a, scratch, 0, 0)
            store(b, scratch, 0, 1)
            store(c, scratch, 0, 2)
            store(d, scratch, 0, 3)
            for place in range(center, first + 4):
                for lane in range(0, width, lanes(sums)):
                    added = load(sums, place, feature + lane) + read(sums, scratch[0, place - first], lane)
                    store(added, sums, place, feature + lane)


@routine
def _add_masses(pulls: Floats, strips: int, masses: Floats) -> None:
    for center in range(len(masses)):
        mass = load(pulls, 0, center)
        for strip in range(1, strips):
            mass += load(pulls, strip, center)
        masses[center] += total(mass)


def hesitation(memberships: Floats, alpha: float) -> Floats:
    """Yager's pi of each membership."""
    result: Floats = np.maximum(1 - memberships - np.maximum(1 - memberships**alpha, 0) ** (1 / alpha), 0)
    return result
