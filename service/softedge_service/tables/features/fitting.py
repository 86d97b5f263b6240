"""Learn an encoding from the training rows, and take them through it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

import softedge_engine as engine
from softedge_engine.errors import InvalidInput

from ..choices import Choices, ColumnOptions
from ..encoding import ENCODED_METRICS, FILLING, Cells, ColumnRole, Encoded, EncodedColumn, Encoding, Missing
from ..inference import relevance
from ..inference.examining import examine, feature_columns, read_roles, refined
from ..inference.identifiers import id_label, named_like_index
from ..inference.roles import FEATURE_ROLES, Column, commonest_categories
from ..parallel import map_columns
from ..readers.records import Records, table_from_records
from ..table import Mask, Matrix, Source, Table, Values, cell_error
from . import assembly, filling
from .geometry import period_of, with_geometry
from .pipeline import encode_numbers, refuse_names, with_row_names
from .reporting import feature_roles

_UNSCALED_METRICS = ("cosine", "precomputed", *ENCODED_METRICS)


@dataclass(frozen=True)
class _Recipe:
    choices: Choices
    scale: str
    metric: str
    missing: Missing
    for_new_rows: bool
    automatic: bool


def default_scale(is_table: bool, metric: str) -> str:
    return "auto" if is_table and metric not in _UNSCALED_METRICS else "none"


def fit_encoding(
    source: Source | Records,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    describe: Sequence[str] | None = None,
    column_options: Mapping[str, ColumnOptions] | None = None,
    id_column: str | None = None,
    truth_column: str | None = None,
    missing: Missing | None = None,
    scale: str | None = None,
    metric: str = "euclidean",
    for_new_rows: bool = False,
) -> Encoded:
    """Turn training rows into features and coordinates. The keywords are the request's fields.

    An encoding `for_new_rows` learns to fill cells from similar rows even if these rows lack none.
    """
    if not isinstance(source, Table | np.ndarray):
        source = table_from_records(source)
    choices = Choices(columns, exclude, describe, id_column, truth_column, column_options or {})
    scale = scale or default_scale(isinstance(source, Table), metric)
    # A scale that the caller chose is taken at its word: nothing else is done to the columns unasked.
    automatic = scale == "auto" or metric in ENCODED_METRICS
    if not isinstance(source, Table):
        refuse_names(**vars(choices) | {"column_options": column_options})
        return _fit_matrix(source, _Recipe(choices, scale, metric, missing or "reject", for_new_rows, automatic))
    missing = missing or ("similar" if automatic else "median")
    return _fit_table(source, _Recipe(choices.found_in(source), scale, metric, missing, for_new_rows, automatic))


def _fit_matrix(matrix: Matrix, recipe: _Recipe) -> Encoded:
    fills = filling.matrix_fills(matrix, recipe.missing) if recipe.missing in FILLING else []
    encoding = Encoding(kind="matrix", width=matrix.shape[1], missing=recipe.missing, fills=fills)
    if recipe.automatic:
        encoding = _with_geometry(encoding, matrix, None, recipe)
    encoded = encode_numbers(_with_donors(encoding, matrix, recipe), matrix, recipe.missing)
    _check_some_kept(encoded.kept)
    return encoded


def _fit_table(table: Table, recipe: _Recipe) -> Encoded:
    choices, missing = recipe.choices, recipe.missing
    examined = examine(table, choices, automatic=recipe.automatic)
    used = feature_columns(examined, choices, recipe.metric)
    plans, numbers, kept, gaps, categories = _assembled(used, missing, table.count)
    id_column = choices.id_column or _best_id([column for column in examined if column.role == "id"], choices)
    encoding = Encoding(kind="table", width=numbers.shape[1], missing=missing, columns=plans, id_column=id_column)
    encoding = _with_weights(_with_geometry(encoding, numbers, kept, recipe), numbers, kept, recipe)
    encoding = _with_donors(encoding, numbers, recipe)
    roles = {column.name: _without_feature(column, recipe.metric) for column in examined}
    roles |= {role.name: role for role in feature_roles(used, encoding, gaps, choices)}
    described = _described(table, choices)
    encoded = replace(
        encode_numbers(encoding, numbers, missing, owned=True),
        roles=tuple(roles[name] for name in table.names),
        categories=categories,
        described=tuple(_described_cells(column, choices, kept) for column in described),
    )
    # A column that only the metric leaves out was read, but to no effect.
    read = [column for column in (*examined, *described) if roles[column.name].role != "unused"]
    notices = [notice for column in read for notice in column.notices]
    return with_row_names(encoded, table, id_column, choices.truth_column, notices)


def _assembled(
    used: list[Column], missing: Missing, count: int
) -> tuple[list[EncodedColumn], Matrix, Mask | None, list[int], tuple[Cells, ...]]:
    """The columns' plans, their numbers side by side, the kept rows, each one's cells to fill, and the categories."""
    values = [_values(column) for column in used]
    kept = assembly.kept_rows([(column.cells, own) for column, own in zip(used, values, strict=True)], missing)
    _check_some_kept(kept)
    fitted = map_columns(lambda pair: _fit_column(*pair, missing, kept), list(zip(used, values, strict=True)), count)
    plans, numbers = [plan for plan, _ in fitted], [own for _, own in fitted]
    gaps = [int(np.isnan(own).sum()) if missing in FILLING else 0 for own in numbers]
    categories = tuple(
        assembly.category_cells(column.cells, plan, own, kept)
        for column, (plan, own) in zip(used, fitted, strict=True)
        if plan.categories
    )
    return plans, assembly.assemble(plans, numbers, kept), kept, gaps, categories


def _values(column: Column) -> Values | None:
    """None for a column that becomes indicators."""
    if not column.order:
        return column.reading.checked(column.name) if column.reading else None
    ranks = assembly.ranks(column.cells, column.order)
    if (unknown := ranks < 0).any():
        raise cell_error(int(unknown.argmax()), column.name, "is not in its `order`. Add it, or list it as missing.")
    return ranks


def _check_some_kept(kept: Mask | None) -> None:
    if kept is not None and not kept.any():
        raise InvalidInput("Every row has a missing cell, so dropping them leaves none. Use median or mean.", "missing")


def _fit_column(
    column: Column, values: Values | None, missing: Missing, kept: Mask | None
) -> tuple[EncodedColumn, Values]:
    codes = list(column.missing_values)
    if values is None:
        categories = commonest_categories(column.cells if kept is None else column.cells.filter(kept))
        plan = EncodedColumn(
            name=column.name, type="category", scaled=False, categories=categories, missing_values=codes
        )
        return plan, assembly.category_positions(column.cells, plan)
    plan = EncodedColumn(
        name=column.name,
        type=column.reading.type if column.reading else "category",
        scaled=column.role != "boolean",
        fill=filling.fill_value(values if kept is None else values[kept], missing),
        european=column.reading.european if column.reading else None,
        order=list(column.order),
        unit=column.unit,
        missing_values=codes,
    )
    return plan, values


def _sample(numbers: Matrix, kept: Mask | None, size: int) -> Matrix:
    rows = np.arange(len(numbers)) if kept is None else np.flatnonzero(kept)
    if len(rows) > size:
        rows = rows[np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))]
    return numbers if len(rows) == len(numbers) else numbers[rows]


def _with_geometry(encoding: Encoding, numbers: Matrix, kept: Mask | None, recipe: _Recipe) -> Encoding:
    sample = _sample(numbers, kept, engine.tail_sample_size(encoding.width))
    return with_geometry(encoding, sample, recipe.choices, recipe.scale, recipe.metric)


def _with_weights(encoding: Encoding, numbers: Matrix, kept: Mask | None, recipe: _Recipe) -> Encoding:
    columns = encoding.columns
    weights = {column.name: 1.0 for column in columns}
    if recipe.scale != "none":
        sample = _sample(numbers, kept, relevance.sample_size(encoding.width))
        if recipe.scale == "auto":
            found = relevance.relevance_weights(sample, encoding)
        else:
            found = relevance.indicator_weights(filling.filled_in(encoding, sample, "median"), encoding)
        weights = dict(zip(weights, found, strict=True))
    given = {name: weight for name in weights if (weight := recipe.choices.options(name).weight)}
    if given and recipe.metric in ENCODED_METRICS:
        raise InvalidInput(f"Under `{recipe.metric}` the columns take no `weight`. Remove it.", "column_options")
    for globe in encoding.globes:  # Its two columns have one weight, or it would be no sphere.
        names = [encoding.features[feature] for feature in globe.features]
        if own := [given[name] for name in names if name in given]:
            given |= dict.fromkeys(names, min(own))
    weights |= given
    if set(weights.values()) == {1}:
        return encoding
    return encoding.with_(columns=[column.model_copy(update={"weight": weights[column.name]}) for column in columns])


def _with_donors(encoding: Encoding, numbers: Matrix, recipe: _Recipe) -> Encoding:
    if encoding.missing != "similar" or not (recipe.for_new_rows or np.isnan(numbers.min())):
        return encoding
    sample = _sample(numbers, None, filling.donor_sample_size(encoding.width))
    return encoding.with_(donors=filling.donors_of(encoding, sample, recipe.scale != "none"))


def _without_feature(column: Column, metric: str) -> ColumnRole:
    if column.role in FEATURE_ROLES:
        return ColumnRole(name=column.name, role="unused", reason=f"the metric `{metric}` has no use for it")
    return ColumnRole(name=column.name, role=column.role, reason=column.reason)


def _described(table: Table, choices: Choices) -> list[Column]:
    names = list(choices.describe or ())
    return refined(read_roles(table, names, set(names), choices), choices, True) if names else []


def _described_cells(column: Column, choices: Choices, kept: Mask | None) -> Cells:
    plan, values = _fit_column(column, _values(column), "median", None)
    if plan.categories:
        return assembly.category_cells(column.cells, plan, values, kept)
    period = None if plan.type == "date" else period_of(plan, choices.options(plan.name), values, automatic=True)
    return Cells(plan, values if kept is None else values[kept], period=period)


def _best_id(candidates: list[Column], choices: Choices) -> str | None:
    """The column that best tells rows apart. Of equals, one that is called an id, and row numbers last."""
    if len(candidates) < 2:
        return candidates[0].name if candidates else None

    def merit(column: Column) -> tuple[bool, ...]:
        unique, given = column.cells.n_unique() >= 0.9 * len(column.cells), choices.options(column.name).role == "id"
        return given, unique, bool(id_label(column.name)), not named_like_index(column.name)

    return max(candidates, key=merit).name
