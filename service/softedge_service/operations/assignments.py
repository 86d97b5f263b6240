"""The per-row part of a fit's or a prediction's reply."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import softedge_engine as engine
from softedge_engine.cluster.outputs import default_outputs
from softedge_engine.errors import Notice
from softedge_service import tables
from softedge_service.operations.inputs import Input
from softedge_service.operations.replies import PER_ROW, accuracy_against_truth
from softedge_service.schemas.arrays import Array


class Wanted(NamedTuple):
    """The outputs that a reply will have."""

    names: Sequence[str]
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of(cls, asked: Sequence[str] | None, algorithm: str, values: int, most_values: int) -> "Wanted":
        """`values` is rows times k, the size of the memberships."""
        if asked is not None:
            return cls(list(dict.fromkeys(asked)))
        return cls(*default_outputs(algorithm, values, most_values))

    def with_profiles(self) -> "Wanted":
        return self if "profiles" in self.names else self._replace(names=[*self.names, "profiles"])

    @property
    def of_engine(self) -> Any:
        return ["center_distance" if name == "profiles" else name for name in self.names]

    def fields(self, rows: Input, found: "engine.Assignment", k: int, weights: Array | None = None) -> dict[str, Any]:
        """The keywords of `rows_reply` that come from the assignment."""
        fields: dict[str, Any] = {
            "per_row": {name: getattr(found, name) for name in self.names if name in PER_ROW},
            "accuracy": accuracy_against_truth(rows, found.labels),
        }
        if "profiles" in self.names and (found.labels >= 0).any():
            fields["profiles"] = tables.profiles(
                rows.encoded,
                found.labels,
                k,
                center_distance=found.center_distance,
                weights=weights,
                placed=rows.placed,
            )
        return fields
