"""`softedge cluster`: a file goes through the operations that the service would run on an upload."""

import shlex
from pathlib import Path
from typing import Any

import orjson

from softedge_engine.progress import stage, watching
from softedge_service.cli import files
from softedge_service.cli.summary import summarise
from softedge_service.errors import InvalidInput
from softedge_service.operations import BY_PATH, views
from softedge_service.operations.plots import leaf_ids
from softedge_service.progress_bar import progress_bar
from softedge_service.schemas.base import validate
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.rows import RowsRequest
from softedge_service.schemas.trees import TreeReply
from softedge_service.settings import Settings
from softedge_service.storage.workspace import Workspace
from softedge_service.web.pages import HTML
from softedge_service.web.report import NOT_REPEATED

_PICTURE_TYPES = {".png": "image/png", ".svg": "image/svg+xml"}
_LESS_MEMORY = ", or a method whose memory grows only with the rows: kmeans, dbkifcm, or ward linkage"


def algorithm_and_file(words: list[str]) -> tuple[str, Path]:
    *named, file = words
    if len(named) > 1:
        raise InvalidInput("Give one file, with an algorithm before it if you like. Put a name with spaces in quotes.")
    if not named and f"/cluster/{file}" in BY_PATH and not Path(file).is_file():
        raise InvalidInput(f"Name the file to cluster: softedge cluster {file} FILE.")
    return named[0] if named else "auto", Path(file)


def cluster_file(
    algorithm: str, file: Path, fields: dict[str, Any], output: Path | None, plot: Path | None, report: Path | None
) -> None:
    if (operation := BY_PATH.get(f"/cluster/{algorithm}")) is None:
        names = ", ".join(path.removeprefix("/cluster/") for path in BY_PATH if path.startswith("/cluster/"))
        raise InvalidInput(f"There is no algorithm {algorithm}. Choose one of {names}.")
    result_type = files.result_type(output, file)
    picture_type = plot and files.media_type(plot, _PICTURE_TYPES, file)
    if report:
        files.media_type(report, {".html": HTML}, file)
    command = _command(algorithm, file, fields)
    fields = (source := files.Source(file, fields)).fields
    if "height" not in fields:
        fields.setdefault("k", "auto")
    request = validate(operation.request, fields)
    workspace = Workspace(Settings())
    with progress_bar() as show, watching(show):
        source.read_into(workspace)
        needed = operation.replying(request, workspace, HTML if report else result_type).memory(request, workspace)
        files.require_memory(needed, _LESS_MEMORY)
        with stage("clustering", 0.1, 0.9):
            result = operation.run(views.for_report(request) if report and not output else request, workspace)
        if output:
            files.write(output, operation.replying(request, workspace, result_type).writers[result_type](result))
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
    summarise(result, [path for path in (output, plot, report) if path])


def _command(algorithm: str, file: Path, fields: dict[str, Any]) -> str:
    """What repeats the fit. A report is sent on, so it names none of the user's folders."""
    words = ["softedge", "cluster", algorithm, file.name]
    for name, value in fields.items():
        if name not in NOT_REPEATED:
            is_word = isinstance(value, str) and files.field_value(value) == value
            text = value if is_word else orjson.dumps(value).decode()
            words += ["--set", f"{name}={text}"]
    return shlex.join([*words, "--report", "report.html"])


def _picture(result: FitReply | TreeReply, fields: dict[str, Any], workspace: Workspace, media_type: str) -> bytes:
    drawn: dict[str, Any]
    if isinstance(result, TreeReply) and result.linkage_matrix is not None:
        operation = BY_PATH["/plot/dendrogram"]
        drawn = {"linkage_matrix": result.linkage_matrix, "ids": leaf_ids(result)}
        drawn |= {"height": fields["height"]} if "height" in fields else {"k": result.k}
    else:
        operation = BY_PATH["/plot/clusters"]
        drawn = {name: fields[name] for name in RowsRequest.model_fields if name in fields}
        drawn |= {"labels": result.labels, "centers": result.centers}
        drawn["metric"] = result.parameters["metric"]
        drawn["memberships"] = result.memberships if isinstance(result, FitReply) else None
    return operation.answer(validate(operation.request, drawn), workspace, media_type)
