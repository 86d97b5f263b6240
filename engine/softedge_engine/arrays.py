"""Names for the kinds of array the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Index = int | np.uint64
"""In a kernel, an unsigned index spares the check for a negative one."""


def frozen(array: Floats) -> Floats:
    """A contiguous read-only view. Kernels get their rows in this one form, so each compiles once."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view
