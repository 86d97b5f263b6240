"""How many bytes each operation may take, from its request alone. The estimates err on the high side."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import softedge_engine as engine
from softedge_engine.specs import GRIDS, PER_ROW, wanted_outputs
from softedge_service.capacity import SMALL_WORK, memory_budget
from softedge_service.errors import TooLarge
from softedge_service.operations.assignments import Wanted
from softedge_service.schemas.clusterings import PredictRequest
from softedge_service.schemas.drift import DriftRequest
from softedge_service.schemas.fits import ChoosingRequest, FitRequest
from softedge_service.schemas.plots import PlotRequest
from softedge_service.schemas.rows import ENGINE_METRIC, RowsRequest, SourceRequest
from softedge_service.schemas.scores import (
    AccuracyRequest,
    LabelledRequest,
    SilhouetteRequest,
    SpaceRequest,
    ValidityRequest,
)
from softedge_service.schemas.selection import CompareRequest, ElbowRequest
from softedge_service.schemas.trees import AgglomerativeRequest, CutRequest, DivisiveRequest
from softedge_service.settings import MB
from softedge_service.storage.workspace import Workspace
from softedge_service.tables.encoding import MAX_CATEGORIES

# A number in a reply: in its array, then as text in a buffer that doubles as it grows.
_WRITTEN = 56
# The same as a Python object, as it is when rows are dropped or a model is read.
_BOXED = 56
_RECORD_CELL = 200  # A cell of a record or a profile, with its key and its entry in a dictionary.
# A value again after logarithms and the like, with the marks of filled cells.
_TRANSFORMED = 10
_ROW = 160
"""Bytes of working arrays for each row, erring high."""
_REMOTE_ROW = 64
"""The same when the rows are on Dask workers, and only results gather here."""
# More than small work, since waiting for the cluster would hold up the server's few threads.
_IN_TRANSIT = 2 * SMALL_WORK
_SAMPLE_ROWS = 16_384  # Sweeps and comparisons score a sample of the rows. This errs high.
_GLANCE_ROWS = 100
"""Records looked at to guess a table's width."""
# Counting on the highest k that "auto" can choose would refuse memberships for nearly every large input.
_USUAL_CHOICE = 40
# Each of the three buffers through which a silhouette passes rows.
_PASSING = 24 * MB
_SCALE_CHECK_ROWS = 512  # No fewer than the warning about uneven scales looks at.


