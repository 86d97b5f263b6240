"""The progress bar of the client and the command line."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from softedge_engine.progress import Watcher


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[Watcher]:
    """A watcher that draws on standard error while the block runs, if that is a terminal or a notebook."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description:<24}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    hidden = not (shown and (console.is_terminal or console.is_jupyter))
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)
