"""The ASGI application."""

from functools import cache

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from softedge_service.http import datasets, jobs, models, status
from softedge_service.http.context import Service
from softedge_service.http.docs import add_docs
from softedge_service.http.gateway import framework_error_reply
from softedge_service.http.openapi import build_document
from softedge_service.http.operations import operation_routes
from softedge_service.http.shortcut import AppWithShortcuts
from softedge_service.settings import Settings

_DESCRIPTION = """\
Send rows, and get clusters, memberships and outlier flags.

To try it, open **POST /cluster/dbkifcm** and press **Execute**. The datasets `iris`, `wine`, `wisconsin` and
`diamond` are built in.
"""


def create_app(settings: Settings | None = None) -> FastAPI:
    """The service, by default with the settings of the environment."""
    service = Service(settings or Settings())
    app = AppWithShortcuts(
        service,
        operation_routes(service),
        title="Softedge",
        version="1",
        description=_DESCRIPTION,
        openapi_url=None,
        lifespan=lambda _: service.running(),
        exception_handlers={HTTPException: framework_error_reply, RequestValidationError: framework_error_reply},
    )
    app.state.service = service
    app.openapi = cache(lambda: build_document(app, service.settings))  # type: ignore[method-assign]
    for routes in (status, datasets, models, jobs):
        app.include_router(routes.router)
    add_docs(app, service.settings.root_path)
    return app
