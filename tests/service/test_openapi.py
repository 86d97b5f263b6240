import json

import jsonschema_rs
import pytest
import schemathesis
from hypothesis import given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from openapi.generate import DOCUMENT, current
from openapi.record import replies
from softedge_service.http.openapi import REPLIES_FILE
from softedge_service.operations import OPERATIONS
from softedge_service.storage.models import EXAMPLE_MODEL

COMMITTED = json.loads(DOCUMENT.read_text())
ROUTES = [(path, method) for path, methods in COMMITTED["paths"].items() for method in methods]
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def schema(server):
    return schemathesis.openapi.from_url(f"{server.url}/openapi.json")


def test_the_committed_document_is_current():
    assert json.loads(current()) == COMMITTED, "Run `make openapi`."


def test_every_field_is_described():
    schemas = COMMITTED["components"]["schemas"]
    fields = {(name, field): about for name in schemas for field, about in schemas[name].get("properties", {}).items()}
    assert [field for field, about in fields.items() if not about.get("description")] == []


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.name)
def test_every_example_runs_and_gives_a_short_reply(schema, operation):
    route = schema[operation.path]["POST"]
    for example in COMMITTED["paths"][operation.path]["post"]["requestBody"]["content"]["application/json"][
        "examples"
    ].values():
        case = route.Case(body=example["value"], path_parameters={"name": EXAMPLE_MODEL}, media_type="application/json")
        response = case.call_and_validate(checks=CHECKS)
        assert response.status_code == 200, response.text
        assert len(response.content) < (30_000 if operation.reply else 200_000)


def test_each_example_reply_has_the_fields_of_its_routes_real_one(client):
    def fields(by_route):
        return {route: set(by_type["application/json"]) for route, by_type in by_route.items()}

    assert fields(json.loads(REPLIES_FILE.read_text())) == fields(replies(client)), "Run `make openapi`."


@pytest.mark.parametrize(("path", "method"), ROUTES)
def test_each_json_reply_has_an_example_that_suits_its_schema(path, method):
    for response in COMMITTED["paths"][path][method]["responses"].values():
        if content := response.get("content", {}).get("application/json"):
            jsonschema_rs.validate(content["schema"] | {"components": COMMITTED["components"]}, content["example"])


def test_the_example_model_imports_and_predicts(server):
    body = COMMITTED["paths"]["/models/{name}"]["put"]["requestBody"]["content"]["application/json"]["example"]
    assert server.client.put("/models/two-centres", json=body).is_success
    assert server.client.post("/models/two-centres/predict", json={"data": [[7, 9]]}).json()["labels"] == [1]


@pytest.mark.parametrize(("path", "method"), ROUTES)
def test_no_request_earns_a_500_or_breaks_the_schema(schema, path, method):
    route = schema[path][method]
    cases = route.as_strategy()
    if method == "post" and path != "/datasets":
        cases |= route.as_strategy(GenerationMode.NEGATIVE)

    @settings(max_examples=8)
    @given(cases)
    def check(case):
        case.call_and_validate(checks=CHECKS)

    check()