class Shape(NamedTuple):
    rows: int
    features: int
    held: int
    """The bytes of the rows themselves, and of making features of them."""
    table: bool
    cell: int = 8
    """The bytes of one value of a feature."""
    remote: bool = False
    """Whether the rows are on the Dask workers."""

    @classmethod
    def of(cls, request: SourceRequest, workspace: Workspace) -> "Shape":
        data = request.data
        if data is None:
            found = workspace.datasets.describe(request.dataset or "")
            cell = min(found.memory_bytes // max(found.rows * found.features, 1), 8)
            shape = cls(found.rows, found.features, found.memory_bytes, found.kind == "table", cell)
        elif isinstance(data, list):
            width = max(map(len, data))
            glance = data[:: len(data) // _GLANCE_ROWS + 1]
            texts = {name for record in glance for name, cell in record.items() if type(cell) is str}
            features = width + (min(MAX_CATEGORIES, len(data)) - 1) * len(texts)
            shape = cls(len(data), features, len(data) * (_RECORD_CELL * width + 8 * features), True)
        else:
            shape = cls(len(data), data.shape[1], data.nbytes, False)
        copies = 1 if shape.table or request.missing in (None, "reject") else 2
        robust = isinstance(request, RowsRequest) and request.scale == "robust"
        quartiles = 24 * min(shape.rows * shape.features, engine.QUANTILE_VALUES) if robust else 0
        asked = getattr(request, "scale", None) == "auto" or getattr(request, "metric", None) in ENGINE_METRIC
        transformed = _TRANSFORMED * shape.rows * shape.features if shape.table or asked else 0
        if not workspace.placement.is_remote(shape.rows):
            return shape._replace(held=copies * shape.held + transformed + _ROW * shape.rows + quartiles)
        inline = (0 if data is None else copies * shape.held) + (0 if shape.table and data is None else transformed)
        per_row = _ROW if shape.table else _REMOTE_ROW
        return shape._replace(held=inline + per_row * shape.rows + quartiles + _IN_TRANSIT, remote=True)

    @property
    def copy(self) -> int:
        """The bytes of one more copy of the rows in this process."""
        return 0 if self.remote else self.cell * self.rows * self.features


def _fitting(shape: Shape, k: int, name: str) -> int:
    """With the algorithm's default options."""
    algorithm = engine.registered()[name if name in engine.registered() else "kmeans"]
    return algorithm.memory(engine.Workload(shape.rows, shape.features, k, shape.copy), algorithm.options())


def _outputs(
    request: FitRequest | PredictRequest, offered: Collection[str], shape: Shape, k: int, workspace: Workspace
) -> int:
    wanted = Wanted.of(request.outputs, workspace.settings, offered, profiles=shape.table)
    names = wanted_outputs(wanted.of_engine, offered, shape.rows * k)[0] - {"center_distance"}
    values = shape.rows * sum(k if name in GRIDS else 1 for name in names)
    described = 3 * (k + 2) * shape.features * _RECORD_CELL * wanted.profiles
    return values * (_WRITTEN + _BOXED * (request.missing == "drop")) + described


def _highest_k(k: object, k_range: Sequence[int] | None, shape: Shape) -> int:
    return min(shape.rows, k if isinstance(k, int) else k_range[1] if k_range else engine.highest_default_k(shape.rows))


def _pairs(rows: int) -> int:
    """The partial sums of a silhouette, which are merged a bounded number at a time."""
    return min(1000 * rows, 160 * MB)


def _scoring(shape: Shape) -> int:
    sample = min(shape.rows, _SAMPLE_ROWS)
    return _ROW * shape.rows + _pairs(sample) + 16 * sample * shape.features


def _choosing(request: ChoosingRequest, shape: Shape, k: int) -> int:
    """The search for k comes before the refits for `stability`, which take no more."""
    searches = request.k == "auto" or request.stability
    return engine.search_memory(shape.rows, shape.features, k) if searches else 0


def of_fit(algorithm: "engine.Algorithm", request: FitRequest, workspace: Workspace) -> int:
    shape = Shape.of(request, workspace)
    k = _highest_k(request.k, request.k_range, shape)
    work = engine.Workload(shape.rows, shape.features, k, shape.copy, saved=request.save_as is not None)
    total = shape.held + algorithm.memory(work, request) + _choosing(request, shape, k) + _WRITTEN * k * shape.features
    total += engine.baseline_memory(shape.rows, shape.features) * work.saved
    columns = k if isinstance(request.k, int) or request.k_range else min(k, _USUAL_CHOICE)
    total += _outputs(request, algorithm.outputs, shape, columns, workspace)
    return total + _stored(request.match_model, workspace)


def _stored(name: str | None, workspace: Workspace) -> int:
    """What reading a model takes. Nothing, if it is in memory already."""
    if name is None or workspace.models.cached(name):
        return 0
    return 8 * workspace.models.describe(name).stored_bytes


def of_prediction(request: PredictRequest, workspace: Workspace) -> int:
    shape = Shape.of(request, workspace)
    model, reading = workspace.models.cached(request.name), _stored(request.name, workspace)
    k = len(model.centers) if model else workspace.models.describe(request.name).k
    if 8 * shape.rows * k <= SMALL_WORK and not model:  # So little is not worth reading the model for.
        return shape.held + reading + _outputs(request, PER_ROW, shape, k, workspace)
    fitted = (model or workspace.models.load(request.name)).for_engine
    return shape.held + reading + fitted.memory(shape.rows) + _outputs(request, fitted.outputs, shape, k, workspace)


def of_drift(request: DriftRequest, workspace: Workspace) -> int:
    shape, reading = Shape.of(request, workspace), _stored(request.name, workspace)
    model = workspace.models.load(request.name)
    return shape.held + reading + model.for_engine.memory(shape.rows) + engine.baseline_memory(shape.rows, model.width)


def _tree(shape: Shape, algorithm: str, choice: Any, metric: Any, workspace: Workspace) -> int:
    """`choice` is the linkage or the method. A tree that can never fit is refused here, which can name another."""
    if algorithm == "agglomerative":
        needed = engine.agglomerative_memory(shape.rows, shape.features, choice, metric)
        other = "`ward` or `single` linkage with the Euclidean metric"
    else:
        needed = engine.divisive_memory(shape.rows, shape.features, choice or "diana", metric)
        other = '/cluster/divisive with `method: "bisecting"`'
    quadratic = needed > max(4 * shape.rows * (shape.rows - 1), SMALL_WORK)
    if quadratic and needed > (budget := memory_budget(workspace.settings)):
        raise TooLarge(
            f"This tree holds the distances between all {shape.rows:,} rows, which takes about {needed // MB:,} MB. "
            f"The limit for one request is {budget // MB:,} MB (SOFTEDGE_MEMORY_LIMIT). "
            f"Use {other}, whose memory grows only with the rows."
        )
    return _ROW * shape.rows if shape.remote else needed


def of_tree(request: AgglomerativeRequest | DivisiveRequest, workspace: Workspace) -> int:
    shape = Shape.of(request, workspace)
    if isinstance(request, AgglomerativeRequest):
        growing = _tree(shape, "agglomerative", request.linkage, request.metric, workspace)
    else:
        growing = _tree(shape, "divisive", request.method, request.metric, workspace)
        growing += _fitting(shape, 2, "kmeans") * (request.method == "bisecting")
    k = _highest_k(request.k, request.k_range, shape) if request.height is None else shape.rows
    described = k * shape.features * (_WRITTEN + _RECORD_CELL * shape.table)
    return shape.held + growing + _choosing(request, shape, k) + 5 * _WRITTEN * shape.rows + described


def of_cut(request: CutRequest, _: Workspace) -> int:
    return (2 * _ROW + _WRITTEN) * (len(request.linkage_matrix) + 1)


def of_score(request: LabelledRequest, workspace: Workspace) -> int:
    shape = Shape.of(request, workspace)
    model = request.model and workspace.models.cached(request.model)
    metric = model.metric if model else request.metric
    # A cosine silhouette needs only each cluster's sum.
    silhouette = isinstance(request, SilhouetteRequest) and metric not in ("cosine", "precomputed")
    pairwise = silhouette or isinstance(request, ValidityRequest)
    total = shape.held + shape.rows * (_WRITTEN + 2 * _BOXED)
    total += 16 * shape.features * min(shape.rows, _SCALE_CHECK_ROWS)
    total += (shape.copy + 3 * min(shape.copy, _PASSING) + _pairs(shape.rows)) * pairwise
    total += _stored(request.model, workspace)
    if (memberships := getattr(request, "memberships", None)) is not None:
        return total + 4 * int(memberships.nbytes)
    if isinstance(request, ValidityRequest) and request.labels is None and request.model is not None:
        return total + 32 * shape.rows * workspace.models.describe(request.model).k
    return total


def of_accuracy(request: AccuracyRequest, workspace: Workspace) -> int:
    sent = 0 if request.labels is None else len(request.labels)
    if request.dataset is None:
        return 4 * _ROW * sent
    table = workspace.datasets.describe(request.dataset)
    return table.memory_bytes + 4 * _ROW * max(table.rows, sent)


def _many_fits(request: SpaceRequest, algorithms: Sequence[str], shape: Shape, k: int, workspace: Workspace) -> int:
    growing = 0
    for name in {"agglomerative", "divisive"}.intersection(algorithms):
        metric = request.metric or (workspace.models.load(request.model).metric if request.model else "euclidean")
        growing = max(growing, _tree(shape, name, None, metric, workspace))
    fitting = max(_fitting(shape, k, name) for name in algorithms) + 32 * min(shape.rows, _SAMPLE_ROWS) * shape.features
    return shape.held + max(growing, fitting) + _scoring(shape) + _stored(request.model, workspace)


def of_sweep(request: ElbowRequest, workspace: Workspace) -> int:
    shape = Shape.of(request, workspace)
    k = _highest_k(None, request.k_range, shape)
    searching = engine.search_memory(shape.rows, shape.features, k)
    return _many_fits(request, [request.algorithm], shape, k, workspace) + searching


def of_comparison(request: CompareRequest, workspace: Workspace) -> int:
    shape, algorithms = Shape.of(request, workspace), request.algorithms or list(engine.CENTER_FITS)
    return _many_fits(request, algorithms, shape, min(request.k, shape.rows), workspace)


def of_plot(estimate: Callable[[Any, Workspace], int], request: PlotRequest, workspace: Workspace) -> int:
    width, height = request.size
    # Drawing rows takes copies of them, where a sweep's curve takes nothing.
    copies = 1 if isinstance(request, ElbowRequest) else 1.5
    return int(copies * estimate(request, workspace)) + 32 * width * height
