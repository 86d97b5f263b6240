"""What the requests to fit have in common. `algorithms.py` adds each algorithm's own options."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, model_validator

from softedge_engine.specs import K, KRange, Options, PerRow, Vector
from softedge_service.errors import InvalidInput
from softedge_service.schemas.base import Name
from softedge_service.schemas.rows import RowsRequest

Output = Literal[PerRow, "profiles", "outlier_reasons"]

_OutputT = TypeVar("_OutputT")
Outputs = Annotated[
    Annotated[Sequence[_OutputT], Field(max_length=16)] | None,
    Field(
        description="The per-row arrays to return; `[]` returns none. Default: those of `labels`, "
        "`memberships`, `outliers`, `outlier_scores` and `strengths` that the algorithm has. "
        "`profiles` describes the clusters of a matrix; a table's are always described. "
        "`outlier_reasons` says why rows are flagged, and is among a table's defaults."
    ),
]
KeepColumns = Annotated[
    bool, Field(description="With `Accept: text/csv`, every column of the rows comes before their results.")
]


class ChoosingRequest(Options, RowsRequest):
    """A request whose `k` may be "auto"."""

    k: K | None = None
    k_range: KRange | None = None
    """With `k: "auto"`, the lowest and the highest k to try. Default: from 2 to at most 300."""
    keep_columns: KeepColumns = False
    stability: bool = False
    """Also refit ten times on resampled rows, and report how well each cluster holds."""

    @model_validator(mode="after")
    def _range_goes_with_auto(self) -> Self:
        # A k within the range is how a reply's `parameters` come back.
        if self.k_range and self.k != "auto" and not self.k_range[0] <= (self.k or 0) <= self.k_range[1]:
            raise InvalidInput('`k_range` goes with `k: "auto"`. Remove it, or change `k`.', "k_range")
        return self


class FitRequest(ChoosingRequest):
    metric: str
    weights: Vector | None = None
    """One weight for each row. A weight of 2 counts as the row given twice."""
    outputs: Outputs[Output] = None
    save_as: Name | None = None
    """Store the model under this name, as its next revision."""
    live: bool = True
    """False stores the revision without making it live, so that it can be checked as name@revision first."""
    match_model: Name | None = None
    """Number the clusters to agree with this stored model."""
