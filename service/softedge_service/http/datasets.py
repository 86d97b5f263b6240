"""Uploading, describing and deleting datasets."""

from functools import partial
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Request, Response

from softedge_service import tables
from softedge_service.capacity import memory_budget
from softedge_service.execution.workers import Reserve
from softedge_service.http.bodies import received_file, run_for
from softedge_service.http.conditions import NOT_MODIFIED, Conditional, not_modified, tag
from softedge_service.http.context import Context, Service
from softedge_service.http.forms import FORM, read_form, require_form
from softedge_service.schemas.base import Name, validate
from softedge_service.schemas.stored import DatasetInfo, DatasetList, checked_name
from softedge_service.storage.conditions import Condition
from softedge_service.storage.datasets import require_writable
from softedge_service.storage.workspace import Workspace

router = APIRouter(prefix="/datasets", tags=["datasets"])

DatasetName = Annotated[Name, fastapi.Path(description="The dataset's name, such as `customers.csv`.")]

_FILE = {"type": "string", "format": "binary"}
_FILE_BODY = {"application/octet-stream": {"schema": _FILE}, "text/csv": {"schema": _FILE}}
_FORM_FIELDS = {
    "file": _FILE | {"description": "CSV, a workbook, Parquet, Feather, JSON or .npy, packed or not."},
    "name": {"type": "string", "default": "", "description": "The dataset's name. Default: the file's."},
    # Swagger UI would send 0 for a number left alone, so the fields are text.
    **{
        name: {"type": "string", "default": "", "description": field["description"]}
        for name, field in tables.ReadOptions.model_json_schema()["properties"].items()
    },
}
_FORM_BODY = {FORM: {"schema": {"type": "object", "required": ["file"], "properties": _FORM_FIELDS}}}
_STORED: dict[int | str, dict[str, Any]] = {
    200: {"description": "Stored, in place of the earlier version."},
    201: {"description": "Stored under a new name.", "model": DatasetInfo},
}


@router.get("", summary="List datasets", response_model_exclude_none=True)
def list_datasets(context: Context) -> DatasetList:
    """Those that are stored, and those that are built in."""
    return DatasetList(datasets=context.workspace.datasets.describe_all())


@router.post(
    "",
    summary="Upload a dataset from a form",
    response_model_exclude_none=True,
    responses=_STORED,
    openapi_extra={"requestBody": {"required": True, "content": _FORM_BODY}},
)
async def post_dataset(condition: Conditional, request: Request, response: Response, context: Context) -> DatasetInfo:
    """Choose a file, and then name it as `dataset` in any request. It replaces a dataset of the same name."""
    require_form(request.headers)
    with context.scratch.file() as path:
        async with received_file(request, context) as body:
            form = await read_form(request.headers, body, path)
        name = checked_name(form.fields.pop("name", form.file_name))
        file_format = tables.format_of(form.file_name or name, form.content_type)
        upload = tables.File(path, file_format, validate(tables.ReadOptions, form.fields))
        return await _stored(request, response, context, name, upload, condition)


@router.put(
    "/{name}",
    summary="Upload a dataset",
    response_model_exclude_none=True,
    responses=_STORED,
    openapi_extra={"requestBody": {"required": True, "content": _FILE_BODY}},
)
async def put_dataset(
    name: DatasetName,
    options: Annotated[tables.ReadOptions, fastapi.Query()],
    condition: Conditional,
    request: Request,
    response: Response,
    context: Context,
) -> DatasetInfo:
    """The body is the file. Its format comes from the name's extension, or else from `Content-Type`.

    CSV, workbooks, Parquet, Feather and JSON are tables, and `.npy` is a matrix. Any may be packed as .gz or .zip.
    The query says how to read a file where the automatic reading is wrong. The file replaces an earlier
    version all at once, and a fit that is running keeps the version it started with.
    """
    require_writable(name)
    file_format = tables.format_of(name, request.headers.get("content-type"))
    async with received_file(request, context) as path:
        return await _stored(request, response, context, name, tables.File(path, file_format, options), condition)


@router.get(
    "/{name}",
    summary="Describe a dataset",
    response_model=DatasetInfo,
    responses=NOT_MODIFIED,
    response_model_exclude_none=True,
)
def get_dataset(
    name: Annotated[Name, fastapi.Path(description="The dataset's name.", examples=["iris"])],
    condition: Conditional,
    response: Response,
    context: Context,
) -> DatasetInfo | Response:
    """Its size and its columns, each with the role it gets by default, and why."""
    info = (datasets := context.workspace.datasets).describe(name)
    tag(response, info.etag)
    return not_modified(condition, datasets.blobs.subject(name), info.etag) or info


@router.delete("/{name}", summary="Delete a dataset", status_code=204)
def delete_dataset(name: DatasetName, condition: Conditional, context: Context) -> None:
    """A fit that is running on it finishes."""
    context.workspace.datasets.delete(name, condition)


async def _stored(
    request: Request, response: Response, service: Service, name: str, upload: tables.File, condition: Condition
) -> DatasetInfo:
    info, created = await run_for(request, service, partial(_store, name, upload, condition), memory=None)
    tag(response, info.etag)
    response.status_code = 201 if created else 200
    return info


def _store(
    name: str, upload: tables.File, condition: Condition, workspace: Workspace, reserve: Reserve
) -> tuple[DatasetInfo, bool]:
    memory = memory_budget(workspace.settings)

    def check_unpacked(size: int, file_format: tables.Format) -> None:
        """Stop a file that swells, as soon as it is clear that it cannot be read."""
        tables.check_size(size, workspace.settings.max_decompressed_bytes)
        if (least := tables.least_memory(size, file_format)) > memory:
            reserve(least)

    with tables.unpacked(upload, check_unpacked, upload.path.parent) as (path, file_format, options):
        reserve(tables.reading_memory(path, file_format, memory))
        return workspace.datasets.save(name, path, file_format, condition, options=options)
