"""Options, limits and field types, stated once for the engine and the service. Nothing here loads Numba."""

# Every name that is imported here is for the other packages.
# ruff: noqa: F401
# mypy: implicit-reexport

from softedge_engine.specs.arrays import (
    INTEGER,
    MATRIX,
    NULL,
    NUMBER,
    RESULT,
    Array,
    CountGrid,
    Counts,
    Grid,
    Grids,
    Matrix,
    Numbers,
    Vector,
    array_of,
    as_whole,
    checked_by,
    listed,
    matrix,
    numbers,
    or_null,
    unboxed,
)
from softedge_engine.specs.base import Reply, Request, expects, shortened, validate
from softedge_engine.specs.options import Count, DensityRule, DistanceRule, Fuzzifier, K, Kernel, KRange, Options, Seed
from softedge_engine.specs.outputs import (
    GRIDS,
    MOST_DEFAULT_MEMBERSHIPS,
    PER_ROW,
    Outputs,
    PerRow,
    UsualOutputs,
    wanted_outputs,
)
