"""The commands of docs/scaling.md, as they stand but for the port."""

import re
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from distributed import Client

MANUAL = (Path(__file__).parents[2] / "docs" / "scaling.md").read_text()


def family(process):
    return [process, *process.children(recursive=True)]


def end(process):
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            member.kill()


def test_every_port_of_the_loopback_cluster_is_on_loopback(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    lines = re.findall(r"^dask .*", MANUAL.replace("\\\n", ""), re.MULTILINE)
    with ExitStack() as stack:
        processes = []
        for line in lines:
            command = [sys.executable, "-m", *shlex.split(line.replace("8786", port))]
            processes.append(stack.enter_context(psutil.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)))
            stack.callback(end, processes[-1])
        with Client(f"tcp://127.0.0.1:{port}", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=600)
        sockets = [found for process in processes for member in family(process) for found in member.net_connections()]
    listening = [found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN]
    assert len(listening) >= 4  # The scheduler and the worker each have two.
    assert set(listening) == {"127.0.0.1"}
