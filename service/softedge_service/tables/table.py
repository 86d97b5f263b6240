"""A table as its source gave it: text stays text until a column's role says how to read it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from softedge_engine.errors import InvalidInput, Notice, TooLarge
from softedge_engine.progress import report

from .lazy import pl

MAX_COLUMNS = 20_000
"""Each column has a fixed cost in Python, which beyond this would hold a worker for minutes."""
_BLOCK_CELLS = 1 << 17
"""Few enough to stay in the cache while rows become columns."""


@dataclass(frozen=True)
class Table:
    """Named columns of cells, with what the reader noticed about the file."""

    frame: pl.DataFrame
    semicolons: bool = False
    """Semicolons separated the cells, which hints at decimal commas."""
    notices: tuple[Notice, ...] = ()
    index: tuple[str, ...] = ()
    """The columns that the file marks as the names of its rows, such as pandas' index. They are never features."""
    decimal_comma: bool | None = None
    """What the user said of the decimal mark, if anything."""

    def __post_init__(self) -> None:
        if self.frame.is_empty():
            raise InvalidInput("The table has no rows of data.")

    @property
    def count(self) -> int:
        return self.frame.height

    @property
    def names(self) -> list[str]:
        return self.frame.columns

    def column(self, name: str) -> pl.Series:
        return self.frame.get_column(name)

    def noting(self, notice: Notice) -> Table:
        return replace(self, notices=(notice, *self.notices))

    def find(self, name: str, field: str | None = None) -> str:
        """The column called `name`, or else the only one that differs from it in letter case and spacing alone."""
        if name in self._known:
            return name
        similar = self._by_folded.get(folded(name), ())
        if len(similar) != 1:
            known = listed(self.names)
            raise InvalidInput(f"There is no column {quoted(name)}. The columns are {known}.", field, column=name[:80])
        return similar[0]

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.names)

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.names:
            found.setdefault(folded(name), []).append(name)
        return found


Values = NDArray[np.float64]
Mask = NDArray[np.bool_]
Integers = NDArray[np.intp]
Matrix = NDArray[np.floating[Any]]
Source = Table | Matrix


def quoted(name: str) -> str:
    """A name or a cell, short enough for a message."""
    return f"'{name[:60]}'"


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    return ", ".join(map(quoted, names[:12])) + (", ..." if len(names) > 12 else "")


def cell_error(row: int, name: str, fault: str) -> InvalidInput:
    return InvalidInput(f"Row {row} of column {quoted(name)} {fault}", row=row, column=name[:80])


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise TooLarge(f"A table can have {MAX_COLUMNS:,} columns. Send wider data as a matrix or a .npy file.")


def check_size(size: float, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge(f"The file unpacks to more than the limit of {max_bytes:,} bytes. Send fewer rows or columns.")


def unique_names(names: Sequence[str]) -> list[str]:
    """A column with no name is called by its position, and a repeated name is numbered."""
    check_width(len(names))
    taken: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"unnamed_{position}"
        if name == "*" or (name[0], name[-1]) == ("^", "$"):
            name = f"_{name}"  # Polars would take it for a pattern.
        while name in taken:
            name = f"{name}_{position}"
        taken[name] = None
    return list(taken)


def named_frame(names: Sequence[str], columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([column.alias(name) for name, column in zip(unique_names(names), columns, strict=True)])


def folded(name: str) -> str:
    """A column's name without its letter case, its spacing, and the # that NumPy puts before a header."""
    return "".join(normalize("NFKC", name.removeprefix("# ")).replace("_", "").replace("-", "").split()).casefold()


def row_blocks(matrix: NDArray[Any]) -> Iterator[slice]:
    step = max(_BLOCK_CELLS // matrix.shape[1], 1)
    for start in range(0, len(matrix), step):
        report()
        yield slice(start, start + step)
