"""A real server process on a free loopback port."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

Value = TypeVar("Value")
AS_JOB = {"Prefer": "respond-async"}


def eventually(condition: Callable[[], Value | None], seconds: float = 60) -> Value:
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s")
        time.sleep(0.05)
    return value


def finished(client: httpx.Client, job: str, seconds: float = 60) -> dict[str, Any]:
    """The job, once it has ended."""
    return eventually(lambda: (state := client.get(f"/jobs/{job}").json()).get("finished_at") and state, seconds)


def metric(client: httpx.Client, name: str, **labels: str) -> float:
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == f"softedge_{name}"]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class LiveServer:
    """Keyword arguments are settings. Servers that are given the same folder share their state."""

    def __init__(self, folder: Path, **settings: object) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self.client = httpx.Client(
            base_url=self.url, headers={"Accept-Encoding": "identity"}, timeout=120, trust_env=False
        )
        self.log = folder / f"server-{self._port}.log"
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("SOFTEDGE_")}
        for name, value in {"data_dir": folder / "data", **settings}.items():
            self._environment[f"SOFTEDGE_{name.upper()}"] = str(value)

    def start(self) -> Self:
        """Start, or start again on the same port, and wait until it is ready."""
        command = [sys.executable, "-c", f"from softedge_service.server import serve; serve(port={self._port})"]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, env=self._environment, stdout=log, stderr=log)
        try:
            eventually(self._is_ready, 600)
        except BaseException:
            self.close()
            raise
        return self

    def kill(self) -> None:
        """SIGKILL, to the server alone. Its workers must notice by themselves."""
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.client.close()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self.kill()

    def family(self) -> list[psutil.Process]:
        """The server and all its descendants."""
        server = psutil.Process(self.process.pid)
        return [server, *server.children(recursive=True)]

    def workers(self) -> list[psutil.Process]:
        """The children of the fork server."""
        return [worker for child in psutil.Process(self.process.pid).children() for worker in child.children()]

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"The server ended:\n{self.log.read_text()[-3000:]}")
        with suppress(httpx.TransportError):
            return self.client.get("/ready").is_success
        return False
