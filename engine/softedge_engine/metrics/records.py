"""What the scores return. `clusters` holds the labels in use, ascending, and orders every per-cluster array."""

from dataclasses import dataclass

from softedge_engine.arrays import Floats, Integers
from softedge_engine.errors import Notice


@dataclass(frozen=True, eq=False)
class Silhouette:
    score: float
    clusters: Integers
    sizes: Integers
    per_cluster: Floats
    samples: Floats
    """One per row; NaN where the row is left out or not in the sample."""
    excluded: int
    sample_size: int | None
    """How many rows were used, or None if all were."""
    warnings: tuple[Notice, ...]


@dataclass(frozen=True, eq=False)
class SquaredError:
    sse: float
    clusters: Integers
    sizes: Integers
    per_cluster: Floats
    excluded: int


@dataclass(frozen=True, eq=False)
class Accuracy:
    """All but `accuracy` leave out the flagged rows. The scores among them are None if no row remains."""

    accuracy: float
    accuracy_kept: float | None
    mapping: dict[int, int]
    """The class matched to each cluster that has one."""
    clusters: Integers
    classes: Integers
    confusion: Integers | None
    """Rows are `classes` and columns `clusters`. None, with a warning, if it would be too large."""
    ari: float | None
    nmi: float | None
    purity: float | None
    excluded: int
    warnings: tuple[Notice, ...]


@dataclass(frozen=True, eq=False)
class Validity:
    """An index that is undefined or out of reach is None, with a warning. The fuzzy ones need memberships."""

    excluded: int
    warnings: tuple[Notice, ...]
    davies_bouldin: float | None = None
    calinski_harabasz: float | None = None
    dunn: float | None = None
    dbcv: float | None = None
    partition_coefficient: float | None = None
    partition_entropy: float | None = None
    xie_beni: float | None = None
    fuzzy_silhouette: float | None = None
