"""The worker's side: its share of one matrix's blocks, and of those derived from them."""

import asyncio
import ctypes
import pickle
import platform
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from distributed import Worker, get_worker

from softedge_engine.arrays import Floats
from softedge_engine.parallel.blocks import UNIT_WEIGHTS, Block, LocalBlocks, block_edges
from softedge_engine.parallel.threads import parallel_map, set_threads
from softedge_engine.progress import watching
from softedge_engine.remote.errors import WorkersUnavailable
from softedge_engine.remote.files import Spool, Stored, let_go, reporting_write_errors
from softedge_engine.remote.serialize import Failure, engine_version, packed
from softedge_engine.warmup import warm_up

Work = Mapping[int, Sequence[Any]]
"""A task's arguments, by the position of the block."""

# Dask counts mapped pages against a worker's limit: it pauses the worker at 80%, and kills it at 95%.
_MOST_RESIDENT = 0.5
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_warming = threading.Lock()
_current: ContextVar["Share"] = ContextVar("share")


def dask_setup(worker: Worker) -> None:
    """Load the kernels and size their pool. With this module as its `--preload`, a worker does so as it starts."""
    with _warming:
        _warm_up(worker.state.nthreads)


@cache
def _warm_up(threads: int) -> None:
    engine_version()
    set_threads(threads)
    _reuse_freed_memory()
    warm_up()


def _reuse_freed_memory() -> None:
    """Dask has glibc return all but 64 kB at once, so each block's working arrays would be paged in afresh."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 32 << 20)


def gathered(layer: int) -> LocalBlocks:
    """What `DaskBlocks` become on a worker that has them all."""
    return LocalBlocks([block for _, block in sorted(_current.get().layers[layer].items())])


class Share:
    """An actor. A layer is the blocks of one `DaskBlocks`, by position."""

    def __init__(self, key: str, version: str, shape: tuple[int, ...]) -> None:
        if version != engine_version():
            raise WorkersUnavailable("it runs another version of Softedge")
        self.layers: dict[int, dict[int, Block]] = defaultdict(dict)
        self._key, self._shape, self._edges = key, shape, block_edges(*shape)
        self._spools: dict[int, Spool] = {}
        self._spooling = threading.Lock()
        self._worker, self._process = get_worker(), psutil.Process()
        # Dask runs all of a worker's actors on one thread, where a long call would hold up every other fit.
        self._thread = ThreadPoolExecutor(1, "softedge-share")
        self._fraction = 0.0

    async def call(self, request: bytes) -> bytes:
        return await asyncio.wrap_future(self._thread.submit(self._answer, request))

    async def progress(self) -> float:
        return self._fraction

    def open(self, layer: int, stored: Stored, positions: Collection[int]) -> bool:
        """Take the blocks from their file, if this machine has it."""
        if (rows := stored.mapped()) is None:
            return False
        for at in positions:
            self._add(layer, at, rows[self._edges[at] : self._edges[at + 1]])
        return True

    def store(self, layer: int, at: int, rows: Floats) -> None:
        self._add(layer, at, self._spooled(layer, at, rows))

    def derive(self, layer: int, parent: int, task: Callable[..., Block], work: Work) -> list[Any]:
        """Returns each new block's precision."""
        blocks = self.layers[layer]

        def keep(old: Block, at: int) -> np.dtype[Any]:
            new = task(old, *work[at])
            blocks[at] = new if new.rows is old.rows else new._replace(rows=self._spooled(layer, at, new.rows))
            return new.rows.dtype

        return self.map(parent, keep, {at: [at] for at in work})

    def map(self, layer: int, task: Callable[..., Any], work: Work) -> list[Any]:
        blocks, limit = self.layers[layer], self._worker.memory_manager.memory_limit

        def run(at: int) -> Any:
            try:
                return task(blocks[at], *work[at])
            except CancelledError:
                raise
            except Exception as error:
                return Failure(error)
            finally:
                if limit and self._process.memory_info().rss > _MOST_RESIDENT * limit:
                    let_go(blocks[at].rows)

        return parallel_map(run, list(work))

    def whole(self, work: Callable[[], Any]) -> Any:
        return work()

    def _answer(self, request: bytes) -> bytes:
        dask_setup(self._worker)
        self._fraction = 0.0
        token = _current.set(self)
        try:
            in_use, method, arguments = pickle.loads(request)
            for layer in self.layers.keys() - in_use:
                del self.layers[layer]
                self._spools.pop(layer, None)
            with watching(self._watch):
                return packed(getattr(self, method)(*arguments))
        except Exception as error:
            return packed(Failure(error))
        finally:
            _current.reset(token)

    def _watch(self, _stage: str, fraction: float) -> None:
        self._fraction = fraction
        if self._key not in self._worker.state.actors:
            raise CancelledError

    def _add(self, layer: int, at: int, rows: Floats) -> None:
        self.layers[layer][at] = Block(rows, UNIT_WEIGHTS[: len(rows)], self._edges[at], {})

    def _spooled(self, layer: int, at: int, rows: Floats) -> Floats:
        with reporting_write_errors("A Dask worker cannot write to its local directory"):
            with self._spooling:
                if layer not in self._spools:
                    self._spools[layer] = Spool(self._shape, rows.dtype, Path(self._worker.local_directory))
            return self._spools[layer].put(self._edges[at], rows)
