"""Any algorithm by name, with k given or chosen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, Literal

from softedge_engine.data.points import Rows, prepare
from softedge_engine.models.fit import Fit, taken_space_options
from softedge_engine.progress import stage
from softedge_engine.registry import algorithm_named, registered
from softedge_engine.selection.sweep import choose_k

_CHOOSING_SHARE = 0.7
"""About this much of the time goes to the sweep."""


def fit(
    algorithm: str,
    rows: Rows,
    k: int | Literal["auto"] | None = None,
    *,
    k_range: Sequence[int] | None = None,
    **options: Any,
) -> Fit:
    """Fit the algorithm of this name.

    Args:
        algorithm: One of `registered()`.
        rows: Shaped (n, features), or (n,) for one feature.
        k: The number of clusters. With "auto" or None it is chosen, and `k_selection` says why.
        k_range: The lowest and the highest k to choose from.
        **options: The algorithm's own, in the form they have over HTTP; `outputs`; and those of `prepare`.

    >>> fit("kmeans", [0, 1, 2, 10, 11, 12, 20, 21, 22], "auto").k
    3
    """
    record = algorithm_named(algorithm)
    if k is not None and k != "auto":
        return record.fit(rows, k, **options)
    if record.finds_k and k_range is None:
        return record.fit(rows, None, **options)
    points = prepare(rows, **taken_space_options(options))
    own = {name: value for name, value in options.items() if name not in ("outputs", "match")}
    with stage("choosing k", 0, _CHOOSING_SHARE):
        sweep = choose_k(points, k_range, algorithm=algorithm, **own)
    with stage("fitting", _CHOOSING_SHARE, 1):
        found = record.fit(points, sweep.recommended_k, **options)
    return replace(found, k_selection=sweep, warnings=(*sweep.warnings, *found.warnings))


def _public(name: str) -> Callable[..., Fit]:
    """The algorithm's own function, which here also takes k = "auto"."""

    @wraps(registered()[name].fit)
    def call(rows: Rows, k: int | Literal["auto"] | None = None, **options: Any) -> Fit:
        return fit(name, rows, k, **options)

    call.__module__ = __name__
    return call


kmeans = _public("kmeans")
kmedians = _public("kmedians")
fcm = _public("fcm")
ifcm = _public("ifcm")
kifcm = _public("kifcm")
dofcm = _public("dofcm")
dbkifcm = _public("dbkifcm")
hdbscan = _public("hdbscan")
spectral = _public("spectral")

CENTER_FITS = {name: record.fit for name, record in registered().items() if record.compared}
