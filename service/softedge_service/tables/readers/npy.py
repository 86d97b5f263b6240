"""NumPy files, mapped into memory."""

from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap, write_array_header_1_0
from numpy.typing import NDArray

from softedge_engine.errors import InvalidInput

from ..table import row_blocks


def map_npy(path: Path) -> NDArray[Any]:
    """The array in a .npy file, as rows, read-only and still on disk. Mapping cannot unpickle."""
    try:
        array: NDArray[Any] = open_memmap(path, mode="r")
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        message = (
            "This is not a whole .npy file of numbers. Save one array with numpy.save; pickled objects are refused."
        )
        raise InvalidInput(message) from error
    if array.dtype.kind not in "fiub":
        raise InvalidInput("The .npy file must hold real numbers. Send named or text columns as CSV or Parquet.")
    if array.ndim not in (1, 2) or not array.size:
        raise InvalidInput(f"The .npy file must hold rows by features, but its shape is {array.shape}.")
    return array.reshape(len(array), -1)


def working_type(array: NDArray[Any]) -> np.dtype[Any]:
    """float32 where it holds the array's values exactly, else float64."""
    return np.dtype(np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)


def write_npy(array: NDArray[Any], path: Path) -> None:
    """Write an array row by row in its working type, a block at a time."""
    dtype = working_type(array)
    with path.open("wb") as file:
        write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": array.shape})
        for rows in row_blocks(array):
            file.write(np.ascontiguousarray(array[rows], dtype=dtype).data)
