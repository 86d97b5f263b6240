"""The five public functions, and the fit that they share."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np

from softedge_engine.cluster.cmeans_step import fuzzy_step
from softedge_engine.cluster.fit import Fit, FitOptions, Plan
from softedge_engine.cluster.memberships import Fuzziness
from softedge_engine.cluster.model import Model
from softedge_engine.cluster.tuning import FUZZIFIERS, automatic_fuzzifier, automatic_width, keeps_gaps
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.init.coreset import require_distinct
from softedge_engine.neighbors.nearest import gaps
from softedge_engine.outliers.filter import DensityRule, DistanceRule
from softedge_engine.outliers.screening import Rule, Screening, screen
from softedge_engine.progress import stage
from softedge_engine.simd.tiles import View, scaled_rows

Fuzzifier = float | Literal["auto"]
CenterUpdate = Literal["mean", "kernel"]

ALPHA = 0.85
MOST_FUZZIFIER = 100
MOST_KERNEL_POWER = 10


@dataclass(frozen=True)
class Kernel:
    """K = exp(-sum |x^a - c^a|^b / h^2)"""

    h: float | Literal["auto"] = "auto"
    a: float = 1
    b: float = 2


_GAUSSIAN, _BY_DISTANCE, _BY_DENSITY = Kernel(), DistanceRule(), DensityRule()


def fcm(rows: Rows, k: int, *, fuzzifier: Fuzzifier = "auto", **options: Unpack[FitOptions]) -> Fit:
    """Fuzzy c-means."""
    return _fit("fcm", Plan.of(rows, k, options), fuzzifier)


def ifcm(
    rows: Rows, k: int, *, fuzzifier: Fuzzifier = "auto", alpha: float = ALPHA, **options: Unpack[FitOptions]
) -> Fit:
    """Intuitionistic fuzzy c-means: FCM with Yager's hesitation."""
    return _fit("ifcm", Plan.of(rows, k, options), fuzzifier, alpha)


def kifcm(
    rows: Rows,
    k: int,
    *,
    fuzzifier: Fuzzifier = "auto",
    alpha: float = ALPHA,
    kernel: Kernel = _GAUSSIAN,
    center_update: CenterUpdate = "mean",
    **options: Unpack[FitOptions],
) -> Fit:
    """IFCM with a Gaussian kernel's dissimilarity."""
    return _fit("kifcm", Plan.of(rows, k, options), fuzzifier, alpha, kernel, center_update)


def dofcm(
    rows: Rows,
    k: int,
    *,
    fuzzifier: Fuzzifier = "auto",
    outlier_rule: DensityRule = _BY_DENSITY,
    **options: Unpack[FitOptions],
) -> Fit:
    """Density-oriented fuzzy c-means: FCM on the rows that have enough neighbours."""
    return _fit("dofcm", Plan.of(rows, k, options), fuzzifier, rule=outlier_rule)


def dbkifcm(
    rows: Rows,
    k: int,
    *,
    fuzzifier: Fuzzifier = "auto",
    alpha: float = ALPHA,
    kernel: Kernel = _GAUSSIAN,
    center_update: CenterUpdate = "mean",
    outlier_rule: DistanceRule = _BY_DISTANCE,
    **options: Unpack[FitOptions],
) -> Fit:
    """Distance-based KIFCM: KIFCM on the rows that are no distance-based outliers."""
    return _fit("dbkifcm", Plan.of(rows, k, options), fuzzifier, alpha, kernel, center_update, outlier_rule)


