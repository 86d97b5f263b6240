"""The request and reply of the drift check."""

from pydantic.json_schema import SkipJsonSchema

from softedge_service.schemas.base import Name, Reply
from softedge_service.schemas.rows import ResultReply, SourceRequest


class DriftRequest(SourceRequest):
    """New rows for a stored model. Columns are matched by name, and `missing` defaults to the model's."""

    name: SkipJsonSchema[Name]


class ShareDrift(Reply):
    """A share of the rows, from 0 to 1."""

    before: float
    """At the fit."""
    after: float
    """Among the new rows."""
    drifted: bool
    """Whether the change is beyond chance, and large enough to matter."""


class ColumnDrift(Reply):
    """One feature, in the data's own units. The mean of `plan=gold` is the share of rows with that category."""

    name: str
    """As in the fit's `features`. `plan=(other)` stands for every category that has no feature."""
    before: float | str | None = None
    """The mean at the fit. Absent if fewer than three rows had a value."""
    after: float | str | None = None
    """The mean of the new rows. Absent if none has a value."""
    shift: float | None = None
    """The change of the mean, in the fit's standard deviations. Absent if the column was constant."""
    missing_before: float
    """The share of missing cells at the fit."""
    missing_after: float
    """The share of missing cells among the new rows."""
    drifted: bool
    """Whether its mean, its distribution or its share of missing cells has moved."""


class DriftReply(ResultReply):
    """How the rows differ from those that the model was fitted on."""

    drifted: bool
    """Whether anything has moved beyond chance, and by enough to matter."""
    reason: str
    """What moved most, in a sentence."""
    revision: int
    """The revision of the model that answered."""
    row_count: int
    """The number of rows compared, which is all but the dropped ones."""
    clusters: list[ShareDrift]
    """Each cluster's share of the rows that are not flagged, by its number."""
    outliers: ShareDrift
    """The share of rows with the label -1."""
    columns: list[ColumnDrift]
    """Each feature."""
    example_rows: list[int]
    """A few rows that show a new group, or that lie far out. They count from 0."""
