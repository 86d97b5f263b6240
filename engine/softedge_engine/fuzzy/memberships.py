"""One pass of the fuzzy loop over a block: dissimilarities, memberships, hesitation, and the centres' sums."""

import math
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.compiled import inlined, kernel, routine
from softedge_engine.elementary import exp2, exp2m1, is_single, log2
from softedge_engine.simd import Pack, lanes, load, maximum, minimum, splat, store, total, where
from softedge_engine.tiles import View, copy_lanes, load_strip, measure, new_tile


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


@kernel
def fuzzy_pass(view: View, centers: Floats, parts: Fuzziness, moving: bool, memberships: Floats) -> Floats:
    """If `moving`, each cluster's weighted sum of rows and total weight. If not, its sums of u*^m D and of
    hesitation, and the total weight of the rows. `memberships` is filled if it has rows.
    """
    count, features = view.rows.shape
    k, width = len(centers), lanes(centers)
    strips = min(max(2048 // (features + k), 4), 16, -(-count // width))
    tile, pulls = new_tile(centers, strips, features), new_tile(centers, strips, -(-k // 4) * 4)
    distances, shares = new_tile(centers, 1, k), new_tile(centers, 1, k)
    weights = np.empty(width, centers.dtype)
    sums = np.zeros((pulls.shape[1], features + 1 if moving else 3))
    for start in range(0, count, strips * width):
        used = min(strips, -(-(count - start) // width))
        for strip in range(used):
            first = start + strip * width
            load_strip(view, None, first, count, tile, strip)
            _load_weights(view.weights, first, weights)
            _dissimilarities(tile, strip, centers, parts, distances)
            _memberships(distances, parts.fuzzifier, shares)
            copy_lanes(shares, 0, memberships, first)
            _pulls(shares, distances, load(weights), parts, moving, pulls, strip, sums)
        if moving:
            _accumulate(tile, pulls, used, sums)
    return sums[:k]


@inlined
def _load_weights(weights: Floats, first: int, out: Floats) -> None:
    present = min(lanes(out), len(weights) - first)
    store(splat(out, 0), out)
    for lane in range(present):
        out[lane] = weights[np.uint64(first + lane)]


@routine
def _power(base: Pack, exponent: float) -> Pack:
    """For bases from 0 up. Huge results are capped so that their squares still add up."""
    return where(base > 0, exp2(minimum(log2(base) * exponent, 55 if is_single(base) else 480)), 0)


@routine
def _dissimilarities(tile: Floats, strip: int, centers: Floats, parts: Fuzziness, out: Floats) -> None:
    """Squared distances, or 2 (1 - K)."""
    if parts.a == 1 and (parts.b == 1 or parts.b == 2):
        measure(tile, strip, centers, 0, len(centers), parts.b == 1, out)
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
def _memberships(distances: Floats, fuzzifier: float, out: Floats) -> None:
    """Ratios to the least dissimilarity are at most 1, so no power of them overflows."""
    k = distances.shape[1]
    least = load(distances, 0, 0)
    for center in range(1, k):
        least = minimum(least, load(distances, 0, center))
    whole = splat(out, 0)
    for center in range(k):
        distance = load(distances, 0, center)
        share = where(distance > least, least / distance, 1)
        if fuzzifier != 2:
            share = _power(share, 1 / (fuzzifier - 1))
        store(share, out, 0, center)
        whole += share
    inverse = 1 / whole
    for center in range(k):
        store(load(out, 0, center) * inverse, out, 0, center)


@routine
def _pulls(
    shares: Floats,
    distances: Floats,
    weight: Pack,
    parts: Fuzziness,
    moving: bool,
    out: Floats,
    strip: int,
    sums: Floats,
) -> None:
    """Each row's weight on each centre or, if the centres are not moving, its terms of the objective."""
    for center in range(shares.shape[1]):
        raised = share = load(shares, 0, center)
        if parts.alpha != 1:
            # u* = u + pi = 1 - (1 - u^alpha)^(1 / alpha)
            raised = 1 - _power(maximum(1 - _power(share, parts.alpha), 0), 1 / parts.alpha)
        pull = weight * (raised * raised if parts.fuzzifier == 2 else _power(raised, parts.fuzzifier))
        if not moving:
            sums[center, 0] += total(pull * load(distances, 0, center))
            sums[center, 1] += total(weight * (raised - share))
            sums[center, 2] += total(weight)
        elif parts.kernel_weighted:
            store(pull * (1 - load(distances, 0, center) * 0.5), out, strip, center)
        else:
            store(pull, out, strip, center)


@routine
def _accumulate(tile: Floats, pulls: Floats, strips: int, sums: Floats) -> None:
    features = tile.shape[1]
    for first in range(0, len(sums), 4):
        for feature in range(features + 1):
            a = b = c = d = splat(tile, 0)
            for strip in range(strips):
                value = load(tile, strip, feature) if feature < features else splat(tile, 1)
                a += value * load(pulls, strip, first)
                b += value * load(pulls, strip, first + 1)
                c += value * load(pulls, strip, first + 2)
                d += value * load(pulls, strip, first + 3)
            sums[first, feature] += total(a)
            sums[first + 1, feature] += total(b)
            sums[first + 2, feature] += total(c)
            sums[first + 3, feature] += total(d)


def hesitation(memberships: Floats, alpha: float) -> Floats:
    """Yager's pi of each membership."""
    result: Floats = np.maximum(1 - memberships - np.maximum(1 - memberships**alpha, 0) ** (1 / alpha), 0)
    return result
