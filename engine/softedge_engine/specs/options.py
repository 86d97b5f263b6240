"""The options of the fits, with their defaults and limits. Python calls and HTTP requests are checked by these."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, GetCoreSchemaHandler, WithJsonSchema

from softedge_engine.errors import InvalidInput
from softedge_engine.specs.arrays import MATRIX, Array, as_whole, checked_by, matrix, unboxed
from softedge_engine.specs.base import Request, expects

LARGEST_VALUE = 1e100
"""Squares of larger numbers, summed over many rows, would overflow."""
MOST_FUZZIFIER = 100
"""Memberships are all but equal long before this."""
MOST_KERNEL_POWER = 10
"""Higher powers overflow on ordinary values."""
MOST_NEIGHBORS = 1000
"""A neighbour search keeps this many distances for each row."""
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


_PLAIN, _WHOLE = BeforeValidator(unboxed), BeforeValidator(as_whole)

# JSON keeps whole numbers exact only below 2**53.
Seed = Annotated[int, Field(ge=0, lt=2**53), _WHOLE]
Count = Annotated[int, Field(ge=1, lt=2**31), _WHOLE]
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
    WithJsonSchema({"anyOf": [{"type": "string", "enum": list(_STARTS)}, MATRIX]}),
]
Positive = Annotated[float, Field(gt=0, le=LARGEST_VALUE), _PLAIN]
UpToOne = Annotated[float, Field(gt=0, le=1), _PLAIN]
Share = Annotated[float, Field(ge=0, le=0.5), _PLAIN]
Fuzzifier = Annotated[float, Field(gt=1, le=MOST_FUZZIFIER), _PLAIN]
KernelPower = Annotated[float, Field(gt=0, le=MOST_KERNEL_POWER), _PLAIN]
KernelWidth = Annotated[float, Field(gt=1 / LARGEST_VALUE, le=LARGEST_VALUE), _PLAIN]
MinNeighbors = Annotated[int, Field(ge=1, le=MOST_NEIGHBORS), _WHOLE]
Automatic = Literal["auto"] | None
Radius = Annotated[Positive | Automatic, expects('a number above 0, or "auto"')]


class _Part:
    """A group of options, which a caller gives as an instance or as a dict."""

    __pydantic_config__ = Request.model_config | {"revalidate_instances": "always"}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        """A strict dataclass would refuse a dict. Its fields stay strict."""
        schema = handler(source)
        found: Any = handler.resolve_ref_schema(schema)
        found["strict"] = False
        return schema


@dataclass(frozen=True)
class Kernel(_Part):
    """The radial basis kernel exp(-sum |x^a - c^a|^b / h^2)."""

    h: Annotated[KernelWidth | Literal["auto"], expects('a number above 0, or "auto"')] = "auto"
    """The width, in the scaled space. One that is too narrow merges the centres."""
    a: KernelPower = 1.0
    """The power of each value. A fraction needs data with no negative values."""
    b: KernelPower = 2.0
    """The power of each difference."""


@dataclass(frozen=True)
class _Rule(_Part):
    chosen: Annotated[
        Sequence[Literal["radius", "min_neighbors", "threshold"]] | None,
        Field(description="In a fit's `parameters`, the values that it chose. Sent back, they are chosen again."),
    ] = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        """None then stands for every automatic value."""
        automatic = {"chosen", *(self.chosen or ())}
        for name, value in list(vars(self).items()):
            if value == "auto" or name in automatic:
                object.__setattr__(self, name, None)


@dataclass(frozen=True)
class DistanceRule(_Rule):
    """A row is an outlier if fewer than `min_neighbors` rows lie within `radius`."""

    radius: Radius = None
    """How near a neighbour lies, in the scaled space. Default: automatic."""
    min_neighbors: Annotated[
        MinNeighbors | Automatic, expects(f'a whole number from 1 to {MOST_NEIGHBORS}, or "auto"')
    ] = None
    """The fewest neighbours a row may have, itself included. Default: automatic."""
    share: Share | None = None
    """Flag this share of the rows, the most isolated ones. It replaces the other fields."""


@dataclass(frozen=True)
class DensityRule(_Rule):
    """A row is an outlier if its number of neighbours, over the largest such number, is below `threshold`."""

    radius: Radius = None
    """How near a neighbour lies, in the scaled space. Default: automatic."""
    threshold: Annotated[UpToOne | Automatic, expects('a number above 0 and up to 1, or "auto"')] = None
    """The lowest relative density that is not an outlier's. Default: automatic."""
    share: Share | None = None
    """Flag this share of the rows, the most isolated ones. It replaces the other fields."""


class Options(Request):
    """What every algorithm takes. Each adds its own fields in a subclass."""

    seed: Seed = 0
    """Seeds every random choice, so the same request gives the same reply."""


class CenterOptions(Options):
    init: Start = "auto"
    """Where the centres start. k centres in the data's own units keep their order, and mean one run."""
    restarts: Count | None = None
    """How many starts to try. Default: chosen from the size of the data."""
    max_iterations: Count = 300
    """The most iterations of one run."""
    tolerance: Annotated[float, Field(ge=0), _PLAIN] = 1e-4
    """Stop when the centres move less than this, relative to the data's spread. 0 runs until nothing
    changes."""


class FcmOptions(CenterOptions):
    fuzzifier: Annotated[
        Fuzzifier | Literal["auto"],
        expects(
            f'a number above 1 and up to {MOST_FUZZIFIER}, or "auto". '
            "For the crisp clusters of 1, use k-means (/cluster/kmeans)"
        ),
    ] = "auto"
    """How soft the memberships are: near 1 is crisp. "auto" takes a value, up to 2, at which a row's top
    membership reads as a confidence."""


class IfcmOptions(FcmOptions):
    alpha: UpToOne = 0.85
    """Yager's exponent, which sets the hesitation. With 1 there is none."""


class KifcmOptions(IfcmOptions):
    kernel: Kernel = Kernel()
    """The kernel that measures how unlike a row is to a centre."""
    center_update: Literal["mean", "kernel"] = "mean"
    """`mean` is the paper's update. `kernel` also weights each row by the kernel, and needs a = 1, b = 2."""


class DofcmOptions(FcmOptions):
    outlier_rule: DensityRule = DensityRule()
    """Which rows are outliers. All automatic by default."""


class DbkifcmOptions(KifcmOptions):
    outlier_rule: DistanceRule = DistanceRule()
    """Which rows are outliers. All automatic by default."""
