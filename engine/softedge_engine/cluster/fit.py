"""What surrounds the loop in every centre-based fit: the options, the starts, the numbering and the record."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Floats, Integers
from softedge_engine.cluster.model import Assignment, Model, Output
from softedge_engine.cluster.predict import assign
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows, SpaceOptions, prepare, uneven_scales
from softedge_engine.data.robust import typical_distance
from softedge_engine.data.sampling import Sample
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.init.breathing import StartSearch
from softedge_engine.init.coreset import coreset, require_distinct
from softedge_engine.lloyd.loop import Run, Step, iterate, without_twins
from softedge_engine.neighbors.nearest import distances_between
from softedge_engine.progress import stage


class FitOptions(SpaceOptions, total=False):
    """The keywords of every centre-based fit. `Plan` has their defaults."""

    init: Literal["auto", "kmeans++", "random"] | ArrayLike
    """Or k centres in the data's own units, which keep their order and mean one run."""
    seed: int
    restarts: int | None
    max_iterations: int
    tolerance: float
    """The fit ends when no centre moves further than this times the rows' typical distance from their middle."""
    outputs: Collection[Output] | None
    match: ArrayLike | None
    """Another model's centres, in the data's own units, by which to number the clusters."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit(Assignment):
    algorithm: str
    k: int
    centers: Floats
    """In the data's own units."""
    sizes: Integers
    objective: float
    sse: float
    iterations: int
    converged: bool
    parameters: dict[str, Any]
    model: Model


