"""Progress and cancellation: long loops report to the caller's watcher, which raises to stop them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


@contextmanager
def _entered(span: _Span | None) -> Iterator[None]:
    token = _current.set(span)
    try:
        report()
        yield
    finally:
        _current.reset(token)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send the progress of all work inside the block to `watcher`."""
    with _entered(_Span(watcher, "starting", 0.0, 1.0)):
        yield


@contextmanager
def stage(name: str, low: float = 0.0, high: float = 1.0) -> Iterator[None]:
    """Name the work inside the block, and give it the part from `low` to `high` of the enclosing stage."""
    outer = _current.get()
    with _entered(outer and _Span(outer.watcher, name, outer.overall(low), outer.overall(high))):
        yield
    report(high)


def report(fraction: float = 0.0) -> None:
    """Say how much of the current stage is done. With no argument, only give the watcher a chance to stop."""
    if span := _current.get():
        span.done = max(span.done, min(fraction, 1.0))
        span.watcher(span.name, span.overall(span.done))
