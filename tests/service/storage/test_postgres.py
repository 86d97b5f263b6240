"""PostgreSQL as operators really set it up."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import psycopg
import pytest
from sqlalchemy import text

from softedge_service.errors import Unavailable
from softedge_service.settings import Settings
from softedge_service.storage.database import Database, _postgres_url
from softedge_service.storage.workspace import Workspace
from tests.service.storage.test_blob_store import content_of, put


def set_default(url, setting):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")


def assert_no_save_is_lost(folder, url):
    names = [f"name {number}" for number in range(60)]
    with closing(Workspace(Settings(data_dir=folder, database_url=url))) as workspace, ThreadPoolExecutor(4) as threads:
        blobs = workspace.models.blobs
        list(threads.map(lambda name: put(blobs, name, name.encode()), names))
        workspace.sweep()
        assert [content_of(blobs, name).decode() for name in names] == names


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_no_save_is_lost_whatever_the_default_isolation(tmp_path, postgres_url, level):
    set_default(postgres_url, f"default_transaction_isolation = '{level}'")
    assert_no_save_is_lost(tmp_path, postgres_url)


def test_no_save_is_lost_through_pgbouncer(tmp_path, postgres_url, pgbouncer_url):
    set_default(postgres_url, "default_transaction_isolation = 'repeatable read'")
    assert_no_save_is_lost(tmp_path, pgbouncer_url)


@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_a_commit_waits_for_the_disk_whatever_the_default(tmp_path, postgres_url, default, used):
    set_default(postgres_url, f"synchronous_commit = {default}")
    with closing(Database(Settings(data_dir=tmp_path, database_url=postgres_url))) as database:
        with database.writing() as connection:
            assert connection.scalar(text("SHOW synchronous_commit")) == used
        with database.reading() as connection:
            assert connection.scalar(text("SHOW synchronous_commit")) == default


def test_of_several_hosts_the_one_that_answers_is_used(tmp_path, postgres_server, postgres_url):
    name = psycopg.conninfo.conninfo_to_dict(postgres_url)["dbname"]
    hosts = ",".join(f"{quote(str(folder), safe='')}:5432" for folder in (tmp_path, postgres_server))
    with closing(Database(Settings(data_dir=tmp_path, database_url=f"postgresql://softedge@{hosts}/{name}"))) as found:
        assert found.folder.parent == tmp_path


@pytest.mark.parametrize(
    ("address", "password", "query"),
    [
        ("postgres://u:p@one:5432,two:5433/db", "p", {"host": "one,two", "port": "5432,5433"}),
        ("postgresql://u@one,two/db?sslmode=require", None, {"host": "one,two", "port": ",", "sslmode": "require"}),
        ("postgresql://u:a/b,c+%40@[::1]:6432/db", "a/b,c+@", {"host": "::1", "port": "6432"}),
        ("postgresql+psycopg://u@/db?host=/run/postgresql", None, {"host": "/run/postgresql"}),
    ],
)
def test_an_address_keeps_its_parts(address, password, query):
    url = _postgres_url(address)
    assert (url.username, url.password, url.database, dict(url.query)) == ("u", password, "db", query)


@pytest.mark.parametrize("address", ["postgresql://u:secret@host:port/db", "postgresql://u:secret@[::1/db", "secret"])
def test_a_malformed_address_is_refused_without_being_quoted(tmp_path, address):
    with pytest.raises(Unavailable, match="should look like") as raised:
        Database(Settings(data_dir=tmp_path, database_url=address))
    assert "secret" not in str(raised.value)


def test_a_database_that_cannot_be_used_is_refused_with_the_cause(tmp_path, postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE guest LOGIN")
    for url, cause in [
        (postgres_url.replace("/test_", "/typo_"), r'database "typo_\w+" does not exist'),
        (postgres_url.replace("softedge@", "nobody:secret@"), 'role "nobody" does not exist'),
        (postgres_url.replace("softedge@", "guest@"), "permission denied for schema public"),
    ]:
        database = Database(Settings(data_dir=tmp_path, database_url=url))
        with closing(database), pytest.raises(Unavailable, match=cause) as raised:
            database.ping()
        assert "secret" not in str(raised.value)
