"""The part of a fit's or a prediction's reply that comes from each row's cluster."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import softedge_engine as engine
from softedge_engine.specs import PER_ROW, Outputs, UsualOutputs
from softedge_engine.specs.outputs import Output as EngineOutput
from softedge_service import tables
from softedge_service.operations.inputs import Input
from softedge_service.operations.replies import accuracy_against_truth
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.fits import Output
from softedge_service.settings import Settings


class Wanted(NamedTuple):
    """The outputs that a reply will have."""

    of_engine: Outputs
    asked: Sequence[Output] | None
    profiles: bool
    reasons: bool

    @classmethod
    def of(
        cls,
        asked: Sequence[Output] | None,
        settings: Settings,
        offered: Collection[str],
        *,
        profiles: bool = False,
        reasons: bool = False,
    ) -> "Wanted":
        """`offered` are the model's arrays. `profiles` then come unasked, and `reasons` among the usual outputs."""
        flags, profiles = "outlier_scores" in offered, profiles or "profiles" in (asked or ())
        reasons = reasons and flags if asked is None else "outlier_reasons" in asked
        also: tuple[EngineOutput, ...] = ("center_distance",) if profiles else ()
        also += ("nearest", "outlier_scores") if reasons and flags else ()
        if asked is None:
            return cls(UsualOutputs(settings.max_default_memberships, also), None, profiles, reasons)
        return cls([*(name for name in PER_ROW if name in asked), *also], asked, profiles, reasons)

    def names(self, found: "engine.Assignment") -> list[str]:
        # The engine always gives the labels, and `nearest` is no usual output.
        named = [name for name in PER_ROW if name != "nearest"] if self.asked is None else dict.fromkeys(self.asked)
        given = [name for name in named if name in PER_ROW and getattr(found, name) is not None]
        return [*given, *["profiles"] * self.profiles, *["outlier_reasons"] * self.reasons]

    def fields(
        self,
        rows: Input,
        found: "engine.Assignment",
        centers: Array,
        explainer: tables.Explainer,
        usual: Sequence[tables.Usual] | None = None,
    ) -> dict[str, Any]:
        """The keywords of `rows_reply`. `centers` are the engine's. What is `usual` defaults to that of these rows."""
        fields: dict[str, Any] = {
            "per_row": {name: getattr(found, name) for name in self.names(found) if name in PER_ROW},
            "accuracy": accuracy_against_truth(rows, found.labels),
        }
        if found.distances is not None:
            fields["per_row"]["distances"] = rows.distances(found.distances, centers)
        if self.profiles and (found.labels >= 0).any():
            fields |= explainer.profiles(found.center_distance)._asdict()
        if self.reasons:
            fields["outlier_reasons"] = []
            if found.nearest is not None and found.outlier_scores is not None and (found.labels < 0).any():
                fields["outlier_reasons"] = tables.outlier_reasons(
                    rows.encoded, usual or explainer.usual, found.labels, found.nearest, found.outlier_scores
                )
        return fields


def centers_note(model: "engine.Model", encoded: tables.Encoded) -> str | None:
    """Why `centers` are not the means in `profiles`, if they are not."""
    causes = {
        "every row counts toward every centre by its membership": "memberships" in model.outputs,
        "they are medians": model.manhattan,
        "they are directions": model.space.cosine,
        "long-tailed columns are averaged as logarithms": bool(encoded.encoding.logarithms),
        "places and times of day are averaged on a globe or a circle": bool(encoded.encoding.shapes),
        "filled cells count": encoded.filled is not None,
    }
    listed = "; ".join(cause for cause, holds in causes.items() if holds)
    return f"The model's centres differ from the plain means of the profiles: {listed}." if listed else None
