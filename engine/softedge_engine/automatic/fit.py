"""The automatic fit: flag the outliers, choose k and the algorithm on a sample, and then label all rows.

The sample has a fixed size for each k, so time and memory are linear in the rows.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from softedge_engine.automatic.candidates import Candidate, ranked_candidates
from softedge_engine.automatic.choice import AutoResults, Choice, contenders, reason_for
from softedge_engine.automatic.choosing_k import Count, count_clusters, count_shapes
from softedge_engine.automatic.cuts import Cuts
from softedge_engine.cluster.cmeans import screen_for_k
from softedge_engine.cluster.kmeans import kmeans
from softedge_engine.data.points import Points, Rows, already_scaled
from softedge_engine.data.sampling import draw
from softedge_engine.errors import Notice
from softedge_engine.mixtures.fit import MixtureOptions, fit_from
from softedge_engine.models.fit import Fit, Task, task_of
from softedge_engine.outliers.screening import Screening, screen
from softedge_engine.progress import stage
from softedge_engine.selection.sweep import choose_k
from softedge_engine.shapes.fit import finish
from softedge_engine.shapes.graph import NEIGHBORS
from softedge_engine.shapes.neighborhood import Neighborhood, scaled_sample
from softedge_engine.shapes.spectral import usual_neighbors
from softedge_engine.specs import DistanceRule, Options, Outputs, UsualOutputs, wanted_outputs
from softedge_engine.specs.outputs import OF_A_FILTER, OF_EVERY_MODEL

# Enough rows that thin shapes stay in one piece. Up to twice as many are taken whole.
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 5000, 50
_ROUGH_K = 10
"""For the outlier rule, while k is not yet known."""


class AutoOptions(Options):
    outlier_rule: DistanceRule = DistanceRule()
    """Which rows are outliers, as for DBKIFCM. All automatic by default."""


class _Evidence(NamedTuple):
    points: Points
    nodes: Neighborhood
    cuts: Cuts

    @classmethod
    def of(cls, points: Points, k: int, seed: int) -> "_Evidence":
        sample = scaled_sample(points, sample_size(points.weighted_count, k), seed)
        nodes = Neighborhood.of(sample, points.metric, NEIGHBORS, merge_repeats=True)
        return cls(points, nodes, Cuts.on(nodes.graph(usual_neighbors(len(nodes.rows), 1))))


def sample_size(rows: int, k: int) -> int:
    size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * k)
    return rows if rows <= 2 * size else size


def auto(rows: Rows, k: int | None = None, **keywords: Any) -> Fit:
    """Choose among k-means, a Gaussian mixture, Genie linkage and spectral clustering, and flag the outliers.

    Args:
        rows: Shaped (n, features), or (n,) for one feature.
        k: The number of clusters. Default: chosen.
        keywords: `seed`, `outlier_rule`, `outputs`, `match`, and those of `prepare`.

    Returns:
        The winner's fit, whose `choice` gives the reason and the candidates.

    >>> lines = [[x, y] for y in (0, 9) for x in range(60)]
    >>> fit = auto(lines)
    >>> fit.k, fit.labels[[0, 59, 60, 119]].tolist()
    (2, [0, 0, 1, 1])
    """
    task = task_of(rows, keywords, AutoOptions, ("euclidean", "cosine"))
    seed, count, low = task.options.seed, None, 0.0
    if k is None:
        with stage("choosing k", 0, low := 0.5):
            count = _count(task)
        k = count.k
    k = task.checked_k(k)
    with stage("choosing the algorithm", low, 1):
        with stage("finding outliers", 0, 0.15):
            screening = screen_for_k(task.points, k, task.options.outlier_rule, seed)
            task = replace(task, points=screening.inliers)
        with stage("trying k-means", 0.15, 0.35):
            round_fit = _kmeans_fit(task, k, screening)
        with stage("trying other algorithms", 0.35, 0.8):
            _, nodes, cuts = evidence = _Evidence.of(task.points, k, seed)
            round_labels = np.empty(len(nodes.rows), np.int64)
            round_labels[nodes.nodes] = round_fit.labels[nodes.positions]
            ranked = ranked_candidates(nodes, cuts, round_labels, k, seed)
            count = count or _with_given_k(evidence, ranked, k, seed)
        with stage("labelling all rows", 0.8, 1):
            fit = round_fit if ranked[0].algorithm == "kmeans" else _winners_fit(task, ranked[0], nodes, screening)
    sampled = len(nodes.positions)
    choice = Choice(
        reason=f"{reason_for(ranked)} {count.reason}".strip(),
        has_clusters=count.has_clusters,
        candidates=contenders(ranked, k),
        sample_size=sampled if sampled < task.points.weighted_count else None,
    )
    warnings = [*fit.warnings, *([] if count.has_clusters else [Notice("no_clusters", count.reason)])]
    if fit.memberships is None and _crisp(task.outputs) != task.outputs:
        warnings.append(Notice("no_memberships", "Of the candidates, only a mixture has `memberships`."))
    used = {name: fit.parameters[name] for name in ("k", "scale", "metric")} | task.options.model_dump()
    return replace(fit, parameters=used, warnings=tuple(warnings), results=AutoResults(choice=choice))


def _count(task: Task[AutoOptions]) -> Count:
    points, seed = task.points, task.options.seed
    raw = draw(points.blocks, 2 * _SAMPLE_ROWS, seed)
    sample = (
        points if len(raw.rows) == points.weighted_count else replace(points, blocks=already_scaled(*raw[:2]).blocks)
    )
    rule = DistanceRule(share=task.options.outlier_rule.share)
    _, nodes, cuts = evidence = _Evidence.of(screen(sample, min(_ROUGH_K, len(raw.rows)), rule, seed).inliers, 1, seed)
    return count_clusters(nodes, cuts, choose_k(evidence.points, seed=seed), seed)


def _with_given_k(evidence: _Evidence, ranked: list[Candidate], k: int, seed: int) -> Count:
    """Whether there are clusters at all, by the cheapest evidence that there are."""
    _, nodes, cuts = evidence
    points = already_scaled(nodes.rows, nodes.masses)
    if (
        len(ranked) == 1
        or choose_k(points, [k, k], seed=seed).has_clusters
        or count_shapes(nodes, cuts).has_clusters
        or choose_k(points, seed=seed).has_clusters
    ):
        return Count(k, True, "")
    return Count(k, False, "The data shows no clear clusters. Treat these as convenient segments.")


def _crisp(outputs: Outputs) -> Outputs:
    if outputs is None or isinstance(outputs, UsualOutputs) or "memberships" not in outputs:
        return outputs
    return [name for name in outputs if name != "memberships"]


def _kmeans_fit(task: Task[AutoOptions], k: int, screening: Screening) -> Fit:
    wanted: set[Any] = wanted_outputs(_crisp(task.outputs), (*OF_EVERY_MODEL, *OF_A_FILTER), 0)[0]
    fit = kmeans(task.points, k, seed=task.options.seed, outputs=wanted.difference(OF_A_FILTER), match=task.match)
    flags = screening.scores > 1
    return replace(
        fit,
        labels=np.where(flags, -1, fit.labels),
        outliers=flags if "outliers" in wanted else None,
        outlier_scores=screening.scores if "outlier_scores" in wanted else None,
        sizes=fit.sizes - np.bincount(fit.labels[flags], minlength=k),
        model=replace(fit.model, outlier_filter=screening.filter),
    )


def _winners_fit(task: Task[AutoOptions], winner: Candidate, nodes: Neighborhood, screening: Screening) -> Fit:
    if winner.gaussians is None:
        return finish(
            replace(task, outputs=_crisp(task.outputs)), winner.algorithm, nodes, winner.labels, {}, (), screening
        )
    options = MixtureOptions(seed=task.options.seed, covariance=winner.gaussians.form)
    start = replace(winner.gaussians, means=winner.gaussians.means.astype(task.points.dtype))
    return fit_from(Task(task.points, options, task.outputs, task.match), start, screening.filter, screening.scores)