@dataclass(frozen=True, eq=False)
class Plan:
    """One fit's points and checked options."""

    points: Points
    k: int
    init: Any = "auto"
    seed: int = 0
    restarts: int | None = None
    max_iterations: int = 300
    tolerance: float = 1e-4
    outputs: Collection[Output] | None = None
    match: ArrayLike | None = None

    @classmethod
    def of(cls, rows: Rows, k: int, options: FitOptions, metrics: tuple[str, ...] = ("euclidean", "cosine")) -> "Plan":
        given: dict[str, Any] = dict(options)
        space_options = {name: given.pop(name) for name in SpaceOptions.__annotations__ if name in given}
        plan = cls(prepare(rows, **cast(SpaceOptions, space_options)), checks.whole_number(k, "k", 1), **given)
        checks.one_of(plan.points.metric, "metric", metrics)
        checks.whole_number(plan.seed, "seed", 0)
        checks.whole_number(plan.max_iterations, "max_iterations", 1)
        if plan.restarts is not None:
            checks.whole_number(plan.restarts, "restarts", 1)
        if plan.tolerance != 0:
            checks.number(plan.tolerance, "tolerance", 0)
        if isinstance(plan.init, str):
            checks.one_of(plan.init, "init", ("auto", "kmeans++", "random"))
        elif len(checks.matrix(plan.init, "init")) != k:
            raise InvalidInput(f"init must hold k = {k} centres.", "init")
        if k > plan.points.weighted_count:
            raise InvalidInput(f"k is {k}, but there are only {plan.points.weighted_count} rows to cluster.", "k")
        require_distinct(plan.points, k)
        return plan

    @property
    def is_automatic(self) -> bool:
        return isinstance(self.init, str) and self.init == "auto"

    @cached_property
    def spread(self) -> float:
        return typical_distance(self.points.glance)

    @cached_property
    def sample(self) -> Sample:
        with stage("sampling", 0, 0.05):
            return coreset(self.points, self.k, self.seed)

    @cached_property
    def search(self) -> StartSearch:
        return StartSearch(self.sample.rows, self.sample.weights, np.random.default_rng(self.seed))

    @cached_property
    def automatic_start(self) -> Floats:
        with stage("choosing a start", 0, 0.3):
            return self.search.best(self.k, self.restarts if self.is_automatic else None)

    def starts(self) -> Iterator[Floats]:
        if self.is_automatic:
            yield self.automatic_start
        elif isinstance(self.init, str):
            for _ in range(self.restarts or 1):
                yield self.search.random_rows(self.k) if self.init == "random" else self.search.seeding(self.k)
        else:
            yield without_twins(self.points, self._centers(self.init, "init"))

    def run(self, step: Step, model: Model, starts: list[Floats]) -> tuple[Floats, Run]:
        """The start whose run ends with the least objective, and that run."""
        threshold = self.tolerance and self.tolerance * self.spread
        # From any other start, the iterations are the textbook's.
        extrapolate = bool(model.fuzziness and self.is_automatic and threshold)
        runs = []
        for number, start in enumerate(starts):
            with stage("fitting", 0.4 + 0.5 * number / len(starts), 0.4 + 0.5 * (number + 1) / len(starts)):
                runs.append((start, iterate(self.points, step, start, self.max_iterations, threshold, extrapolate)))
        if len(runs) == 1:
            return runs[0]
        return min(runs, key=lambda run: objective(replace(model, centers=run[1].centers), self.points))

    def finish(
        self, model: Model, run: Run, scores: Floats | None = None, with_bounds: Points | None = None, **used: Any
    ) -> Fit:
        order = self._numbering(run.centers)
        model = Model(model.algorithm, model.space, run.centers[order], model.fuzziness, model.outlier_filter)
        with stage("assigning rows", 0.9, 1):
            arrays, warnings, totals = assign(model, with_bounds or self.points, scores, self.outputs, order)
        return Fit(
            **arrays,
            warnings=(*self._warnings(run), *warnings),
            algorithm=model.algorithm,
            k=self.k,
            centers=model.space.restore(model.centers),
            sizes=totals.sizes,
            objective=totals.objective,
            sse=totals.sse,
            iterations=run.iterations,
            converged=run.converged,
            parameters=self._parameters(model) | used,
            model=model,
        )

    def _centers(self, values: ArrayLike, field: str) -> Floats:
        centers = checks.matrix(values, field)
        checks.magnitude(centers, field)
        if centers.shape[1] != self.points.features:
            message = (
                f"The centres of {field} have {centers.shape[1]} features, but the rows have {self.points.features}."
            )
            raise InvalidInput(message, field)
        largest = np.finfo(self.points.dtype).max
        return self.points.space.apply(centers.astype(np.float64).clip(-largest, largest).astype(self.points.dtype))

    def _numbering(self, centers: Floats) -> Integers:
        """Which centre gets each number. By default they ascend, so row order and seed do not show."""
        order = np.arange(self.k)
        if isinstance(self.init, str):
            columns = centers[:, :16].T[::-1] / np.float64(self.spread)
            # Rounded first, so that noise in a column where centres agree decides nothing.
            order = np.lexsort((*columns, *columns.round(5)))
        if self.match is not None:
            order = order[_matched(centers[order], self._centers(self.match, "match")[: self.k])]
        return order

    def _parameters(self, model: Model) -> dict[str, Any]:
        restarts = self.restarts or (self.search.restarts(self.k) if self.is_automatic else 1)
        return {
            "k": self.k,
            "scale": self.points.scale or "given",
            "metric": "manhattan" if model.manhattan else self.points.metric,
            "init": self.init if isinstance(self.init, str) else "given",
            "seed": int(self.seed),
            "restarts": int(restarts) if isinstance(self.init, str) else 1,
            "max_iterations": int(self.max_iterations),
            "tolerance": float(self.tolerance),
        }

    def _warnings(self, run: Run) -> Iterator[Notice]:
        if not run.converged:
            message = f"The centres were still moving after {run.iterations} iterations. Raise max_iterations."
            yield Notice("not_converged", message)
        yield from uneven_scales(self.points)


def objective(model: Model, points: Points) -> float:
    """For ranking runs: rounded, so that equal ones tie."""
    return float(f"{assign(model, points, None, (), None)[2].objective:.8e}")


def _matched(centers: Floats, earlier: Floats) -> Integers:
    """Each earlier centre's number goes to its partner in the closest pairing; new clusters come last."""
    from scipy.optimize import linear_sum_assignment

    _, partners = linear_sum_assignment(distances_between(earlier, centers) ** 2)
    return np.concatenate([partners, np.setdiff1d(np.arange(len(centers)), partners)])
