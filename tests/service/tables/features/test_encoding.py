from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from softedge_engine.errors import InvalidInput
from softedge_service.tables import Encoding, encode, fit_encoding, table, table_from_records

GAPS = [{"x": 1, "tier": "gold"}, {"x": None, "tier": "gold"}, {"x": 5, "tier": ""}]


def fit(records, **options):
    return fit_encoding(table_from_records(records), **options)


def test_training_rows_get_their_own_features_from_an_exported_encoding(customers):
    fitted = fit(customers)
    again = encode(Encoding.model_validate_json(fitted.encoding.model_dump_json()), (customers))
    np.testing.assert_array_equal(again.matrix, fitted.matrix)
    assert (again.ids, again.warnings) == (fitted.ids, ())


@pytest.mark.parametrize("count", [45, 1200])
def test_a_record_gets_the_same_features_alone_as_in_its_table_and_runs_no_expression(customers, count, monkeypatch):
    records = [
        customers[row % 45]
        | {"seen": f"2024-03-{row % 28 + 1:02} 10:{row % 59:02}:00", "paid": f"${1000 + 7 * row:,}.50"}
        | {"level": -999.0 if row % 9 == 0 else row % 17 + 0.5}
        for row in range(count)
    ]
    fitted = fit(records)
    assert {"seen", "paid", "level", "tier=missing"} <= set(fitted.encoding.features)
    monkeypatch.delattr(pl.LazyFrame, "collect")  # Each would cost as much as the rest of a column.
    monkeypatch.delattr(pl.DataFrame, "select_seq")
    alone = [encode(fitted.encoding, [record]).matrix[0] for record in records[:45]]
    np.testing.assert_array_equal(alone, fitted.matrix[:45])


def test_columns_are_matched_by_name():
    encoding = fit([{"age": 30, "spend": 5}, {"age": 40, "spend": 9}]).encoding
    assert encode(encoding, ([{"spend": 7, "age": 31, "note": "hi"}])).matrix.tolist() == [[31, 7]]
    assert encode(encoding, ([{"Spend ": "7", "AGE": 31}])).matrix.tolist() == [[31, 7]]
    with pytest.raises(InvalidInput, match="no column 'age'"):
        encode(encoding, ([{"spend": 7}]))
    with pytest.raises(InvalidInput, match="Row 1 of column 'age'"):
        encode(encoding, ([{"spend": 7, "age": 1}, {"spend": 7, "age": "12x"}]))


def test_matching_names_is_linear_in_the_columns():
    encoding = fit([{f"x{place}": row for place in range(200)} for row in (2, 3)]).encoding
    with patch.object(table, "folded", wraps=table.folded) as folded:
        assert encode(encoding, [{f"X{place}": 5 for place in range(200)}]).matrix.tolist() == [[5] * 200]
    assert folded.call_count <= 2 * 200


def test_fill_values_and_the_missing_category_are_reused():
    fitted = fit(GAPS)
    assert fitted.encoding.features == ["x", "tier=gold", "tier=missing"]
    assert fitted.matrix.tolist() == [[1, 1, 0], [3, 1, 0], [5, 0, 1]]
    assert encode(fitted.encoding, ([{"x": None, "tier": None}])).matrix.tolist() == [[3, 0, 1]]


def test_an_unseen_category_matches_none():
    encoded = encode(fit(GAPS).encoding, ([{"x": 2, "tier": "tin"}, {"x": 2, "tier": "GOLD"}]))
    assert encoded.matrix.tolist() == [[2, 0, 0], [2, 1, 0]]
    assert [notice.code for notice in encoded.warnings] == ["unseen_category"]


def test_drop_and_reject():
    records = [*GAPS, {"x": 7, "tier": "tin"}]
    dropped = fit(records, missing="drop")
    assert dropped.kept.tolist() == [True, False, False, True]
    assert dropped.matrix.tolist() == [[1, 1, 0], [7, 0, 1]]
    assert encode(dropped.encoding, (GAPS[1:])).matrix.shape == (0, 3)
    with pytest.raises(InvalidInput, match="Row 1 of column 'x' is missing"):
        fit(records, missing="reject")
    with pytest.raises(InvalidInput, match="Row 0 of column 'tier' is missing"):
        encode(dropped.encoding, (GAPS[2:]), missing="reject")
    with pytest.raises(InvalidInput, match="leaves none"):
        fit([{"x": 1}, {"x": 2}, {"y": 1}, {"y": 2}], missing="drop")


