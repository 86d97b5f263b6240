"""Find repeated rows, in linear time."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.simd.jit import kernel


class Distinct(NamedTuple):
    first: Integers
    """The first row of each kind, ascending."""
    kind: Integers
    """For each row, its place in `first`."""


def distinct(rows: Floats) -> Distinct:
    # Adding 0 turns -0.0 into 0.0, so equal rows have equal bits.
    return Distinct(*_first_and_kind(np.add(rows, 0, order="C").view(np.uint32)))


@kernel
def _first_and_kind(words: Integers) -> tuple[Integers, Integers]:
    count, width = words.shape
    table = np.full(2 * count + 1, -1)
    first, kind = np.empty(count, np.int64), np.empty(count, np.int64)
    found = 0
    for row in range(count):
        code = 0
        for column in range(width):
            # Scrambled before it is added, or rows of zeros and ones would often have equal sums.
            term = (words[row, column] + (column << 32)) * 0x2545F4914F6CDD1D
            code += (term ^ (term >> 29)) * 0x5851F42D4C957F2D
        slot = (code >> 8) % len(table)
        while table[slot] >= 0:
            differences = 0
            for column in range(width):
                differences |= words[first[table[slot]], column] ^ words[row, column]
            if differences == 0:
                break
            slot = (slot + 1) % len(table)
        if table[slot] < 0:
            table[slot], first[found] = found, row
            found += 1
        kind[row] = table[slot]
    return first[:found], kind
