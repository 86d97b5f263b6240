import html
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from softedge_service.cli import main

TABLE = "id,spend,plan\na,1,x\nb,2,x\nc,3,x\nd,11,y\ne,12,y\nf,13,y\n"


@pytest.fixture
def softedge(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds in.csv. Gives its output, or its error message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SOFTEDGE_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr("softedge_service.cli.begin_loading", lambda: None)  # It would outlast the test.
    Path("in.csv").write_text(TABLE)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["softedge", *arguments.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or capsys.readouterr().out

    return run


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "softedge_service", "cluster", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--plot" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "numba", "sqlalchemy"))


def test_it_gives_what_the_service_gives_and_stores_nothing(softedge, client, tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTEDGE_DATA_DIR", str(tmp_path / "unused"))
    summary = softedge("cluster fcm in.csv -k 2 -o out.csv --set fuzzifier=1.5")
    assert "fcm: 6 rows in 2 clusters" in summary
    assert "higher spend" in summary
    assert "Not used: id" in summary
    client.put("/datasets/in.csv", content=TABLE)
    request = {"dataset": "in.csv", "k": 2, "fuzzifier": 1.5}
    served = client.post("/cluster/fcm", json=request, headers={"Accept": "text/csv"})
    assert Path("out.csv").read_bytes() == served.content
    assert softedge("cluster fcm in.csv -k 2 -o - --set fuzzifier=1.5") == served.text
    assert not (tmp_path / "unused").exists()


def test_it_chooses_k_and_counts_outliers_and_dropped_rows(softedge):
    np.save("in.npy", [0, 1, 2, 10, 11, 12, 1000, np.nan])
    summary = softedge("cluster dbkifcm in.npy --missing drop -o out.JSON --plot out.png")
    assert "8 rows in 2 clusters, 1 flagged as outliers (label -1), 1 dropped" in summary
    assert json.loads(Path("out.JSON").read_text())["labels"][-2:] == [-1, None]
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "arguments",
    ["kmedians -k 2", "agglomerative --set height=2", "divisive -k 2", "divisive -k 2 --set method=bisecting"],
)
def test_every_kind_of_result_has_a_summary_and_a_plot(softedge, arguments):
    assert "in 2 clusters" in softedge(f"cluster {arguments} in.csv --plot out.svg")
    assert "<svg" in Path("out.svg").read_text()


def test_a_built_in_dataset_needs_no_file(softedge):
    assert "83.3%" in softedge("cluster kmeans iris -k 3")


def test_a_saved_model_keeps_the_numbers(softedge):
    softedge("cluster kmeans in.csv -k 2 --column spend --set init=[12,2] --save-as m")
    lines = softedge("cluster kmeans in.csv -k 2 --column spend --set init=[2,12] --match-model m -o -").splitlines()
    assert lines[1] == "a,1"


def test_it_never_overwrites_its_input(softedge):
    Path("soft.csv").symlink_to("in.csv")
    Path("hard.png").hardlink_to("in.csv")
    for target in ("-o in.csv", f"-o ../{Path.cwd().name}/in.csv", "-o soft.csv", "--plot hard.png"):
        assert "is the input" in softedge(f"cluster kmeans in.csv -k 2 {target}")
    assert Path("in.csv").read_text() == TABLE


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "absent.csv: No such file"),
        ("in.csv -k two", "`k`"),
        ("in.csv -k 7", "6"),
        ("in.csv --set fuzzifier=2", "`fuzzifier` is not a field"),
        ("in.csv --set seed", "FIELD=VALUE"),
        ("in.csv --column spent", "spent"),
        ("in.csv --match-model absent", "No model is named"),
        ("in.csv --plot out.gif", ".png or .svg"),
        ("in.csv --plot absent/out.png", "a folder that exists"),
    ],
)
def test_a_mistake_gets_one_line_and_spoils_no_earlier_output(softedge, arguments, cause):
    Path("out.csv").write_text("earlier")
    message = softedge(f"cluster kmeans {arguments} -o out.csv")
    assert message.startswith("Error: ")
    assert cause in message
    assert "\n" not in message
    assert Path("out.csv").read_text() == "earlier"


def test_a_bad_setting_is_named(softedge, monkeypatch):
    monkeypatch.setenv("SOFTEDGE_MAX_K", "many")
    assert softedge("serve").startswith("Error: SOFTEDGE_MAX_K: ")


def test_text_from_the_file_stays_text(softedge):
    Path("in.csv").write_text(TABLE.replace("spend", "[/b]spend\x1b[2J"))
    summary = softedge("cluster kmeans in.csv -k 2")
    assert "[/b]spend" in summary
    assert "\x1b" not in summary


@pytest.mark.parametrize("output", ["", '-o out.csv --set outputs=["distances"]'])
def test_a_report_holds_the_command_that_repeats_it(softedge, tmp_path, output):
    assert "r.html" in softedge(f"cluster kmeans {tmp_path}/in.csv -k 2 --scale robust --report r.html {output}")
    page = Path("r.html").read_text()
    assert "2 segments in in.csv" in page
    assert str(tmp_path) not in page
    command = shlex.split(html.unescape(page.partition("<pre>softedge")[2].partition("</pre>")[0]))
    softedge(" ".join(command))
    assert Path("report.html").read_text() == page
    assert "should end in .html" in softedge("cluster kmeans in.csv --report r.pdf")


def test_with_no_algorithm_it_chooses_one_and_says_why(softedge):
    headline, reason, *_ = softedge("cluster iris -k 3 -o out.json").splitlines()
    reply = json.loads(Path("out.json").read_text())
    assert (headline.partition(":")[0], reason) == (reply["algorithm"], reply["choice"]["reason"])
    assert "kmeans: 6 rows in 2 clusters" in softedge("cluster in.csv -k 2")
    assert "Name the file to cluster" in softedge("cluster kmeans")
    assert "Give one file" in softedge("cluster kmeans my file.csv")


def test_the_options_for_columns_and_for_reading(softedge):
    Path("in.csv").write_text("Sales in 2026\n" + TABLE)
    options = "--skip-rows 1 --header --exclude plan --keep-columns --plot out.png -o -"
    assert softedge(f"cluster kmeans in.csv -k 2 {options}").startswith("id,spend,plan,label,segment\na,1,x,0,")


def test_predict_gives_the_fit_again_by_name_or_from_a_file(softedge, client, monkeypatch, tmp_path):
    fitted = softedge("cluster fcm in.csv -k 2 --save-as m -o -")
    assert softedge("predict m in.csv -o -") == softedge("predict m@1 in.csv -o -") == fitted
    Path("m.json").write_bytes(client.get("/models/m").content)
    monkeypatch.setenv("SOFTEDGE_DATA_DIR", str(tmp_path / "unused"))
    assert softedge("predict m.json in.csv -o -") == fitted
    Path("new.csv").write_text("plan,id,spend\ny,z,12\n")
    assert "fcm: 1 row in 2 clusters" in softedge("predict m.json new.csv --keep-columns -o out.csv")
    assert Path("out.csv").read_text().startswith("plan,id,spend,label,")
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent in.csv", "No model is named"),
        ("./absent.json in.csv", "No such file"),
        ("bad.json in.csv", "not a model"),
        ("bad.json in.csv -o bad.json", "is the input"),
        ("iris-example in.csv", "sepal_length"),
    ],
)
def test_predict_names_a_mistake(softedge, arguments, cause):
    Path("bad.json").write_text("{}")
    assert cause in softedge(f"predict {arguments}")
