"""Sums over a tile's rows of the products of its columns with another tile's: a small matrix product."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from softedge_engine.arrays import Floats
from softedge_engine.simd.jit import routine
from softedge_engine.simd.vector import REGISTER_BYTES, Site, primitive

PATCH = 4
"""The sums need room for a multiple of this many rows and columns."""
# The sums of a patch take half the processor's registers.
_PATCH_WIDTH = PATCH if REGISTER_BYTES == 64 else PATCH // 2
_I64 = ir.IntType(64)


@routine
def add_products(left: Floats, right: Floats, strips: int, sums: Floats) -> None:
    """`sums[i, j] += (left[:strips, i] * right[:strips, j]).sum()`. The spare rows and columns get junk."""
    for column in range(0, right.shape[1], _PATCH_WIDTH):
        for row in range(0, left.shape[1], PATCH):
            _add_patch(left, row, right, column, strips, sums)


@routine
def add_own_products(tile: Floats, strips: int, sums: Floats) -> None:
    """`add_products` of a tile with itself, at half the cost: only `sums[i, j]` with j <= i is right."""
    for column in range(0, tile.shape[1], _PATCH_WIDTH):
        for row in range(column // PATCH * PATCH, tile.shape[1], PATCH):
            _add_patch(tile, row, tile, column, strips, sums)


@primitive(lambda _pack: types.none)
def _add_patch(site: Site) -> None:
    """One register at a time, not a pack, so that each load serves several products."""
    builder, side = site.builder, REGISTER_BYTES * 8 // site.pack.dtype.bitwidth
    register = ir.VectorType(site.pack.vector.element, side)
    totals = [cgutils.alloca_once_value(builder, register(None)) for _ in range(PATCH * _PATCH_WIDTH)]
    with cgutils.for_range(builder, site.integer(4)) as strip:
        for lane in range(0, site.pack.lanes, side):
            lefts = _registers(site, 0, PATCH, strip.index, lane, register)
            rights = _registers(site, 2, _PATCH_WIDTH, strip.index, lane, register)
            products = (builder.fmul(left, right, flags=["contract"]) for left in lefts for right in rights)
            for total, product in zip(totals, products, strict=True):
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    # Adding neighbouring lanes log2(side) times leaves one lane for each sum, in order.
    parts = [builder.load(total) for total in totals]
    for _ in range(side.bit_length() - 1):
        parts = [
            builder.fadd(*(site.shuffle(a, b, range(parity, 2 * side, 2)) for parity in (0, 1)))
            for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    run = ir.VectorType(ir.DoubleType(), _PATCH_WIDTH)
    for step in range(PATCH):
        part, first = divmod(step * _PATCH_WIDTH, side)
        found = builder.fpext(site.shuffle(parts[part], parts[part], range(first, first + _PATCH_WIDTH)), run)
        address = site.address(5, [builder.add(site.integer(1), _I64(step)), site.integer(3)], run)
        builder.store(builder.fadd(builder.load(address, align=8, typ=run), found), address, align=8)


def _registers(site: Site, position: int, count: int, strip: Any, lane: int, register: Any) -> list[Any]:
    """Of the tile at `position`, from the column that the next argument names. The last stands in for any beyond."""
    builder = site.builder
    last = builder.sub(builder.extract_value(site.array(position).shape, 1), _I64(1))
    columns = [builder.add(site.integer(position + 1), _I64(step)) for step in range(count)]
    columns = [builder.select(builder.icmp_signed("<", column, last), column, last) for column in columns]
    addresses = [site.address(position, [strip, column, _I64(lane)], register) for column in columns]
    return [builder.load(address, align=4, typ=register) for address in addresses]