def _fit(
    algorithm: str,
    plan: Plan,
    fuzzifier: Fuzzifier,
    alpha: float | None = None,
    kernel: Kernel | None = None,
    center_update: CenterUpdate = "mean",
    rule: Rule | None = None,
) -> Fit:
    parts = _checked_parts(fuzzifier, alpha, kernel, center_update)
    screening = None
    if rule:
        with stage("finding outliers", 0, 0.4):
            screening = _screened(plan, rule)
        plan = replace(plan, points=screening.inliers)
    with stage("fitting", 0.4 if rule else 0, 1):
        if parts.a != 1:
            plan = replace(plan, points=_from_true_origin(plan.points, parts.a))
        if kernel and not parts.h:
            parts = parts._replace(h=automatic_width(plan, parts.a, parts.b))
        starts = list(plan.starts())
        candidates = [parts.fuzzifier]
        if fuzzifier == "auto":
            candidates = list(FUZZIFIERS[FUZZIFIERS.index(automatic_fuzzifier(plan, parts)) :])
        # The sample's verdict nearly always holds on all rows. If not, the next fuzzifier gets its turn.
        for candidate in candidates:
            parts = parts._replace(fuzzifier=candidate)
            model = Model(algorithm, plan.points.space, starts[0], parts, screening.filter if screening else None)
            start, run = plan.run(fuzzy_step(plan.points, parts), model, starts)
            before, after = gaps(start), gaps(run.centers)
            if not plan.is_automatic or len(candidates) == 1 or keeps_gaps(after, before, 0.5):
                break
        used: dict[str, Any] = {"fuzzifier": parts.fuzzifier}
        used |= {} if alpha is None else {"alpha": parts.alpha}
        used |= {"kernel": {"h": parts.h, "a": parts.a, "b": parts.b}, "center_update": center_update} if kernel else {}
        used |= {"outlier_rule": screening.parameters} if screening else {}
        fit = plan.finish(model, run, screening.scores if screening else None, **used)
    if keeps_gaps(after, np.minimum(before, plan.spread), 0.1):
        return fit
    message = "Two or more centres have merged. Lower the fuzzifier or widen the kernel, or leave them automatic."
    return replace(fit, warnings=(*fit.warnings, Notice("centers_collapsed", message)))


def _screened(plan: Plan, rule: Rule) -> Screening:
    screening = screen(plan.points, plan.k, rule, plan.seed)
    try:
        require_distinct(screening.inliers, plan.k)
    except InvalidInput as error:
        if rule == type(rule)():
            # The caller asked for k clusters, and there are only k with the odd rows: so those are no outliers.
            return screen(plan.points, plan.k, replace(rule, share=0), plan.seed)
        raise InvalidInput(f"Without the rows that outlier_rule flags, {error}", "outlier_rule") from None
    return screening


def _checked_parts(fuzzifier: Fuzzifier, alpha: float | None, kernel: Kernel | None, update: CenterUpdate) -> Fuzziness:
    if fuzzifier == 1:
        raise InvalidInput("fuzzifier must be above 1. At 1 the clusters are crisp: use k-means.", "fuzzifier")
    parts = Fuzziness(
        FUZZIFIERS[0] if fuzzifier == "auto" else checks.number(fuzzifier, "fuzzifier", 1, MOST_FUZZIFIER),
        1.0 if alpha is None else checks.number(alpha, "alpha", 0, 1),
    )
    if kernel is None:
        return parts
    checks.one_of(update, "center_update", ("mean", "kernel"))
    if update == "kernel" and (kernel.a, kernel.b) != (1, 2):
        raise InvalidInput('center_update "kernel" needs a kernel with a = 1 and b = 2.', "center_update")
    return parts._replace(
        h=0.0 if kernel.h == "auto" else checks.number(kernel.h, "kernel.h", 1 / checks.LARGEST_VALUE),
        a=checks.number(kernel.a, "kernel.a", 0, MOST_KERNEL_POWER),
        b=checks.number(kernel.b, "kernel.b", 0, MOST_KERNEL_POWER),
        kernel_weighted=update == "kernel",
    )


def _from_true_origin(points: Points, a: float) -> Points:
    """x^a depends on where 0 is, so unscaled columns lose the offset that is otherwise harmless."""
    scaled = points.scaling is None or (points.scale != "none" and points.scaling.columns)
    points = replace(points, space=replace(points.space, offset=np.where(scaled, points.space.offset, 0.0)))
    if a % 1 and any(points.map(_has_negative)):
        message = 'A fractional kernel.a has no meaning on negative values. Use a whole number, or scale "minmax".'
        raise InvalidInput(message, "kernel.a")
    return points


def _has_negative(view: View) -> bool:
    return bool((scaled_rows(view)[view.weights > 0] < 0).any())
