"""Sums over a tile's rows of the products of its columns with another tile's: a small matrix product."""

from collections.abc import Callable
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
def add_own_products(columns: Floats, strips: int, sums: Floats) -> None:
    """`add_products` of a tile with itself, at half the cost: only `sums[i, j]` with j <= i is right.

    The tile is shaped (columns, strips, lanes), so that wide rows stream from the second cache.
    """
    for column in range(0, len(columns), PATCH):
        _add_triangle(columns, column, columns, column, strips, sums)
        row = column + PATCH
        while row < len(columns):
            left = len(columns) - row
            if left == 3 or left > 4:
                _add_three_rows(columns, row, columns, column, strips, sums)
                row += 3
            else:
                _add_two_rows(columns, row, columns, column, strips, sums)
                row += 2


def _patch(widths: list[int], by_column: bool) -> Callable[..., None]:
    """A primitive `(left, row, right, column, strips, sums)` that adds to so many sums in each row from there on."""

    def emit(site: Site) -> None:
        builder, side, width = site.builder, site.pack.register_lanes, max(widths)
        register = ir.VectorType(site.pack.vector.element, side)
        totals = [cgutils.alloca_once_value(builder, register(None)) for _ in range(len(widths) * width)]
        # One register at a time, not a pack, so that each load serves several products. A whole column is one loop.
        rounds = builder.mul(site.integer(4), _I64(site.pack.lanes // side if by_column else 1))
        with cgutils.for_range(builder, rounds) as loop:
            for lane in range(0, side if by_column else site.pack.lanes, side):
                place = (_I64(0), builder.mul(loop.index, _I64(side))) if by_column else (loop.index, _I64(lane))
                lefts = _registers(site, 0, len(widths), *place, register, by_column)
                rights = _registers(site, 2, width, *place, register, by_column)
                # Column by column, three rows and their twelve sums leave a register for the column.
                for column, right in enumerate(rights):
                    for total, left, reach in zip(totals[column::width], lefts, widths, strict=True):
                        if column < reach:
                            product = builder.fmul(left, right, flags=["contract"])
                            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
            body = builder.block
        _forbid_unrolling(body.terminator)
        # Adding neighbouring lanes log2(side) times leaves one lane for each sum, in order.
        parts = [builder.load(total) for total in totals] + [register(None)] * (-len(totals) % side)
        for _ in range(side.bit_length() - 1):
            parts = [
                builder.fadd(*(site.shuffle(a, b, range(parity, 2 * side, 2)) for parity in (0, 1)))
                for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        run = ir.VectorType(ir.DoubleType(), width)
        for step in range(len(widths)):
            part, first = divmod(step * width, side)
            found = builder.fpext(site.shuffle(parts[part], parts[part], range(first, first + width)), run)
            address = site.address(5, [builder.add(site.integer(1), _I64(step)), site.integer(3)], run)
            builder.store(builder.fadd(builder.load(address, align=8, typ=run), found), address, align=8)

    return primitive(lambda _pack: types.none)(emit)


def _forbid_unrolling(branch: Any) -> None:
    """Of the loop that `branch` repeats. Unrolled, a patch's sums no longer stay in registers."""
    option = branch.module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(branch.module, [], str(len(branch.module.metadata)))
    loop.operands = loop, option
    branch.set_metadata("llvm.loop", loop)


def _registers(site: Site, position: int, count: int, strip: Any, lane: Any, kind: Any, by_column: bool) -> list[Any]:
    """Of the tile at `position`, from the column that the next argument names. The last stands in for any beyond."""
    builder = site.builder
    last = builder.sub(builder.extract_value(site.array(position).shape, 0 if by_column else 1), _I64(1))
    columns = [builder.add(site.integer(position + 1), _I64(step)) for step in range(count)]
    columns = [builder.select(builder.icmp_signed("<", column, last), column, last) for column in columns]
    places = [(column, strip) if by_column else (strip, column) for column in columns]
    return [builder.load(site.address(position, [*place, lane], kind), align=4, typ=kind) for place in places]


_add_patch = _patch([_PATCH_WIDTH] * PATCH, by_column=False)
_add_triangle, _add_two_rows, _add_three_rows = (
    _patch(widths, by_column=True) for widths in ([1, 2, 3, 4], [PATCH] * 2, [PATCH] * 3)
)
