"""Listing, exporting, importing and deleting models. Predict is an operation, and gets its route with the others."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from softedge_service.execution.workers import Reserve
from softedge_service.http.bodies import file_reply, received, run_for
from softedge_service.http.context import Context
from softedge_service.http.openapi import reference
from softedge_service.operations import examples
from softedge_service.operations.operation import JSON
from softedge_service.schemas.base import Name
from softedge_service.schemas.model import ModelDocument, read_model
from softedge_service.schemas.stored import ModelInfo, ModelList
from softedge_service.storage.scratch import Payload, parsing_memory, read
from softedge_service.storage.workspace import Workspace

router = APIRouter(prefix="/models", tags=["models"])

ModelName = Annotated[Name, Path(description="The model's name.", examples=[examples.MODEL])]
# Swagger UI's import and delete leave alone the model that its predict example needs.
OtherModelName = Annotated[Name, Path(description="The model's name.", examples=["two-centres"])]

_DOCUMENT = {JSON: {"schema": reference(ModelDocument)}}


@router.get("", summary="List models", operation_id="list_models")
def list_models(context: Context) -> ModelList:
    """A fit stores its model when it is given `save_as`."""
    return ModelList(models=context.workspace.models.describe_all())


@router.put(
    "/{name}",
    summary="Import a model",
    operation_id="put_model",
    responses={
        200: {"description": "Stored, in place of the earlier version."},
        201: {"description": "Stored under a new name.", "model": ModelInfo},
    },
    openapi_extra={
        "requestBody": {"required": True, "content": {JSON: _DOCUMENT[JSON] | {"example": examples.DOCUMENT}}}
    },
)
async def put_model(name: OtherModelName, request: Request, response: Response, context: Context) -> ModelInfo:
    """The body is what GET returned, from this service or from another."""
    async with received(request, context) as body:
        info, created = await run_for(request, context, partial(_store, name, body), parsing_memory(body))
    response.status_code = 201 if created else 200
    return info


@router.get(
    "/{name}",
    summary="Export a model",
    operation_id="get_model",
    response_class=Response,
    responses={200: {"description": "The model.", "content": _DOCUMENT}},
)
def get_model(name: ModelName, context: Context) -> Response:
    """All that predict needs, as versioned JSON. The model of an outlier filter holds some of its training rows."""
    return context.workspace.models.blobs.read(name, lambda entry: file_reply(entry.path, JSON))


@router.delete("/{name}", summary="Delete a model", operation_id="delete_model", status_code=204)
def delete_model(name: OtherModelName, context: Context) -> None:
    """Every replica stops serving it."""
    context.workspace.models.delete(name)


def _store(name: str, body: Payload, workspace: Workspace, _: Reserve) -> tuple[ModelInfo, bool]:
    return workspace.models.save(name, read_model(read(body)))
