"""One module, put among the algorithms of a copy of the engine, is all that a new algorithm takes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import softedge_engine
from softedge_service.client import Client

ROWS = [[0, 0], [1, 1], [0, 2], [1, 20], [0, 21], [1, 22], [0, 40], [1, 41], [0, 42]]
LABELS = [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_it_is_fitted_saved_predicted_with_swept_and_run_as_a_job(start_server, tmp_path, monkeypatch):
    engine = shutil.copytree(Path(softedge_engine.__file__).parent, tmp_path / "site" / "softedge_engine")
    shutil.copy(Path(__file__).with_name("toy_algorithm.py"), engine / "algorithms")
    monkeypatch.setenv("PYTHONPATH", str(engine.parent), prepend=os.pathsep)
    server = start_server()
    assert "/cluster/slices" in server.client.get("/openapi.json").json()["paths"]
    assert (
        server.client.post("/cluster/slices", json={"data": ROWS, "k": 3, "feature": -1}).json()["field"] == "feature"
    )

    with Client(server.url) as client:
        fit = client.cluster("slices", ROWS, k=3, feature=1, save_as="bands")
        assert (fit.labels.tolist(), len(fit.cuts), fit.parameters["feature"]) == (LABELS, 2, 1)
        client.import_model("copy", client.export_model("bands"))
        assert client.predict("copy", [[0, 3], [0, -5]]).labels.tolist() == [1, 0]
        assert client.evaluate("silhouette", ROWS, model="bands").score > 0.9
        assert client.plot("clusters", ROWS, model="bands").startswith(b"\x89PNG")

        swapped = [row[::-1] for row in ROWS]
        assert client.evaluate("elbow", swapped, algorithm="slices", k_range=[2, 4]).recommended_k == 3
        assert client.evaluate("compare", swapped, algorithms=["slices"], k=3).results[0].algorithm == "slices"
        job = client.submit("/cluster/slices", ROWS, k="auto", k_range=[2, 4], feature=1)
        assert client.wait(job, progress=False).labels.tolist() == LABELS

    command = [sys.executable, "-m", "softedge_service", "cluster", "slices", "iris", "-k", "3"]
    assert subprocess.check_output(command, text=True).startswith("slices: 150 rows in 3 clusters")
