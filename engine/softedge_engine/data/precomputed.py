"""A caller's square matrix of distances, and the choice between that and rows of features."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypedDict, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Flags, Floats, Integers, frozen
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows, SpaceOptions, prepare
from softedge_engine.data.scaling import Scale, Space
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.parallel.blocks import Block, Blocks
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.simd.jit import inlined, kernel

TreeMetric = Literal["euclidean", "cosine", "manhattan", "precomputed"]

# Distances that were computed in float32, from dot products, are off by up to this share of the largest.
_TOLERANCE = 1e-5
_BAND_ROWS = 256
"""Rows checked at a time, few enough that they and their mirror image stay in the cache."""
_BUFFER_WIDTH = _BAND_ROWS + 8  # A power of two would put a whole column in one set of the cache.


class DistanceOptions(TypedDict, total=False):
    """The keywords of `prepare`, and one more metric. With `precomputed`, the rows are a square matrix of distances."""

    scale: Scale
    metric: TreeMetric
    scaled_columns: Flags | None
    column_weights: Floats | None
    space: Space | None
    weights: ArrayLike | None


@dataclass(frozen=True, eq=False)
class GivenDistances:
    rows: Floats
    order: Integers
    metric: ClassVar[Literal["precomputed"]] = "precomputed"
    scale: ClassVar[str] = "none"

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def features(self) -> int:
        return len(self.rows)

    def reordered(self, order: Integers) -> "GivenDistances":
        return replace(self, order=self.order[order])

    def fill(self, first: int, stop: int, squared: bool, out: Floats) -> None:
        _gather(self.rows, self.order, first, stop, squared, out)


Source = Points | GivenDistances


def source_of(rows: Rows, options: DistanceOptions) -> Source:
    """`prepare`, for the functions that also take the metric `precomputed`."""
    checks.one_of(options.get("metric", "euclidean"), "metric", get_args(TreeMetric))
    if options.get("metric") != "precomputed":
        return prepare(rows, **cast(SpaceOptions, options))
    if unused := {name for name, value in options.items() if value is not None} - {"metric", "scale"}:
        raise InvalidInput(f"Precomputed distances take no {min(unused)}.", min(unused))
    if options.get("scale", "none") != "none":
        raise InvalidInput("Precomputed distances cannot be scaled. Leave scale out.", "scale")
    if isinstance(rows, (Points, Blocks)):
        raise InvalidInput("Give precomputed distances as an array, not as prepared rows.", "data")
    square = frozen(checks.matrix(rows, "data"))
    if fault := _fault(square):
        raise fault
    return GivenDistances(square, np.arange(len(square)))


def undeclared_distances(points: Points) -> tuple[Notice, ...]:
    """A warning if rows of features would also pass as a matrix of distances."""
    if points.count == points.features:
        square = frozen(np.concatenate(points.blocks.map(_raw_rows)))
        if square.any() and not _fault(square):
            message = "The data looks like a matrix of distances, but was read as rows of features."
            return (Notice("looks_like_distances", f'{message} If it holds distances, set metric to "precomputed".'),)
    return ()


def _raw_rows(block: Block) -> Floats:
    return block.rows


def _fault(square: Floats) -> InvalidInput | None:
    """Why this is no matrix of distances, if it is none."""
    count = len(square)
    if square.shape[1] != count:
        return InvalidInput(f"Precomputed distances must be square, not {count} x {square.shape[1]}.", "data")
    firsts = range(0, count, _BAND_ROWS)
    sizes = parallel_map(lambda first: checks.magnitude(square[first : first + _BAND_ROWS], "data", first), firsts)
    slack = _TOLERANCE * max(sizes)
    if (uneven := np.abs(square.diagonal()) > slack).any():
        row = int(uneven.argmax())
        return InvalidInput(f"Row {row} must be at distance 0 from itself. Are these similarities?", "data", row, row)
    for row, column in parallel_map(lambda first: _odd_pair(square, first, slack), firsts):
        if row >= 0:
            rule = "is negative" if square[row, column] < -slack else f"differs from row {column}, column {row}"
            message = f"Row {row}, column {column} of data {rule}, so this is no matrix of distances."
            return InvalidInput(message, "data", row, column)
    return None


@inlined
def _is_odd(cell: float, mirrored: float, slack: float) -> bool:
    return (cell < -slack) | (abs(cell - mirrored) > slack)


@kernel
def _odd_pair(square: Floats, first: int, slack: float) -> tuple[int, int]:
    """A cell in this band that is negative or unlike its mirror image, or (-1, -1)."""
    count = len(square)
    bottom, mirror = min(first + _BAND_ROWS, count), np.empty((_BAND_ROWS, _BUFFER_WIDTH), square.dtype)
    for left in range(first, count, _BAND_ROWS):
        # Copying the mirror image lets both be read from memory along their rows.
        right = min(left + _BAND_ROWS, count)
        for column in range(left, right):
            source, target = square[column, first:bottom], mirror[column - left]
            for place in range(len(source)):
                target[place] = source[place]
        for row in range(first, bottom):
            cells, odd = square[row, left:right], False
            for place in range(len(cells)):
                odd |= _is_odd(cells[place], mirror[place, np.uint64(row - first)], slack)
            if odd:
                for place in range(len(cells)):
                    if _is_odd(cells[place], mirror[place, row - first], slack):
                        return row, left + place
    return -1, -1


@kernel
def _gather(square: Floats, order: Integers, first: int, stop: int, squared: bool, out: Floats) -> None:
    at = 0
    for place in range(first, stop):
        for column in order[place + 1 :]:
            distance = np.float64(max(square[order[place], column], 0.0))
            out[at] = distance * distance if squared else distance
            at += 1
