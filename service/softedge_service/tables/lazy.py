"""Polars, imported on first use, so that start-up and the client do not pay for it."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["pl"]

if TYPE_CHECKING:
    import polars as pl
else:

    class _Polars:
        def __getattr__(self, name: str) -> object:
            return vars(self).setdefault(name, getattr(import_module("polars"), name))

    pl = _Polars()
