"""The OpenAPI document. Routes read their bodies as bytes, so FastAPI cannot work out their schemas itself."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import models_json_schema

from softedge_service.http.guard import is_public
from softedge_service.operations import OPERATIONS
from softedge_service.operations.examples import MODEL
from softedge_service.operations.operation import JSON, Operation
from softedge_service.problems import PROBLEM_JSON
from softedge_service.schemas.base import Name
from softedge_service.schemas.job import Job
from softedge_service.schemas.model import ModelDocument
from softedge_service.schemas.problem import Problem
from softedge_service.settings import Settings

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
_TAGS = {
    "cluster": "Fit centres, or build a tree.",
    "hierarchy": "Cut a tree again, without refitting it.",
    "evaluate": "Score a clustering, choose k, and compare algorithms.",
    "plot": "Pictures, as PNG or SVG.",
    "datasets": "Upload a file once, then name it in any request.",
    "models": "Keep a fit, and assign new rows with it.",
    "jobs": "Work that runs in the background and survives a restart.",
    "service": "For orchestrators and monitoring.",
}
_ERRORS = {
    "413": "Over a limit of size, memory or time. `detail` names the limit and the alternative.",
    "422": "Invalid or impossible. `field`, `row` and `column` say where.",
    "429": "The queue is full. Try again after `Retry-After` seconds.",
    "4XX": "No valid key (401), too little access (403), an unknown name (404) or a conflict (409, 412).",
    "503": "Not available just now. Try again after `Retry-After` seconds.",
    "507": "No room in the data folder. What was stored before is whole.",
}
_JOB_HEADERS = {
    "Prefer": "`respond-async` runs the request as a job.",
    "Idempotency-Key": "With `Prefer`: any unique text. Sending it again returns the same job, not a second one.",
}


def reference(schema: type[BaseModel]) -> Json:
    return {"$ref": _REFERENCE.format(model=schema.__name__)}


def describe(operation: Operation[Any, Any]) -> Json:
    """The parameters, body and replies of an operation's route."""
    examples = {title: {"summary": title, "value": body} for title, body in operation.examples.items()}
    content = {
        media_type: {"schema": reference(operation.reply)} if operation.reply and media_type == JSON else {}
        for media_type in operation.media_types
    }
    parameters: list[Json] = [
        {"name": name, "in": "header", "description": meaning, "schema": {"type": "string"}}
        for name, meaning in _JOB_HEADERS.items()
    ]
    if "{name}" in operation.path:
        name = {"name": "name", "in": "path", "required": True, "description": "The name of a stored model."}
        parameters.insert(0, name | {"schema": TypeAdapter(Name).json_schema(), "example": MODEL})
    return {
        "parameters": parameters,
        "requestBody": {
            "required": True,
            "content": {JSON: {"schema": reference(operation.request), "examples": examples}},
        },
        "responses": {
            "200": {"description": "The result.", "content": content},
            "202": {
                "description": "Accepted as a job.",
                "headers": {"Location": {"description": "The job's path.", "schema": {"type": "string"}}},
                "content": {JSON: {"schema": reference(Job)}},
            },
        },
    }


def build_document(app: FastAPI, settings: Settings) -> Json:
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=app.description,
        routes=app.routes,
        tags=[{"name": name, "description": meaning} for name, meaning in _TAGS.items()],
        servers=[{"url": settings.root_path}] if settings.root_path else None,
        separate_input_output_schemas=False,
    )
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            route["responses"] |= {
                status: {"$ref": f"#/components/responses/{status}"} for status in _statuses(path, method)
            }
            if not is_public(path):
                route["security"] = [{"key": []}] if settings.has_keys else [{"key": []}, {}]
    schemas = document["components"]["schemas"] | _body_schemas()
    problem = {PROBLEM_JSON: {"schema": reference(Problem)}}
    document["components"] = {
        "schemas": {name: schemas[name] for name in sorted(schemas) if not name.endswith("ValidationError")},
        "responses": {status: {"description": meaning, "content": problem} for status, meaning in _ERRORS.items()},
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer", "description": "An API key's secret."}},
    }
    return document


def _statuses(path: str, method: str) -> list[str]:
    if is_public(path):
        return ["503"] if path == "/ready" else []
    return list(_ERRORS) if method in ("post", "put") or path.endswith("/result") else ["422", "4XX", "503"]


def _body_schemas() -> Json:
    records: list[type[BaseModel]] = [Job, ModelDocument, Problem]
    records += [record for operation in OPERATIONS for record in (operation.request, operation.reply) if record]
    _, schema = models_json_schema([(record, "validation") for record in records], ref_template=_REFERENCE)
    return dict(schema["$defs"])
