import csv
import io
import tracemalloc

import numpy as np
import pytest

from softedge_service.tables import fit_encoding, profiles, results_csv, table_from_records


def test_profiles_speak_in_the_users_units_and_words(customers):
    low, _, high = profiles(fit_encoding(table_from_records(customers)), np.arange(45) % 3, 3)
    assert (low.size, low.share) == (15, pytest.approx(1 / 3))
    assert low.center["spend"] == pytest.approx(np.mean([record["spend"] for record in customers[::3]]))
    assert (low.center["signup"][:4], high.center["signup"][:4], low.center["active"]) == ("2020", "2022", 0)
    assert low.categories["tier"] == {"basic": 0.9333, "missing": 0.0667}
    assert low.distinctive[0].text == "active is true for 0%, against 67% overall"
    assert "city" not in str([trait.feature for trait in high.distinctive])
    assert high.typical_ids == [customers[row]["customer_id"] for row in high.typical_rows]
    assert {row % 3 for row in high.typical_rows} == {2}


def test_profiles_leave_out_outliers_and_count_rows_as_they_were_given():
    matrix = 1e10 + np.array([[np.nan], [1e300], [0], [1], [5], [10], [12]])
    encoded = fit_encoding(matrix, missing="drop")
    low, high, empty = profiles(encoded, np.array([-1, 0, 0, 0, 1, 1]), 3, weights=np.array([1, 1, 1, 1, 3, 1.0]))
    assert (low.center, high.center) == ({"x0": 1e10 + 2}, {"x0": 1e10 + 10.5})
    assert low.typical_rows == [3, 2, 4]
    assert high.distinctive[0].text == "higher x0: 10,000,000,010.5, against 10,000,000,006.9 overall"
    assert (empty.size, empty.center, empty.distinctive, empty.typical_rows) == (0, {}, [], [])


def test_profiles_of_a_large_matrix_are_exact_and_copy_nothing():
    random = np.random.default_rng(0)
    matrix, labels = random.random((60_000, 128), dtype=np.float32), random.integers(200, size=60_000)
    profiles(fit_encoding(matrix[:1]), labels[:1], 200)
    tracemalloc.start()
    last = profiles(fit_encoding(matrix), labels, 200, center_distance=matrix[:, 0])[-1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rows = np.flatnonzero(labels == 199)
    np.testing.assert_allclose(list(last.center.values()), matrix[rows].mean(axis=0, dtype=np.float64))
    assert last.typical_rows == rows[matrix[rows, 0].argsort()[:5]].tolist()
    assert peak < matrix.nbytes / 3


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
