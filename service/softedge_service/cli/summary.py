"""A result in words, for the terminal."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.trees import TreeReply
from softedge_service.tables import Profile

_MOST_CLUSTERS = 30
_MOST_NAMES = 12


def printable(text: str) -> str:
    """A file's text, without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def summarise(result: FitReply | TreeReply, console: Console, written: list[Path]) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(Text(printable(text), style), soft_wrap=True)

    say(_headline(result), "bold")
    if result.k_selection:
        say(result.k_selection.reason)
        if others := [str(candidate.k) for candidate in result.k_selection.candidates[1:]]:
            say(f"Also worth a look: k = {' or '.join(others)}.")
    if result.sizes is not None:
        console.print(_clusters(result.sizes.tolist(), result.profiles))
    if isinstance(result, FitReply) and result.stability:
        each = _listed([f"{value:.2f}" for value in result.stability.per_cluster])
        say(f"Stability, from 0 to 1: {result.stability.overall:.2f}. By cluster: {each}.")
    for line in _columns(result):
        say(line)
    if result.accuracy is not None:
        say(f"Accuracy against {result.parameters['truth_column']}: {result.accuracy:.1%}")
    for warning in result.warnings:
        say(f"Warning: {warning.message}", "yellow")
    if written:
        say(f"Wrote {' and '.join(map(str, written))}")
    else:
        say("Add -o results.csv to save each row's cluster.", "dim")


def _headline(result: FitReply | TreeReply) -> str:
    if result.k is None or result.labels is None:
        return result.algorithm
    labels = result.labels
    parts = [f"{result.algorithm}: {_counted(len(labels), 'row')} in {_counted(result.k, 'cluster')}"]
    if flagged := np.count_nonzero(labels == -1):
        parts.append(f"{flagged:,} flagged as outliers (label -1)")
    if labels.dtype == object:
        parts.append(f"{labels.tolist().count(None):,} dropped for missing cells")
    return ", ".join(parts)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _clusters(sizes: list[int], profiles: list[Profile] | None) -> Table:
    numbers = (Column(heading, justify="right") for heading in ("Cluster", "Rows", "Share"))
    table = Table(*numbers, box=box.SIMPLE_HEAD)
    if profiles:
        table.add_column("What sets it apart")
    for cluster, size in enumerate(sizes[:_MOST_CLUSTERS]):
        cells = [str(cluster), f"{size:,}", f"{size / sum(sizes):.0%}"]
        if profiles:
            cells.append(
                "\n".join(printable(trait.text) for trait in profiles[cluster].distinctive) or "near the average"
            )
        table.add_row(*map(Text, cells))
    if len(sizes) > _MOST_CLUSTERS:
        table.caption = f"and {len(sizes) - _MOST_CLUSTERS:,} more"
    return table


def _columns(result: FitReply | TreeReply) -> list[str]:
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
