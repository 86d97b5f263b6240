"""Any algorithm by name, with k given or chosen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, Literal, cast

from softedge_engine.data.points import Rows, prepare
from softedge_engine.display import pandas_index
from softedge_engine.models.fit import Fit, taken_space_options, task_of
from softedge_engine.progress import stage
from softedge_engine.registry import algorithm_named, registered
from softedge_engine.selection.stability import stability_of
from softedge_engine.selection.sweep import choose_k, with_sizes

_CHOOSING_SHARE = 0.7
"""About this much of the time goes to the sweep."""
_SHARE_BEFORE_REFITS = 0.3
"""With `stability`, most of the time goes to the refits."""


def fit(
    algorithm: str,
    rows: Rows,
    k: int | Literal["auto"] | None = None,
    *,
    k_range: Sequence[int] | None = None,
    stability: bool = False,
    **options: Any,
) -> Fit:
    """Fit the algorithm of this name.

    Args:
        algorithm: One of `registered()`.
        rows: Shaped (n, features), or (n,) for one feature.
        k: The number of clusters. With "auto" or None it is chosen, and `k_selection` says why.
        k_range: The lowest and the highest k to choose from.
        stability: Whether to refit on resampled rows, and say in `stability` how well each cluster holds.
        **options: The algorithm's own, in the form they have over HTTP; `outputs`; and those of `prepare`.

    >>> fit("kmeans", [0, 1, 2, 10, 11, 12, 20, 21, 22], "auto").k
    3
    >>> fit("kmeans", [0, 1, 2, 10, 11, 12], 2, stability=True).stability
    Stability(overall=1.0, per_cluster=(1.0, 1.0))
    """
    record = algorithm_named(algorithm)
    is_open = k is None or k == "auto"
    sweeps = is_open and not (record.finds_k and k_range is None)
    given = None if is_open else cast(int, k)
    if not sweeps and not stability:
        return replace(record.fit(rows, given, **options), _index=pandas_index(rows))
    points = prepare(rows, **taken_space_options(options))
    own = {name: value for name, value in options.items() if name not in ("outputs", "match")}
    end, sweep = _SHARE_BEFORE_REFITS if stability else 1, None
    if sweeps:
        with stage("choosing k", 0, _CHOOSING_SHARE * end):
            if record.choose_k:
                sweep = record.choose_k(points, k_range, task_of(points, own, record.options, record.metrics).options)
            else:
                sweep = choose_k(points, k_range, algorithm=algorithm, **own)
        given = sweep.recommended_k
    with stage("fitting", _CHOOSING_SHARE * end * sweeps, end):
        found = record.fit(points, given, **options)
    if sweep:
        news = (notice for notice in found.warnings if notice.code not in dict(sweep.warnings))
        sweep = with_sizes(sweep, found.sizes) if record.choose_k else sweep
        found = replace(found, k_selection=sweep, warnings=(*sweep.warnings, *news))
    if stability:
        with stage("measuring stability", end, 1):
            found = replace(found, stability=stability_of(found, points, record, given, own))
    return replace(found, _index=pandas_index(rows))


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
gmm = _public("gmm")
hdbscan = _public("hdbscan")
spectral = _public("spectral")
auto = _public("auto")

CENTER_FITS = {name: record.fit for name, record in registered().items() if record.compared}
