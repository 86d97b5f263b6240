"""One DBKIFCM fit and its predictions through each interface, and the time to start. None has a peer."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

import softedge_engine as engine
from benchmarks.service.live import LiveServer
from benchmarks.speed.centers import SEPARATED, groups
from benchmarks.speed.harness import Case
from softedge_service.client import Client


def _command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "softedge_service", *map(str, arguments)], check=True, capture_output=True)


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Case("Server: start until ready, then stop", lambda: LiveServer(folder).start().close())
        yield Case("Command line: --help", partial(_command, "--help"))
        with closing(LiveServer(folder).start()) as server, Client(server.url) as client:
            for count in (150, 100_000, 1_000_000):
                rows, shape = groups(count, 10, 4, SEPARATED), f"{count:,} x 10"
                np.save(file := folder / "rows.npy", rows)
                fit = partial(client.cluster, "dbkifcm", rows, k=4, save_as="model")
                yield Case(f"Fit, {shape}: engine", partial(engine.dbkifcm, rows, 4))
                yield Case(f"Fit and save, {shape}: client", fit)
                arguments = "cluster", "dbkifcm", file, "-k", 4, "-o", folder / "results.csv"
                yield Case(f"Fit, {shape}: command line, to CSV", partial(_command, *arguments))
            fit()
            model = engine.dbkifcm(rows, 4).model
            for count in (1, 100_000):
                yield Case(f"Predict, {count:,} x 10: engine", partial(engine.predict, model, rows[:count]))
                yield Case(f"Predict, {count:,} x 10: client", partial(client.predict, "model", rows[:count]))
