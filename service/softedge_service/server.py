"""Serving the application with uvicorn."""

import ipaddress
import logging
import os
import signal
import socket
import sys
from contextlib import ExitStack, closing
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import uvicorn

from softedge_service.errors import InvalidInput
from softedge_service.execution.processes import die_with_parent, start_fork_server
from softedge_service.keys import Keys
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
    # Here a bad keys file, folder or database is a short error. Inside uvicorn it would be a traceback.
    _check_exposure(host, settings)
    with closing(Database(settings)) as database:
        database.ping()
    log_event("starting", docs=f"http://{f'[{host}]' if ':' in host else host}:{port}{settings.root_path}/docs")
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
            http="h11",  # httptools drops the body of a request that offers an upgrade, as Java's HttpClient does.
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=settings.keep_alive_seconds,
            timeout_graceful_shutdown=settings.drain_seconds,
            timeout_worker_healthcheck=60,
        )


def _check_exposure(host: str, settings: Settings) -> None:
    if Keys(settings):
        return
    if "*" in settings.cors_origins:
        raise InvalidInput("With no API keys, SOFTEDGE_CORS_ORIGINS=* would let any web page call. List the origins.")
    if not (settings.open or _is_loopback(host)):
        raise InvalidInput(
            "With no API keys, whoever reaches this port from the network could read and delete everything stored. "
            "Set SOFTEDGE_API_KEYS or SOFTEDGE_KEYS_FILE, or SOFTEDGE_OPEN=true if only trusted callers can reach it."
        )


def _is_loopback(host: str) -> bool:
    addresses = socket.getaddrinfo(host or None, 0, flags=socket.AI_PASSIVE)
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in addresses)


def _is_not_about_upgrades(record: logging.LogRecord) -> bool:
    """An offer to upgrade may be ignored, but uvicorn would warn twice for each."""
    return not record.getMessage().startswith(("Unsupported upgrade request", "No supported WebSocket library"))


def application() -> "FastAPI":
    """Each server process starts here."""
    begin_loading()  # The runner ends it, once the kernels are warm.
    die_with_parent()
    start_fork_server()  # It loads on another core while this process does.
    from softedge_service.app import create_app

    settings = Settings()
    configure_logs(settings.log_level)
    logging.getLogger("uvicorn.error").addFilter(_is_not_about_upgrades)
    return create_app(settings)
