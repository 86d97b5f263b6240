"""A request whose body is a .npy file of rows, which is read far sooner than numbers as text."""

import io
from tokenize import TokenError
from typing import Any
from urllib.parse import parse_qs

import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from softedge_service.errors import InvalidInput

NPY = "application/x-npy"


def is_npy(body: bytes) -> bool:
    return body.startswith(MAGIC_PREFIX)


def from_npy(body: bytes, query: str) -> dict[str, Any]:
    """The fields of the request: `data` from the body, and the others from the URL's query."""
    try:
        rows = np.load(io.BytesIO(body), allow_pickle=False)
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError, MemoryError):
        raise InvalidInput("The body is not a whole .npy file of numbers. Save one array with numpy.save.") from None
    if rows.dtype.kind not in "fiu" or rows.ndim not in (1, 2) or not rows.size:
        raise InvalidInput(f"The .npy body should be rows of real numbers, but is {rows.dtype.name} {rows.shape}.")
    fields: dict[str, Any] = {name: ",".join(texts) for name, texts in parse_qs(query, keep_blank_values=True).items()}
    if "outputs" in fields:
        fields["outputs"] = [name for name in fields["outputs"].split(",") if name]
    return fields | {"data": rows}
