"""Turn row-major rows into packs, in registers, so that the data needs no second copy in another layout."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from softedge_engine.simd import REGISTER_BYTES, Site, primitive

_I64 = ir.IntType(64)


@primitive(lambda _pack: types.none)
def transpose(site: Site) -> None:
    """`transpose(rows, picks, first, stop, tile, strip)`: `tile[strip, f, lane] = rows[picks[first + lane], f]`.

    `picks` of None stands for 0, 1, 2 and so on. Lanes from `stop` on repeat the last row.
    """
    builder = site.builder
    side = REGISTER_BYTES * 8 // site.pack.dtype.bitwidth
    features = builder.extract_value(site.array(0).shape, 1)
    last = builder.sub(site.integer(3), _I64(1))
    with cgutils.for_range_slice(builder, _I64(0), _I64(site.pack.lanes), _I64(side)) as (lane, _):
        first = builder.add(site.integer(2), lane)
        rows = [_pick(site, builder.add(first, _I64(step)), last) for step in range(side)]
        done = builder.and_(features, _I64(-side))
        with cgutils.for_range_slice(builder, _I64(0), done, _I64(side)) as (feature, _):
            _copy_columns(site, rows, feature, side, lane)
        # The remaining features go in runs of half a register, a quarter and so on.
        width = side
        while width := width // 2:
            run = builder.and_(features, _I64(width))
            with builder.if_then(builder.icmp_signed("!=", run, _I64(0))):
                _copy_columns(site, rows, done, width, lane)
            done = builder.add(done, run)


def _pick(site: Site, position: Any, last: Any) -> Any:
    builder = site.builder
    position = builder.select(builder.icmp_signed("<", position, last), position, last)
    if site.kinds[1] == types.none:
        return position
    picked = builder.load(builder.gep(site.array(1).data, [position]))
    return site.context.cast(builder, picked, site.kinds[1].dtype, types.intp)


def _copy_columns(site: Site, rows: list[Any], feature: Any, width: int, lane: Any) -> None:
    """Copy `width` features of one register's worth of rows."""
    builder, side = site.builder, len(rows)
    piece = ir.VectorType(site.pack.vector.element, width)
    parts = [builder.load(site.address(0, [row, feature], piece), align=4, typ=piece) for row in rows]
    while (count := parts[0].type.count) < side:
        parts = [site.shuffle(a, b, range(2 * count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    # Splitting into even and odd places log2(width) times leaves one feature in each register.
    for _ in range(width.bit_length() - 1):
        pairs = list(zip(parts[::2], parts[1::2], strict=True))
        parts = [site.shuffle(a, b, range(parity, 2 * side, 2)) for parity in (0, 1) for a, b in pairs]
    for step, part in enumerate(parts):
        target = [site.integer(5), builder.add(feature, _I64(step)), lane]
        builder.store(part, site.address(4, target, part.type), align=4)
