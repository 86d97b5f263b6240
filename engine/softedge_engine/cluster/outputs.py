"""Which per-row arrays come when the caller names none."""

from softedge_engine.errors import Notice

MOST_DEFAULT_MEMBERSHIPS = 5_000_000
"""Rows times k above which memberships come only when named."""


def default_outputs(
    algorithm: str, values: int, most_values: int = MOST_DEFAULT_MEMBERSHIPS
) -> tuple[list[str], tuple[Notice, ...]]:
    """The arrays' names, and a notice if the memberships, `values` numbers in all, are left out."""
    if algorithm in ("kmeans", "kmedians"):
        return ["labels"], ()
    of_filter = ["outliers", "outlier_scores"] if algorithm in ("dofcm", "dbkifcm") else []
    if values <= most_values:
        return ["labels", "memberships", *of_filter], ()
    message = f"Above {most_values:,} values (rows times k), `memberships` comes only when named in `outputs`."
    return ["labels", *of_filter], (Notice("memberships_omitted", message),)
