"""What the automatic fit says of its choice."""

from typing import Any

from softedge_engine.automatic.candidates import Candidate
from softedge_engine.models.fit import Results
from softedge_engine.specs import Reply

_NAMES = {
    "kmeans": "k-means",
    "gmm": "a Gaussian mixture",
    "agglomerative": "Genie linkage",
    "spectral": "spectral clustering",
}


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
    handicap: float
    """The least `score` times `handicap` wins. It is higher for a freer method, and for a model that fits badly."""


class Choice(Reply):
    """How the algorithm, and k if it was left out, were chosen."""

    reason: str
    """In words."""
    has_clusters: bool
    """False if the rows are one mass. The clusters are then only convenient segments."""
    candidates: list[Contender]
    """Best first."""
    sample_size: int | None
    """How many rows the choice was made on. Null if all."""


class AutoResults(Results):
    choice: Choice
    """Why this algorithm, and which others were tried."""


def contenders(ranked: list[Candidate], k: int) -> list[Contender]:
    return [
        Contender(algorithm=one.algorithm, options=one.options, k=k, score=one.score, handicap=one.handicap)
        for one in ranked
    ]


def reason_for(ranked: list[Candidate]) -> str:
    best = ranked[0]
    chose = f"Chose {_NAMES[best.algorithm]}"
    if len(ranked) == 1:
        return f"{chose}, the simplest method, since next to no ties between near neighbours cross its borders."
    cuts = f"its borders cut {_percent(best.score)} of the ties between near neighbours"
    if best.algorithm == "kmeans":
        rival = min(ranked[1:], key=lambda one: one.score)
        other = f"{_NAMES[rival.algorithm]} cuts {_percent(rival.score)}"
        return f"{chose}, the simplest method: {cuts}, and no other does clearly better ({other})."
    round_score = next(one.score for one in ranked if one.algorithm == "kmeans")
    cuts += f", and those of k-means {_percent(round_score)}"
    if best.algorithm == "gmm":
        return f"{chose}, since clusters that may be stretched suit the rows better than round ones: {cuts}."
    return f"{chose}, since the clusters are not round: {cuts}."


def _percent(share: float) -> str:
    return f"{100 * share:.{1 if share >= 0.01 else 2}f}%"
