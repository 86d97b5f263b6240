"""The ASGI application."""

from functools import cache
from importlib.util import find_spec

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.telemetry import TelemetryConfig
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware

from softedge_service.http import datasets, jobs, models, status, workbench
from softedge_service.http.access_log import AccessLog
from softedge_service.http.bodies import refuse_partial_writes
from softedge_service.http.context import Service
from softedge_service.http.docs import add_docs
from softedge_service.http.failures import ErrorReplies, error_reply
from softedge_service.http.guard import Guard, authorize
from softedge_service.http.openapi import build_document
from softedge_service.http.operations import operation_routes
from softedge_service.http.prefix import PathPrefix
from softedge_service.schemas.npz_body import NPZ
from softedge_service.settings import Settings

# A web page sees no header of a reply but these and a few plain ones.
_EXPOSED_HEADERS = ("Content-Disposition", "ETag", "Location", "Preference-Applied", "Retry-After", "X-Request-ID")
# A reply that fits one packet arrives no sooner for being compressed.
_SHORTEST_COMPRESSED = 1400


def create_app(settings: Settings | None = None) -> FastAPI:
    """The service, by default with the settings of the environment."""
    service = Service(settings or Settings())
    app = FastAPI(
        title="Softedge",
        version="1",
        openapi_url=None,
        lifespan=lambda _: service.running(),
        middleware=_middleware(service),
        dependencies=[Depends(authorize), Depends(refuse_partial_writes)],
        exception_handlers={HTTPException: error_reply, RequestValidationError: error_reply},
        generate_unique_id_function=lambda route: route.name,  # Generated clients name their methods by it.
        telemetry=_telemetry(),
    )
    app.state.service = service
    app.openapi = cache(lambda: build_document(app, service.settings))  # type: ignore[method-assign]
    for router in (operation_routes(), status.router, datasets.router, models.router, jobs.router, workbench.router):
        app.include_router(router)
    add_docs(app, service.settings.root_path)
    return app


def _middleware(service: Service) -> list[Middleware]:
    """Outermost first. CORS is outside the guard, since a browser asks leave without a key, and must read a refusal."""
    settings = service.settings
    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.cors_origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=_EXPOSED_HEADERS,
    )
    return [
        Middleware(AccessLog, service.metrics),
        Middleware(PathPrefix, settings.root_path),
        *([cors] if settings.cors_origins else []),
        # Digits shrink little more at higher levels, and binary numbers hardly at all.
        Middleware(GZipMiddleware, _SHORTEST_COMPRESSED, compresslevel=1, exclude_content_types=("image/png", NPZ)),
        Middleware(ErrorReplies),
        Middleware(Guard, settings),
    ]


def _telemetry() -> TelemetryConfig:
    """Spans go where the OTEL_* variables say, if the extra is installed. Logs are off: they would quote data."""
    return {"auto_configure": find_spec("opentelemetry.sdk") is not None, "logs": False, "operation_spans": False}
