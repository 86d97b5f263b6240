"""The interface between an algorithm's loop and wherever its rows are.

Rows are split into blocks by their shape alone and results come back in block order, so neither the
number of threads nor the number of machines changes a result.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from operator import iadd
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from softedge_engine.arrays import Flags, Floats, frozen
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.progress import report

Result = TypeVar("Result")
Arrays = dict[str, Any]

_BLOCKS_WANTED = 16
"""Enough to share among threads. It is fixed, so that their number changes no result."""
_ONE_BLOCK_VALUES = 1 << 17
"""Up to here a pass is over before other threads could start."""
_LEAST_ROWS, _MOST_ROWS = 256, 1 << 16
"""A block is worth a call, and ends soon enough for progress and cancelling."""
_ROW_MULTIPLE = 64
"""The widest pack, so that no block but the last has spare lanes."""
UNIT_WEIGHTS = np.ones(_MOST_ROWS)
"""Shared by all blocks of unweighted rows."""


class Block(NamedTuple):
    rows: Floats
    weights: Floats
    start: int
    memo: dict[str, Any]
    """What a task keeps between calls to save work. It may be found empty at any call."""
    filled: Flags | None = None
    """Which cells hold a stand-in for a missing value."""


class Each(NamedTuple):
    """An argument to `map` or `derive` with one value per block."""

    values: Sequence[Any]


@lru_cache(maxsize=64)
def block_edges(count: int, features: int) -> tuple[int, ...]:
    """Where each block starts, then `count`."""
    # Each block costs some microseconds of Python in every pass, so their number grows only as the root of the size.
    # Equal blocks keep the cores busy to the end, and so does an even number, which only the least size can spoil.
    few = min(2 ** math.ceil(math.log(max(count * features / _ONE_BLOCK_VALUES, 1), 4)), _BLOCKS_WANTED)
    number = few if count <= few * _MOST_ROWS else 2 * math.ceil(count / (2 * _MOST_ROWS))
    size = math.ceil(count / number / _ROW_MULTIPLE) * _ROW_MULTIPLE
    return (*range(0, count, max(size, _LEAST_ROWS)), count)


def arguments_for(position: int, arguments: Sequence[Any]) -> Sequence[Any]:
    if Each not in map(type, arguments):
        return arguments
    return [value.values[position] if isinstance(value, Each) else value for value in arguments]


class Blocks(ABC):
    """A matrix of float32 or float64 rows. Tasks take a `Block` first, and must survive pickling."""

    def __init__(self, count: int, features: int, dtype: np.dtype[Any]) -> None:
        self.count = count
        self.features = features
        self.dtype = dtype
        self.edges = block_edges(count, features)
        self.glance: Floats | None = None
        """Kept here by `sampling.glance`."""

    @abstractmethod
    def map(self, task: Callable[..., Result], *arguments: Any) -> list[Result]:
        """The task's result for each block."""

    @abstractmethod
    def derive(self, task: Callable[..., Block], *arguments: Any) -> "Blocks":
        """The blocks that the task makes from these, of the same shape. They stay where these are."""

    def stack(self, task: Callable[..., tuple[Arrays, Result]], *arguments: Any) -> tuple[Arrays, list[Result]]:
        """For a task that returns arrays with an entry per row, and something else: the arrays for all rows."""
        if len(self.edges) == 2:
            ((arrays, rest),) = self.map(task, *arguments)
            return arrays, [rest]
        arrays = {}

        def place(position: int, result: tuple[Arrays, Result]) -> Result:
            for name, part in result[0].items():
                if name not in arrays:
                    # Whole numbers may have travelled in fewer bytes.
                    dtype = np.int64 if part.dtype.kind == "i" else part.dtype
                    arrays.setdefault(name, np.empty((self.count, *part.shape[1:]), dtype))
                arrays[name][self.edges[position] : self.edges[position + 1]] = part
            return result[1]

        return arrays, self._map_then(place, task, arguments)

    @abstractmethod
    def _map_then(self, then: Callable[[int, Any], Result], task: Callable[..., Any], arguments: Any) -> list[Result]:
        """For `stack`: `then`, in this process, of each block's position and result."""

    def whole(self, work: Callable[[], Result]) -> Result:
        """Run work on these blocks in a process that has all of them."""
        return work()

    @cached_property
    def weighted_counts(self) -> list[int]:
        """Each block's number of rows with a weight above 0."""
        return self.map(_count_weighted)

    def total_weight(self) -> float:
        return sum(self.map(_total_weight))

    def split(self, per_row: NDArray[Any]) -> Each:
        """Hand each block its own part of an array with one entry per row."""
        return Each([per_row[start:stop] for start, stop in pairwise(self.edges)])


def _count_weighted(block: Block) -> int:
    return int(np.count_nonzero(block.weights > 0))


def _total_weight(block: Block) -> float:
    return float(block.weights.sum())


class LocalBlocks(Blocks):
    """Blocks in this process, worked on by the thread pool."""

    def __init__(self, blocks: list[Block]) -> None:
        last = blocks[-1]
        super().__init__(last.start + len(last.rows), last.rows.shape[1], last.rows.dtype)
        self._blocks = blocks

    @classmethod
    def of(cls, rows: Floats, weights: Floats | None = None) -> "LocalBlocks":
        rows, spans = frozen(rows), list(pairwise(block_edges(*rows.shape)))
        if weights is not None:
            return cls([Block(rows[start:stop], np.array(weights[start:stop]), start, {}) for start, stop in spans])
        blocks = cls([Block(rows[start:stop], UNIT_WEIGHTS[: stop - start], start, {}) for start, stop in spans])
        blocks.weighted_counts = [stop - start for start, stop in spans]
        return blocks

    def map(self, task: Callable[..., Result], *arguments: Any) -> list[Result]:
        blocks = self._blocks
        if len(blocks) == 1:
            report()
            return [task(blocks[0], *arguments_for(0, arguments))]
        return self._map_then(lambda _, result: result, task, arguments)

    def _map_then(self, then: Callable[[int, Any], Result], task: Callable[..., Any], arguments: Any) -> list[Result]:
        """At once, so that each block's arrays are still in the cache, and their memory serves the next block."""
        blocks = self._blocks
        return parallel_map(lambda at: then(at, task(blocks[at], *arguments_for(at, arguments))), range(len(blocks)))

    def derive(self, task: Callable[..., Block], *arguments: Any) -> "LocalBlocks":
        return LocalBlocks(self.map(task, *arguments))


def added(parts: Sequence[Any]) -> Any:
    """The sum, in block order, of the blocks' results: numbers, arrays, or tuples of them."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], tuple):
        return tuple(added(column) for column in zip(*parts, strict=True))
    return reduce(iadd, parts[2:], parts[0] + parts[1])
