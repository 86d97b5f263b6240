"""Swagger UI, served from this package's dependencies and never from a CDN."""

import orjson
from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles

_OPTIONS = {
    "syntaxHighlight": False,  # It freezes the page on a reply of a few hundred KB.
    "tryItOutEnabled": True,
    "displayRequestDuration": True,
    "defaultModelsExpandDepth": 0,
    "validatorUrl": None,
}


def add_docs(app: FastAPI, prefix: str) -> None:
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_offline", "static")]))

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        page = get_swagger_ui_html(
            title=app.title,
            openapi_url=f"{prefix}/openapi.json",
            swagger_js_url=f"{prefix}/docs/assets/swagger-ui-bundle.js",
            swagger_css_url=f"{prefix}/docs/assets/swagger-ui.css",
            swagger_favicon_url=f"{prefix}/docs/assets/favicon.png",
            swagger_ui_parameters=_OPTIONS,
        )
        # Another site could otherwise frame the page, and trick its user into pressing Execute.
        page.headers["Content-Security-Policy"] = "frame-ancestors 'self'"
        return page

    @app.get("/openapi.json", include_in_schema=False)
    def schema() -> Response:
        return Response(orjson.dumps(app.openapi()), media_type="application/json")
