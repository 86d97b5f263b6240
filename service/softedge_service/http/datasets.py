"""Uploading, describing and deleting datasets."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Request, Response

from softedge_service import tables
from softedge_service.execution.workers import Reserve
from softedge_service.http.bodies import received_file, run_for
from softedge_service.http.conditions import NOT_MODIFIED, Conditional, not_modified, tag
from softedge_service.http.context import Context, Service
from softedge_service.http.forms import FORM, boundary_of, extract_file
from softedge_service.schemas.base import Name
from softedge_service.schemas.stored import DatasetInfo, DatasetList, checked_name
from softedge_service.storage.conditions import Condition
from softedge_service.storage.datasets import require_writable
from softedge_service.storage.workspace import Workspace

router = APIRouter(prefix="/datasets", tags=["datasets"])

DatasetName = Annotated[Name, fastapi.Path(description="The dataset's name.", examples=["points.csv"])]

_FILE = {"type": "string", "format": "binary"}
_FILE_BODY = {
    "text/csv": {"schema": {"type": "string"}, "example": "x,y\n0,0\n0,1\n9,9\n9,8\n"},
    "application/octet-stream": {"schema": _FILE},
}
_FORM_FIELDS = {
    "file": _FILE | {"description": "CSV, TSV, xlsx, Parquet, JSON, JSON Lines or .npy."},
    "name": {"type": "string", "default": "", "description": "The dataset's name. Default: the file's."},
}
_FORM_BODY = {FORM: {"schema": {"type": "object", "required": ["file"], "properties": _FORM_FIELDS}}}
_STORED: dict[int | str, dict[str, Any]] = {
    200: {"description": "Stored, in place of the earlier version."},
    201: {"description": "Stored under a new name.", "model": DatasetInfo},
}


@router.get("", summary="List datasets", operation_id="list_datasets", response_model_exclude_none=True)
def list_datasets(context: Context) -> DatasetList:
    """Those that are stored, and those that are built in."""
    return DatasetList(datasets=context.workspace.datasets.describe_all())


@router.post(
    "",
    summary="Upload a dataset from a form",
    operation_id="post_dataset",
    response_model_exclude_none=True,
    responses=_STORED,
    openapi_extra={"requestBody": {"required": True, "content": _FORM_BODY}},
)
async def post_dataset(condition: Conditional, request: Request, response: Response, context: Context) -> DatasetInfo:
    """Choose a file, and then name it as `dataset` in any request. It replaces a dataset of the same name."""
    boundary = boundary_of(request.headers.get("content-type"))
    with context.scratch.file() as upload:
        async with received_file(request, context) as body:
            form = await asyncio.to_thread(extract_file, body, boundary, upload)
        name = checked_name(form.name)
        file_format = tables.format_of(form.file_name or name, form.content_type)
        return await _stored(request, response, context, name, upload, file_format, condition)


@router.put(
    "/{name}",
    summary="Upload a dataset",
    operation_id="put_dataset",
    response_model_exclude_none=True,
    responses=_STORED,
    openapi_extra={"requestBody": {"required": True, "content": _FILE_BODY}},
)
async def put_dataset(
    name: DatasetName, condition: Conditional, request: Request, response: Response, context: Context
) -> DatasetInfo:
    """The body is the file. Its format comes from the name's extension, or else from `Content-Type`.

    CSV, TSV, xlsx, Parquet, JSON and JSON Lines are tables, and `.npy` is a matrix. The file replaces an earlier
    version all at once, and a fit that is running keeps the version it started with.
    """
    require_writable(name)
    file_format = tables.format_of(name, request.headers.get("content-type"))
    async with received_file(request, context) as upload:
        return await _stored(request, response, context, name, upload, file_format, condition)


@router.get(
    "/{name}",
    summary="Describe a dataset",
    operation_id="get_dataset",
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


@router.delete("/{name}", summary="Delete a dataset", operation_id="delete_dataset", status_code=204)
def delete_dataset(name: DatasetName, condition: Conditional, context: Context) -> None:
    """A fit that is running on it finishes."""
    context.workspace.datasets.delete(name, condition)


async def _stored(
    request: Request,
    response: Response,
    service: Service,
    name: str,
    upload: Path,
    file_format: tables.Format,
    condition: Condition,
) -> DatasetInfo:
    info, created = await run_for(request, service, partial(_store, name, upload, file_format, condition), memory=None)
    tag(response, info.etag)
    response.status_code = 201 if created else 200
    return info


def _store(
    name: str, upload: Path, file_format: tables.Format, condition: Condition, workspace: Workspace, reserve: Reserve
) -> tuple[DatasetInfo, bool]:
    reserve(tables.reading_memory(upload, file_format))
    return workspace.datasets.save(name, upload, file_format, condition)
