"""Which rows go to the Dask cluster, and how they get there without passing through this process."""

import logging
import os
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from softedge_engine import Blocks
from softedge_service import tables
from softedge_service.capacity import memory_budget
from softedge_service.errors import TooLarge, Unavailable
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.stored import DatasetInfo
from softedge_service.settings import MB, Settings
from softedge_service.storage.datasets import Datasets
from softedge_service.storage.files import hold, reporting_full_disk
from softedge_service.storage.scratch import scratch_path

if TYPE_CHECKING:
    from softedge_engine.remote.workers import Workers

Encode = Callable[..., tables.Encoded]
"""Takes a dataset's rows, and the keyword `missing`."""

_PER_CELL = ("matrix", "filled", "untransformed")
"""The fields of `Encoded` that are too large to pass through this process."""
_ALTERNATIVE = 'A .npy file is split between the workers, if `missing` is "reject".'


class Placement:
    """With no scheduler set, everything stays here and Dask is never imported."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._workers = _workers_of(settings.dask_scheduler, settings) if settings.dask_scheduler else None

    def is_remote(self, count: int) -> bool:
        """Whether this many rows go to the cluster."""
        return self._workers is not None and count >= self._settings.dask_min_rows

    def placed(self, matrix: Array) -> Array | Blocks:
        if not (self._workers and self.is_remote(len(matrix))):
            return matrix
        from softedge_engine.remote.blocks import DaskBlocks

        return DaskBlocks.of(matrix, self._workers)

    def encoded(self, datasets: Datasets, name: str, encode: Encode, missing: tables.Missing | None) -> tables.Encoded:
        """A dataset's features. Making them takes all rows at once, so for a large one a worker does that."""
        encode = partial(encode, missing=missing)
        if not (self._workers and self.is_remote((found := datasets.describe(name)).rows)):
            return encode(datasets.load(name))
        if found.built_in or (found.kind == "matrix" and missing in (None, "reject")):
            return encode(datasets.load(name))
        targets = {field: scratch_path(self._settings).with_suffix(".npy") for field in _PER_CELL}
        try:
            with datasets.held(name) as path:
                work = partial(_encode_to_files, encode, path, targets)
                encoded = self._workers.run(work, _encoding_memory(found), _ALTERNATIVE)
            if encoded:
                mapped: dict[str, Any] = {field: _mapped_until_dropped(targets[field]) for field in _present(encoded)}
                return replace(encoded, **mapped)
        except BaseException:
            for target in targets.values():
                target.unlink(missing_ok=True)
            raise
        self._require_room_here(found)
        return encode(datasets.load(name))

    async def ping(self) -> None:
        if self._workers:
            await self._workers.ping()

    def close(self) -> None:
        if self._workers:
            self._workers.close()

    def _require_room_here(self, found: DatasetInfo) -> None:
        if (needed := _encoding_memory(found)) > (budget := memory_budget(self._settings)):
            raise TooLarge(
                f"Reading this dataset takes about {needed // MB:,} MB, over the limit of {budget // MB:,} MB "
                "(SOFTEDGE_MEMORY_LIMIT). Let the Dask workers read and write the data folder, at the same path."
            )


def _workers_of(scheduler: str, settings: Settings) -> "Workers":
    try:
        from softedge_engine.remote.workers import Workers
    except ImportError:
        raise Unavailable("SOFTEDGE_DASK_SCHEDULER needs the `dask` extra of Softedge. Install it.") from None
    # Importing Dask gives it a log of its own, which would put plain text among the service's JSON lines.
    log = logging.getLogger("distributed")
    log.handlers, log.propagate = [], True
    log.setLevel(logging.WARNING)
    # Not the system's temporary folder, which in a container is often memory.
    return Workers(scheduler, settings.dask_wait_seconds, settings.data_dir)


def _encoding_memory(found: DatasetInfo) -> int:
    # A matrix is mapped, and copied once to find its fill values and once to fill it.
    return found.memory_bytes * (3 if found.kind == "matrix" else 1)


def _encode_to_files(encode: Encode, dataset: Path, targets: dict[str, Path]) -> tables.Encoded | None:
    """Runs on a worker. The features stay in `targets`. None if the worker cannot use the data folder."""
    if not (os.access(dataset, os.R_OK) and os.access(targets["matrix"].parent, os.W_OK)):
        return None
    encoded = encode(tables.load(dataset))
    for field in _present(encoded):
        with reporting_full_disk(targets[field]):
            np.save(targets[field], getattr(encoded, field))
    emptied: dict[str, Any] = dict.fromkeys(_present(encoded), np.empty(0))
    return replace(encoded, **emptied)


def _present(encoded: tables.Encoded) -> list[str]:
    return [field for field in _PER_CELL if getattr(encoded, field) is not None]


def _mapped_until_dropped(path: Path) -> Array:
    descriptor = hold(path)
    matrix: Array = np.load(path, mmap_mode="r")

    def discard() -> None:
        path.unlink(missing_ok=True)
        os.close(descriptor)

    weakref.finalize(matrix, discard)
    return matrix
