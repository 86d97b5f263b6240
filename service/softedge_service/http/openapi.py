"""The OpenAPI document. Routes read their bodies as bytes, so FastAPI cannot work out their schemas itself."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orjson
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core.core_schema import LiteralSchema

import softedge_engine as engine
from softedge_service.http.guard import is_public
from softedge_service.operations import OPERATIONS
from softedge_service.operations.operation import BINARY, JSON, Operation
from softedge_service.problems import PROBLEM_JSON
from softedge_service.schemas.base import Name, to_json
from softedge_service.schemas.job import Job
from softedge_service.schemas.model import stored_form
from softedge_service.schemas.problem import Problem
from softedge_service.settings import Settings
from softedge_service.storage.models import EXAMPLE_MODEL

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
REPLIES_FILE = Path(__file__).with_name("replies.json")
"""By route and media type, what the service replied to an example. `make openapi` records them."""
_INTRODUCTION = """\
Send rows, and get clusters, memberships and outlier flags. Open a route, and press **Execute**. If the service has
keys, press **Authorize** first. The [workbench]({prefix}/) does the same without JSON.

From your own file to a result:

1. **Upload** it with **POST /datasets**. Say that its name is `customers.csv`.
2. **Fit** with **POST /cluster/dbkifcm**, or **/cluster/auto** to have the method chosen:
   `{{"dataset": "customers.csv", "k": "auto", "save_as": "segments"}}`
3. **Plot** with **POST /plot/clusters**: `{{"dataset": "customers.csv", "model": "segments"}}`
4. **Score** with **POST /evaluate/silhouette**, and the same body.
5. **Download a CSV** from **POST /models/{{name}}/predict**, with the name `segments` and the body
   `{{"dataset": "customers.csv"}}`. Set *Media type*, under *Responses*, to `text/csv` before you press Execute.

Every example runs as it stands, and stores nothing. The datasets `iris`, `wine`, `wisconsin` and `diamond` are built
in, and so is the model `{model}`.
"""
_TAGS = {
    "datasets": "Upload a file once, then name it in any request.",
    "cluster": "Fit a model, or build a tree.",
    "hierarchy": "Cut a tree again, without refitting it.",
    "evaluate": "Score a clustering, choose k, and compare algorithms.",
    "plot": "Pictures, as PNG or SVG.",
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
    "Prefer": "`respond-async` runs it as a job. With `respond-async, wait=30`, a result within 30 s comes as a 200.",
    "Idempotency-Key": "With `Prefer`: any unique text. Sending it again returns the same job, not a second one.",
}
_CONDITION_HEADERS = {
    "If-Match": 'Go on only if the live revision of the model is this one, such as `"3"`.',
    "If-None-Match": "Go on only if it is another. `*` means only if the name is free.",
}
_TEXT = {"type": "string"}
_BYTES = {"type": "string", "format": "binary"}
_NPY_QUERY = {
    "outputs": "With a .npy body: the arrays to return, comma-separated.",
    "missing": "With a .npy body: what to do about NaN.",
}


def reference(schema: type[BaseModel]) -> Json:
    return {"$ref": _REFERENCE.format(model=schema.__name__)}


def any_of(schemas: Iterable[type[BaseModel]]) -> Json:
    """The most demanding first, since a generated client takes the first that fits."""
    ordered = sorted(dict.fromkeys(schemas), key=lambda schema: -len(_required(schema)))
    return {"anyOf": list(map(reference, ordered))}


def model_forms() -> list[type[BaseModel]]:
    return [stored_form(kind) for kind in engine.document_types()]


def content_of(media_types: Iterable[str], json_schema: Json) -> Json:
    def schema(media_type: str) -> Json:
        return json_schema if media_type == JSON else _TEXT if media_type.startswith("text/") else _BYTES

    return {media_type: {"schema": schema(media_type)} for media_type in media_types}


def describe(operation: Operation[Any, Any]) -> Json:
    """The parameters, body and replies of an operation's route."""
    examples = {title: {"summary": title, "value": body} for title, body in operation.examples.items()}
    bodies = {JSON: {"schema": reference(operation.request), "examples": examples}}
    parameters = _parameters("header", _JOB_HEADERS)
    if "{name}" in operation.path:
        name = {"name": "name", "in": "path", "required": True, "description": "A stored model's name, or `name@3`."}
        parameters.insert(0, name | {"schema": TypeAdapter(Name).json_schema(), "example": EXAMPLE_MODEL})
    if "{name}" in operation.path or "save_as" in operation.request.model_fields:
        parameters += _parameters("header", _CONDITION_HEADERS)
    if operation.reads_npy:
        bodies[BINARY] = {"schema": _BYTES | {"description": "A .npy file of rows."}}
        parameters += _parameters("query", _NPY_QUERY)
    content = content_of(operation.media_types, reference(operation.reply) if operation.reply else {})
    return {
        "parameters": parameters,
        "requestBody": {"required": True, "content": bodies},
        "responses": {
            "200": {"description": "The result.", "content": content},
            "202": {
                "description": "Accepted as a job.",
                "headers": {"Location": {"description": "The job's path.", "schema": _TEXT}},
                "content": {JSON: {"schema": reference(Job)}},
            },
        },
    }


