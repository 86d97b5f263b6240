import csv
import io
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from softedge_service.cli.files import STANDARD_OUTPUT, write
from softedge_service.tables import Table, results_csv, source_csv, table_from_records


def test_a_dropped_row_keeps_its_place():
    arrays = {
        "labels": np.array([0, -1]),
        "memberships": np.array([[0.25, 0.75], [0, 0]]),
        "outliers": np.eye(2)[1] > 0,
    }
    assert results_csv(arrays, kept=np.array([False, True, True])).decode().splitlines() == [
        "row,label,membership_0,membership_1,outlier",
        "0,,,,",
        "1,0,0.25,0.75,false",
        "2,-1,0.0,0.0,true",
    ]


def test_ids_stay_text_in_a_spreadsheet():
    formulas = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\tx", " =1"]
    plain = ["007", "9007199254740993", "-5", 'a,"b"\nc', "a=b", ""]
    content = results_csv({"labels": np.zeros(13, int)}, ids=[*formulas, *plain, "a;=1"], id_column="=id")
    first = [row[0] for row in csv.reader(io.StringIO(content.decode()))]
    assert first == ["'=id", *(f"'{text}" for text in formulas), *plain, "a;'=1"]


def test_an_id_column_cannot_hide_a_result():
    assert results_csv({"labels": np.array([1])}, ids=["a"], id_column="label") == b"id,label\na,1\n"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*'=+@;,\t\r\n" a\0', "-a", "\uff1d", "\ufeff"]), max_size=5).map("".join))
@example("a\n=1;")
@example('a;"=1')
@example("\ufeff=1")
@example("a;\uff1d1")
def test_no_formula_appears_wherever_a_spreadsheet_splits_the_cells(text):
    labels = {"labels": np.zeros(1, int)}
    kept = source_csv(table_from_records([{text: text, "second": text}]), labels, names=[text])
    for content in (kept, results_csv(labels, ids=[text], id_column=text)):
        for separator in ",;\t":
            rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=separator)
            starts = {cell.replace("\0", "").strip()[:1] for row in rows for cell in row}
            assert not starts & set("=+-@\uff1d")


def test_kept_amounts_and_blanks_can_be_read_again():
    cells = ["-$1,204.50", "-1 204,50 €", "-12%", "-1e-5", "-", "--"]
    content = source_csv(table_from_records([{"paid": cell} for cell in cells]), {"labels": np.zeros(6, int)})
    assert [row[0] for row in csv.reader(io.StringIO(content.decode()))] == ["paid", *cells]


def test_a_negative_duration_is_no_formula():
    table = Table(pl.DataFrame({"late": [timedelta(seconds=-5)]}))
    assert source_csv(table, {"labels": np.zeros(1, int)}) == b"late,label\n'-PT5S,0\n"


@pytest.mark.parametrize(("terminal", "shown"), [(True, "a [31mb"), (False, "a\x1b[31mb")])
def test_a_terminal_gets_no_control_characters_and_a_pipe_gets_the_cells(terminal, shown, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: terminal)
    write(STANDARD_OUTPUT, results_csv({"labels": np.array([1])}, ids=["a\x1b[31mb"]))
    assert capsys.readouterr().out == f"id,label\n{shown},1\n"
