"""The workbench's page and scripts. They hold no data, so they need no key."""

from typing import NamedTuple

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

import softedge_engine as engine
from softedge_service.errors import NotFound
from softedge_service.http.context import Context
from softedge_service.operations import OPERATIONS
from softedge_service.web.pages import STATIC, render, workbench_policy

router = APIRouter(include_in_schema=False)

_FIRST = "auto"
# After an upgrade, no browser may mix the scripts of two releases.
_HEADERS = {"Cache-Control": "no-cache"}
_SCRIPTS = {path.name: path for path in STATIC.glob("*.js")}


class _Method(NamedTuple):
    path: str
    title: str
    finds_k: bool
    fits_model: bool


def _methods() -> list[_Method]:
    methods = []
    for operation in OPERATIONS:
        if operation.tag == "cluster":
            name = operation.path.rpartition("/")[2]
            algorithm = engine.registered().get(name)
            title = "Choose for me" if name == _FIRST else operation.summary
            methods.append(_Method(operation.path, title, bool(algorithm and algorithm.finds_k), bool(algorithm)))
    return sorted(methods, key=lambda method: not method.path.endswith(f"/{_FIRST}"))


@router.get("/")
def workbench(context: Context) -> Response:
    page = render("workbench.html", prefix=context.settings.root_path, methods=_methods())
    return HTMLResponse(page, headers=_HEADERS | {"Content-Security-Policy": workbench_policy()})


@router.get("/workbench/{script}")
def script(script: str) -> Response:
    if script not in _SCRIPTS:
        raise NotFound("The workbench has no such script.")
    return Response(_SCRIPTS[script].read_bytes(), headers=_HEADERS, media_type="text/javascript")
