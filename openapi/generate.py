"""Write the service's OpenAPI document to openapi.json, beside this file. `make openapi` runs it."""

import json
from pathlib import Path

from softedge_service.app import create_app
from softedge_service.settings import Settings

DOCUMENT = Path(__file__).with_name("openapi.json")


def current() -> str:
    """The document of a service with no keys and no path prefix, whatever the environment says."""
    app = create_app(Settings(api_keys=(), keys_file=None, root_path=""))
    return json.dumps(app.openapi(), indent=1) + "\n"


if __name__ == "__main__":
    DOCUMENT.write_text(current(), encoding="utf-8")
