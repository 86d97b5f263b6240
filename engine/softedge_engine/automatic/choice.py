"""What the automatic fit says of its choice."""

from typing import Any

from softedge_engine.automatic.candidates import Candidate
from softedge_engine.automatic.vote import Ranked
from softedge_engine.models.fit import Results
from softedge_engine.specs import Reply
from softedge_engine.specs.names import method_name

_NEXT_TO_NONE = 0.01
"""A cut this low reads as none in a sentence."""


class Contender(Reply):
    """One clustering that was tried."""

    algorithm: str
    """As in `/cluster/{algorithm}`."""
    options: dict[str, Any]
    """What to send to that route for this kind of clustering."""
    k: int
    """Its number of clusters."""
    score: float
    """The normalised cut: the share of a cluster's ties to near neighbours that lead out of it. Lower is better."""
    support: float
    """How well it agrees with all the candidates, up to 1. Those with a lower `score` count for more."""


class Choice(Reply):
    """How the algorithm, and k if it was left out, were chosen."""

    reason: str
    """In words."""
    has_clusters: bool
    """False if the rows are one mass. The clusters are then only convenient segments."""
    candidates: list[Contender]
    """The chosen one, and then the others by falling `support`."""
    sample_size: int | None
    """How many rows the choice was made on. Null if all."""


class AutoResults(Results):
    choice: Choice
    """Why this algorithm, and which others were tried."""


def contenders(ranking: list[Ranked], k: int) -> list[Contender]:
    return [
        Contender(algorithm=one.algorithm, options=one.options, k=k, score=one.cut, support=support)
        for one, support in ranking
    ]


def is_uncut(ranking: list[Ranked], k: int) -> bool:
    """Whether the first clusters that were tried lie so far apart that no others were."""
    return k > 1 and len(ranking) == 1 and ranking[0].candidate.cut < _NEXT_TO_NONE


def reason_for(ranking: list[Ranked], k: int) -> str:
    best = ranking[0].candidate
    if best.options.get("linkage") == "single":
        return f"Chose single linkage, since clear gaps part the rows into exactly {k} groups, some small and far out."
    chose = f"Chose {method_name(best.algorithm, best.options)} for {k} cluster{'s' * (k != 1)}"
    if is_uncut(ranking, k):
        return f"{chose}: it is the simplest method, and it parts next to no rows from their nearest neighbours."
    if len(ranking) == 1:
        return f"{chose}: it is the simplest method, and no other had room to differ."
    if best.algorithm == "kmeans":
        return f"{chose}: it is the simplest method, and no other did clearly better."
    simplest = next(one for one, _ in ranking if one.algorithm == "kmeans")
    return f"{chose}, since {_advantage(best, simplest)}."


def _advantage(best: Candidate, simplest: Candidate) -> str:
    own, other = _percent(best.cut), _percent(simplest.cut)
    if best.cut < simplest.cut and own != other:
        shapes = "need not be round" if best.is_on_graph else "may be stretched or of different widths"
        return f"its clusters {shapes}: they part {own} of near neighbours, where those of k-means part {other}"
    if not best.is_on_graph and (best.misfit or 0) < (simplest.misfit or 0):
        return "stretched clusters fit the rows better than the round ones of k-means"
    return "the other methods agree with it more than with k-means"


def _percent(share: float) -> str:
    return f"{100 * share:.{1 if share >= 0.01 else 2}f}%" if share >= 0.0001 else "next to none"
