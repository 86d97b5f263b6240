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

    @cache  # noqa: B019  # The datasets live as long as the process does.
    def load(self) -> Table:
        content = (files(__package__) / "data" / f"{self.name}.csv").read_bytes()
        return Table(pl.read_csv(content, infer_schema_length=None))

    @cache  # noqa: B019
    def describe(self) -> Description:
        return describe(self.load(), self.truth_column)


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
