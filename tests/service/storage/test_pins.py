import numpy as np
import pytest

from softedge_service.errors import StorageFull
from softedge_service.schemas.algorithms import KMeansRequest
from softedge_service.schemas.clusterings import PredictRequest
from softedge_service.schemas.scores import SilhouetteRequest
from softedge_service.storage.schema import jobs
from softedge_service.storage.workspace import Inputs

FILE_BYTES = 128 + 8 * 100


def upload(workspace, value):
    file = workspace.settings.data_dir.with_name("upload.npy")
    np.save(file, np.full(100, float(value)))
    workspace.datasets.save("a", file, "npy")


def submit(workspace, job):
    blanks = {column.name: column.type.python_type() for column in jobs.columns if not column.nullable}
    with workspace.database.writing() as connection:
        connection.execute(jobs.insert().values(blanks | {"id": job}))
        workspace.pin(connection, Inputs({"a", "iris"}, set()), job)


def finish_all(workspace):
    with workspace.database.writing() as connection:
        connection.execute(jobs.update().values(finished_at=1))


def test_the_inputs_are_what_a_request_reads():
    assert Inputs.of(KMeansRequest(dataset="a", k=2, match_model="m", save_as="new")) == ({"a"}, {"m"})
    assert Inputs.of(SilhouetteRequest(data=[1], model="m")) == (set(), {"m"})
    assert Inputs.of(PredictRequest(dataset="a", name="m")) == ({"a"}, {"m"})


def test_a_job_reads_the_version_it_was_submitted_with_until_it_finishes(replica):
    workspace = replica()
    for value in (1, 2):
        upload(workspace, value)
        submit(workspace, str(value))
    workspace.datasets.delete("a")
    workspace.sweep()
    assert [replica().for_call(job).datasets.load("a").mean() for job in "12"] == [1, 2]
    assert workspace.datasets.blobs.entries() == []
    finish_all(workspace)
    workspace.sweep()
    assert list(workspace.database.folder.glob("datasets/*")) == []


def test_a_pinned_version_counts_once_toward_the_stored_bytes(replica):
    workspace = replica(max_stored_bytes=2 * FILE_BYTES)
    upload(workspace, 1)
    for job in "123":
        submit(workspace, job)
    upload(workspace, 2)
    submit(workspace, "4")
    with pytest.raises(StorageFull):
        upload(workspace, 3)
    finish_all(workspace)
    upload(workspace, 3)
