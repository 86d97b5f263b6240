"""What has drifted, in a sentence."""

from collections.abc import Sequence
from math import ceil

import softedge_engine as engine
from softedge_service import tables
from softedge_service.schemas.base import shortened

OF_A_COLUMN = ("missing", "mean", "below")
"""The kinds of change whose place is a column, the easiest to read first."""
MOST_PHRASES = 3
"""As many as a sentence holds."""


def worth_telling(changes: Sequence["engine.Change"], columns: Sequence[tables.Watched]) -> list["engine.Change"]:
    """One change for each subject. Both lists have the largest first."""
    subjects: dict[tuple[str, object], list[engine.Change]] = {}
    for change in changes:
        if change.kind in OF_A_COLUMN:
            subjects.setdefault(("column", columns[change.place].column.name), []).append(change)
        else:
            subjects.setdefault((change.kind, change.place if change.kind == "cluster" else None), []).append(change)
    found = [_clearest(own) for own in subjects.values()]
    # The other kinds show again, and less clearly, what a column or a cluster does. A spot that has filled is news.
    clear = (*OF_A_COLUMN, "cluster", "outliers")
    return [change for change in found if change.kind in clear or (change.examples and change.kind != "means")] or found


def reason(told: Sequence["engine.Change"], columns: Sequence[tables.Watched], rows: int) -> str:
    if not told:
        return f"Nothing in {'this row' if rows == 1 else f'these {rows:,} rows'} differs clearly from the fit's rows."
    text = "; ".join(_phrase(change, columns) for change in told[:MOST_PHRASES])
    more = len(told) - MOST_PHRASES
    return f"Since the fit, {text}." + (f" {more:,} more changed, by less." if more > 0 else "")


def _clearest(changes: list["engine.Change"]) -> "engine.Change":
    if changes[0].kind in OF_A_COLUMN:
        # The largest change of a category's indicators is as clear as any.
        own = [change for change in changes if change.place == changes[0].place]
        return min(own, key=lambda change: OF_A_COLUMN.index(change.kind))
    return next((change for change in changes if change.examples), changes[0])


def _phrase(change: "engine.Change", columns: Sequence[tables.Watched]) -> str:
    if change.kind in OF_A_COLUMN:
        return _of_a_column(change, columns[change.place])
    if change.kind == "means":
        return "several columns have moved together, as when a new group of rows mixes in"
    subject = {
        "cluster": f"cluster {change.place}'s share of the rows",
        "outliers": "the share of outliers",
        "region": "the share of rows in one small part of the space",
        "far": "the share of rows that lie far from the usual ones",
    }[change.kind]
    return _moved(subject, change.before, change.after)


def _of_a_column(change: "engine.Change", watched: tables.Watched) -> str:
    column, before, after = watched.column, change.before, change.after
    name = f"`{shortened(column.name)}`"
    if change.kind == "missing":
        return _moved(f"the share of missing {name}", before, after)
    if watched.category is not None or column.type == "boolean":
        value = {None: "true", tables.OTHER: "none of the model's categories"}.get(watched.category)
        if change.kind == "below":
            before, after = 1 - before, 1 - after
        return _moved(f"the share of rows whose {name} is {value or shortened(watched.category or '')}", before, after)
    if change.kind == "below":
        rank = min(max(ceil(change.cut), 1), len(column.order))
        cut = shortened(column.order[rank - 1]) if column.order else tables.written(column, change.cut)
        return _moved(f"the share of rows with {name} below {cut}", before, after)
    old, new = (tables.written(column, mean, abs(after - before)) for mean in (before, after))
    return f"the mean {'rank ' * bool(column.order)}of {name} {_verb(before, after)} from {old} to {new}"


def _moved(subject: str, before: float, after: float) -> str:
    return f"{subject} {_verb(before, after)} from {tables.percent(before)} to {tables.percent(after)}"


def _verb(before: float, after: float) -> str:
    return "rose" if after > before else "fell"
