"""The kinds of processor for which kernels can be compiled ahead of time, as a container image does."""

import platform
from typing import NamedTuple


class Processor(NamedTuple):
    """In LLVM's words."""

    name: str
    features: str


_AVX2 = "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+popcnt,+xsave"
_AVX512 = f"{_AVX2},+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"

COMMON = {
    "x86_64": (
        Processor("x86-64-v4", f"{_AVX512},+avx512vnni"),
        Processor("x86-64-v4", _AVX512),
        Processor("x86-64-v3", _AVX2),
    ),
    "aarch64": (Processor("generic", "+neon"),),
}.get(platform.machine(), ())
"""Those of this architecture, fastest first."""


def common_kind(features: str) -> Processor | None:
    """The fastest kind whose code runs on a processor with these features, and has packs of the same width."""
    present = set(features.split(","))
    for kind in COMMON:
        needed = set(kind.features.split(","))
        if needed <= present and ("+avx512f" in needed) == ("+avx512f" in present):
            return kind
    return None
