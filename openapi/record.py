"""Run Swagger UI's examples, and keep the built-in model and each route's reply in the package."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi.testclient import TestClient

from softedge_service.app import create_app
from softedge_service.http.openapi import REPLIES_FILE
from softedge_service.operations import OPERATIONS, examples
from softedge_service.operations.operation import CSV, JSON
from softedge_service.settings import Settings
from softedge_service.storage.models import EXAMPLE_FILE, EXAMPLE_MODEL

_CUSTOMERS = "customer,spend,visits\nAda,120,3\nBo,95,2\nCy,980,14\nDi,1150,17\n"
_DIGITS = 4
"""More would only differ between machines."""


def record() -> None:
    with TemporaryDirectory() as folder:
        settings = Settings(data_dir=Path(folder), api_keys=(), keys_file=None, root_path="")
        with TestClient(create_app(settings)) as client:
            while not client.get("/ready").is_success:
                time.sleep(0.2)
            client.post("/cluster/dbkifcm", json={"dataset": "iris", "k": 3, "save_as": "new"}).raise_for_status()
            EXAMPLE_FILE.write_text(client.get("/models/new").text + "\n", encoding="utf-8")
            client.delete("/models/new").raise_for_status()
            lines = [f"{json.dumps(route)}: {json.dumps(reply)}" for route, reply in replies(client).items()]
    REPLIES_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def replies(client: Any) -> dict[str, dict[str, Any]]:
    """By route and media type. It leaves a dataset, a model and a job in the service."""
    found: dict[str, dict[str, Any]] = {}
    for route, response in (*_of_operations(client), *_of_stored_things(client)):
        media_type = response.raise_for_status().headers["Content-Type"].partition(";")[0]
        body = response.json(parse_float=_rounded) if media_type == JSON else response.text
        found.setdefault(route, {})[media_type] = body
    return found


def _rounded(number: str) -> float:
    value = float(number)
    return round(value) if abs(value) >= 10**_DIGITS else float(f"{value:.{_DIGITS}g}")


def _of_operations(client: Any) -> Iterator[tuple[str, Any]]:
    """Each route's shortest, since long arrays hide what a reply holds."""
    for operation in OPERATIONS:
        if operation.reply:
            path = operation.path.format(name=EXAMPLE_MODEL)
            answered = [(client.post(path, json=body).raise_for_status(), body) for body in operation.examples.values()]
            response, body = min(answered, key=lambda pair: len(pair[0].content))
            yield operation.name, response
            if (
                CSV in operation.media_types
                and (table := client.post(path, json=body, headers={"Accept": CSV})).is_success
            ):
                yield operation.name, table


def _of_stored_things(client: Any) -> Iterator[tuple[str, Any]]:
    yield "post_dataset", client.post("/datasets", files={"file": ("customers.csv", _CUSTOMERS)})
    yield "put_dataset", client.put("/datasets/customers.csv", content=_CUSTOMERS)
    yield "get_dataset", client.get("/datasets/iris")
    yield "list_datasets", client.get("/datasets")
    client.put("/models/segments", json=examples.DOCUMENT)
    yield "put_model", client.put("/models/segments", json=examples.DOCUMENT)
    yield "rollback_model", client.post("/models/segments/rollback", json={"revision": 1})
    yield "get_model", client.get("/models/segments")
    yield "list_revisions", client.get("/models/segments/revisions")
    yield "list_models", client.get("/models")
    as_job, waiting = {"Prefer": "respond-async"}, {"Prefer": "wait=600"}
    yield "accepted", (job := client.post("/cluster/kmeans", json={"data": [0, 1, 8, 9], "k": 2}, headers=as_job))
    yield "get_job", client.get(job.headers["Location"], headers=waiting)
    yield "get_job_result", client.get(f"{job.headers['Location']}/result")
    yield "list_jobs", client.get("/jobs")
    slow = client.post("/evaluate/compare", json={"dataset": "wisconsin", "k": 40}, headers=as_job)
    yield "delete_job", client.delete(slow.headers["Location"])
    yield "health", client.get("/health")
    yield "ready", client.get("/ready")


if __name__ == "__main__":
    record()
