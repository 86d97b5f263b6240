"""Serving the application with uvicorn."""

import logging
import os
import signal
import sys
from contextlib import ExitStack, closing
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import uvicorn

from softedge_service.execution.processes import die_with_parent, start_fork_server
from softedge_service.loading import begin_loading
from softedge_service.logs import configure_logs, log_event
from softedge_service.settings import Settings
from softedge_service.storage.database import Database

if TYPE_CHECKING:
    from fastapi import FastAPI


def serve(host: str = "127.0.0.1", port: int = 8000, workers: int | None = None) -> None:
    """Serve until SIGTERM or Ctrl-C, with the settings of the environment."""
    if workers is not None:
        os.environ["SOFTEDGE_WORKERS"] = str(workers)  # Each process takes its share of the memory.
    settings = Settings()
    configure_logs(settings.log_level)
    with closing(Database(settings)) as database:
        database.ping()  # Here a bad folder or database is a short error. Inside uvicorn it would be a traceback.
    log_event("starting", docs=f"http://{f'[{host}]' if ':' in host else host}:{port}{settings.root_path}/docs")
    if not settings.api_keys and host not in ("127.0.0.1", "localhost", "::1"):
        log_event("SOFTEDGE_API_KEYS is not set: whoever can reach this port can use the service", logging.WARNING)
    # uvicorn sends itself the signal again once it has drained, and a clean stop should exit with 0.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack:
        if settings.workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(TemporaryDirectory(prefix="softedge-"))
        uvicorn.run(
            f"{__name__}:application",
            factory=True,
            host=host,
            port=port,
            workers=settings.workers,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            # Longer than clients and proxies keep a connection, so that none reuses one just as it closes.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=settings.drain_seconds,
            timeout_worker_healthcheck=60,
        )


def application() -> "FastAPI":
    """Each server process starts here."""
    begin_loading()  # The runner ends it, once the kernels are warm.
    die_with_parent()
    start_fork_server()  # It loads on another core while this process does.
    from softedge_service.app import create_app

    settings = Settings()
    configure_logs(settings.log_level)
    return create_app(settings)
