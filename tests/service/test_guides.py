"""The commands in the guides, run as they are written."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.embeddings import write_embeddings

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def blocks(server, tmp_path, monkeypatch):
    """Gives a page's code in one language, and moves to a folder that holds the example files."""
    shutil.copytree(DOCS / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def of(page, language):
        text = (DOCS / page).read_text().replace("localhost:8000", server.url.removeprefix("http://"))
        return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)

    return of


def run_shell(commands):
    prelude = f'set -e; softedge() {{ "{sys.executable}" -m softedge_service "$@"; }}\n'
    environment = os.environ | {"SOFTEDGE_DATA_DIR": "data", "no_proxy": "127.0.0.1"}
    return subprocess.run(
        ["bash", "-c", prelude + commands], env=environment, check=True, stdout=subprocess.PIPE
    ).stdout


def run_python(blocks):
    names = {}
    exec("\n".join(blocks), names)
    names["client"].close()
    return names


def read_json(name):
    return json.loads(Path(name).read_text())


def read_labels():
    with Path("segments.csv").open(encoding="utf-8-sig") as file:
        return {row["customer_id"]: int(row["label"]) for row in csv.DictReader(file)}


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_segmenting_customers(blocks):
    upload, segment, download, assign, roll_back, one_shot = blocks("segment-customers.md", "sh")
    roles = {column["name"]: column["role"] for column in json.loads(run_shell(upload))["columns"]}
    assert (roles["customer_id"], roles["note"]) == ("id", "text")

    run_shell(segment + download + assign)
    fit = read_json("fit.json")
    labels = dict(zip(fit["ids"], fit["labels"], strict=True))
    assert read_labels() == labels
    assert labels["001400"] == labels["002331"] == -1
    biggest_spenders = max(fit["profiles"], key=lambda profile: profile["center"]["yearly_spend"])
    assert read_json("new.json")["labels"] == [biggest_spenders["cluster"]]

    run_shell(one_shot)
    assert read_labels() == labels
    assert Path("segments.png").read_bytes().startswith(b"\x89PNG")

    # The next night's export has lost some customers, and comes in another order.
    header, *lines = Path("customers.csv").read_text().splitlines()
    Path("customers.csv").write_text("\n".join([header, *sorted(lines[:200], key=lambda line: line[7:9])]))
    nightly = run_python(blocks("segment-customers.md", "python"))
    again = nightly["new"]
    assert (nightly["drift"].drifted, nightly["drift"].row_count) == (False, 200)
    assert len(again.labels) == 200
    assert sum(labels[name] == label for name, label in zip(again.ids, again.labels, strict=True)) >= 194
    run_shell(assign + roll_back)
    assert [revision["live"] for revision in read_json("revisions.json")["revisions"]] == [True, False]
    assert read_json("new.json")["revision"] == 2
    run_shell(assign)
    assert read_json("new.json")["revision"] == 1


def test_clustering_embeddings(blocks):
    truth = write_embeddings(Path("embeddings.npy"), rows=6000, features=96, topics=100)
    names = run_python(blocks("cluster-embeddings.md", "python"))
    fit = names["fit"]
    assert adjusted_rand_score(truth, fit.labels) > 0.97
    assert fit.outliers[truth < 0].mean() > 0.9
    assert names["silhouette"].score > 0.5
    assert all(set(fit.labels[profile.typical_rows]) == {profile.cluster} for profile in fit.profiles)


def test_the_client_page(blocks, capsys):
    names = run_python(blocks("client.md", "python"))
    assert names["fit"].outliers.tolist() == [False] * 6 + [True]
    *_, recommended, error = capsys.readouterr().out.splitlines()
    assert recommended == "3"
    assert error.endswith("data 1 1")
    assert b"in 4 clusters" in run_shell("".join(blocks("client.md", "sh")))
    assert Path("labelled.csv").read_text().count("\n") == Path("customers.csv").read_text().count("\n")
    assert b"<svg" in Path("tree.svg").read_bytes()
