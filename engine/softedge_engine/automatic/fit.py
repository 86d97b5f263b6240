"""The automatic fit: flag the outliers, choose k and the algorithm on a sample, and then label all rows.

The sample has a fixed size for each k, so time and memory are linear in the rows.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from softedge_engine.automatic.candidates import Candidate, candidates, scored
from softedge_engine.automatic.choice import AutoResults, Choice, contenders, is_uncut, reason_for
from softedge_engine.automatic.choosing_k import choose_k_of_any_shape, shows_clusters
from softedge_engine.automatic.evidence import Evidence, is_whole
from softedge_engine.automatic.far_groups import may_have_far_groups, pieces_with_far_groups
from softedge_engine.automatic.vote import Ranked, ranked
from softedge_engine.cluster.cmeans import screen_for_k
from softedge_engine.cluster.kmeans import kmeans
from softedge_engine.data.points import Rows
from softedge_engine.errors import Notice
from softedge_engine.mixtures.fit import MixtureOptions, fit_from
from softedge_engine.mixtures.search import TRIAL_TOLERANCE
from softedge_engine.models.fit import Fit, Task, task_of
from softedge_engine.outliers.screening import Screening, screen
from softedge_engine.progress import stage
from softedge_engine.selection.sweep import with_sizes
from softedge_engine.shapes.fit import finish
from softedge_engine.shapes.neighborhood import Neighborhood
from softedge_engine.specs import DistanceRule, Options, Outputs, UsualOutputs, wanted_outputs
from softedge_engine.specs.outputs import OF_A_FILTER, OF_EVERY_MODEL

_RESTARTS = 2
"""Of k-means on many rows, where its own race of rival starts would take longer than all the other candidates."""
_NO_CLUSTERS = "The data shows no clear clusters, so treat these as convenient segments."


class AutoOptions(Options):
    outlier_rule: DistanceRule = DistanceRule()
    """Which rows are outliers, as for DBKIFCM. All automatic by default."""


class _Outcome(NamedTuple):
    fit: Fit
    ranking: list[Ranked]
    evidence: Evidence


def auto(rows: Rows, k: int | None = None, **keywords: Any) -> Fit:
    """Choose among k-means, a Gaussian mixture, Genie linkage and spectral clustering, and flag the outliers.

    Args:
        rows: Shaped (n, features), or (n,) for one feature.
        k: The number of clusters. Default: chosen.
        keywords: `seed`, `outlier_rule`, `outputs`, `match`, and those of `prepare`.

    Returns:
        The winner's fit, whose `choice` gives the reason and the candidates. If k was chosen, `k_selection` says why.

    >>> lines = [[x, y] for y in (0, 9) for x in range(60)]
    >>> fit = auto(lines)
    >>> fit.k, fit.labels[[0, 59, 60, 119]].tolist()
    (2, [0, 0, 1, 1])
    """
    task = task_of(rows, keywords, AutoOptions, ("euclidean", "cosine"))
    seed, sweep, low = task.options.seed, None, 0.0
    if k is None:
        with stage("choosing k", 0, low := 0.5):
            sweep = choose_k_of_any_shape(task.points, None, task.options)
        k = sweep.recommended_k
    k = task.checked_k(k)
    with stage("choosing the algorithm", low, 1):
        with stage("finding outliers", 0, 0.15):
            screening = screen_for_k(task.points, k, task.options.outlier_rule, seed)
        far = None if sweep else _with_far_groups(task, k, screening)
        fit, ranking, evidence = far or _by_vote(replace(task, points=screening.inliers), k, screening)
    has_clusters = sweep.has_clusters if sweep else is_uncut(ranking, k) or shows_clusters(evidence, k, seed)
    sampled = len(evidence.nodes.positions)
    choice = Choice(
        reason=reason_for(ranking, k) + ("" if has_clusters else f" {_NO_CLUSTERS}"),
        has_clusters=has_clusters,
        candidates=contenders(ranking, k),
        sample_size=sampled if sampled < evidence.points.weighted_count else None,
    )
    warnings = [*fit.warnings, *([] if has_clusters else [Notice("no_clusters", _NO_CLUSTERS)])]
    if sweep:
        warnings = [*(notice for notice in sweep.warnings if notice.code not in dict(warnings)), *warnings]
    if fit.memberships is None and _crisp(task.outputs) != task.outputs:
        warnings.append(Notice("no_memberships", "Of the candidates, only a mixture has `memberships`."))
    used = {name: fit.parameters[name] for name in ("k", "scale", "metric")} | task.options.model_dump()
    return replace(
        fit,
        parameters=used,
        warnings=tuple(warnings),
        results=AutoResults(choice=choice),
        k_selection=sweep and with_sizes(sweep, fit.sizes),
    )


def _by_vote(task: Task[AutoOptions], k: int, screening: Screening) -> _Outcome:
    with stage("trying k-means", 0.15, 0.35):
        fit = _kmeans_fit(task, k, screening)
    with stage("trying other algorithms", 0.35, 0.8):
        _, nodes, cuts = evidence = Evidence.of(task.points, k, task.options.seed)
        round_labels = np.empty(len(nodes.rows), np.int64)
        round_labels[nodes.nodes] = fit.labels[nodes.positions]
        ranking = ranked(candidates(nodes, cuts, round_labels, k, task.options.seed), nodes)
    if (winner := ranking[0].candidate).algorithm != "kmeans":
        with stage("labelling all rows", 0.8, 1):
            fit = _winners_fit(task, winner, nodes, screening)
    return _Outcome(fit, ranking, evidence)


def _with_far_groups(task: Task[AutoOptions], k: int, screening: Screening) -> _Outcome | None:
    """The fit in which the flagged rows are clusters, if the k that was given counts them."""
    points, seed, flags = task.points, task.options.seed, screening.scores > 1
    if (
        task.options.outlier_rule != DistanceRule()
        or not is_whole(points, k)
        or not may_have_far_groups(flags, points.features, k)
    ):
        return None
    _, nodes, cuts = evidence = Evidence.of(points, k, seed)
    if (pieces := pieces_with_far_groups(nodes, flags, k)) is None:
        return None
    winner = scored(cuts, k, "agglomerative", pieces, linkage="single")
    fit = _winners_fit(task, winner, nodes, screen(points, k, DistanceRule(share=0), seed))
    return _Outcome(fit, [Ranked(winner, 1.0)], evidence)


def _crisp(outputs: Outputs) -> Outputs:
    if outputs is None or isinstance(outputs, UsualOutputs) or "memberships" not in outputs:
        return outputs
    return [name for name in outputs if name != "memberships"]


def _kmeans_fit(task: Task[AutoOptions], k: int, screening: Screening) -> Fit:
    wanted: set[Any] = wanted_outputs(_crisp(task.outputs), (*OF_EVERY_MODEL, *OF_A_FILTER), 0)[0]
    restarts = None if is_whole(task.points, k) else _RESTARTS
    own = wanted.difference(OF_A_FILTER)
    fit = kmeans(task.points, k, seed=task.options.seed, restarts=restarts, outputs=own, match=task.match)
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
        crisp = replace(task, outputs=_crisp(task.outputs))
        return finish(crisp, winner.algorithm, nodes, winner.labels, {}, (), screening)
    # With a lower tolerance, the mixture may creep away from the clusters that won.
    options = MixtureOptions(seed=task.options.seed, covariance=winner.gaussians.form, tolerance=TRIAL_TOLERANCE)
    start = replace(winner.gaussians, means=winner.gaussians.means.astype(task.points.dtype))
    return fit_from(Task(task.points, options, task.outputs, task.match), start, screening)
