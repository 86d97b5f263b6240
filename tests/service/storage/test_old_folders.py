"""Data folders as each revision of the schema wrote them. Add one for a new revision, and never change an old one.

Each holds the first 60 example customers, their model and the job that fitted it. It also holds a queued job on
rows.npy, which was 0, 1, 10, 11 at the time and has been replaced since.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import MetaData, create_engine

from benchmarks.service.live import finished
from softedge_service.storage.migrations import upgrade
from softedge_service.storage.schema import REVISION

FOLDERS = Path(__file__).with_name("folders")


def test_the_present_revision_has_a_folder():
    assert (FOLDERS / REVISION / "softedge.sqlite").exists()


def copy_to_postgres(folder, url):
    """Give the database the schema that the folder's SQLite has, and its rows."""
    source = create_engine(f"sqlite:///{folder}/softedge.sqlite")
    target = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    (tables := MetaData()).reflect(source, only=lambda name, _: name != "alembic_version")
    with source.connect() as reading, target.begin() as writing:
        upgrade(writing, folder.name)
        for table in tables.sorted_tables:
            writing.execute(table.delete())
            writing.execute(table.insert(), reading.execute(table.select()).mappings().all())
    source.dispose(), target.dispose()


@pytest.mark.parametrize("folder", sorted(FOLDERS.iterdir()), ids=lambda folder: folder.name)
def test_everything_in_an_old_folder_is_still_served(folder, make_client, shared_settings, tmp_path):
    data_dir, url = shutil.copytree(folder, tmp_path / folder.name), shared_settings.database_url
    if url:
        copy_to_postgres(data_dir, url.get_secret_value())
    client = make_client(data_dir=data_dir, database_url=url, job_expiry_seconds=1e10)
    stored = [dataset for dataset in client.get("/datasets").json()["datasets"] if not dataset["built_in"]]
    assert [(dataset["name"], dataset["rows"]) for dataset in stored] == [("customers.csv", 60), ("rows.npy", 5)]
    assert client.post("/cluster/kmeans", json={"dataset": "rows.npy", "k": 2}).json()["sse"] == pytest.approx(10)

    queued, fitted = (job["id"] for job in client.get("/jobs").json()["jobs"])
    then = client.get(f"/jobs/{fitted}/result").json()
    now = client.post("/models/segments/predict", json={"dataset": "customers.csv"}).json()
    assert (now["ids"], now["labels"]) == (then["ids"], then["labels"])
    for name in ("memberships", "outlier_scores"):
        np.testing.assert_allclose(now[name], then[name], rtol=1e-6)

    assert finished(client, queued)["status"] == "succeeded"
    assert client.get(f"/jobs/{queued}/result").json()["sse"] == pytest.approx(1)

    revisions = client.get("/models/segments/revisions").json()["revisions"]
    assert (now["revision"], revisions[-1]["revision"], revisions[-1]["live"]) == (1, 1, True)
    refit = {"dataset": "customers.csv", "k": 2, "save_as": "segments"}
    assert client.post("/cluster/kmeans", json=refit).json()["revision"] == len(revisions) + 1
    assert (
        client.post("/models/segments@1/predict", json={"dataset": "customers.csv"}).json()["labels"] == now["labels"]
    )
