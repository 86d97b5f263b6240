"""A stock `dask scheduler` and `dask worker` processes, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
from distributed import Client

from benchmarks.service.live import eventually


class LiveCluster:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._processes: list[subprocess.Popen[bytes]] = []

    def start(self, port: int = 0) -> Self:
        """Start the scheduler, with no worker."""
        card = self._folder / "scheduler.json"
        card.unlink(missing_ok=True)
        self.scheduler = self._run("scheduler", f"--port={port}", f"--scheduler-file={card}")

        def address() -> str | None:
            with suppress(FileNotFoundError, ValueError):
                return str(json.loads(card.read_text())["address"])
            return None

        self.address = eventually(address)
        self.client = Client(self.address, set_as_default=False)
        return self

    def add_workers(self, count: int, *options: str) -> None:
        """Each has one thread, and a nanny that replaces it if it dies or passes its memory limit."""
        wanted = len(self.worker_pids()) + count
        usual = "--nthreads=1", "--preload=softedge_engine.remote.share", f"--local-directory={self._folder}"
        self._run("worker", self.address, f"--nworkers={count}", *usual, *options)
        self.wait_for(wanted)

    def wait_for(self, count: int) -> None:
        eventually(lambda: len(self.worker_pids()) >= count, 600)

    def worker_pids(self) -> list[int]:
        return list(self.client.run(os.getpid, on_error="ignore").values())

    def shares(self) -> int:
        """How many shares of blocks the workers hold."""
        return sum(self.client.run(lambda dask_worker: len(dask_worker.state.actors), on_error="ignore").values())

    def close(self) -> None:
        self.client.close()
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
                process.kill()
                for child in family:
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            process.wait()

    def _run(self, *arguments: str) -> subprocess.Popen[bytes]:
        local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        with (self._folder / "cluster.log").open("ab") as log:
            command = [sys.executable, "-m", "dask", *arguments, *local]
            process = subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=log, stderr=log)
        self._processes.append(process)
        return process
