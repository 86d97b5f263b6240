"""The per-row arrays of a result, and which of them come when the caller names none."""

from collections.abc import Collection
from typing import Literal, NamedTuple, get_args

from softedge_engine.errors import InvalidInput, Notice

PerRow = Literal[
    "labels", "memberships", "outliers", "outlier_scores", "strengths", "hesitation", "distances", "nearest"
]
Output = Literal[PerRow, "center_distance"]
PER_ROW: tuple[PerRow, ...] = get_args(PerRow)
GRIDS = frozenset({"memberships", "hesitation", "distances"})
"""The arrays with a column for each cluster."""
OF_EVERY_MODEL: tuple[PerRow, ...] = ("labels", "distances", "nearest")
OF_A_FILTER: tuple[PerRow, ...] = ("outliers", "outlier_scores")
MOST_DEFAULT_MEMBERSHIPS = 5_000_000
"""Rows times k above which memberships, 100 MB as JSON, come only when named."""

_USUAL: tuple[PerRow, ...] = ("labels", "memberships", *OF_A_FILTER, "strengths")


class UsualOutputs(NamedTuple):
    """Those of labels, memberships, outlier flags and scores, and strengths that a model has."""

    most_memberships: int = MOST_DEFAULT_MEMBERSHIPS
    also: tuple[Output, ...] = ()


Outputs = Collection[Output] | UsualOutputs | None


def wanted_outputs(asked: Outputs, offered: Collection[str], values: int) -> tuple[set[str], tuple[Notice, ...]]:
    """The arrays to compute, and a notice if the memberships, `values` numbers in all, are left out."""
    asked = UsualOutputs() if asked is None else asked
    if not isinstance(asked, UsualOutputs):
        for name in set(asked).difference(offered, ["center_distance"]):
            raise InvalidInput(f"This kind of model has no {name}. Remove it from outputs.", "outputs")
        return set(asked), ()
    usual: set[str] = {*asked.also, *(name for name in _USUAL if name in offered)}
    if "memberships" not in usual or values <= asked.most_memberships:
        return usual, ()
    limit = f"Above {asked.most_memberships:,} values (rows times k)"
    notice = Notice("memberships_omitted", f"{limit}, `memberships` comes only when named in `outputs`.")
    return usual - {"memberships"}, (notice,)
