"""Logarithms and powers of packs, to within a few roundings. Numba's own take one number at a time."""

import math

from numpy.polynomial import Chebyshev, Polynomial

from softedge_engine.simd.jit import inlined
from softedge_engine.simd.vector import SINGLE_LANES, Pack, exponent, lanes, maximum, power_of_two, rint, splat


def _economised(series: list[float], low: float, high: float, degree: int) -> tuple[float, ...]:
    """The polynomial of `degree` that stays closest to a longer series on an interval, highest power first."""
    shortened = Polynomial(series).convert(kind=Chebyshev, domain=[low, high]).cutdeg(degree)
    return tuple(map(float, shortened.convert(kind=Polynomial).coef[::-1]))


# (2^r - 1) / r for |r| <= 1/2, and log2((1 + s) / (1 - s)) / s as a series in s^2.
_GROWTH = [math.log(2) ** n / math.factorial(n) for n in range(1, 15)]
_LOG = [2 / math.log(2) / (2 * n + 1) for n in range(11)]
_GROWTH_SINGLE, _GROWTH_DOUBLE = (_economised(_GROWTH, -0.5, 0.5, degree) for degree in (5, 11))
_LOG_SINGLE, _LOG_DOUBLE = (_economised(_LOG, 0, 0.03, degree) for degree in (3, 7))


@inlined
def _horner(x: Pack, coefficients: tuple[float, ...]) -> Pack:
    """For an even number of coefficients, as two interleaved chains, which halves the wait for results."""
    square, odd, even = x * x, splat(x, coefficients[0]), splat(x, coefficients[1])
    for position in range(2, len(coefficients), 2):
        odd = odd * square + coefficients[position]
        even = even * square + coefficients[position + 1]
    return odd * x + even


@inlined
def is_single(like: Pack) -> bool:
    return bool(lanes(like) == SINGLE_LANES)


@inlined
def _split_power(x: Pack) -> tuple[Pack, Pack]:
    """2^x as scale * (1 + growth). It must not overflow; near underflow it is 0."""
    x = maximum(x, -127 if is_single(x) else -1023)
    whole = rint(x)
    rest = x - whole
    series = _horner(rest, _GROWTH_SINGLE) if is_single(x) else _horner(rest, _GROWTH_DOUBLE)
    return power_of_two(whole), rest * series


@inlined
def exp2(x: Pack) -> Pack:
    scale, growth = _split_power(x)
    return scale * growth + scale


@inlined
def exp2m1(x: Pack) -> Pack:
    """2^x - 1, with all its digits near 0."""
    scale, growth = _split_power(x)
    return scale * growth + (scale - 1)


@inlined
def log2(x: Pack) -> Pack:
    """For positive x. For 0 it is finite, and below the logarithm of every normal number."""
    whole = exponent(x * math.sqrt(2))
    near_one = x * power_of_two(-whole)
    s = (near_one - 1) / (near_one + 1)
    return whole + s * (_horner(s * s, _LOG_SINGLE) if is_single(x) else _horner(s * s, _LOG_DOUBLE))
