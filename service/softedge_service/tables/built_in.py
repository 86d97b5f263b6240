"""The datasets that come with the service."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

from .description import Description, describe
from .lazy import pl
from .table import Table


@dataclass(frozen=True)
class BuiltIn:
    """A read-only dataset, with its source and its defaults."""

    name: str
    credit: str
    scale: Literal["none", "auto"] = "auto"
    truth_column: str = "class"

    def load(self) -> Table:
        return _load(self.name)

    def describe(self) -> Description:
        return _describe(self)


@cache
def _load(name: str) -> Table:
    return Table(pl.read_csv((files(__package__) / "data" / f"{name}.csv").read_bytes(), infer_schema_length=None))


@cache
def _describe(dataset: BuiltIn) -> Description:
    return describe(dataset.load(), dataset.truth_column)


_DATASETS = (
    BuiltIn("diamond", "X12 of N. R. Pal, K. Pal, J. M. Keller and J. C. Bezdek (2005).", scale="none"),
    BuiltIn("iris", "R. A. Fisher (1936), from E. Anderson's measurements. The copy in scikit-learn."),
    BuiltIn("wine", "M. Forina and others, PARVUS, Genoa; UCI Machine Learning Repository. The copy in scikit-learn."),
    BuiltIn(
        "wisconsin",
        "W. H. Wolberg, University of Wisconsin Hospitals, Madison; UCI Machine Learning Repository. "
        "The 683 complete rows of the copy in R's mlbench.",
    ),
)
BUILT_IN = {dataset.name: dataset for dataset in _DATASETS}
