"""Checked rows together with their scaled space: what every algorithm starts from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial, wraps
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Flags, Floats, Integers, frozen
from softedge_engine.data import checks
from softedge_engine.data.logarithms import Logarithms, long_tailed, tail_sample_size
from softedge_engine.data.robust import dominant_column
from softedge_engine.data.sampling import Sample, draw, glance, take
from softedge_engine.data.scaling import Frame, Scale, Scaling, Space
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.parallel.blocks import Arrays, Block, Blocks, LocalBlocks
from softedge_engine.simd.tiles import View, scaled_rows
from softedge_engine.specs.options import LARGEST_VALUE

Metric = Literal["euclidean", "cosine", "manhattan"]
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

_SCALES, _METRICS = get_args(Scale), get_args(Metric)
# Outside this range, float32 cannot hold the squares.
_SINGLE_RANGE = (1e-10, 1e15)


class SpaceOptions(TypedDict, total=False):
    """How rows become points. Every public function that takes rows takes these keywords."""

    scale: Scale
    """`auto` takes the logarithm of each long-tailed column, and then is `standard`."""
    metric: Metric
    weights: ArrayLike | None
    """One per row. A row of weight 0 takes no part, but still gets its results."""
    scaled_columns: Flags | None
    """The columns that `scale` applies to; by default all."""
    column_weights: Floats | None
    """A factor above 0 for each column, applied after the scaling."""
    filled: Flags | None
    """Which cells hold a stand-in for a missing value. Such a cell makes no outlier."""
    space: Space | None
    """A model's space, used as it is in place of a fitted one."""


