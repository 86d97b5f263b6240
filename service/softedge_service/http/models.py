"""Stored models and their revisions. Predict is an operation, and gets its route with the others."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from softedge_service.execution.workers import Reserve
from softedge_service.http.bodies import file_reply, received, run_for
from softedge_service.http.conditions import NOT_MODIFIED, Conditional, not_modified, tag
from softedge_service.http.context import Context
from softedge_service.http.openapi import any_of, model_forms
from softedge_service.operations import examples
from softedge_service.operations.operation import JSON
from softedge_service.schemas.base import Name, validate
from softedge_service.schemas.json_body import decode
from softedge_service.schemas.model import read_model
from softedge_service.schemas.stored import ModelInfo, ModelList, RevisionList, RollbackRequest
from softedge_service.storage.blob_store import Entry
from softedge_service.storage.conditions import Condition
from softedge_service.storage.models import EXAMPLE_MODEL
from softedge_service.storage.scratch import Payload, parsing_memory, read
from softedge_service.storage.workspace import Workspace

router = APIRouter(prefix="/models", tags=["models"])

ModelName = Annotated[Name, Path(description="The model's name.", examples=[EXAMPLE_MODEL])]
ModelReference = Annotated[Name, Path(description="The model's name, or `name@3`.", examples=[EXAMPLE_MODEL])]
# With no example, Swagger UI changes no model until its user has named one.
ChangedModelName = Annotated[Name, Path(description="The model's name.")]

_DOCUMENT = {JSON: {"schema": any_of(model_forms())}}
_ROLLBACK = {"schema": RollbackRequest.model_json_schema(), "example": {"revision": 1}}


@router.get("", summary="List models")
def list_models(context: Context) -> ModelList:
    """A fit stores its model when it is given `save_as`."""
    return ModelList(models=context.workspace.models.describe_all())


@router.put(
    "/{name}",
    summary="Import a model",
    responses={
        200: {"description": "Stored as a new revision."},
        201: {"description": "Stored under a new name.", "model": ModelInfo},
    },
    openapi_extra={
        "requestBody": {"required": True, "content": {JSON: _DOCUMENT[JSON] | {"example": examples.DOCUMENT}}}
    },
)
async def put_model(
    name: ChangedModelName,
    condition: Conditional,
    request: Request,
    response: Response,
    context: Context,
    live: Annotated[bool, Query(description="False stores the revision without making it live.")] = True,
) -> ModelInfo:
    """The body is what GET returned, from this service or from another, or the engine's `export_model`."""
    async with received(request, context) as body:
        store = partial(_store, name, body, condition, live)
        info, created = await run_for(request, context, store, parsing_memory(body))
    response.status_code = 201 if created else 200
    tag(response, info.revision)
    return info


@router.get(
    "/{name}",
    summary="Export a model",
    response_class=Response,
    responses={200: {"description": "The model.", "content": _DOCUMENT}, **NOT_MODIFIED},
)
def get_model(name: ModelReference, condition: Conditional, context: Context) -> Response:
    """All that predict needs, as versioned JSON. An outlier rule with a given radius holds the training rows."""
    blobs = context.workspace.models.blobs

    def export(entry: Entry) -> Response:
        etag = blobs.etag(entry)
        return not_modified(condition, blobs.subject(name), etag) or tag(file_reply(entry.path, JSON), etag)

    return blobs.read(name, export)


@router.delete("/{name}", summary="Delete a model", status_code=204)
def delete_model(name: ChangedModelName, condition: Conditional, context: Context) -> None:
    """Every replica stops serving it, and all its revisions go. `name@3` deletes that revision, unless it is live."""
    context.workspace.models.delete(name, condition)


@router.get("/{name}/revisions", summary="List a model's revisions")
def list_revisions(name: ModelName, context: Context) -> RevisionList:
    """Each save adds one. The newest few and the live one are kept."""
    return RevisionList(revisions=context.workspace.models.revisions(name))


@router.post(
    "/{name}/rollback",
    summary="Make another revision live",
    openapi_extra={"requestBody": {"required": True, "content": {JSON: _ROLLBACK}}},
)
async def rollback_model(
    name: ChangedModelName, condition: Conditional, request: Request, response: Response, context: Context
) -> ModelInfo:
    """The bare name then means that revision, on every replica. No revision is added or removed."""
    async with received(request, context) as body:
        info = await run_for(request, context, partial(_make_live, name, body, condition), parsing_memory(body))
    tag(response, info.revision)
    return info


def _store(
    name: str, body: Payload, condition: Condition, live: bool, workspace: Workspace, _: Reserve
) -> tuple[ModelInfo, bool]:
    with workspace.models.saving(name, read_model(read(body)), condition, live) as (_transaction, info, created):
        return info, created


def _make_live(name: str, body: Payload, condition: Condition, workspace: Workspace, _: Reserve) -> ModelInfo:
    rollback = validate(RollbackRequest, decode(read(body), workspace.settings.max_nesting))
    return workspace.models.make_live(name, rollback.revision, condition)
