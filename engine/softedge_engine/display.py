"""A result as a short text and as a data frame. The engine's records and the client's replies share both."""

from collections.abc import Mapping
from importlib import import_module
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from softedge_engine.errors import InvalidInput
from softedge_engine.specs import PER_ROW

_HEADINGS = {
    "labels": "label",
    "memberships": "membership",
    "outliers": "outlier",
    "outlier_scores": "outlier_score",
    "distances": "distance",
    "samples": "silhouette",
}
_MOST_CLUSTERS = 10
"""That a summary lists."""


class Displayed:
    """For a record with `labels` and `warnings`. It shows whichever other fields of a fit the record has."""

    def __repr__(self) -> str:
        lines = [self.headline()]
        lines += [chosen.reason for name in ("choice", "k_selection") if (chosen := _record(self._field(name)))]
        if (sizes := self.cluster_sizes()) is not None:
            profiles, total, width = self._field("profiles"), max(sizes.sum(), 1), len(f"{sizes.max():,}")
            for cluster, size in enumerate(sizes[:_MOST_CLUSTERS]):
                name = f"  {profiles[cluster].name}" if profiles else ""
                lines.append(f"  {cluster}  {size:>{width},} {size / total:>4.0%}{name}")
            if len(sizes) > _MOST_CLUSTERS:
                lines.append(f"  and {len(sizes) - _MOST_CLUSTERS:,} more")
        lines += [f"Warning: {warning.message}" for warning in self._field("warnings")]
        return "\n".join(map(printable, lines))

    def __str__(self) -> str:
        return repr(self)

    def headline(self) -> str:
        """Such as "kmeans: 150 rows in 3 clusters"."""
        labels, sizes, algorithm = self._field("labels"), self.cluster_sizes(), self._field("algorithm")
        if sizes is None:
            merges = self._field("linkage_matrix")
            found = "no labels" if merges is None else f"a tree of {_counted(len(merges) + 1, 'row')}"
            return f"{algorithm}: {found}"
        rows = _counted(int(sizes.sum()), "clustered row") if labels is None else _counted(len(labels), "row")
        parts = [f"{rows} in {_counted(len(sizes), 'cluster')}"]
        if flagged := np.count_nonzero(labels == -1):
            parts.append(f"{flagged:,} flagged as outliers (label -1)")
        if labels is not None and labels.dtype == object:
            parts.append(f"{labels.tolist().count(None):,} dropped for missing cells")
        return f"{algorithm or 'prediction'}: {', '.join(parts)}"

    def cluster_sizes(self) -> NDArray[np.int64] | None:
        """A fit's `sizes`, or those of a prediction's labels."""
        sizes, labels = self._field("sizes"), self._field("labels")
        if sizes is not None or labels is None:
            return None if sizes is None else np.asarray(sizes)
        known = labels[np.not_equal(labels, np.array(None))].astype(np.int64) if labels.dtype == object else labels
        return np.bincount(known[known >= 0], minlength=self._field("k") or 1)

    def to_frame(self, library: Literal["pandas", "polars"] | None = None) -> Any:
        """The per-row results, a row for each input row, under the headings that they have in CSV.

        For the rows of a pandas frame, it is one with the same index, so `frame.join(fit.to_frame())` works. Otherwise
        it is a Polars frame, unless `library` says which. Any ids are its first column, or a pandas frame's index.

        >>> import softedge_engine as engine
        >>> engine.fcm([0, 1, 10, 11], 2).to_frame().columns
        ['label', 'membership_0', 'membership_1']
        """
        index, ids = self._field("_index"), self._field("ids")
        library = library or ("polars" if index is None else "pandas")
        if library not in ("pandas", "polars"):
            raise InvalidInput("library must be pandas or polars.", "library")
        frames, columns = import_module(library), self._columns()
        id_column = (self._field("parameters") or {}).get("id_column")
        id_column = "id" if id_column is None or id_column in columns else id_column
        if library == "polars":
            return frames.DataFrame(columns if ids is None else {id_column: ids} | columns)
        if index is None and ids is not None:
            index = frames.Index(ids, name=id_column)
        # Only pandas' own arrays keep whole numbers and flags as such beside a null.
        typed = {name: frames.array(cells) if isinstance(cells, list) else cells for name, cells in columns.items()}
        return frames.DataFrame(typed, index=index)

    def _columns(self) -> dict[str, Any]:
        """Arrays, or lists where they hold text or the nulls of dropped rows."""
        arrays: dict[str, Any] = {name: array for name in PER_ROW if (array := self._field(name)) is not None}
        if not arrays:
            raise InvalidInput("There are no per-row results. Name some in `outputs`; for a tree, give `k`.", "outputs")
        split = result_columns(arrays).items()
        columns: dict[str, Any] = {name: cells.tolist() if cells.dtype == object else cells for name, cells in split}
        if (profiles := self._field("profiles")) and "label" in columns:
            names = {-1: "outlier"} | {profile.cluster: profile.name for profile in profiles}
            return {"label": columns["label"], "segment": list(map(names.get, columns["label"]))} | columns
        return columns

    def _field(self, name: str) -> Any:
        return getattr(self, name, None)


def result_columns(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Per-row arrays by their headings. One with a value for each cluster gives a column for each.

    >>> list(result_columns({"labels": np.array([1]), "distances": np.array([[3.0, 0.5]])}))
    ['label', 'distance_0', 'distance_1']
    """
    columns = {}
    for name, array in arrays.items():
        heading, array = _HEADINGS.get(name, name), _as_grid(array) if array.dtype == object else array
        if array.ndim == 1:
            columns[heading] = array
        else:
            columns |= {f"{heading}_{cluster}": values for cluster, values in enumerate(array.T)}
    return columns


def pandas_index(rows: object) -> Any:
    """The index of a pandas frame or series. None for other rows, such as a list, whose `index` is a method."""
    return index if hasattr(index := getattr(rows, "index", None), "get_loc") else None


def printable(text: str) -> str:
    """A file's text, without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def _as_grid(array: NDArray[Any]) -> NDArray[Any]:
    """With dropped rows, a grid comes as a flat array of lists and nulls."""
    first = next((row for row in array if row is not None), None)
    if array.ndim > 1 or not isinstance(first, list):
        return array
    return np.array([row or [None] * len(first) for row in array], dtype=object)


def _record(chosen: Any) -> Any:
    """The client holds an algorithm's own results as plain JSON."""
    return SimpleNamespace(**chosen) if isinstance(chosen, dict) else chosen


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
