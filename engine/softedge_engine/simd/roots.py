"""Square roots of packs without the divider, which would take half the time of a narrow silhouette."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from softedge_engine.simd.jit import inlined
from softedge_engine.simd.math import is_single
from softedge_engine.simd.vector import REGISTER_BYTES, Pack, Site, maximum, primitive, sqrt

# Only AVX-512 estimates roots in both precisions.
_HAS_ESTIMATE = REGISTER_BYTES == 64


@primitive(lambda pack: pack)
def _inverse_root_estimate(site: Site) -> Any:
    """1 / sqrt(x) to 14 bits."""
    width, value = site.pack.register_lanes, site.values[0]
    register, mask = ir.VectorType(site.pack.vector.element, width), ir.IntType(width)
    name = f"llvm.x86.avx512.rsqrt14.{'pd' if width == 8 else 'ps'}.512"
    signature = ir.FunctionType(register, [register, register, mask])
    estimate = cgutils.get_or_insert_function(site.builder.module, signature, name)
    pieces = (site.shuffle(value, value, range(lane, lane + width)) for lane in range(0, site.pack.lanes, width))
    parts = [site.builder.call(estimate, [piece, register(None), mask(-1)]) for piece in pieces]
    while len(parts) > 1:
        parts = [site.shuffle(a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@inlined
def _refined_root(x: Pack) -> Pack:
    """To within a rounding or two, from the series of (1 - error)^(-1/2)."""
    inverse = _inverse_root_estimate(maximum(x, 1.2e-38 if is_single(x) else 2.3e-308))
    root = x * inverse
    error = 1 - root * inverse
    if is_single(x):
        return root + root * error * 0.5
    return root + root * error * (0.5 + error * (0.375 + error * 0.3125))


quick_sqrt = _refined_root if _HAS_ESTIMATE else sqrt
