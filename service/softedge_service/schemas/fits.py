"""Requests to fit centres, one schema for each algorithm."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from softedge_service.errors import InvalidInput
from softedge_service.schemas.arrays import MATRIX, Array, Vector, as_whole, checked_by, matrix
from softedge_service.schemas.base import Name, Request, expects
from softedge_service.schemas.rows import Count, RowsRequest, Seed

Algorithm = Literal["kmeans", "kmedians", "fcm", "ifcm", "kifcm", "dofcm", "dbkifcm"]
Positive = Annotated[float, Field(gt=0)]

_STARTS = ("auto", "kmeans++", "random")


def _start(value: object) -> str | Array:
    if not isinstance(value, str):
        return matrix(value)
    if value not in _STARTS:
        raise InvalidInput('should be "auto", "kmeans++", "random", or k centres.')
    return value


def _ascending(bounds: list[int]) -> list[int]:
    if bounds[0] > bounds[1]:
        raise InvalidInput("should run from low to high.")
    return bounds


K = Annotated[Count | Literal["auto"], expects('a whole number from 1 to the number of rows, or "auto"')]
KRange = Annotated[
    list[Count],
    Field(min_length=2, max_length=2),
    AfterValidator(_ascending),
    expects("two whole numbers, [low, high], with 1 <= low <= high"),
]
Start = Annotated[
    str | Array,
    checked_by(_start),
    WithJsonSchema({"anyOf": [{"type": "string", "enum": list(_STARTS)}, *MATRIX["anyOf"]]}),
]
Fuzzifier = Annotated[
    Annotated[float, Field(gt=1, le=100)] | Literal["auto"],
    expects('a number above 1 and up to 100, or "auto". For the crisp clusters of 1, use k-means (/cluster/kmeans)'),
]
UpToOne = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, le=0.5)]
KernelPower = Annotated[float, Field(gt=0, le=10)]
MinNeighbors = Annotated[int, Field(ge=1, le=1000), BeforeValidator(as_whole)]
Automatic = Literal["auto"] | None

Crisp = Literal["labels", "distances", "nearest", "profiles"]
Fuzzy = Literal[Crisp, "memberships"]
Hesitant = Literal[Fuzzy, "hesitation"]
Filtered = Literal[Fuzzy, "outliers", "outlier_scores"]
Output = Literal[Hesitant, Filtered]

_OutputT = TypeVar("_OutputT")
Outputs = Annotated[
    Annotated[Sequence[_OutputT], Field(max_length=16)] | None,
    Field(
        description="The per-row arrays to return; `[]` returns none. Default: those of `labels`, "
        "`memberships`, `outliers` and `outlier_scores` that the algorithm has. `profiles` describes the "
        "clusters of a matrix; a table's are always described."
    ),
]


class KernelSettings(Request):
    """The radial basis kernel exp(-sum |x^a - c^a|^b / h^2)."""

    h: Annotated[Positive | Literal["auto"], expects('a number above 0, or "auto"')] = "auto"
    """The width, in the scaled space. One that is too narrow merges the centres."""
    a: KernelPower = 1.0
    """The power of each value. A fraction needs data with no negative values."""
    b: KernelPower = 2.0
    """The power of each difference."""


class _Rule(Request):
    radius: Annotated[Positive | Automatic, expects('a number above 0, or "auto"')] = None
    """How near a neighbour lies, in the scaled space. Default: automatic."""
    share: Share | None = None
    """Flag this share of the rows, the most isolated ones. It replaces the other fields."""


class DensityRuleSettings(_Rule):
    """A row is an outlier if its number of neighbours, over the largest such number, is below `threshold`."""

    threshold: Annotated[UpToOne | Automatic, expects('a number above 0 and up to 1, or "auto"')] = None
    """The lowest relative density that is not an outlier's. Default: automatic."""


