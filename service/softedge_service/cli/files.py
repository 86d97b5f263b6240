"""The files that a command reads and writes, in place of the service's uploads and replies."""

import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

import softedge_engine as engine
from softedge_engine.progress import stage
from softedge_service import tables
from softedge_service.capacity import machine_limit
from softedge_service.errors import InvalidInput, TooLarge
from softedge_service.operations.operation import CSV, JSON
from softedge_service.schemas.base import validate
from softedge_service.schemas.stored import DatasetInfo
from softedge_service.settings import GB, Settings
from softedge_service.storage.datasets import Datasets
from softedge_service.storage.workspace import Workspace

STANDARD_OUTPUT = Path("-")
_RESULT_TYPES = {".csv": CSV, ".json": JSON}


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


class Source:
    """A command's file, or built-in dataset. `fields` are those of the request, without the options for reading."""

    def __init__(self, file: Path, fields: dict[str, Any]) -> None:
        self._file = None if str(file) in tables.BUILT_IN else file
        if self._file:
            file.stat()  # A missing file is the cause, whatever its extension.
        self.fields = fields | {"dataset": "file" if self._file else str(file)}
        reading = {name: self.fields.pop(name) for name in tables.ReadOptions.model_fields if name in fields}
        self._options = validate(tables.ReadOptions, reading)

    def read_into(self, workspace: Workspace) -> None:
        if self._file:
            with stage("reading the file", 0, 0.1):
                workspace.datasets = _OneFile(self._file, self._options, workspace.settings)


def field_value(text: str) -> Any:
    """JSON, or else a word that needs no quotes."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


def request_fields(options: dict[str, Any], assignments: list[str] | None) -> dict[str, Any]:
    """The options that were given, and those of `--set`."""
    pairs = [assignment.split("=", 1) for assignment in assignments or ()]
    if any(len(pair) == 1 for pair in pairs):
        raise InvalidInput("--set takes FIELD=VALUE, such as --set fuzzifier=1.5.")
    given = {name: value for name, value in options.items() if value not in (None, [])}
    return given | {name: field_value(text) for name, text in pairs}


def result_type(output: Path | None, *inputs: Path) -> str:
    return CSV if output is None or output == STANDARD_OUTPUT else media_type(output, _RESULT_TYPES, *inputs)


def media_type(target: Path, types: dict[str, str], *inputs: Path) -> str:
    """What to write at `target`. It is checked before the work, so that a slip costs no time and no data."""
    if target.exists() and any(file.exists() and target.samefile(file) for file in inputs):
        raise InvalidInput(f"{target} is the input, which is never overwritten. Choose another name.")
    if target.suffix.lower() not in types:
        raise InvalidInput(f"The name {target} should end in {' or '.join(types)}.")
    if target.is_dir() or not target.parent.is_dir():
        raise InvalidInput(f"{target} should be a file in a folder that exists.")
    return types[target.suffix.lower()]


def write(output: Path, content: bytes) -> None:
    if output == STANDARD_OUTPUT and sys.stdout.isatty():
        print(*map(engine.printable, content.decode().splitlines()), sep="\n")
    elif output == STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
    else:
        output.write_bytes(content)


def require_memory(needed: int, advice: str = "") -> None:
    if needed > (limit := machine_limit()):
        sizes = f"about {needed / GB:.1f} GB of memory, and there are {limit / GB:.1f} GB"
        raise TooLarge(f"This needs {sizes}. Use fewer rows{advice}.")
