"""Each cluster described in the user's own units and words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from .encoding import Encoded, EncodedColumn
from .readers.cells import date_text
from .readers.columns import Values
from .record import Record
from .table import Matrix, row_blocks

if TYPE_CHECKING:  # It loads Numba, which the client must not.
    from softedge_engine.parallel.blocks import Block, Blocks

Labels = NDArray[np.integer[Any]]

_LISTED = 3
_TYPICAL_ROWS = 5
_NOTABLE_DEVIATIONS = 0.25


class Trait(Record):
    """One way in which a cluster differs from the rows as a whole."""

    feature: str = Field(description="The feature, as named in `features`.")
    deviations: float = Field(description="The cluster's mean less the overall mean, in standard deviations.")
    text: str = Field(description="The same in words.")


class Profile(Record):
    """One cluster. Outliers and dropped rows belong to none."""

    cluster: int = Field(description="The cluster's label.")
    size: int = Field(description="The number of rows in it.")
    share: float = Field(description="Its share of the clustered rows.")
    center: dict[str, float | str] = Field(description="The mean of each number and date, and each boolean's share.")
    categories: dict[str, dict[str, float]] = Field(description="Each category column's commonest values and shares.")
    distinctive: list[Trait] = Field(description="What sets it apart, the strongest first.")
    typical_rows: list[int] = Field(description="The rows nearest its centre, the nearest first, counted from 0.")
    typical_ids: list[str | None] | None = Field(description="Their ids, if the rows have any.")


class _Moments(NamedTuple):
    means: Values
    overall: Values
    spread: Values


@np.errstate(over="ignore", invalid="ignore")  # An empty cluster has no mean, and 1e300 no square.
def profiles(
    encoded: Encoded,
    labels: Labels,
    k: int,
    *,
    center_distance: Matrix | None = None,
    weights: Matrix | None = None,
    placed: Matrix | Blocks | None = None,
) -> list[Profile]:
    """The arrays cover the kept rows. With no `center_distance`, rows are typical by standardised distance.

    If the features are `placed` in blocks, they are read there.
    """
    from softedge_engine.parallel.blocks import Blocks, LocalBlocks

    blocks = placed if isinstance(placed, Blocks) and encoded.untransformed is None else LocalBlocks.of(encoded.values)
    encoding = encoded.encoding
    moments = _moments(encoded.values, blocks, labels, k, weights)
    if center_distance is None:
        center_distance = _distances_to_means(encoded, blocks, labels, moments)
    sizes = np.bincount(labels + 1, minlength=k + 1)
    members = np.split(np.argsort(labels.astype(np.min_scalar_type(-k)), kind="stable"), np.cumsum(sizes))[1:-1]
    places = None if encoded.kept is None else np.flatnonzero(encoded.kept)
    columns = encoding.columns or [EncodedColumn(name=name, type="number", scaled=True) for name in encoding.features]
    owners = [(column, category) for column in columns for category in column.categories or [""]]
    described = []
    for cluster, rows in enumerate(members):
        typical = _nearest(rows, center_distance[rows])
        typical_rows = (typical if places is None else places[typical]).tolist()
        center, categories = _center(owners, moments.means[cluster].tolist()) if len(rows) else ({}, {})
        described.append(
            Profile(
                cluster=cluster,
                size=len(rows),
                share=len(rows) / max(int(sizes[1:].sum()), 1),
                center=center,
                categories=categories,
                distinctive=_traits(owners, encoding.features, moments, cluster),
                typical_rows=typical_rows,
                typical_ids=None if encoded.ids is None else [encoded.ids[row] for row in typical_rows],
            )
        )
    return described


def _moments(matrix: Matrix, blocks: Blocks, labels: Labels, k: int, weights: Matrix | None) -> _Moments:
    """One pass over the clustered rows, measured from one of them so that no digits are lost."""
    from softedge_engine.parallel.blocks import added

    counted = labels >= 0 if weights is None else (labels >= 0) * (weights / weights.max())
    origin = matrix[counted.argmax()].astype(np.float64)
    sums, squares, masses = added(blocks.map(_block_sums, blocks.split(labels), blocks.split(counted), k, origin))
    overall = sums.sum(axis=0) / masses.sum()
    spread = np.sqrt(squares / masses.sum() - overall**2)
    means = np.where(masses > 0, sums / masses, overall)
    return _Moments(np.nan_to_num(means + origin), overall + origin, np.where(spread > 0, spread, np.inf))


@np.errstate(over="ignore", invalid="ignore")
def _block_sums(block: Block, labels: Labels, counted: Matrix, k: int, origin: Values) -> tuple[Values, Values, Values]:
    from scipy.sparse import csc_array

    clusters, shares = np.maximum(labels, 0), counted.astype(np.float64)
    sums, squares = np.zeros((k, len(origin))), np.zeros(len(origin))
    for rows in row_blocks(block.rows):
        offsets, share = block.rows[rows] - origin, shares[rows]
        offsets[share == 0] = 0
        sums += csc_array((share, clusters[rows], np.arange(len(share) + 1)), shape=(k, len(share))) @ offsets
        squares += np.einsum("i,ij,ij->j", share, offsets, offsets)
    return sums, squares, np.bincount(clusters, shares, k).astype(np.float64)[:, None]


def _distances_to_means(encoded: Encoded, blocks: Blocks, labels: Labels, moments: _Moments) -> Values:
    scaled, weights = np.transpose([(column.scaled, column.weight) for column in encoded.encoding.owners])
    units = np.where(scaled, moments.spread, 1.0) / weights
    return np.concatenate(blocks.map(_block_distances, blocks.split(labels), moments.means, units))


@np.errstate(over="ignore", invalid="ignore")
def _block_distances(block: Block, labels: Labels, means: Values, units: Values) -> Values:
    distances = np.empty(len(labels))
    for rows in row_blocks(block.rows):
        offsets = (block.rows[rows] - means[labels[rows]]) / units
        distances[rows] = np.einsum("ij,ij->i", offsets, offsets)
    return distances


def _nearest(rows: NDArray[np.intp], distances: Matrix) -> NDArray[np.intp]:
    if len(rows) > _TYPICAL_ROWS:
        close = distances <= np.partition(distances, _TYPICAL_ROWS)[_TYPICAL_ROWS]
        rows, distances = rows[close], distances[close]
    return rows[np.argsort(distances, kind="stable")[:_TYPICAL_ROWS]]


def _center(
    owners: list[tuple[EncodedColumn, str]], means: list[float]
) -> tuple[dict[str, float | str], dict[str, dict[str, float]]]:
    center: dict[str, float | str] = {}
    shares: dict[str, list[tuple[str, float]]] = {}
    for (column, category), mean in zip(owners, means, strict=True):
        if not column.categories:
            center[column.name] = date_text(mean) if column.type == "date" else mean
        elif (share := round(mean, 4)) > 0:
            shares.setdefault(column.name, []).append((category, share))
    return center, {name: dict(sorted(pairs, key=lambda pair: -pair[1])[:_LISTED]) for name, pairs in shares.items()}


def _traits(
    owners: list[tuple[EncodedColumn, str]], features: list[str], moments: _Moments, cluster: int
) -> list[Trait]:
    means = moments.means[cluster]
    deviations = np.nan_to_num((means - moments.overall) / moments.spread).round(2)
    traits: dict[str, Trait] = {}
    # Of a category that is as much more common as its opposite is rarer, name the common one.
    for index in np.lexsort((-deviations, -np.abs(deviations))).tolist():
        if len(traits) == _LISTED or abs(deviations[index]) < _NOTABLE_DEVIATIONS:
            break
        column, category = owners[index]
        text = _in_words(column, category, means[index], moments.overall[index])
        traits.setdefault(column.name, Trait(feature=features[index], deviations=deviations[index], text=text))
    return list(traits.values())


def _in_words(column: EncodedColumn, category: str, mean: float, overall: float) -> str:
    if not column.scaled:
        return f"{column.name} is {category or 'true'} for {abs(mean):.0%}, against {overall:.0%} overall"
    if column.type == "date":
        direction = "later" if mean > overall else "earlier"
        return f"{direction} {column.name}: {date_text(mean)}, against {date_text(overall)} overall"
    decimals = max(0, 1 - int(np.floor(np.log10(abs(mean - overall)))))
    direction = "higher" if mean > overall else "lower"
    return f"{direction} {column.name}: {mean:z,.{decimals}f}, against {overall:z,.{decimals}f} overall"
