"""What surrounds the loop in every centre-based fit: the starts, the runs and the record."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.cluster.model import CenterModel, assign_and_sum
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows, already_scaled, uneven_scales
from softedge_engine.data.robust import typical_distance
from softedge_engine.data.sampling import Sample
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.init.breathing import StartSearch
from softedge_engine.init.coreset import coreset
from softedge_engine.lloyd.loop import Run, Step, iterate, without_twins
from softedge_engine.models.fit import Fit, Results, Task, task_of
from softedge_engine.progress import stage
from softedge_engine.specs import wanted_outputs
from softedge_engine.specs.options import CenterOptions

OptionsT = TypeVar("OptionsT", bound=CenterOptions, covariant=True)

MEANS_METRICS = ("euclidean", "cosine")


class Convergence(Results):
    objective: float
    """The value that the algorithm minimises, in the scaled space."""
    iterations: int
    """The iterations of the final run."""
    converged: bool
    """Whether the fit came to rest before `max_iterations`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CenterTask(Task[OptionsT]):
    """A fit of k centres. Its sample and its start are made once, when first needed."""

    k: int

    @property
    def is_automatic(self) -> bool:
        return isinstance(self.options.init, str) and self.options.init == "auto"

    @cached_property
    def spread(self) -> float:
        return typical_distance(self.points.glance)

    @cached_property
    def sample(self) -> Sample:
        with stage("sampling", 0, 0.05):
            return coreset(self.points, self.k, self.options.seed)

    @cached_property
    def sample_points(self) -> Points:
        return already_scaled(self.sample.rows, self.sample.weights)

    @property
    def is_whole(self) -> bool:
        """Whether the sample holds every row."""
        return len(self.sample.rows) == self.points.weighted_count

    @cached_property
    def search(self) -> StartSearch:
        return StartSearch(self.sample.rows, self.sample.weights, np.random.default_rng(self.options.seed))

    @cached_property
    def automatic_start(self) -> Floats:
        search = self.search
        with stage("choosing a start", 0.05, 0.3):
            return search.best(self.k, self.options.restarts if self.is_automatic else None)

    def starts(self) -> Iterator[Floats]:
        if self.is_automatic:
            yield self.automatic_start
        elif isinstance(self.options.init, str):
            for _ in range(self.options.restarts or 1):
                yield self.search.random_rows(self.k) if self.options.init == "random" else self.search.seeding(self.k)
        else:
            yield without_twins(self.points, self.scaled_centers(self.options.init, "init"))

    @property
    def threshold(self) -> float:
        return self.options.tolerance and self.options.tolerance * self.spread

    def run(self, step: Step, model: CenterModel, starts: list[Floats]) -> tuple[Floats, Run]:
        """The start whose run ends with the least objective, and that run. Its iterations are the textbook's."""
        runs = []
        for number, start in enumerate(starts):
            with stage("fitting", 0.4 + 0.5 * number / len(starts), 0.4 + 0.5 * (number + 1) / len(starts)):
                runs.append((start, iterate(self.points, step, start, self.options.max_iterations, self.threshold)))
        if len(runs) == 1:
            return runs[0]
        return min(runs, key=lambda run: objective(replace(model, centers=run[1].centers), self.points))

    def finish(
        self, model: CenterModel, run: Run, scores: Floats | None = None, with_memos: Points | None = None, **used: Any
    ) -> Fit:
        """The fit of a run. `with_memos` are the points whose memos its steps filled."""
        order = self.numbering(run.centers, keep_order=not isinstance(self.options.init, str))
        model = replace(model, centers=run.centers[order])
        wanted, warnings = wanted_outputs(self.outputs, model.outputs, self.points.count * self.k)
        with stage("assigning rows", 0.9, 1):
            arrays, totals = assign_and_sum(model, with_memos or self.points, scores, wanted, order)
        return Fit(
            **arrays,
            warnings=(*self._warnings(run), *warnings),
            algorithm=model.algorithm,
            k=self.k,
            centers=model.space.restore(model.centers),
            sizes=totals.sizes,
            sse=totals.sse,
            parameters=self._parameters() | used,
            model=model,
            results=Convergence(objective=totals.objective, iterations=run.iterations, converged=run.converged),
        )

    def _parameters(self) -> dict[str, Any]:
        restarts = self.options.restarts or (self.search.restarts(self.k) if self.is_automatic else 1)
        return {
            "k": self.k,
            "scale": self.points.scale or "given",
            "metric": self.points.metric,
            "init": self.options.init if isinstance(self.options.init, str) else "given",
            "seed": self.options.seed,
            "restarts": restarts if isinstance(self.options.init, str) else 1,
            "max_iterations": self.options.max_iterations,
            "tolerance": self.options.tolerance,
        }

    def _warnings(self, run: Run) -> Iterator[Notice]:
        if not run.converged:
            message = f"The centres were still moving after {run.iterations} iterations. Raise max_iterations."
            yield Notice("not_converged", message)
        yield from uneven_scales(self.points)


def objective(model: CenterModel, points: Points) -> float:
    """For ranking runs: rounded, so that equal ones tie."""
    return float(f"{assign_and_sum(model, points, None, (), None)[1].objective:.8e}")


def center_task(
    rows: Rows, k: int, keywords: dict[str, Any], options: type[OptionsT], metrics: Collection[str] = MEANS_METRICS
) -> CenterTask[OptionsT]:
    if not isinstance(keywords.get("init", ""), str):
        keywords = keywords | {"init": checks.matrix(keywords["init"], "init")}
    task = task_of(rows, keywords, options, metrics)
    k = task.checked_k(k)
    if not isinstance(task.options.init, str) and len(task.options.init) != k:
        raise InvalidInput(f"init must hold k = {k} centres.", "init")
    return CenterTask(**vars(task), k=k)
