"""The calls on datasets and models."""

import io
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import orjson
from pydantic import BaseModel

from softedge_service.client.connection import Connection
from softedge_service.client.frames import as_parquet, column_options, dense, index_name, is_frame, records
from softedge_service.errors import InvalidInput
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.base import to_json
from softedge_service.schemas.stored import DatasetInfo, DatasetList, ModelInfo, ModelList, RevisionList, checked_name
from softedge_service.tables import MEDIA_TYPES, format_of, table_from_records

File = str | PathLike[str]
Data = Array | Iterable[Any]
ETag = str | int | None
"""A dataset's `etag`, or a model's `revision`."""

_CHUNK = 4 * 1024 * 1024
"""Large enough to send at full speed, with no copy of the whole file."""
_MEDIA_TYPE_OF = {file_format: media_type for media_type, file_format in reversed(MEDIA_TYPES.items())}


class StorageCalls(Connection):
    def upload(
        self,
        rows: File | Data,
        name: str | None = None,
        *,
        if_match: ETag = None,
        if_absent: bool = False,
        **options: Any,
    ) -> DatasetInfo:
        """Store a file, an array, a data frame or a list of records as a dataset. The default name is the file's.

        `header`, `skip_rows`, `sheet`, `encoding` and `decimal` say how to read a file, where the guess is wrong.
        """
        content: bytes | _FileBody | ArrayBody
        rows = dense(rows)
        if isinstance(rows, str | PathLike):
            file = Path(rows)
            name = name or file.name
            content, file_format = _FileBody(file), format_of(file.name if file.suffix else name)
        elif name is None:
            raise InvalidInput("Rows that are not in a file need a `name`.", "name")
        elif isinstance(rows, np.ndarray):
            content, file_format = ArrayBody(rows), "npy"
        elif is_frame(rows) and (index_name(rows) or column_options(rows)) and not name.lower().endswith(".json"):
            table = table_from_records(orjson.loads(json_body(records(rows, with_index=True))))
            content, file_format = as_parquet(rows, table), "parquet"
        else:
            content, file_format = json_body(rows), "json"
        media_type = _MEDIA_TYPE_OF[file_format]
        if format_of(name, media_type) != file_format:
            extension = file.suffix if isinstance(rows, str | PathLike) else f".{file_format}"
            raise InvalidInput(f"The rows travel as {file_format}. End `name` in {extension}, or in nothing.", "name")
        headers = {"Content-Type": media_type, "Content-Length": str(len(content))} | conditions(if_match, if_absent)
        query = {option: value for option, value in options.items() if value is not None}
        response = self._send("PUT", path_of("datasets", name), content=content, headers=headers, params=query)
        return DatasetInfo.model_validate_json(response.content)

    def datasets(self) -> list[DatasetInfo]:
        """Those that are stored, and then those that are built in."""
        return DatasetList.model_validate_json(self._send("GET", "/datasets").content).datasets

    def dataset(self, name: str) -> DatasetInfo:
        """A dataset's size, and its columns with their default roles."""
        return DatasetInfo.model_validate_json(self._send("GET", path_of("datasets", name)).content)

    def delete_dataset(self, name: str, *, if_match: ETag = None) -> None:
        """A fit that is running on it finishes."""
        self._send("DELETE", path_of("datasets", name), headers=conditions(if_match))

    def models(self) -> list[ModelInfo]:
        """The live revision of each."""
        return ModelList.model_validate_json(self._send("GET", "/models").content).models

    def export_model(self, name: str) -> bytes:
        """The model as JSON, to keep in a file or to pass to `import_model`."""
        return self._send("GET", path_of("models", name)).content

    def import_model(
        self, name: str, exported: bytes, *, live: bool = True, if_match: ETag = None, if_absent: bool = False
    ) -> ModelInfo:
        """Store what `export_model` gave, the client's or the engine's, as the next revision of `name`."""
        headers = {"Content-Type": "application/json"} | conditions(if_match, if_absent)
        response = self._send("PUT", path_of("models", name), content=exported, headers=headers, params={"live": live})
        return ModelInfo.model_validate_json(response.content)

    def revisions(self, name: str) -> list[ModelInfo]:
        """A model's revisions, newest first."""
        response = self._send("GET", f"{path_of('models', name)}/revisions")
        return RevisionList.model_validate_json(response.content).revisions

    def rollback(self, name: str, revision: int, *, if_match: ETag = None) -> ModelInfo:
        """Make a revision live, be it older or newer than the one that is."""
        path = f"{path_of('models', name)}/rollback"
        response = self._send("POST", path, json={"revision": revision}, headers=conditions(if_match))
        return ModelInfo.model_validate_json(response.content)

    def delete_model(self, name: str, *, if_match: ETag = None) -> None:
        """With all its revisions. `name@3` deletes that revision, unless it is live."""
        self._send("DELETE", path_of("models", name), headers=conditions(if_match))


def conditions(if_match: ETag = None, if_absent: bool = False) -> dict[str, str]:
    """The headers that let a call go on only for that version, or only if the name is free."""
    return ({} if if_match is None else {"If-Match": f'"{if_match}"'}) | ({"If-None-Match": "*"} if if_absent else {})


def path_of(collection: str, name: str) -> str:
    return f"/{collection}/{quote(checked_name(name), safe='')}"


def json_body(value: object) -> bytes:
    """NaN becomes null, a missing cell. So would infinity, which is therefore refused."""
    body = orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
    if b"null" in body and _holds_infinity(value):
        raise InvalidInput("The input holds infinity, which JSON cannot carry. Use NaN or None for a missing cell.")
    return body


def _plain(value: Any) -> object:
    """A data frame as records, a column as a list, and a cell such as a Decimal or a Timestamp as its text."""
    if isinstance(value, BaseModel) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf"):
        return orjson.Fragment(to_json(value))
    if is_frame(value):
        return records(value)
    return list(value) if hasattr(value, "__iter__") else str(value)


def _holds_infinity(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_infinity, value.values()))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype.kind == "f" and bool(np.isinf(value).any())
    if is_frame(value):
        return _holds_infinity(_plain(value))
    if isinstance(value, Iterable) and not isinstance(value, str):
        return any(map(_holds_infinity, value))
    return isinstance(value, float | np.floating) and abs(float(value)) == np.inf


class _FileBody:
    """Streams from the start each time it is sent, which a retry needs."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __len__(self) -> int:
        return self._path.stat().st_size

    def __iter__(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                yield chunk


class ArrayBody:
    """An array as a .npy file, made a few rows at a time."""

    def __init__(self, array: Array) -> None:
        if array.dtype.kind not in "biuf" or not array.size or not array.ndim:
            raise InvalidInput("An array must hold rows of numbers. Send text as records, or in a file.")
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(
            header, {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
        )
        self._header, self._array = header.getvalue(), array

    def __len__(self) -> int:
        return len(self._header) + self._array.nbytes

    def __iter__(self) -> Iterator[bytes]:
        yield self._header
        step = max(_CHUNK // self._array[0].nbytes, 1)
        for start in range(0, len(self._array), step):
            yield self._array[start : start + step].tobytes()
