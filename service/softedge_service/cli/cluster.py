"""The one-shot job: a file goes through the operations that the service would run on an upload."""

import shlex
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
from rich.console import Console

from softedge_engine.progress import stage, watching
from softedge_service import tables
from softedge_service.capacity import machine_limit
from softedge_service.cli.summary import summarise
from softedge_service.errors import InvalidInput, TooLarge
from softedge_service.operations import OPERATIONS, views
from softedge_service.operations.operation import CSV, JSON
from softedge_service.progress_bar import progress_bar
from softedge_service.schemas.base import validate
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.stored import DatasetInfo
from softedge_service.schemas.trees import TreeReply
from softedge_service.settings import GB, Settings
from softedge_service.storage.datasets import Datasets
from softedge_service.storage.workspace import Workspace
from softedge_service.web.pages import HTML
from softedge_service.web.report import NOT_REPEATED

_STANDARD_OUTPUT = Path("-")
_RESULT_TYPES = {".csv": CSV, ".json": JSON}
_PICTURE_TYPES = {".png": "image/png", ".svg": "image/svg+xml"}
_ROW_FIELDS = ("dataset", "columns", "id_column", "truth_column", "missing", "scale")
_OPERATIONS = {operation.path: operation for operation in OPERATIONS}


class _OneFile(Datasets):
    """Serves a file from where it lies, under any name, and stores nothing."""

    def __init__(self, path: Path, options: tables.ReadOptions, settings: Settings) -> None:
        most = settings.max_decompressed_bytes
        self._rows = tables.read_file(path, tables.format_of(path.name), max_bytes=most, options=options)

    def load(self, name: str) -> tables.Source:
        return self._rows

    def describe(self, name: str) -> DatasetInfo:
        return DatasetInfo.model_validate({"name": name, **dict(self._description)})

    @cached_property
    def _description(self) -> tables.Description:
        return tables.describe(self._rows)


def field_value(text: str) -> Any:
    """JSON, or else a word that needs no quotes."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


def named_fields(assignments: list[str]) -> dict[str, Any]:
    if not all("=" in assignment for assignment in assignments):
        raise InvalidInput("--set takes FIELD=VALUE, such as --set fuzzifier=1.5.")
    return {name: field_value(text) for name, text in (assignment.split("=", 1) for assignment in assignments)}


def algorithm_and_file(words: list[str]) -> tuple[str, Path]:
    *named, file = words
    if len(named) > 1:
        raise InvalidInput("Give one file, with an algorithm before it if you like. Put a name with spaces in quotes.")
    if not named and f"/cluster/{file}" in _OPERATIONS and not Path(file).is_file():
        raise InvalidInput(f"Name the file to cluster: softedge cluster {file} FILE.")
    return named[0] if named else "auto", Path(file)


def cluster_file(
    algorithm: str, file: Path, fields: dict[str, Any], output: Path | None, plot: Path | None, report: Path | None
) -> None:
    if (operation := _OPERATIONS.get(f"/cluster/{algorithm}")) is None:
        names = ", ".join(path.removeprefix("/cluster/") for path in _OPERATIONS if path.startswith("/cluster/"))
        raise InvalidInput(f"There is no algorithm {algorithm}. Choose one of {names}.")
    result_type = CSV if output is None or output == _STANDARD_OUTPUT else _media_type(output, _RESULT_TYPES, file)
    picture_type = plot and _media_type(plot, _PICTURE_TYPES, file)
    if report:
        _media_type(report, {".html": HTML}, file)
    command = _command(algorithm, file, fields)
    built_in = str(file) in tables.BUILT_IN
    if not built_in:
        file.stat()  # A missing file is the cause, whatever its extension.
    fields = fields | {"dataset": str(file) if built_in else "file"}
    reading = {name: fields.pop(name) for name in tables.ReadOptions.model_fields if name in fields}
    options = validate(tables.ReadOptions, reading)
    if "height" not in fields:
        fields.setdefault("k", "auto")
    request = validate(operation.request, fields)
    workspace = Workspace(Settings())
    with progress_bar() as show, watching(show):
        if not built_in:
            with stage("reading the file", 0, 0.1):
                workspace.datasets = _OneFile(file, options, workspace.settings)
        _require_memory(operation.replying(request, workspace, HTML if report else JSON).memory(request, workspace))
        with stage("clustering", 0.1, 0.9):
            result = operation.run(views.for_report(request) if report and not output else request, workspace)
        if output is not None and output != _STANDARD_OUTPUT:
            output.write_bytes(operation.writers[result_type](result))
        if report:
            with stage("writing the report", 0.9, 1):
                shown = result
                # What `-o` holds stays as it was asked for, which may be too little for a report.
                if output and (request.outputs is not None or result.profiles is None):
                    shown = operation.run(views.for_report(request).model_copy(update={"save_as": None}), workspace)
                report.write_bytes(views.report(request, shown, workspace, command, source=file.name))
        if plot and picture_type:
            with stage("drawing", 0.9, 1):
                plot.write_bytes(_picture(result, fields, workspace, picture_type))
    workspace.close()
    if output == _STANDARD_OUTPUT:
        sys.stdout.buffer.write(operation.writers[CSV](result))
    summarise(
        result,
        Console(stderr=output == _STANDARD_OUTPUT),
        [path for path in (output, plot, report) if path and path != _STANDARD_OUTPUT],
    )


def _command(algorithm: str, file: Path, fields: dict[str, Any]) -> str:
    """What repeats the fit. A report is sent on, so it names none of the user's folders."""
    words = ["softedge", "cluster", algorithm, file.name]
    for name, value in fields.items():
        if name not in NOT_REPEATED:
            text = value if isinstance(value, str) and field_value(value) == value else orjson.dumps(value).decode()
            words += ["--set", f"{name}={text}"]
    return shlex.join([*words, "--report", "report.html"])


