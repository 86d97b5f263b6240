"""The fuzzy c-means family: each row has a membership in every cluster, and centres are weighted means.

FCM is from J. Bezdek, "Pattern recognition with fuzzy objective function algorithms", 1981. IFCM adds hesitation
(T. Chaira, 2011) and KIFCM a kernel. DOFCM (P. Kaur and A. Gosain) and DBKIFCM (A. Gosain and S. Dahiya, 2020) set
outliers aside first. An iteration costs rows x k x features, and holds no memberships.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from softedge_engine.cluster.cmeans_step import fuzzy_step
from softedge_engine.cluster.fit import CenterTask, center_task
from softedge_engine.cluster.hastening import hastened_run
from softedge_engine.cluster.memberships import Fuzziness
from softedge_engine.cluster.model import CenterModel
from softedge_engine.cluster.tuning import TEXTBOOK_FUZZIFIER, automatic_fuzzifier, automatic_width, settled_start
from softedge_engine.data.points import Points, Rows
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.init.coreset import require_distinct
from softedge_engine.models.fit import Fit
from softedge_engine.neighbors.nearest import gaps
from softedge_engine.outliers.screening import Rule, Screening, screen
from softedge_engine.progress import stage
from softedge_engine.simd.tiles import View, scaled_rows
from softedge_engine.specs.options import DbkifcmOptions, DofcmOptions, FcmOptions, IfcmOptions, KifcmOptions


def fcm(rows: Rows, k: int, **options: Any) -> Fit:
    """Fuzzy c-means: minimise the sum of squared distances to k centres, each weighted by a membership.

    Args:
        rows: Shaped (n, features), or (n,) for one feature.
        k: The number of clusters.
        **options: `fuzzifier`, and those of `kmeans`.

    Returns:
        A fit whose `memberships` are shaped (n, k), and sum to 1 for each row.

    >>> fcm([0, 0, 5, 10, 10], 2, fuzzifier=2).memberships[2].round(2).tolist()
    [0.5, 0.5]
    """
    return _fit("fcm", center_task(rows, k, options, FcmOptions))


def ifcm(rows: Rows, k: int, **options: Any) -> Fit:
    """Intuitionistic fuzzy c-means: `fcm` with Yager's hesitation, whose exponent is the option `alpha`.

    >>> ifcm([0, 1, 10, 11], 2, alpha=0.7, outputs=["hesitation"]).hesitation.shape
    (4, 2)
    """
    return _fit("ifcm", center_task(rows, k, options, IfcmOptions))


def kifcm(rows: Rows, k: int, **options: Any) -> Fit:
    """`ifcm` with a kernel's dissimilarity. It adds the options `kernel` and `center_update`.

    >>> kifcm([0, 1, 10, 11], 2, kernel={"h": 8}).labels.tolist()
    [0, 0, 1, 1]
    """
    return _fit("kifcm", center_task(rows, k, options, KifcmOptions))


def dofcm(rows: Rows, k: int, **options: Any) -> Fit:
    """Density-oriented fuzzy c-means: `fcm` on the rows that the option `outlier_rule`, a `DensityRule`, keeps.

    >>> dofcm([0, 1, 2, 10, 11, 12, 1000], 2).labels.tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """
    return _fit("dofcm", center_task(rows, k, options, DofcmOptions))


def dbkifcm(rows: Rows, k: int, **options: Any) -> Fit:
    """Distance-based KIFCM: `kifcm` on the rows that the option `outlier_rule`, a `DistanceRule`, keeps.

    Returns:
        A fit with `outliers` and `outlier_scores`, shaped (n,). An outlier has the label -1 and a score above 1.

    >>> dbkifcm([0, 1, 2, 10, 11, 12, 1000], 2).labels.tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """
    return _fit("dbkifcm", center_task(rows, k, options, DbkifcmOptions))


def _fit(algorithm: str, task: CenterTask[FcmOptions]) -> Fit:
    options, parts = task.options, _fuzziness(task.options)
    screening = None
    if isinstance(options, DofcmOptions | DbkifcmOptions):
        with stage("finding outliers", 0, 0.4):
            screening = screen_for_k(task.points, task.k, options.outlier_rule, options.seed)
        task = replace(task, points=screening.inliers)
    with stage("fitting", 0.4 if screening else 0, 1):
        if parts.a != 1:
            task = replace(task, points=_from_true_origin(task.points, parts.a))
        if isinstance(options, KifcmOptions) and not parts.h:
            parts = parts._replace(h=automatic_width(task, parts.a, parts.b))
        starts = list(task.starts())
        if options.fuzzifier == "auto":
            parts, settled = automatic_fuzzifier(task, parts)
        elif task.is_automatic:
            settled = settled_start(task, parts)
        model = CenterModel.of(
            task.points, algorithm, centers=starts[0], fuzziness=parts, outlier_filter=screening and screening.filter
        )
        points = task.points.with_own_memos()
        if task.is_automatic:
            start, run = task.automatic_start, hastened_run(task, points, parts, settled)
        else:
            start, run = task.run(fuzzy_step(points, parts), model, starts)
        before, after = gaps(start), gaps(run.centers)
        used: dict[str, Any] = {"fuzzifier": parts.fuzzifier}
        if isinstance(options, IfcmOptions):
            used["alpha"] = parts.alpha
        if isinstance(options, KifcmOptions):
            used |= {"kernel": {"h": parts.h, "a": parts.a, "b": parts.b}, "center_update": options.center_update}
        used |= {"outlier_rule": screening.parameters} if screening else {}
        fit = task.finish(model, run, screening.scores if screening else None, points, **used)
    if not (after < 0.1 * np.minimum(before, task.spread)).any():
        return fit
    message = "Two or more centres have merged. Lower the fuzzifier or widen the kernel, or leave them automatic."
    return replace(fit, warnings=(*fit.warnings, Notice("centers_collapsed", message)))


def screen_for_k(points: Points, k: int, rule: Rule, seed: int) -> Screening:
    """`screen`, such that k clusters can still be made of the rows that are left."""
    screening = screen(points, k, rule, seed)
    try:
        require_distinct(screening.inliers, k)
    except InvalidInput as error:
        if rule == type(rule)():
            # The caller asked for k clusters, and there are only k with the odd rows: so those are no outliers.
            return screen(points, k, replace(rule, share=0), seed)
        raise InvalidInput(f"Without the rows that outlier_rule flags, {error}", "outlier_rule") from None
    return screening


def _fuzziness(options: FcmOptions) -> Fuzziness:
    """An automatic fuzzifier or kernel width is left to be filled in."""
    parts = Fuzziness(TEXTBOOK_FUZZIFIER if options.fuzzifier == "auto" else options.fuzzifier)
    if isinstance(options, IfcmOptions):
        parts = parts._replace(alpha=options.alpha)
    if not isinstance(options, KifcmOptions):
        return parts
    kernel, weighted = options.kernel, options.center_update == "kernel"
    if weighted and (kernel.a, kernel.b) != (1, 2):
        raise InvalidInput('center_update "kernel" needs a kernel with a = 1 and b = 2.', "center_update")
    return parts._replace(h=0.0 if kernel.h == "auto" else kernel.h, a=kernel.a, b=kernel.b, kernel_weighted=weighted)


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