@dataclass(frozen=True, eq=False)
class Points:
    """The rows are not copied: kernels scale them as they load them."""

    blocks: Blocks
    space: Space
    metric: Metric
    scaling: Scaling | None
    """None if the space was given."""

    @property
    def scale(self) -> Scale | None:
        return self.scaling.method if self.scaling else None

    @property
    def count(self) -> int:
        return self.blocks.count

    @property
    def features(self) -> int:
        return self.blocks.features

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.blocks.dtype

    @property
    def frame(self) -> Frame:
        return self.space.frame(self.dtype)

    @property
    def weighted_count(self) -> int:
        """How many rows have a weight above 0."""
        return sum(self.blocks.weighted_counts)

    @cached_property
    def glance(self) -> Floats:
        """A few scaled rows, enough to tell the data's spread."""
        return self.space.apply(glance(self.blocks))

    def map(self, task: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Run a kernel, or any function that takes a `View` first, on each block."""
        return self.blocks.map(_on_view, task, self.frame, *arguments)

    def take(self, positions: Integers) -> Floats:
        return self.space.apply(take(self.blocks, positions))

    def sample(self, size: int, seed: int = 0) -> Sample:
        """Up to `size` scaled rows of positive weight."""
        raw = draw(self.blocks, size, seed)
        return raw._replace(rows=self.space.apply(raw.rows))

    def to_array(self) -> Floats:
        return cast(Floats, self.blocks.stack(_on_view, _named_rows, self.frame)[0]["rows"])

    def with_own_memos(self) -> "Points":
        """The same rows, for tasks whose memos no other work may see."""
        return Points(self.blocks.derive(_with_empty_memo), self.space, self.metric, self.scaling)

    def without(self, left_out: Flags) -> "Points":
        """The same rows with these at weight 0, and the scaling fitted to the rest."""
        if not left_out.any():
            return self
        rest = replace(self, blocks=self.blocks.derive(_leave_out, self.blocks.split(left_out)))
        if not rest.weighted_count:
            raise InvalidInput("Every row is left out or has weight 0, so none remain.", "data")
        return replace(rest, space=self.scaling.fit(rest.blocks, self.space.cosine)) if self.scaling else rest


Rows: TypeAlias = ArrayLike | Blocks | Points


def prepare(rows: Rows, **options: Unpack[SpaceOptions]) -> Points:
    """Check the rows and fit their scaling, once for any number of fits and scores.

    Args:
        rows: Shaped (n, features), or (n,) for one feature. A data frame's column names are kept.
        **options: `scale` ("none", "standard", "auto" and others), `metric`, `weights` shaped (n,), and the rest of
            `SpaceOptions`.

    >>> points = prepare([[0, 100], [2, 300]], scale="standard")
    >>> points.to_array().tolist()
    [[-1.0, -1.0], [1.0, 1.0]]
    """
    if unknown := options.keys() - SpaceOptions.__annotations__.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}.")
    if isinstance(rows, Points):
        if options:
            raise InvalidInput(f"These rows are already prepared: give {min(options)} to prepare.", min(options))
        return rows
    space, scale = options.get("space"), options.get("scale", "none")
    metric = options.get("metric", "cosine" if space and space.cosine else "euclidean")
    checks.one_of(scale, "scale", _SCALES)
    checks.one_of(metric, "metric", _METRICS)
    blocks = _checked(blocks_of(rows, options.get("filled"), space))
    if (weights := options.get("weights")) is not None:
        blocks = blocks.derive(_weigh, blocks.split(checks.row_weights(weights, blocks.count)))
    if space is None:
        columns = options.get("scaled_columns")
        logarithms = _logarithms(blocks, columns) if scale == "auto" else None
        blocks = blocks.derive(_logged, logarithms) if logarithms else blocks
        weighing = options.get("column_weights")
        scaling = Scaling(scale, True if columns is None else columns, weighing, logarithms, _column_names(rows))
        points = Points(blocks, scaling.fit(blocks, metric == "cosine"), metric, scaling)
    else:
        points = Points(blocks, space, metric, None)
    if points.space.cosine:
        blocks.map(require_directions, points.space)
    return points


def blocks_of(rows: Rows, filled: Flags | None, space: Space | None) -> Blocks:
    """The rows as a `space` that is already fitted takes them: in its order of columns, and with its logarithms."""
    taken = rows.space.logarithms if isinstance(rows, Points) else None
    rows = rows.blocks if isinstance(rows, Points) else rows
    blocks = rows if isinstance(rows, Blocks) else LocalBlocks.of(checks.matrix(_in_order(rows, space), "data"))
    if space:
        if (width := len(space.offset)) != blocks.features:
            raise InvalidInput(f"The model has {width} features, but the rows have {blocks.features}.", "data")
        if taken is not space.logarithms:
            blocks = blocks.derive(_logged, space.logarithms, taken)
    if filled is None:
        return blocks
    if filled.shape != (blocks.count, blocks.features):
        raise InvalidInput("filled needs one flag for each cell.", "filled")
    return blocks.derive(_with_filled, blocks.split(filled))


def _column_names(rows: object) -> tuple[str, ...] | None:
    """Those of a pandas or Polars data frame, if they are distinct texts."""
    names = tuple(getattr(rows, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) and len(set(names)) == len(names) else None


def _in_order(rows: Any, space: Space | None) -> Any:
    names = _column_names(rows)
    if not (space and space.names and names) or names == space.names:
        return rows
    if absent := set(space.names).difference(names):
        message = f"The model was fitted on a column {min(absent)[:60]!r}, which this data frame lacks."
        raise InvalidInput(f"{message} To match columns by position, pass an array.", "data")
    return rows[list(space.names)]


def _logarithms(blocks: Blocks, scaled: Flags | None) -> Logarithms | None:
    sample = draw(blocks, tail_sample_size(blocks.features)).rows
    columns = [column for column in long_tailed(sample) if scaled is None or scaled[column]]
    return Logarithms.of(sample, columns) if columns else None


def _logged(block: Block, logarithms: Logarithms | None, taken: Logarithms | None = None) -> Block:
    rows = taken.restore(block.rows) if taken else block.rows
    return block._replace(rows=frozen(logarithms.apply(rows) if logarithms else rows), memo={})


def _with_empty_memo(block: Block) -> Block:
    return block._replace(memo={})


def _with_filled(block: Block, filled: Flags) -> Block:
    return block._replace(filled=filled, memo={})


def undivided(function: Function) -> Function:
    """For a public function that needs all its rows in one process: it goes to them, so they need not come here."""

    @wraps(function)
    def call(rows: Rows, *arguments: Any, **options: Any) -> Any:
        blocks = rows.blocks if isinstance(rows, Points) else rows
        work = partial(_undecorated, call, rows, *arguments, **options)
        return blocks.whole(work) if isinstance(blocks, Blocks) else work()

    return cast(Function, call)


def _undecorated(function: Any, /, *arguments: Any, **options: Any) -> Any:
    """Functions travel by name, and the name is the decorated one's."""
    return function.__wrapped__(*arguments, **options)


def uneven_scales(points: Points) -> tuple[Notice, ...]:
    """The warning, if it applies, that one unscaled column decides nearly everything."""
    if points.scale != "none" or points.space.cosine:
        return ()
    if (column := dominant_column(glance(points.blocks), points.space.spread)) < 0:
        return ()
    message = f"Column {column} holds nearly all the variance, so it decides the clusters."
    return (Notice("uneven_scales", f'{message} If the units differ, set scale to "standard".'),)


def weights_of(points: Points) -> Floats:
    """One for each row: 1 where none was given."""
    return np.concatenate(points.blocks.map(_weights))


def _weights(block: Block) -> Floats:
    return block.weights


def already_scaled(rows: Floats, weights: Floats | None = None) -> Points:
    """Rows that came from other points, such as a sample, as points of their own."""
    return Points(LocalBlocks.of(rows, weights), _plain_space(rows.shape[1]), "euclidean", None)


@lru_cache(maxsize=16)
def _plain_space(features: int) -> Space:
    return Space(np.zeros(features), np.ones(features), False)


def view_of(block: Block, frame: Frame) -> View:
    return View(block.rows, block.weights, *frame)


def _on_view(block: Block, task: Callable[..., Result], frame: Frame, *arguments: Any) -> Result:
    return task(view_of(block, frame), *arguments)


def _named_rows(view: View) -> tuple[Arrays, None]:
    return {"rows": scaled_rows(view)}, None


def _checked(blocks: Blocks) -> Blocks:
    largest = max(blocks.map(_magnitude))
    if 0 < largest < 1 / LARGEST_VALUE:
        raise InvalidInput(f"Every value is below {1 / LARGEST_VALUE:g} in size. Use a larger unit.", "data")
    if blocks.dtype == np.float32 and largest and not _SINGLE_RANGE[0] <= largest <= _SINGLE_RANGE[1]:
        return blocks.derive(in_precision, np.float64)
    return blocks


def _magnitude(block: Block) -> float:
    return checks.magnitude(block.rows, "data", block.start)


def in_precision(block: Block, dtype: Any) -> Block:
    largest = np.finfo(dtype).max if block.rows.itemsize > np.dtype(dtype).itemsize else np.inf
    return block._replace(rows=frozen(block.rows.clip(-largest, largest).astype(dtype)), memo={})


def _weigh(block: Block, weights: Floats) -> Block:
    return block._replace(weights=np.array(weights), memo={})


def _leave_out(block: Block, left_out: Flags) -> Block:
    return _weigh(block, np.where(left_out, 0.0, block.weights))


def require_directions(block: Block, space: Space) -> None:
    """No row may be at the origin, or so near it that its squared length underflows."""
    offset, factor, _ = space.frame(block.rows.dtype)
    reach = 2 * np.sqrt(np.finfo(offset.dtype).tiny) / factor.astype(np.float64)
    suspects = np.flatnonzero((np.abs(block.rows[:, 0] - offset[0]) <= reach[0]) & (block.weights > 0))
    for place in suspects[(np.abs(block.rows[suspects] - offset) <= reach).all(axis=1)]:
        row = block.start + int(place)
        message = "Row {row} is all zeros, so it has no direction for the cosine metric. Remove it."
        raise InvalidInput.at(message, "data", row)
