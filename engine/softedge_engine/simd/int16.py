"""Packs of 16-bit integers, two to a lane. They travel as the bits of float32."""

from typing import Any

from llvmlite import ir
from numba.core import types

from softedge_engine.simd.vector import Site, primitive


@primitive(lambda _pack: types.none)
def store_pair(site: Site) -> None:
    """`store_pair(lower, upper, words, index)`: two packs of whole numbers as the halves of 32-bit words."""
    builder, words = site.builder, ir.VectorType(ir.IntType(32), site.pack.lanes)
    lower, upper = (builder.fptosi(value, words) for value in site.values[:2])
    both = builder.or_(builder.and_(lower, words(0xFFFF)), builder.shl(upper, words(16)))
    builder.store(both, site.address(2, [site.integer(3)], words), align=4)


@primitive(lambda pack: pack)
def add_pair_products(site: Site) -> Any:
    """Add to 32-bit integers the products of two pairs of 16-bit ones."""
    builder, count = site.builder, site.pack.lanes
    sums = builder.bitcast(site.values[0], ir.VectorType(ir.IntType(32), count))
    shorts, longs = (ir.VectorType(ir.IntType(bits), 2 * count) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(site.operand(at), shorts), longs) for at in (1, 2)))
    pairs = builder.add(*(site.shuffle(products, products, range(parity, 2 * count, 2)) for parity in (0, 1)))
    return builder.bitcast(builder.add(sums, pairs), site.pack.vector)


@primitive(lambda pack: pack)
def as_floats(site: Site) -> Any:
    """The sums that `add_pair_products` made, as numbers."""
    whole = site.builder.bitcast(site.values[0], ir.VectorType(ir.IntType(32), site.pack.lanes))
    return site.builder.sitofp(whole, site.pack.vector)