def _media_type(target: Path, types: dict[str, str], file: Path) -> str:
    """What to write at `target`. It is checked before the work, so that a slip costs no time and no data."""
    if target.exists() and file.exists() and target.samefile(file):
        raise InvalidInput(f"{target} is the input, which is never overwritten. Choose another name.")
    if target.suffix.lower() not in types:
        raise InvalidInput(f"The name {target} should end in {' or '.join(types)}.")
    if target.is_dir() or not target.parent.is_dir():
        raise InvalidInput(f"{target} should be a file in a folder that exists.")
    return types[target.suffix.lower()]


def _require_memory(needed: int) -> None:
    if needed > (limit := machine_limit()):
        raise TooLarge(
            f"This needs about {needed / GB:.1f} GB of memory, and there are {limit / GB:.1f} GB. Use fewer rows, "
            "or a method whose memory grows only with the rows: kmeans, dbkifcm, or ward linkage."
        )


def _picture(result: FitReply | TreeReply, fields: dict[str, Any], workspace: Workspace, media_type: str) -> bytes:
    drawn: dict[str, Any]
    if isinstance(result, TreeReply) and result.linkage_matrix is not None:
        operation = _OPERATIONS["/plot/dendrogram"]
        drawn = {"linkage_matrix": result.linkage_matrix}
        drawn |= {"height": fields["height"]} if "height" in fields else {"k": result.k}
        # With dropped rows, the leaves are no longer the rows.
        if result.ids is not None and len(result.ids) == len(result.linkage_matrix) + 1:
            drawn["ids"] = result.ids
    else:
        operation = _OPERATIONS["/plot/clusters"]
        drawn = {name: fields[name] for name in _ROW_FIELDS if name in fields}
        drawn |= {"labels": result.labels, "centers": result.centers}
        drawn["metric"] = "cosine" if result.parameters["metric"] == "cosine" else "euclidean"
        drawn["memberships"] = result.memberships if isinstance(result, FitReply) else None
    return operation.answer(validate(operation.request, drawn), workspace, media_type)
