"""The per-row part of a fit's or a prediction's reply."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import softedge_engine as engine
from softedge_engine.specs import PER_ROW, Outputs, UsualOutputs
from softedge_service import tables
from softedge_service.operations.inputs import Input
from softedge_service.operations.replies import accuracy_against_truth
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.fits import Output

if TYPE_CHECKING:
    from softedge_service.settings import Settings


class Wanted(NamedTuple):
    """The outputs that a reply will have."""

    of_engine: Outputs
    profiles: bool

    @classmethod
    def of(cls, asked: Sequence[Output] | None, settings: "Settings", described: bool = False) -> "Wanted":
        """With `described`, profiles come whether or not they were asked for."""
        profiles = described or "profiles" in (asked or ())
        for_profiles: tuple[Literal["center_distance"], ...] = ("center_distance",) if profiles else ()
        if asked is None:
            return cls(UsualOutputs(settings.max_default_memberships, for_profiles), profiles)
        return cls([*(name for name in asked if name != "profiles"), *for_profiles], profiles)

    def names(self, found: "engine.Assignment") -> list[str]:
        # The engine always gives the labels.
        named = PER_ROW if isinstance(self.of_engine, UsualOutputs) else dict.fromkeys(self.of_engine or ())
        given = [name for name in named if name in PER_ROW and getattr(found, name) is not None]
        return [*given, "profiles"] if self.profiles else list(given)

    def fields(
        self, rows: Input, found: "engine.Assignment", centers: Array, weights: Array | None = None
    ) -> dict[str, Any]:
        """The keywords of `rows_reply` that come from the assignment. `centers` are the engine's."""
        fields: dict[str, Any] = {
            "per_row": {name: getattr(found, name) for name in self.names(found) if name in PER_ROW},
            "accuracy": accuracy_against_truth(rows, found.labels),
        }
        if found.distances is not None:
            fields["per_row"]["distances"] = rows.distances(found.distances, centers)
        if self.profiles and (found.labels >= 0).any():
            fields["profiles"] = tables.profiles(
                rows.encoded,
                found.labels,
                len(centers),
                center_distance=found.center_distance,
                weights=weights,
                placed=rows.placed,
            )
        return fields
