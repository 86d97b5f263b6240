"""The rule that picks one of the candidates.

The candidate with the cheapest cut is often a fluke: a chance gap, or a rare value of one column. Methods that err
in different ways seldom share a fluke. So each candidate has a vote, which is heavier the cheaper its cut, and gives
it to every candidate in proportion to their adjusted Rand index. The one with the most support wins, unless k-means or
a mixture draws much the same clusters about as cheaply. Then the one of those that fits best is taken.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.automatic.candidates import MOST_MIXTURE_FEATURES, Candidate
from softedge_engine.automatic.evidence import has_steps
from softedge_engine.metrics.agreement import adjusted_rand
from softedge_engine.shapes.neighborhood import Neighborhood


class _Allowances(NamedTuple):
    """A vote weighs 1 / cost², and the cost is the cut with these allowances."""

    floor: float
    """Added to every cut."""
    unevenness: float
    """How much dearer a cut is if nearly all rows are in one cluster."""
    on_graph: float
    """Methods on the graph follow the sample's chance gaps, which alone makes their cuts cheaper by this ratio."""
    stand_ins: tuple[tuple[float, float], ...] = ((0.7, 1.3),)
    """With such an adjusted Rand index with the winner, a simpler candidate may have so many times its cut."""


_SEEN_FEATURES = 3
_IN_SPACE = _Allowances(floor=0, unevenness=0.5, on_graph=1.5, stand_ins=((0.7, 1.3), (0.85, 2.0)))
# In more features than can be seen, the rows with some rare value are cheap to cut off, and are no useful cluster.
_IN_A_TABLE = _Allowances(floor=0, unevenness=3, on_graph=1.5)
# A stepped column makes clean gaps that are no borders of groups.
_WITH_STEPS = _IN_A_TABLE._replace(floor=0.02)
# In embeddings, tight families of near-copies make cheap cuts that are no borders between topics.
_IN_AN_EMBEDDING = _IN_A_TABLE._replace(on_graph=3)
_SIMPLICITY = 0.02
"""k-means stands unless a mixture's clusters are narrower by this share."""


class Ranked(NamedTuple):
    candidate: Candidate
    support: float
    """Its mean adjusted Rand index with all candidates, by the weight of their votes."""


def ranked(found: list[Candidate], nodes: Neighborhood) -> list[Ranked]:
    """The chosen one, and then the best of each other kind by falling support."""
    agreement, allowed = np.eye(len(found)), _allowances(nodes.rows)
    for first, second in combinations(range(len(found)), 2):
        agreement[first, second] = agreement[second, first] = adjusted_rand(found[first].labels, found[second].labels)
    votes = np.array([_cost(candidate, nodes, allowed) for candidate in found]) ** -2
    supports = agreement @ votes / votes.sum()
    order = np.argsort(-supports.round(12), kind="stable").tolist()
    kinds: dict[str, Ranked] = {}
    for place in (_simplest_like(found, order[0], agreement[order[0]], allowed), *order):
        one = found[place]
        kinds.setdefault(f"{one.algorithm} {one.options}", Ranked(one, float(supports[place])))
    return list(kinds.values())


def _allowances(rows: Floats) -> _Allowances:
    if (features := rows.shape[1]) > MOST_MIXTURE_FEATURES:
        return _IN_AN_EMBEDDING
    if features <= _SEEN_FEATURES:
        return _IN_SPACE
    return _WITH_STEPS if has_steps(rows) else _IN_A_TABLE


def _cost(candidate: Candidate, nodes: Neighborhood, allowed: _Allowances) -> float:
    shares = np.bincount(candidate.labels, nodes.masses) / nodes.masses.sum()
    evenness = np.prod(shares**-shares) / len(shares)
    handicap = allowed.on_graph if candidate.is_on_graph else 1
    return float((candidate.doubted_cut + allowed.floor) * (1 + allowed.unevenness * (1 - evenness)) * handicap)


def _simplest_like(found: list[Candidate], winner: int, agreement: Floats, allowed: _Allowances) -> int:
    cut = found[winner].doubted_cut
    alike = {
        place: (one.misfit or 0) - _SIMPLICITY * (one.algorithm == "kmeans")
        for place, one in enumerate(found)
        if not one.is_on_graph
        and any(agreement[place] >= least and one.doubted_cut <= ratio * cut for least, ratio in allowed.stand_ins)
    }
    return min(alike, key=alike.__getitem__, default=winner)
