"""Progress and cancellation: long loops report to the caller's watcher, which raises to stop them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass

Watcher = Callable[[str, float], None]
"""Takes the stage and the fraction done. It is called often, always on the thread that started the work."""


@dataclass
class _Span:
    watcher: Watcher
    name: str
    low: float
    high: float
    done: float = 0.0

    def overall(self, fraction: float) -> float:
        return self.low + (self.high - self.low) * fraction


_current: ContextVar[_Span | None] = ContextVar("progress", default=None)


class _Entered:
    """Makes a span the current one inside a `with` block, and reports its `end` unless the block fails."""

    def __init__(self, span: _Span | None, end: float | None = None) -> None:
        self._span, self._end = span, end

    def __enter__(self) -> None:
        if self._span:
            self._span.watcher(self._span.name, self._span.low)
        self._token = _current.set(self._span)

    def __exit__(self, error: object, *_: object) -> None:
        _current.reset(self._token)
        if self._end is not None and not error:
            report(self._end)


def watching(watcher: Watcher) -> AbstractContextManager[None]:
    """Send the progress of all work inside the block to `watcher`.

    It gets the stage's name and the share that is done. An exception that it raises stops the work.

    >>> with watching(print), stage("second half", 0.5, 1):
    ...     report(0.5)
    starting 0.0
    second half 0.5
    second half 0.75
    starting 1.0
    """
    return _Entered(_Span(watcher, "starting", 0.0, 1.0))


def stage(name: str, low: float = 0.0, high: float = 1.0) -> AbstractContextManager[None]:
    """Name the work inside the block, and give it the part from `low` to `high` of the enclosing stage."""
    outer = _current.get()
    return _Entered(outer and _Span(outer.watcher, name, outer.overall(low), outer.overall(high)), high)


def report(fraction: float = 0.0) -> None:
    """Say how much of the current stage is done. With no argument, only give the watcher a chance to stop."""
    if span := _current.get():
        span.done = max(span.done, min(fraction, 1.0))
        span.watcher(span.name, span.overall(span.done))
