"""The automatic fuzzifier and kernel width.

Near a boundary, memberships fall off with distance as the probabilities of Gaussian clusters do if m - 1 is about the
share of a row's squared distance that lies along the line to the next centre. That share is a half in a plane, a tenth
in text embeddings, and next to nothing in wide noise, where the textbook m = 2 pulls all centres together.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.cluster.cmeans_step import fuzzy_step
from softedge_engine.cluster.fit import CenterTask
from softedge_engine.cluster.hastening import Settled, sample_step
from softedge_engine.cluster.memberships import Fuzziness
from softedge_engine.data.points import Points
from softedge_engine.errors import InvalidInput
from softedge_engine.lloyd.anderson import AndersonAcceleration
from softedge_engine.lloyd.loop import Run, iterate
from softedge_engine.neighbors.nearest import gaps, nearest, nearest_in_block
from softedge_engine.neighbors.pairs import nearest_two
from softedge_engine.progress import stage
from softedge_engine.simd.tiles import plain_view
from softedge_engine.specs.options import CenterOptions

TEXTBOOK_FUZZIFIER = 2.0
_SOFTNESS = 1.25
"""m - 1 over the share. From about 1.5 on, the centres of text embeddings begin to merge."""
_LEAST_EXCESS, _BACKING_OFF = 0.001, 0.8
"""The least m - 1, and the part of it that is kept after a fuzzifier fails."""
_ROWS_FOR_SHARE, _ROWS_FOR_WIDTH = 1024, 2048
"""Enough to know a typical share, and the variance, to within a few per cent."""
_LAP_STEPS, _PROBE_TOLERANCE = (3, 15, 32), 1e-3
"""A lost cluster mostly shows early, so a probe looks after each of these laps. It need not converge finely."""
_KEPT_GAP, _MOST_ERROR_GROWTH = 1 / 3, 2
"""A cluster is lost if its centre keeps less than this of the gap to another, or if its rows' squared distances to a
centre double. The centres of related topics come to rest at about half their gap."""
_NEGLIGIBLE = 0.001
"""A drift by this share of the gap harms no cluster, not even one of equal rows."""


def automatic_width(task: CenterTask[CenterOptions], a: float, b: float) -> float:
    """h^2 is four times the mean of the kernel's distance to the mean row: for a = 1 and b = 2, the variance.

    It also reaches every centre of the start. Further out the kernel saturates, and all rows pull on that centre.
    """
    rows, weights, _ = task.sample if task.is_automatic else task.points.sample(_ROWS_FOR_WIDTH)
    shares = weights / weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        middle = np.einsum("i,ij->j", shares, rows if a == 1 else rows.astype(np.float64) ** a)
        reach = _kernel_distances(task.automatic_start, middle, a, b).max() if task.is_automatic else 0
        width = math.sqrt(max(4 * np.einsum("i,i->", shares, _kernel_distances(rows, middle, a, b)), reach))
    if not math.isfinite(width):
        raise InvalidInput("The kernel's a and b overflow on these values. Lower them, or scale the data.", "kernel")
    return width or 1.0


def _kernel_distances(rows: Floats, middle: Floats, a: float, b: float) -> Floats:
    if (a, b) == (1, 2):
        return nearest_in_block(plain_view(rows), middle[None].astype(rows.dtype), False)[1]
    return np.asarray((np.abs(rows.astype(np.float64) ** a - middle) ** b).sum(axis=1))


def automatic_fuzzifier(task: CenterTask[CenterOptions], parts: Fuzziness) -> tuple[Fuzziness, Settled]:
    """`parts` with a fuzzifier that is lowered until its `settled_start` loses no cluster, and that start."""
    start = _start_of(task)
    if task.k == 1:
        return parts._replace(fuzzifier=TEXTBOOK_FUZZIFIER), Settled(start, AndersonAcceleration(start.size))
    count_lost = _judge_of(task.sample_points, task.sample.weights, start)
    step = len(task.sample.rows) // _ROWS_FOR_SHARE + 1
    share = _share_toward_next(task.sample.rows[::step], task.sample.weights[::step], start)
    excess = min(_SOFTNESS * share, TEXTBOOK_FUZZIFIER - 1)
    while True:
        # Two digits, so that row order and rounding seldom show.
        parts = parts._replace(fuzzifier=round(1 + float(f"{max(excess, _LEAST_EXCESS):.2g}"), 4))
        extrapolation = AndersonAcceleration(start.size)
        for run in _laps(task, parts, start, extrapolation):
            if lost := excess > _LEAST_EXCESS and count_lost(run.centers):
                break
        else:
            return parts, Settled(run.onward, extrapolation)
        # Among thousands of clusters, the number lost tells how far there is to go.
        excess *= _BACKING_OFF ** max(math.log10(lost), 1)


def settled_start(task: CenterTask[CenterOptions], parts: Fuzziness) -> Settled:
    """The automatic start after fuzzy iterations on its sample, which spare most of those on all rows."""
    extrapolation = AndersonAcceleration(task.automatic_start.size)
    return Settled([*_laps(task, parts, _start_of(task), extrapolation)][-1].onward, extrapolation)


def _laps(
    task: CenterTask[CenterOptions], parts: Fuzziness, centers: Floats, extrapolation: AndersonAcceleration
) -> Iterator[Run]:
    """The runs on the way to the `settled_start`. Most fuzzifiers that lose a cluster do so in the first lap."""
    step = sample_step(task, parts, _PROBE_TOLERANCE * task.spread) or fuzzy_step(task.sample_points, parts)
    sample = replace(task.sample_points, space=replace(task.sample_points.space, cosine=task.points.space.cosine))
    for steps in _LAP_STEPS:
        with stage("choosing a start", 0.3, 0.3):
            run = iterate(sample, step, centers, steps, _PROBE_TOLERANCE * task.spread, extrapolation)
        yield run
        if run.converged:
            return
        centers = run.onward


def _start_of(task: CenterTask[CenterOptions]) -> Floats:
    if not task.points.space.cosine:
        return task.automatic_start
    return replace(task.sample_points.space, cosine=True).apply(task.automatic_start)


def _share_toward_next(rows: Floats, weights: Floats, centers: Floats) -> float:
    """The mean squared cosine of the angle, at a row's centre, between the row and its second nearest centre."""
    (own, other), (near, far) = nearest_two(rows, centers)
    between = centers[own] - centers[other]
    gap = np.sqrt(np.einsum("ij,ij->i", between, between), dtype=np.float64)
    # A row on its centre makes no angle. If all are, any fuzzifier gives the same memberships.
    if not (off := near * gap * weights > 0).any():
        return 1.0
    cosines = (near**2 + gap**2 - far**2)[off] / (2 * near * gap)[off]
    return float(np.average(cosines.clip(-1, 1) ** 2, weights=weights[off]))


def _judge_of(sample: Points, weights: Floats, start: Floats) -> Callable[[Floats], int]:
    """Tells how many clusters of the start some centres no longer serve. They may slide about where rows are even."""
    labels, squares, _ = nearest(sample, start)
    masses, room = np.bincount(labels, weights, len(start)) + 1e-300, gaps(start)
    errors = np.bincount(labels, weights * squares, len(start)) / masses
    allowed = _MOST_ERROR_GROWTH * np.maximum(np.maximum(errors, errors.mean()), (_NEGLIGIBLE * room) ** 2)
    harmless = np.sqrt(allowed) - np.sqrt(errors)

    def count_lost(centers: Floats) -> int:
        lost = gaps(centers) < _KEPT_GAP * room
        # Short moves need no look at the rows.
        if (np.linalg.norm(centers - start, axis=1) > harmless).any():
            lost |= np.bincount(labels, weights * nearest(sample, centers).best, len(start)) / masses > allowed
        return int(np.count_nonzero(lost))

    return count_lost
