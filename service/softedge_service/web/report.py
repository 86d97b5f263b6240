"""A fit's report: which parts of a reply it shows, and how many of each, so that its size has a bound.

Every figure and phrase about the rows comes from the reply. Nothing is explained anew here.
"""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from softedge_engine.specs.names import method_name
from softedge_service.plots.canvas import COLORS
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.base import Request
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.fits import FitRequest
from softedge_service.schemas.rows import ResultWarning
from softedge_service.schemas.trees import TreeReply, TreeRequest
from softedge_service.tables import ColumnRole, Encoded, Profile
from softedge_service.web.heatmap import Heatmap
from softedge_service.web.pages import render

# These keep a report short enough to read and print, whatever the rows.
_MOST_IN_TEMPLATES = {"cards": 12, "outliers": 25, "columns": 200, "notes": 20}
_MOST_SEGMENTS = 200
_MOST_AMOUNTS = 3
# A request that is repeated from a report must not replace a stored model.
NOT_REPEATED = frozenset({"save_as", "live"})
_MOST_REPEATED_NUMBERS = 200  # A longer array would bury the rest of the request.

_ROLES = {
    "boolean": "Yes or no",
    "id": "Names the rows",
    "truth": "Known class",
    "described": "Only described",
} | dict.fromkeys(("code", "text", "constant", "unused"), "Left out")
_SCALES = {
    "auto": "Numbers and dates were put on one scale, so that none counts for more because of its unit.",
    "standard": "Numbers and dates were divided by their standard deviation, so that their units do not matter.",
    "robust": "Numbers and dates were scaled by the spread of their middle values, so that their units do not matter.",
    "minmax": "Numbers and dates were scaled to run from 0 to 1, so that their units do not matter.",
    "none": "Numbers were used as they are, with no scaling.",
}


class Picture(NamedTuple):
    kind: Literal["plot", "map", "tree"]
    """A `plot` shows the columns themselves, and a `map` a flattened view of more than two."""
    png: bytes
    width: int
    height: int

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


class Segment(NamedTuple):
    label: int
    size: int
    share: float
    """Of the rows that are in a segment."""
    profile: Profile | None


@dataclass(frozen=True)
class Report:
    result: FitReply | TreeReply
    source: str | None
    """The dataset's name."""
    request: FitRequest | TreeRequest
    encoded: Encoded
    labels: Array | None
    """Of the rows that were not dropped. None for a tree that was not cut."""
    pictures: Sequence[Picture]
    repeat: str
    """The request or the command that gives this report again."""

    def html(self) -> bytes:
        shared = {"most": _MOST_IN_TEMPLATES, "method_name": method_name, "role_name": _role_name, "scales": _SCALES}
        return render("report.html", report=self, result=self.result, **shared).encode(errors="replace")

    @cached_property
    def sizes(self) -> list[int]:
        return [] if self.labels is None else np.bincount(self.labels + 1, minlength=self.k + 1)[1:].tolist()

    @property
    def k(self) -> int:
        return self.result.k or 0

    @cached_property
    def outlier_count(self) -> int:
        return 0 if self.labels is None else int(np.count_nonzero(self.labels < 0))

    @property
    def dropped_count(self) -> int:
        return self.encoded.count - len(self.encoded.matrix)

    @cached_property
    def segments(self) -> list[Segment]:
        """The largest, largest first."""
        filled, total = [label for label, size in enumerate(self.sizes) if size], sum(self.sizes)
        largest = sorted(filled, key=lambda label: -self.sizes[label])[:_MOST_SEGMENTS]
        profiles = {profile.cluster: profile for profile in self.result.profiles or ()}
        return [Segment(label, self.sizes[label], self.sizes[label] / total, profiles.get(label)) for label in largest]

    @cached_property
    def colors(self) -> dict[int, str]:
        """The stylesheet's class for each segment's colour in the plot, if there are colours enough for all."""
        filled = np.flatnonzero(self.sizes).tolist()
        return {label: f"color-{place}" for place, label in enumerate(filled)} if len(filled) <= len(COLORS) else {}

    @property
    def segment_count(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @cached_property
    def heatmap(self) -> Heatmap | None:
        profiles = [segment.profile for segment in self.segments if segment.profile]
        overall = self.result.overall_profile
        return Heatmap.of(profiles, overall, self.described) if profiles and overall else None

    @property
    def used_count(self) -> int:
        return len(self.encoded.encoding.columns) or self.encoded.encoding.width

    @cached_property
    def described(self) -> set[str]:
        return {column.name for column in self.result.column_roles or () if column.role == "described"}

    @cached_property
    def amounts(self) -> list[str]:
        """The few columns whose totals are shown: those of `describe`, and then those that differ most."""
        if not self.heatmap or self.segment_count == 1:
            return []
        amounts = [column for column in self.heatmap.columns if column in self.heatmap.overall.totals]
        return sorted(amounts, key=lambda column: column not in self.described)[:_MOST_AMOUNTS]

    @cached_property
    def column_notes(self) -> list[ResultWarning]:
        """The warnings about how the columns were read."""
        messages = {notice.message for notice in self.encoded.warnings}
        return [warning for warning in self.result.warnings if warning.message in messages]

    @property
    def result_notes(self) -> list[ResultWarning]:
        return [warning for warning in self.result.warnings if warning not in self.column_notes]


def _role_name(column: ColumnRole) -> str:
    return _ROLES.get(column.role, column.role.capitalize())


def http_request(path: str, request: Request) -> str:
    """The request as it was sent, without its rows and without storing a model."""
    given = {name for name, value in request if name in request.model_fields_set and value is not None} - NOT_REPEATED
    arrays = {name: value for name, value in request if name in given and isinstance(value, np.ndarray)}
    fields = request.model_dump(include=given - arrays.keys() - {"data"}, exclude_unset=True, exclude_none=True)
    short = {name for name, array in arrays.items() if array.size <= _MOST_REPEATED_NUMBERS} - {"data"}
    fields |= {name: arrays[name].tolist() for name in sorted(short)}
    fields |= dict.fromkeys(sorted(given - fields.keys()), "(as first sent)")
    order = sorted(fields, key=lambda name: name not in ("dataset", "data"))
    body = ",\n".join(f'  "{name}": {json.dumps(fields[name], ensure_ascii=False)}' for name in order)
    return f"POST {path}\nContent-Type: application/json\nAccept: text/html\n\n{{\n{body}\n}}"
