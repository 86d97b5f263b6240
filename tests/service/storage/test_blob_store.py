import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from softedge_service.errors import NotFound, StorageFull, Unavailable
from softedge_service.settings import Settings
from softedge_service.storage.files import write_durably
from softedge_service.storage.workspace import Workspace

DIE_WHILE_REPLACING = """
import os, signal, sys
from softedge_service.settings import Settings
from softedge_service.storage import blob_store
from softedge_service.storage.database import Database

setattr(blob_store, sys.argv[1], lambda *_: os.kill(os.getpid(), signal.SIGKILL))
blobs = blob_store.BlobStore("dataset", Database(Settings()), Settings(), blob_store.Scope())
with blobs.staging() as staged:
    staged.write_bytes(b"new")
    blobs.put("a", staged, {})
"""


def put(blobs, name, content):
    with blobs.staging() as staged:
        staged.write_bytes(content)
        return blobs.put(name, staged, {"length": len(content)})


def content_of(blobs, name):
    return blobs.read(name, lambda entry: entry.path.read_bytes())


def files_of(workspace):
    return sorted(path.read_bytes() for path in workspace.database.folder.glob("*/*"))


@pytest.fixture
def workspace(replica):
    return replica()


@pytest.fixture
def blobs(workspace):
    return workspace.datasets.blobs


def test_replacing_and_deleting_leave_no_file_behind(workspace, blobs):
    assert put(blobs, "a", b"old")[1] is True
    assert put(blobs, "a", b"newer")[1] is False
    assert blobs.get("a").details == {"length": 5}
    assert files_of(workspace) == [b"newer"]
    blobs.delete("a")
    assert files_of(workspace) == []
    for use in (blobs.get, blobs.delete):
        with pytest.raises(NotFound, match="No dataset is named `a`"):
            use("a")


def test_a_name_is_never_a_path(workspace, blobs, tmp_path):
    names = ["../../../outside", str(tmp_path / "outside"), "A", "a", "%", "é" * 200, "'; --"]
    for name in names:
        put(blobs, name, name.encode())
    assert [entry.name for entry in blobs.entries()] == sorted(names)
    assert all(content_of(blobs, name) == name.encode() for name in names)
    assert len(files_of(workspace)) == len(names)
    assert list(tmp_path.rglob("outside")) == []
    assert workspace.models.blobs.entries() == []


def test_the_limit_on_stored_bytes_spans_datasets_and_models_and_spares_the_earlier_version(replica):
    workspace = replica(max_stored_bytes=10)
    put(workspace.models.blobs, "a", b"1234")
    put(workspace.datasets.blobs, "b", b"12345")
    put(workspace.datasets.blobs, "b", b"123456")
    with pytest.raises(StorageFull, match="SOFTEDGE_MAX_STORED_BYTES"):
        put(workspace.datasets.blobs, "b", b"1234567")
    assert content_of(workspace.datasets.blobs, "b") == b"123456"
    assert files_of(workspace) == [b"1234", b"123456"]


def test_a_write_that_the_disk_refuses_leaves_the_earlier_version_whole(workspace, blobs, tmp_path):
    put(blobs, "a", b"old")
    write_durably(tmp_path / "result", b"old")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, usual[1]))
    try:
        with pytest.raises(StorageFull, match="disk is full"):
            put(blobs, "a", bytes(10**7 + 1))
        with pytest.raises(StorageFull, match="disk is full"):
            write_durably(tmp_path / "result", bytes(10**7 + 1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert content_of(blobs, "a") == b"old"
    assert files_of(workspace) == [b"old"]
    assert [path.read_bytes() for path in tmp_path.glob("result*")] == [b"old"]


@pytest.mark.parametrize(
    ("last_step", "survivor"), [("flush", b"old"), ("insert", b"old"), ("remove_unless_held", b"new")]
)
def test_a_kill_at_any_step_leaves_one_whole_version(tmp_path, last_step, survivor):
    workspace = Workspace(Settings(data_dir=tmp_path))
    put(workspace.datasets.blobs, "a", b"old")
    command = [sys.executable, "-c", DIE_WHILE_REPLACING, last_step]
    killed = subprocess.run(command, env=os.environ | {"SOFTEDGE_DATA_DIR": str(tmp_path)})
    assert killed.returncode == -signal.SIGKILL
    assert content_of(workspace.datasets.blobs, "a") == survivor
    assert files_of(workspace) == [b"new", b"old"]
    workspace.sweep()
    assert files_of(workspace) == [survivor]
    workspace.close()


def test_a_sweep_spares_a_write_in_progress(blobs, replica):
    with blobs.staging() as staged:
        staged.write_bytes(b"slow")
        replica().sweep()
        blobs.put("a", staged, {})
    assert content_of(blobs, "a") == b"slow"


def test_another_database_on_the_same_folder_sweeps_nothing_away(tmp_path, postgres_url):
    first, second = (Workspace(Settings(data_dir=tmp_path, database_url=url)) for url in (None, postgres_url))
    put(first.datasets.blobs, "a", b"kept")
    second.sweep()
    assert content_of(first.datasets.blobs, "a") == b"kept"
    first.close()
    second.close()


def test_a_reader_that_loses_the_race_reads_the_new_version(blobs):
    put(blobs, "a", b"old")

    def overtaken(entry):
        if entry.stored_bytes == len(b"old"):
            put(blobs, "a", b"newer")
        return entry.path.read_bytes()

    assert blobs.read("a", overtaken) == b"newer"


def test_a_lost_file_is_named(blobs):
    put(blobs, "a", b"old")[0].path.unlink()
    with pytest.raises(Unavailable, match="SOFTEDGE_DATA_DIR"):
        content_of(blobs, "a")


def test_replicas_that_write_read_and_sweep_at_once_see_only_whole_versions(workspace, replica):
    def churn(number):
        own = replica()
        for _ in range(10):
            put(own.datasets.blobs, "a", bytes([number]) * 1000)
            own.sweep()
            content = content_of(own.datasets.blobs, "a")
            assert content == content[:1] * 1000

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(churn, range(4)))
    assert files_of(workspace) == [content_of(workspace.datasets.blobs, "a")]


def test_deleting_works_on_a_full_disk(workspace, blobs, monkeypatch):
    workspace.sweep()
    put(blobs, "a", b"old")
    reserve, writing = workspace.database.folder / "reserve", workspace.database.writing

    def writing_if_room():
        if reserve.exists():
            raise StorageFull
        return writing()

    assert reserve.exists()
    monkeypatch.setattr(workspace.database, "writing", writing_if_room)
    blobs.delete("a")
    assert files_of(workspace) == []
    monkeypatch.undo()
    workspace.sweep()
    assert reserve.exists()
