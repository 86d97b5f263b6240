"""What sweeps and comparisons return."""

from dataclasses import dataclass
from typing import NamedTuple

from softedge_engine.errors import Notice


class CurvePoint(NamedTuple):
    k: int
    sse: float | None
    """None for precomputed distances."""
    silhouette: float | None
    """None for one cluster."""
    flagged: float
    """The share of rows that this fit flags as outliers."""


class Candidate(NamedTuple):
    """A k worth a look."""

    k: int
    sizes: tuple[int, ...]
    """The rows in each cluster of the search's own fit, largest first. A final fit may differ a little."""
    reason: str


@dataclass(frozen=True)
class Sweep:
    curve: tuple[CurvePoint, ...]
    """Each k that was tried, ascending."""
    elbow: int | None
    recommended_k: int
    reason: str
    candidates: tuple[Candidate, ...]
    """A shortlist, best first: the recommended k, and then others that differ clearly from it."""
    has_clusters: bool
    excluded: int
    """Rows that take no part in any score: outliers, and rows of weight 0."""
    sample_size: int | None
    """How many rows each silhouette used, or None if all."""
    warnings: tuple[Notice, ...]


class Summary(NamedTuple):
    """One score over the seeds. `spread` is the population deviation."""

    mean: float
    spread: float
    worst: float


@dataclass(frozen=True)
class Standing:
    algorithm: str
    runs: int
    scores: dict[str, Summary]
    """`sse`, `silhouette`, `silhouette_kept` and, given the truth, `accuracy`, `ari` and `nmi`, where defined."""
    flagged: Summary
    seconds: Summary


@dataclass(frozen=True)
class Comparison:
    standings: tuple[Standing, ...]
    sample_size: int | None
    """How many rows each silhouette used, or None if all."""
    warnings: tuple[Notice, ...]
