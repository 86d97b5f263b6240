"""A real PostgreSQL server that lives as long as the test run, in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest


def _programs():
    """The folder of the server's programs. Debian keeps them off PATH."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    initdb = shutil.which("initdb", path=os.pathsep.join([*debian, os.environ["PATH"]]))
    if initdb is None:
        pytest.skip("no PostgreSQL server is installed")
    return Path(initdb).parent


@pytest.fixture(scope="session")
def postgres_server():
    """The folder that holds the server's socket."""
    programs = _programs()
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username", "softedge", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "--log", f"{folder}/log", "--options", f"-k {folder} -c listen_addresses= -c fsync=off")
        yield folder
        run("pg_ctl", "stop", "--mode", "immediate")


@pytest.fixture
def postgres_url(postgres_server):
    """The address of a new, empty database."""
    name = f"test_{uuid4().hex}"
    with psycopg.connect(host=postgres_server, user="softedge", dbname="postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"postgresql://softedge@/{name}?host={postgres_server}"
