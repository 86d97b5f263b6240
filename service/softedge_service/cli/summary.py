"""A result in words, for the terminal."""

from collections import defaultdict
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

import softedge_engine as engine
from softedge_service.cli.files import STANDARD_OUTPUT
from softedge_service.schemas.clusterings import FitReply, PredictReply
from softedge_service.schemas.trees import TreeReply
from softedge_service.tables import Profile

Result = FitReply | TreeReply | PredictReply

_MOST_CLUSTERS = 30
"""About a screenful."""
_MOST_NAMES = 12
"""About a line."""


def summarise(result: Result, outputs: list[Path]) -> None:
    """On standard error, if standard output holds the results."""
    console, written = Console(stderr=STANDARD_OUTPUT in outputs), [path for path in outputs if path != STANDARD_OUTPUT]

    def say(text: str, style: str = "") -> None:
        console.print(Text(engine.printable(text), style), soft_wrap=True)

    say(result.headline(), "bold")
    if choice := getattr(result, "choice", None):
        say(choice.reason)
    if not isinstance(result, PredictReply) and result.k_selection:
        say(result.k_selection.reason)
        if others := [str(candidate.k) for candidate in result.k_selection.candidates[1:]]:
            say(f"Also worth a look: k = {' or '.join(others)}.")
    if (sizes := result.cluster_sizes()) is not None and sizes.any():
        console.print(_clusters(sizes.tolist(), result.profiles))
    if stability := getattr(result, "stability", None):
        each = _listed([f"{value:.2f}" for value in stability.per_cluster])
        say(f"Stability, from 0 to 1: {stability.overall:.2f}. By cluster: {each}.")
    for line in _columns(result):
        say(line)
    if result.accuracy is not None:
        say(f"Accuracy against {result.parameters['truth_column']}: {result.accuracy:.1%}")
    for warning in result.warnings:
        say(f"Warning: {warning.message}", "yellow")
    if written:
        say(f"Wrote {' and '.join(map(str, written))}")
    elif not outputs:
        say("Add -o results.csv to save each row's cluster.", "dim")


def _clusters(sizes: list[int], profiles: list[Profile] | None) -> Table:
    numbers = (Column(heading, justify="right") for heading in ("Cluster", "Rows", "Share"))
    table = Table(*numbers, box=box.SIMPLE_HEAD)
    if profiles:
        table.add_column("Name")
        table.add_column("What sets it apart")
    for cluster, size in enumerate(sizes[:_MOST_CLUSTERS]):
        cells = [str(cluster), f"{size:,}", f"{size / sum(sizes):.0%}"]
        if profiles:
            cells.append(engine.printable(profiles[cluster].name))
            cells.append(
                "\n".join(engine.printable(trait.text) for trait in profiles[cluster].distinctive) or "near the average"
            )
        table.add_row(*map(Text, cells))
    if len(sizes) > _MOST_CLUSTERS:
        table.caption = f"and {len(sizes) - _MOST_CLUSTERS:,} more"
    return table


def _columns(result: Result) -> list[str]:
    """Which columns were used, and which were not and why."""
    used = result.parameters.get("columns", [])
    unused = defaultdict(list)
    for column in result.column_roles or []:
        if column.name not in used:
            unused[column.reason].append(column.name)
    lines = [f"Used: {_listed(used)}"] if used else []
    return lines + [f"Not used: {_listed(names)} ({reason})" for reason, names in unused.items()]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
