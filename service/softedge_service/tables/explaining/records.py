"""What replies say about clusters and outliers, and what a model keeps in order to explain new rows."""

from typing import Annotated

from pydantic import Field

from ..record import Record


class Trait(Record):
    """One way in which a cluster differs from the rows as a whole."""

    feature: str
    """The feature, as named in `features`, or a column of `describe`."""
    deviations: float
    """The cluster's mean less that of all clustered rows, in their standard deviations."""
    text: str
    """The difference in words. "Overall" is all rows, outliers too."""


class Profile(Record):
    """One cluster, the outliers, or all rows. Missing cells and dropped rows count in no figure."""

    cluster: int | None
    """The cluster's label: -1 for the outliers, and null for all rows."""
    name: str
    """A few words that tell it from the other clusters."""
    size: int
    """The number of rows in it."""
    share: float
    """A cluster's share of the clustered rows. The outliers' share is of all rows."""
    distinctive: list[Trait] = Field(default=[])
    """What sets it apart, the strongest first: up to three features, then up to three columns of `describe`."""
    center: dict[str, float | str] = Field(default={})
    """The plain mean of each number and date, and each boolean's share. It may differ from `centers`."""
    medians: dict[str, float | str] = Field(default={})
    """The median of each number, date and ordered category."""
    totals: dict[str, float] = Field(default={})
    """Its share of each amount's sum over all rows."""
    categories: dict[str, dict[str, float]] = Field(default={})
    """Each category column's commonest values and their shares."""
    strengths: dict[str, float] = Field(default={})
    """For each column, from -1 to 1: how much more often its rows are above a random row than below. For a category
    with no order, from 0 to 1: the share of its rows that would have to change to give the overall mix."""
    shown: dict[str, str] = Field(default={})
    """For each column, a short text: the median, the commonest category, or the share of yes."""
    typical_rows: list[int] = Field(default=[])
    """The rows nearest a cluster's centre, the nearest first, counted from 0."""
    typical_ids: list[str | None] | None
    """Their ids, if the rows have any."""


class Reason(Record):
    """One cell that sets a flagged row apart."""

    column: str
    """The column's name."""
    value: float | str
    """The row's cell."""
    usual: list[float | str]
    """In that cluster: a low and a high value with 90% or more of the rows between, or the common categories."""
    phrase: str
    """The same in words."""


class OutlierReasons(Record):
    """Why one row is flagged."""

    row: int
    """The row's number, counted from 0."""
    id: str | None
    """Its id, if the rows have any."""
    score: float
    """Its `outlier_scores` entry."""
    nearest: int
    """The cluster that it is compared with: the nearest, unless clearly more of its cells are usual in another."""
    reasons: list[Reason]
    """Up to three cells, the most unusual first. A missing cell is never one."""


class Usual(Record):
    """What is usual for one feature column in each cluster."""

    ranges: list[tuple[float, float] | None] = Field(default=[])
    """Of a quantity: the 5th and 95th percentiles, rounded outward. Null where a cluster has under five cells."""
    categories: list[list[str]] = Field(default=[])
    """Of any other column: the values that 5% or more of the cluster's rows have, the commonest first."""
    spread: Annotated[float, Field(gt=0)] = 1.0
    """The unit in which a quantity's distance from its range is compared with other columns'."""