def test_a_model_remembers_its_notation_and_yields_to_evidence(read):
    encoding = fit_encoding(read("x;day\n1,5;13/01/1970\n2,5;14/01/1970\n")).encoding
    assert encode(encoding, ([{"x": "1,234", "day": "02/01/1970"}])).matrix.tolist() == [[1.234, 1]]
    assert encode(encoding, ([{"x": 1.234, "day": "1970-01-03"}])).matrix.tolist() == [[1.234, 2]]
    assert encode(encoding, ([{"x": "1.5", "day": "01/20/1970"}])).matrix.tolist() == [[1.5, 19]]


@pytest.mark.parametrize(
    "change",
    [
        {"width": 2},
        {"fills": [1.0]},
        {"kind": "matrix"},
        {"columns": [{"name": "x", "type": "number", "scaled": True, "categories": ["a", "b", "c"]}]},
        {"columns": [{"name": "x", "type": "category", "scaled": False, "categories": ["a", "A", "c"]}]},
    ],
)
def test_an_inconsistent_encoding_is_refused(change):
    with pytest.raises(ValidationError):
        Encoding.model_validate(fit(GAPS).encoding.model_dump() | change)


@pytest.mark.parametrize(("missing", "fill"), [("median", 2), ("mean", 4)])
def test_a_matrix_is_filled_as_a_table_is(missing, fill):
    matrix = np.array([[1, 0], [np.nan, 1], [2, 2], [9, 3]], dtype=np.float32)
    fitted = fit_encoding(matrix, missing=missing)
    table = fit([{"x": x, "y": y} for x, y in matrix.tolist()], missing=missing)
    assert fitted.matrix.tolist() == table.matrix.tolist() == [[1, 0], [fill, 1], [2, 2], [9, 3]]
    assert fitted.matrix.dtype == np.float32
    assert np.isnan(matrix[1, 0])
    for encoding in (fitted.encoding, table.encoding):
        assert encode(encoding, matrix[1:2]).matrix.tolist() == [[fill, 1]]
    assert fit_encoding(matrix, missing="drop").kept.tolist() == [True, False, True, True]


@pytest.mark.parametrize("missing", [None, "median", "drop"])
def test_a_complete_matrix_is_not_copied(missing):
    matrix = np.eye(3)
    assert fit_encoding(matrix, missing=missing).matrix is matrix


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: fit_encoding(np.eye(2), id_column="x"), "needs a table"),
        (lambda: fit_encoding(np.array([[1, np.nan]]), missing="mean"), "Column 1 has no value"),
        (lambda: fit_encoding(np.array([[1, np.inf]]), missing="mean"), "Row 0, column 1"),
        (lambda: encode(fit_encoding(np.eye(2)).encoding, np.eye(3)), "takes 2 features"),
        (lambda: encode(fit_encoding(np.eye(2)).encoding, GAPS), "fitted on a matrix"),
        (lambda: encode(fit(GAPS).encoding, np.eye(3)), "takes records"),
    ],
)
def test_rows_of_the_wrong_kind(attempt, cause):
    with pytest.raises(InvalidInput, match=cause):
        attempt()


@pytest.mark.parametrize(("fitted", "new"), [([0, 1], True), ([0, 1], "yes"), (["no", "yes"], "1.0")])
def test_a_boolean_may_come_in_another_spelling(fitted, new):
    encoding = fit_encoding([{"member": cell} for cell in fitted * 5]).encoding
    assert encode(encoding, [{"member": new}]).matrix.tolist() == [[1]]


@pytest.mark.parametrize(
    ("first", "second"),
    [(["2.5", "3.25"], ["1.234", "1,5"]), (["12/25/2024", "11/30/2024"], ["03/04/2024", "25/12/2024"])],
)
def test_one_record_is_read_as_in_training_where_columns_differ_in_notation(first, second):
    records = [{"a": a, "b": b} for a, b in zip(first, second, strict=True)]
    fitted = fit_encoding(records, scale="none")
    assert encode(fitted.encoding, records[:1]).matrix.tolist() == fitted.matrix[:1].tolist()
