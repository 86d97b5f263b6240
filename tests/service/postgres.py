"""A real PostgreSQL server that lives as long as the test run, in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

from benchmarks.service.live import eventually

# PostgreSQL and PgBouncer refuse to run as root.
_USER = "postgres" if os.geteuid() == 0 else None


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
    with tempfile.TemporaryDirectory() as folder:
        if _USER:
            shutil.chown(folder, _USER)

        def run(program, *arguments):
            command = [programs / program, "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(command, user=_USER, cwd=folder, check=True, stdout=subprocess.DEVNULL)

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


@pytest.fixture
def pgbouncer_url(postgres_server, postgres_url):
    """The address of that database through a real PgBouncer, which lends out a session for each transaction."""
    program = shutil.which("pgbouncer", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if program is None:
        pytest.skip("PgBouncer is not installed")
    folder = Path(postgres_server)
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={folder} user=softedge\n"
        f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 6432\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    with subprocess.Popen([program, "--quiet", folder / "pgbouncer.ini"], user=_USER) as process:
        try:
            eventually((folder / ".s.PGSQL.6432").exists)
            yield f"{postgres_url}&port=6432"
        finally:
            process.terminate()
    (folder / ".s.PGSQL.6432").unlink(missing_ok=True)