def build_document(app: FastAPI, settings: Settings) -> Json:
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=_INTRODUCTION.format(model=EXAMPLE_MODEL, prefix=settings.root_path),
        routes=app.routes,
        tags=[{"name": name, "description": meaning} for name, meaning in _TAGS.items()],
        servers=[{"url": settings.root_path}] if settings.root_path else None,
        separate_input_output_schemas=False,
    )
    replies = orjson.loads(REPLIES_FILE.read_bytes())
    for path, methods in document["paths"].items():
        # Swagger UI keeps this order, and the upload is the first step.
        document["paths"][path] = dict(sorted(methods.items(), key=lambda pair: pair[0] != "post"))
        for method, route in methods.items():
            _add_example_replies(path, route, replies)
            route["responses"] |= {
                status: {"$ref": f"#/components/responses/{status}"} for status in _statuses(path, method)
            }
            if not is_public(path):
                route["security"] = [{"key": []}] if settings.has_keys else [{"key": []}, {}]
    schemas = document["components"]["schemas"] | _body_schemas()
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            _put_default_in_words(field)
    problem = {PROBLEM_JSON: {"schema": reference(Problem)}}
    document["components"] = {
        "schemas": {name: schemas[name] for name in sorted(schemas) if not name.endswith("ValidationError")},
        "responses": {status: {"description": meaning, "content": problem} for status, meaning in _ERRORS.items()},
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer", "description": "An API key's secret."}},
    }
    return document


def _add_example_replies(path: str, route: Json, replies: Json) -> None:
    """Without one, Swagger UI makes a reply up from the schema."""
    own = replies.get(route["operationId"], {})
    for status, response in route["responses"].items():
        for media_type, content in response.get("content", {}).items():
            if status == "202":
                content["example"] = replies["accepted"][JSON] | {"path": path.format(name=EXAMPLE_MODEL)}
            elif status in ("200", "201") and media_type in own:
                content["example"] = own[media_type]


def _parameters(place: str, meanings: dict[str, str]) -> list[Json]:
    return [{"name": name, "in": place, "description": meaning, "schema": _TEXT} for name, meaning in meanings.items()]


def _required(schema: type[BaseModel]) -> list[str]:
    return [name for name, field in schema.model_fields.items() if field.is_required()]


def _put_default_in_words(field: Json) -> None:
    """Generators make a field with a `default` required, or send that value where the service should choose."""
    default, description = field.pop("default", None), field.get("description", "")
    if default is not None and "default" not in description.lower():
        field["description"] = f"{description} Default: `{to_json(default).decode()}`.".lstrip()


def _statuses(path: str, method: str) -> list[str]:
    if is_public(path):
        return ["503"] if path == "/ready" else []
    return list(_ERRORS) if method in ("post", "put") or path.endswith("/result") else ["422", "4XX", "503"]


class _EnumsOnly(GenerateJsonSchema):
    """Given a `const` among alternatives, as in `k`, the Python generator's code refuses the other alternatives."""

    def literal_schema(self, schema: LiteralSchema) -> Json:
        described = super().literal_schema(schema)
        if "const" in described:
            described["enum"] = [described.pop("const")]
        return described


def _body_schemas() -> Json:
    records: list[type[BaseModel]] = [Job, Problem, *model_forms()]
    records += [record for operation in OPERATIONS for record in (operation.request, operation.reply) if record]
    _, schema = models_json_schema(
        [(record, "validation") for record in records], ref_template=_REFERENCE, schema_generator=_EnumsOnly
    )
    return dict(schema["$defs"])