class DistanceRuleSettings(_Rule):
    """A row is an outlier if fewer than `min_neighbors` rows lie within `radius`."""

    min_neighbors: Annotated[MinNeighbors | Automatic, expects('a whole number from 1 to 1000, or "auto"')] = None
    """The fewest neighbours a row may have, itself included. Default: automatic."""


class ChoosingRequest(RowsRequest):
    """A request whose `k` may be "auto"."""

    k: K | None = None
    k_range: KRange | None = None
    """With `k: "auto"`, the lowest and the highest k to try."""
    seed: Seed = 0
    """Seeds every random choice, so the same request gives the same reply."""

    @model_validator(mode="after")
    def _range_goes_with_auto(self) -> Self:
        # A k within the range is how a reply's `parameters` come back.
        if self.k_range and self.k != "auto" and not self.k_range[0] <= (self.k or 0) <= self.k_range[1]:
            raise InvalidInput('`k_range` goes with `k: "auto"`. Remove it, or change `k`.', "k_range")
        return self


class FitRequest(ChoosingRequest):
    k: K
    """The number of clusters, or "auto" to have it chosen."""
    metric: Literal["euclidean", "cosine", "manhattan"]
    init: Start = "auto"
    """Where the centres start. k centres in the data's own units keep their order, and mean one run."""
    restarts: Count | None = None
    """How many starts to try. Default: chosen from the size of the data."""
    max_iterations: Count = 300
    """The most iterations of one run."""
    tolerance: Annotated[float, Field(ge=0)] = 1e-4
    """Stop when the centres move less than this, relative to the data's spread. 0 runs until nothing
    changes."""
    weights: Vector | None = None
    """One weight for each row. A weight of 2 counts as the row given twice."""
    outputs: Outputs[Output] = None
    save_as: Name | None = None
    """Store the model under this name, in place of any that has it."""
    match_model: Name | None = None
    """Number the clusters to agree with this stored model."""


class KMediansRequest(FitRequest):
    """Fit k medians."""

    metric: Literal["manhattan"] = "manhattan"
    """k-medians is always Manhattan."""
    outputs: Outputs[Crisp] = None


class _MeansRequest(FitRequest):
    metric: Literal["euclidean", "cosine"] = "euclidean"
    """`cosine` clusters the rows by direction, as suits embeddings."""


class KMeansRequest(_MeansRequest):
    """Fit k means."""

    outputs: Outputs[Crisp] = None


class FuzzyRequest(_MeansRequest):
    fuzzifier: Fuzzifier = "auto"
    """How soft the memberships are: near 1 is crisp. "auto" takes the largest value, up to 2, that keeps
    the centres apart."""


class HesitantRequest(FuzzyRequest):
    alpha: UpToOne = 0.85
    """Yager's exponent, which sets the hesitation. With 1 there is none."""


class KernelRequest(HesitantRequest):
    kernel: KernelSettings = KernelSettings()
    """The kernel that measures how unlike a row is to a centre."""
    center_update: Literal["mean", "kernel"] = "mean"
    """`mean` is the paper's update. `kernel` also weights each row by the kernel, and needs a = 1, b = 2."""


class FcmRequest(FuzzyRequest):
    """Fit fuzzy c-means."""

    outputs: Outputs[Fuzzy] = None


class IfcmRequest(HesitantRequest):
    """Fit intuitionistic fuzzy c-means."""

    outputs: Outputs[Hesitant] = None


class KifcmRequest(KernelRequest):
    """Fit kernel intuitionistic fuzzy c-means."""

    outputs: Outputs[Hesitant] = None


class DofcmRequest(FuzzyRequest):
    """Flag outliers by density, then fit fuzzy c-means."""

    outlier_rule: DensityRuleSettings = DensityRuleSettings()
    """Which rows are outliers. All automatic by default."""
    outputs: Outputs[Filtered] = None


class DbkifcmRequest(KernelRequest):
    """Flag outliers by distance, then fit kernel intuitionistic fuzzy c-means."""

    outlier_rule: DistanceRuleSettings = DistanceRuleSettings()
    """Which rows are outliers. All automatic by default."""
