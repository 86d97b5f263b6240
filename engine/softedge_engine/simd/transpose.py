"""Turn row-major rows into packs, in registers, so that the data needs no second copy in another layout."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from softedge_engine.simd.vector import Site, emit_prefetch, primitive

_I64 = ir.IntType(64)


@primitive(lambda _pack: types.none)
def transpose(site: Site) -> None:
    """`transpose(rows, picks, first, stop, tile, strip)`: `tile[strip, f, lane] = rows[picks[first + lane], f]`.

    `picks` of None stands for 0, 1, 2 and so on. Lanes from `stop` on repeat the last row. With the further
    arguments `offset, factor, limit`, each value becomes `(value - offset[f]) * factor[f]`, held within the limit.
    """
    builder, side = site.builder, site.pack.register_lanes
    features = builder.extract_value(site.array(0).shape, 1)
    starts = _row_starts(site, site.integer(2), features)
    later = _row_starts(site, builder.add(site.integer(2), _I64(2 * site.pack.lanes)), features)
    if site.kinds[1] != types.none:
        # A picked row may end in a cache line of its own.
        ends = builder.gep(site.array(0).data, [builder.sub(features, _I64(1))])
        with cgutils.for_range(builder, _I64(site.pack.lanes)) as lane:
            emit_prefetch(builder, builder.gep(ends, [builder.load(builder.gep(later, [lane.index]))]))

    def copy(first: Any, stop: Any, width: int) -> None:
        with (
            builder.if_then(builder.icmp_signed("<", first, stop)),
            cgutils.for_range_slice(builder, _I64(0), _I64(site.pack.lanes), _I64(side)) as (lane, _),
        ):
            if width < side:
                _copy_columns(site, starts, later, first, width, lane)
            else:
                with cgutils.for_range_slice(builder, first, stop, _I64(side)) as (feature, _):
                    _copy_columns(site, starts, later, feature, side, lane)

    # Features go in runs as wide as a register, and the rest in runs of half a register, a quarter and so on.
    done, width = _I64(0), side
    while width:
        reached = builder.and_(features, _I64(-width))
        copy(done, reached, width)
        done, width = reached, width // 2


def _row_starts(site: Site, first: Any, features: Any) -> Any:
    """Each lane's row, as a number of values from the first. Found for all lanes at once, and left in memory."""
    builder, count = site.builder, site.pack.lanes
    whole = ir.VectorType(_I64, count)
    last = builder.sub(site.integer(3), _I64(1))
    rows = builder.add(site.filled(first, count), whole(list(range(count))))
    present = builder.icmp_signed("<", rows, site.filled(last, count))
    if site.kinds[1] != types.none:
        last = builder.load(builder.gep(site.array(1).data, [last]))
        last = site.context.cast(builder, last, site.kinds[1].dtype, types.intp)
        rows = builder.sext(site.masked_load(1, first, present), whole)
    starts = builder.mul(builder.select(present, rows, site.filled(last, count)), site.filled(features, count))
    memory = cgutils.alloca_once(builder, _I64, count)
    builder.store(starts, builder.bitcast(memory, whole.as_pointer()), align=8)
    return memory


def _copy_columns(site: Site, starts: Any, later: Any, feature: Any, width: int, lane: Any) -> None:
    """Copy `width` features of one register's worth of rows, and send for those of the `later` rows."""
    builder, side = site.builder, site.pack.register_lanes
    piece = ir.VectorType(site.pack.vector.element, width)
    column = builder.gep(site.array(0).data, [feature])

    def cell(rows: Any, step: int) -> Any:
        return builder.gep(column, [builder.load(builder.gep(rows, [builder.add(lane, _I64(step))]))])

    parts = [
        builder.load(builder.bitcast(cell(starts, step), piece.as_pointer()), align=4, typ=piece)
        for step in range(side)
    ]
    for step in range(0, side, side // width if site.kinds[1] == types.none else 1):
        emit_prefetch(builder, cell(later, step))
    while (count := parts[0].type.count) < side:
        parts = [site.shuffle(a, b, range(2 * count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    # Splitting into even and odd places log2(width) times leaves one feature in each register.
    for _ in range(width.bit_length() - 1):
        pairs = list(zip(parts[::2], parts[1::2], strict=True))
        parts = [site.shuffle(a, b, range(parity, 2 * side, 2)) for parity in (0, 1) for a, b in pairs]
    for step, part in enumerate(parts):
        place = builder.add(feature, _I64(step))
        value = _scaled(site, part, place) if len(site.values) > 6 else part
        builder.store(value, site.address(4, [site.integer(5), place, lane], part.type), align=4)


def _scaled(site: Site, part: Any, feature: Any) -> Any:
    builder, side = site.builder, part.type.count
    offset, factor = (site.filled(builder.load(builder.gep(site.array(at).data, [feature])), side) for at in (6, 7))
    limit = site.filled(site.context.cast(builder, site.values[8], site.kinds[8], site.pack.dtype), side)
    value = builder.fmul(builder.fsub(part, offset), factor)
    return site.keep("<", site.keep(">", value, builder.fneg(limit)), limit)
