"""The model of k-means, k-medians and the fuzzy family, and its sums over the training rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.cluster.memberships import Fuzziness, fuzzy_pass, hesitation
from softedge_engine.cluster.repeats import merged_repeats
from softedge_engine.data.points import Points, view_of
from softedge_engine.data.scaling import Frame
from softedge_engine.lloyd.step import recalled_labels
from softedge_engine.models.model import Model
from softedge_engine.models.predict import completed, set_aside
from softedge_engine.neighbors.nearest import nearest_in_block, own_distances
from softedge_engine.parallel.blocks import Arrays, Block, added, block_edges
from softedge_engine.parallel.threads import thread_count
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.tiles import View


@dataclass(frozen=True, eq=False, kw_only=True)
class CenterModel(Model):
    fuzziness: Fuzziness | None = None

    @property
    def own_outputs(self) -> tuple[str, ...]:
        return ("memberships", "hesitation") if self.fuzziness else ()

    def assign(self, view: View, wanted: Collection[str]) -> Arrays:
        return _assigned(view, self, wanted, None).arrays

    def memory(self, rows: int) -> int:
        reshaped = self.fuzziness and self.fuzziness.is_reshaped
        return block_memberships_bytes(rows, self.centers.shape[1], len(self.centers)) if reshaped else 0


def block_memberships_bytes(rows: int, features: int, k: int) -> int:
    """A kernel other than the Gaussian labels rows by their memberships, so each thread holds those of a block."""
    return 8 * k * min(rows, thread_count() * block_edges(rows, max(features, 1))[1])


class Totals(NamedTuple):
    sse: float
    objective: float
    sizes: Integers


class _Assigned(NamedTuple):
    arrays: Arrays
    costs: Floats
    """Each row's squared or Manhattan distance to its nearest centre."""
    fuzzy_terms: Floats | None


def assign_and_sum(
    model: CenterModel, points: Points, scores: Floats | None, wanted: Collection[str], order: Integers | None
) -> tuple[Arrays, Totals]:
    """For a fit, which has the outlier filter's `scores` already, and has put its centres in this `order`.

    Rows count in the sums by their weight.
    """
    # The blocks may be on other machines, and need only the flags.
    flags = None if scores is None else points.blocks.split(scores > 1)
    model = replace(model, outlier_filter=None) if model.outlier_filter else model
    arrays, sums = points.blocks.stack(_assign_block, points.frame, model, flags, wanted, order)
    arrays |= {"outlier_scores": scores} if "outlier_scores" in wanted else {}
    sse, objective, sizes = added(sums)
    if model.fuzziness:
        mean_hesitation = objective[:, 1] / objective[:, 2]
        objective = objective[:, 0].sum() + mean_hesitation @ np.exp(1 - mean_hesitation)
    return arrays, Totals(sse, float(objective), sizes)


def _assign_block(
    block: Block, frame: Frame, model: CenterModel, flags: Flags | None, wanted: Collection[str], order: Integers | None
) -> tuple[Arrays, tuple[float, Floats | float, Integers]]:
    view = view_of(block, frame)
    known = None if order is None else recalled_labels(block, frame, model.centers, order)
    merged, kind = merged_repeats(block) if model.fuzziness and order is not None else (block, slice(None))
    arrays, costs, terms = _assigned(view_of(merged, frame), model, wanted, known)
    arrays, costs = {name: array[kind] for name, array in arrays.items() if len(array)}, costs[kind]
    labels, arrays = arrays["labels"], completed(arrays, view, model, None, wanted)
    arrays = arrays if flags is None else set_aside(arrays, flags, wanted)
    objective, sizes = _sum_and_sizes(costs, view.weights, arrays["labels"], len(model.centers))
    sse = objective
    if model.manhattan or (model.fuzziness and model.fuzziness.is_reshaped):
        sse = _sum_and_sizes(own_distances(view, labels, model.centers), view.weights, labels, len(sizes))[0]
    return arrays, (sse, objective if terms is None else terms, sizes)


@kernel
def _sum_and_sizes(values: Floats, weights: Floats, labels: Integers, k: int) -> tuple[float, Integers]:
    """The weighted sum of the values, and the number of rows with each label but -1."""
    result, sizes = 0.0, np.zeros(k + 1, np.int64)
    for row in range(len(values)):
        result += values[row] * weights[row]
    for row in range(len(labels)):
        sizes[np.uint64(labels[row] + 1)] += 1
    return result, sizes[1:]


def _assigned(view: View, model: CenterModel, wanted: Collection[str], known: Integers | None) -> _Assigned:
    centers, parts, terms = model.centers, model.fuzziness, None
    if known is None:
        labels, costs, _ = nearest_in_block(view, centers, model.manhattan)
    else:
        labels, costs = known, own_distances(view, known, centers)
    arrays: Arrays = {"center_distance": costs} if model.manhattan else {}
    if parts:
        needed = parts.is_reshaped or "memberships" in wanted or "hesitation" in wanted
        memberships = np.empty((len(labels) if needed else 0, len(centers)), centers.dtype)
        terms = fuzzy_pass(view, centers, parts, False, memberships)
        if parts.is_reshaped:
            # Where such a kernel saturates, the nearest centre stands.
            decided = memberships.max(axis=1) > memberships[np.arange(len(labels)), labels]
            labels = np.where(decided, memberships.argmax(axis=1), labels)
        arrays["memberships"] = memberships
        if "hesitation" in wanted:
            arrays["hesitation"] = hesitation(memberships, parts.alpha)
    return _Assigned(arrays | {"labels": labels}, costs, terms)
