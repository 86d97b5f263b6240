import csv
import io

import numpy as np

from softedge_service.tables import results_csv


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
