"""Work on the columns of a large table side by side. Polars and NumPy release the interpreter lock."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from softedge_engine.progress import report

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_WORTH_THREADS = 20_000
"""Shorter columns are done before a thread could start."""


def map_columns(
    work: Callable[[Item], Result], items: Sequence[Item], rows: int, most_threads: int | None = None
) -> list[Result]:
    """`work` on each item, in order, giving the watcher a chance to stop between them."""
    if rows < _ROWS_WORTH_THREADS:
        return _reported(map(work, items))
    from softedge_engine import available_cpus  # It loads Numba, which the client must not.

    pool = ThreadPoolExecutor(min(available_cpus(), most_threads or len(items) or 1))
    try:
        return _reported(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def _reported(results: Iterable[Result]) -> list[Result]:
    done = []
    for result in results:
        done.append(result)
        report()
    return done
