import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from softedge_service.errors import StorageFull, Unavailable
from softedge_service.settings import Settings
from softedge_service.storage import schema
from softedge_service.storage.database import Database

COUNT_TO_TWENTY = """
import sys
from sqlalchemy import text
from softedge_service.settings import Settings
from softedge_service.storage.database import Database

database = Database(Settings())
print(flush=True)
sys.stdin.read()
for _ in range(20):
    with database.writing() as connection:
        connection.execute(text("CREATE TABLE IF NOT EXISTS counter (value INTEGER)"))
        highest = connection.scalar(text("SELECT max(value) FROM counter")) or 0
        connection.execute(text("INSERT INTO counter VALUES (:value)"), {"value": highest + 1})
"""


def test_the_migrations_build_the_declared_schema(replica):
    with replica().database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_processes_that_start_at_once_share_one_schema_and_lose_no_update(shared_settings, replica, tmp_path):
    def start(number):
        url = shared_settings.database_url
        # With PostgreSQL, each has a folder of its own, so that only the database can keep them apart.
        folder = tmp_path / str(number) if url else shared_settings.data_dir
        variables = {"SOFTEDGE_DATA_DIR": str(folder), "SOFTEDGE_DATABASE_URL": url.get_secret_value() if url else ""}
        command = [sys.executable, "-c", COUNT_TO_TWENTY]
        return subprocess.Popen(command, env=os.environ | variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    with start(0) as first, start(1) as second, start(2) as third:
        processes = first, second, third
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.close()
    assert [process.returncode for process in processes] == [0, 0, 0]
    with replica().database.reading() as connection:
        assert sorted(connection.scalars(text("SELECT value FROM counter"))) == list(range(1, 61))
        assert connection.scalar(text("SELECT count(*) FROM store")) == 1


def test_a_failed_transaction_changes_nothing(replica):
    database = replica().database

    def fail_midway():
        with database.writing() as connection:
            connection.execute(schema.store.delete())
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail_midway()
    assert replica().database.folder == database.folder


def test_a_database_from_a_newer_version_is_left_alone(replica):
    with replica().database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Unavailable, match="newer Softedge"):
        replica().database.ping()


def test_a_full_database_is_reported_as_such(tmp_path):
    database = Database(Settings(data_dir=tmp_path))

    def overfill():
        with database.writing() as connection:
            connection.execute(text("PRAGMA max_page_count = 1"))
            connection.execute(schema.store.insert().values(folder="x" * 100_000))

    with pytest.raises(StorageFull):
        overfill()
    database.close()


def test_an_unreachable_database_is_reported_without_its_password(tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"postgres://user:secret@127.0.0.1:{not_listening.getsockname()[1]}/softedge"
        with pytest.raises(Unavailable, match="Connection refused") as raised:
            Database(Settings(data_dir=tmp_path, database_url=url)).ping()
    assert "secret" not in str(raised.value)


def test_only_postgresql_is_taken_by_address(tmp_path):
    with pytest.raises(Unavailable, match="postgresql://"):
        Database(Settings(data_dir=tmp_path, database_url="mysql://"))


def test_a_new_data_folder_is_private_and_may_have_any_name(tmp_path):
    folder = Path(tmp_path, "100% data?", "#1")
    database = Database(Settings(data_dir=folder))
    database.ping()
    database.close()
    assert folder.stat().st_mode & 0o777 == 0o700
    assert (folder / "softedge.sqlite").exists()
