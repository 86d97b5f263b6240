"""Seconds from starting a server with an empty kernel cache to its first DBKIFCM answer, and until it is ready.

`python -m benchmarks.service.first_start`. It times whichever Softedge Python imports, an installed one too.
"""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx

from benchmarks.service.live import LiveServer, eventually


def _answers(server: LiveServer) -> bool:
    with suppress(httpx.ConnectError):
        return server.client.post("/cluster/dbkifcm", json={"dataset": "iris", "k": 3}).raise_for_status().is_success
    return False


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        os.environ["NUMBA_CACHE_DIR"] = folder
        server, started = LiveServer(Path(folder)), time.monotonic()
        starting = pool.submit(server.start)
        eventually(lambda: _answers(server), 600)
        print(f"First answer after {time.monotonic() - started:.1f} s", flush=True)
        with closing(starting.result()):
            print(f"Ready after {time.monotonic() - started:.1f} s")


if __name__ == "__main__":
    main()
