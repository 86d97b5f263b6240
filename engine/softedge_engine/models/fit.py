"""The record of a fit, and what every algorithm does before and after its own work."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows, SpaceOptions, prepare, weights_of
from softedge_engine.data.robust import typical_distance
from softedge_engine.errors import InvalidInput
from softedge_engine.init.coreset import require_distinct
from softedge_engine.metrics.grouping import group
from softedge_engine.metrics.sse import squared_errors
from softedge_engine.models.model import Assignment, Model
from softedge_engine.neighbors.nearest import distances_between
from softedge_engine.specs import Options, Outputs, Reply, validate

OptionsT = TypeVar("OptionsT", bound=Options, covariant=True)

_SORTED_FEATURES = 16
"""Centres are numbered by their first so many features, which nearly always tell them apart."""


class Results(Reply, allow_inf_nan=True):
    """What one algorithm reports beyond the fields of `Fit`. A subclass's fields also appear in its HTTP reply."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Fit(Assignment):
    """The fields of `results` can be read as the fit's own: `fit.iterations`."""

    algorithm: str
    k: int
    centers: Floats
    """In the data's own units."""
    sizes: Integers
    sse: float
    parameters: dict[str, Any]
    """Every option used, with the automatic ones resolved."""
    model: Model
    results: Results = field(default_factory=Results)
    k_selection: Any = None
    """With k "auto", the `Sweep` that chose it."""
    stability: Any = None
    """If it was asked for, the `Stability` of the clusters."""

    def __getattr__(self, name: str) -> Any:
        results = vars(self).get("results")
        if results is None or name not in type(results).model_fields:
            raise AttributeError(f"This fit has no {name}.")
        return getattr(results, name)

    @classmethod
    def of(cls, model: Model, points: Points, assignment: Assignment, options: Options, **fields: Any) -> "Fit":
        """From the training rows' `assignment`, of which at least one row is in a cluster."""
        k, grouping = len(model.centers), group(assignment.labels, weights_of(points))
        used = {"k": k, "scale": points.scale or "given", "metric": points.metric, **options.model_dump()}
        assignment = replace(assignment, warnings=(*assignment.warnings, *fields.pop("warnings", ())))
        return cls(
            **vars(assignment),
            algorithm=model.algorithm,
            k=k,
            centers=model.space.restore(model.centers),
            sizes=np.bincount(assignment.labels + 1, minlength=k + 1)[1:],
            sse=float(grouping.totals(squared_errors(points, grouping, model.centers[grouping.clusters])).sum()),
            parameters=used | fields.pop("parameters", {}),
            model=model,
            **fields,
        )


@dataclass(frozen=True, eq=False)
class Task(Generic[OptionsT]):
    """The arguments of one fit, checked."""

    points: Points
    options: OptionsT
    outputs: Outputs = None
    match: ArrayLike | None = None
    """Another model's centres, in the data's own units, by which to number the clusters."""

    def checked_k(self, k: object) -> int:
        k, count = checks.whole_number(k, "k", 1), self.points.weighted_count
        if k > count:
            raise InvalidInput(f"k is {k}, but there are only {count} rows to cluster.", "k")
        require_distinct(self.points, k)
        return k

    def scaled_centers(self, values: ArrayLike, field: str) -> Floats:
        centers = checks.matrix(values, field)
        checks.magnitude(centers, field)
        given, wanted = centers.shape[1], self.points.features
        if given != wanted:
            raise InvalidInput(f"The centres of {field} have {given} features, but the rows have {wanted}.", field)
        largest = np.finfo(self.points.dtype).max
        return self.points.space.locate(centers.astype(np.float64).clip(-largest, largest).astype(self.points.dtype))

    def numbering(self, centers: Floats, keep_order: bool = False) -> Integers:
        """Which scaled centre gets each number. By default they ascend, so row order and seed do not show."""
        order = np.arange(len(centers))
        if not keep_order:
            columns = centers[:, :_SORTED_FEATURES].T[::-1] / np.float64(typical_distance(self.points.glance))
            # Rounded first, so that noise in a column where centres agree decides nothing.
            order = np.lexsort((*columns, *columns.round(5)))
        if self.match is not None:
            order = order[_matched(centers[order], self.scaled_centers(self.match, "match")[: len(centers)])]
        return order


def task_of(rows: Rows, keywords: dict[str, Any], options: type[OptionsT], metrics: Collection[str]) -> Task[OptionsT]:
    """Share a public function's keywords out among `prepare`, the algorithm's `options`, and the task itself."""
    given = dict(keywords)
    points = prepare(rows, **taken_space_options(given))
    checks.one_of(points.metric, "metric", metrics)
    outputs, match = given.pop("outputs", None), given.pop("match", None)
    if unknown := given.keys() - options.model_fields.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}.")
    return Task(points, validate(options, given), outputs, match)


def taken_space_options(keywords: dict[str, Any]) -> SpaceOptions:
    """Take those of `prepare` out of `keywords`."""
    return cast(SpaceOptions, {name: keywords.pop(name) for name in SpaceOptions.__annotations__ if name in keywords})


def _matched(centers: Floats, earlier: Floats) -> Integers:
    """Each earlier centre's number goes to its partner in the closest pairing; new clusters come last."""
    from scipy.optimize import linear_sum_assignment

    _, partners = linear_sum_assignment(distances_between(earlier, centers) ** 2)
    return np.concatenate([partners, np.setdiff1d(np.arange(len(centers)), partners)])
