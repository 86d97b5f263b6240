"""Labels are whole numbers or strings to a caller, and integer codes to the engine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softedge_service.schemas.arrays import Array, Label, is_known

_OUTLIER = (-1, "-1")
"""A label read from a CSV file may be text."""


@dataclass(frozen=True)
class Coded:
    codes: Array
    """-1 for an outlier, and for null."""
    known: Array
    """False for null."""
    names: dict[int, str] | None = None
    """The text of each code. None where the codes are the caller's own numbers."""

    @classmethod
    def of(cls, labels: Array | Sequence[Label]) -> "Coded":
        if isinstance(labels, np.ndarray):
            return cls(labels, np.ones(len(labels), bool))
        distinct = set(labels)
        known = is_known(labels) if None in distinct else np.ones(len(labels), bool)
        codes: dict[Label, int] = dict.fromkeys((None, *_OUTLIER), -1)
        distinct -= codes.keys()
        names = None
        if all(isinstance(label, int) and abs(label) < 2**63 for label in distinct):
            codes |= {label: int(label or 0) for label in distinct}
        else:
            # By length first, so that "2" comes before "10".
            texts = sorted(set(map(str, distinct)), key=lambda text: (len(text) if text.isdigit() else 0, text))
            names, places = dict(enumerate(texts)), {text: code for code, text in enumerate(texts)}
            codes |= {label: places[str(label)] for label in distinct}
        return cls(np.fromiter(map(codes.__getitem__, labels), np.int64, len(labels)), known, names)

    def name(self, code: int) -> int | str:
        return code if self.names is None else self.names.get(code, code)

    def named(self, codes: Array) -> list[int | str]:
        return [self.name(code) for code in codes.tolist()]
