import io
import json
import zipfile
from datetime import date, time
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from sklearn.datasets import load_iris, load_wine

from softedge_engine.errors import InvalidInput, TooLarge
from softedge_service.tables import (
    BUILT_IN,
    describe,
    fit_encoding,
    format_of,
    load,
    normalize,
    reading_memory,
    table_from_records,
)


def workbook(*sheets, corner=(0, 0)):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"default_date_format": "dd/mm/yy"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
    return output.getvalue()


def parquet(frame):
    output = io.BytesIO()
    frame.write_parquet(output)
    return output.getvalue()


def npy(array):
    output = io.BytesIO()
    np.save(output, array)
    return output.getvalue()


def typed(records):
    return [{**record, "signup": date.fromisoformat(record["signup"])} for record in records]


def sheet_of(records):
    return [list(records[0]), *(list(record.values()) for record in typed(records))]


FILES = {
    "plain.xlsx": lambda rows: workbook(sheet_of(rows)),
    "dressed.xlsx": lambda rows: workbook([["Read me"]], [["Customers"], [], *sheet_of(rows)], corner=(2, 1)),
    "typed.parquet": lambda rows: parquet(pl.DataFrame(typed(rows)).cast({"tier": pl.Categorical})),
    "records.json": json.dumps,
    "wrapped.json": lambda rows: json.dumps({"count": 45, "data": rows}),
    "columns.json": lambda rows: json.dumps({key: [row[key] for row in rows] for key in rows[0]}),
    "split.json": lambda rows: json.dumps({"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}),
    "by-column.json": lambda rows: json.dumps({key: dict(enumerate(row[key] for row in rows)) for key in rows[0]}),
    "by-row.json": lambda rows: json.dumps(dict(enumerate(rows))),
    "lines.json": lambda rows: "\n".join(map(json.dumps, rows)),
    "lines.jsonl": lambda rows: "\r\n\r\n".join(map(json.dumps, rows)),
    "array.jsonl": lambda rows: json.dumps(rows, indent=1),
}


@pytest.fixture
def store(tmp_path):
    def store(content, name):
        (tmp_path / "upload").write_bytes(content.encode() if isinstance(content, str) else content)
        description = normalize(tmp_path / "upload", format_of(name), tmp_path / "stored[1]", max_bytes=10**8)
        return description, load(tmp_path / "stored[1]")

    return store


@pytest.mark.parametrize("name", FILES)
def test_every_format_is_stored_with_the_same_features(store, customers, name):
    expected = fit_encoding(table_from_records(customers))
    description, table = store(FILES[name](customers), name)
    encoded = fit_encoding(table)
    np.testing.assert_array_equal(encoded.matrix, expected.matrix)
    assert (encoded.encoding.features, encoded.ids) == (expected.encoding.features, expected.ids)
    assert (description.rows, description.features) == expected.matrix.shape


def test_the_normal_form_keeps_what_the_reader_noticed(store):
    description, table = store("Title\nx;y\n1,234;1\n2,345;2\n", "rows.csv")
    assert fit_encoding(table).matrix[:, 0].tolist() == [1.234, 2.345]
    assert len(description.notes) == 2


def test_the_description_of_columns(read):
    x, day, tier, broken = describe(read("x,day,tier,y\n1,2024-01-02,a,1\n,2024-03-04,a,2x\n5,,,3\n")).columns
    assert (x.type, x.missing, x.minimum, x.maximum) == ("number", 1, 1, 5)
    assert (day.type, day.minimum, day.maximum) == ("date", "2024-01-02", "2024-03-04")
    assert (tier.role, tier.missing, tier.categories) == ("category", 1, ["a", "missing"])
    assert "Row 1 of column 'y'" in broken.problem


def test_a_workbook_keeps_every_digit(read):
    rows = [[1.234567890123e-7, 1 / 3], [2e-12, 1234.5678901234567]]
    encoded = fit_encoding(read(workbook([["x", "y"], *rows]), "rows.xlsx"))
    np.testing.assert_allclose(encoded.matrix, rows, rtol=1e-15)


def test_times_in_a_workbook_are_seconds_as_in_csv(read):
    assert fit_encoding(read(workbook([["at"], [time(0, 1)], [time(2)]]), "a.xlsx")).values.tolist() == [[60], [7200]]


def test_the_memory_estimate_counts_every_row_of_text_that_parquet_stores_once(tmp_path):
    (tmp_path / "a").write_bytes(parquet(pl.DataFrame({"note": [""] * 20 + ["word " * 200] * 5000})))
    assert reading_memory(tmp_path / "a", "parquet") > 2 * 5000 * 1000


def test_nested_values_become_columns(read):
    records = [{"home": {"x": row, "y": 2.5 * row}, "vector": [row, -row], "tags": ["a"] * row} for row in range(5)]
    for table in (table_from_records(records), read(parquet(pl.DataFrame(records[::-1]).reverse()), "rows.parquet")):
        assert table.names == ["home.x", "home.y", "vector[0]", "vector[1]", "tags"]
        assert fit_encoding(table).matrix[2].tolist() == [2, 5, 2, -2]


def test_parquet_types(read):
    frame = pl.DataFrame({"id": [2**63 - 1, 5], "price": [Decimal("1.10"), Decimal("2.25")], "raw": [b"a", b"a"]})
    encoded = fit_encoding(
        read(parquet(frame.with_columns(wait=pl.duration(seconds=pl.col("id") % 10))), "rows.parquet")
    )
    assert (encoded.ids[0], encoded.matrix[:, 0].tolist()) == (str(2**63 - 1), [1.1, 2.25])
    assert encoded.encoding.features == ["price", "wait"]


def test_json_arrays_are_a_matrix(store):
    description, matrix = store("[[1, 2], [3, null]]", "rows.json")
    assert description.kind == "matrix"
    np.testing.assert_array_equal(matrix, [[1, 2], [3, np.nan]])


@pytest.mark.parametrize(
    ("dtype", "stored"), [("<f4", "f4"), ("<f8", "f8"), (">f4", "f4"), ("f2", "f4"), ("u1", "f4"), ("i8", "f8")]
)
@pytest.mark.parametrize("order", "CF")
def test_npy_is_stored_ready_to_map(store, dtype, stored, order):
    array = np.arange(12).reshape(4, 3).astype(dtype, order=order)
    _, matrix = store(npy(array), "rows.npy")
    assert isinstance(matrix, np.memmap)
    assert (matrix.dtype, matrix.flags.c_contiguous, matrix.flags.writeable) == (stored, True, False)
    np.testing.assert_array_equal(matrix, array)


def test_a_flat_npy_is_one_feature_and_is_not_copied(read):
    matrix = read(npy(np.arange(3.0)), "rows.npy")
    assert (matrix.shape, matrix.flags.owndata, matrix.flags.writeable) == ((3, 1), False, False)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (npy(np.array([{}, {}])), "a.npy", "pickled objects are refused"),
        (npy(np.eye(9))[:-8], "a.npy", "not a whole"),
        (b"", "a.npy", "not a whole"),
        (npy(np.zeros((2, 2, 2))), "a.npy", "shape"),
        (npy(np.array(["a"])), "a.npy", "real numbers"),
        (b"x,y\n1,2\n", "a.xlsx", "not a readable"),
        (workbook([]), "a.xlsx", "no rows"),
        (b"x,y\n1,2\n", "a.parquet", "readable Parquet"),
        (parquet(pl.DataFrame({"x": [1]}).clear()), "a.parquet", "no rows"),
        ('[{"x": 1},]', "a.json", "line 1"),
        ("[" * 5000, "a.json", "not valid JSON"),
        ("[]", "a.json", "no rows"),
        ("3", "a.json", "array of records"),
        ("[[1, 2], [3]]", "a.json", "Row 1"),
        ("[[1], [true]]", "a.json", "Row 1.*holds 'true'"),
        ('{"x": 1}\n{"x": ', "a.jsonl", "Line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_broken_files_name_the_cause(read, content, name, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content, name)


def test_files_that_unpack_past_the_limit_are_refused(read, tmp_path):
    zeros = io.BytesIO()
    with zipfile.ZipFile(zeros, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2_000_000))
    far_corner = workbook([["x"], *[[]] * 50_000, [None] * 16_000 + [1]])
    repeats = parquet(pl.DataFrame({"x": np.zeros(1_000_000)}))
    for content, name in [(zeros.getvalue(), "a.xlsx"), (far_corner, "b.xlsx"), (repeats, "c.parquet")]:
        assert len(content) < 100_000
        with pytest.raises(TooLarge, match="1,000,000 bytes"):
            read(content, name, max_bytes=1_000_000)
        assert reading_memory(tmp_path / name, format_of(name)) > 2_000_000


def test_records_that_share_no_keys_are_refused():
    with pytest.raises(TooLarge):
        table_from_records([{str(row): 1} for row in range(5000)])


def test_the_extension_names_the_format_before_the_media_type():
    assert format_of("a.TSV", "application/json") == format_of("json", "text/csv; charset=utf-8") == "csv"
    with pytest.raises(InvalidInput, match="format is unknown"):
        format_of("model.bin", "application/octet-stream")


@pytest.mark.parametrize(("name", "original"), [("iris", load_iris), ("wine", load_wine)])
def test_built_in_copies_equal_their_source(name, original):
    encoded = fit_encoding(BUILT_IN[name].load(), truth_column=BUILT_IN[name].truth_column)
    np.testing.assert_array_equal(encoded.matrix, original().data)
    np.testing.assert_array_equal(np.unique(encoded.truth, return_inverse=True)[1], original().target)


def test_wisconsin_and_diamond():
    wisconsin, diamond = (
        fit_encoding(BUILT_IN[name].load(), truth_column="class") for name in ("wisconsin", "diamond")
    )
    assert (wisconsin.matrix.shape, wisconsin.truth.count("malignant")) == ((683, 9), 239)
    assert set(wisconsin.matrix[:, -1]) == {1, 2, 3, 4, 5, 6, 7, 8, 10}
    assert (diamond.matrix[-1].tolist(), diamond.truth[-3:]) == ([0, 10], [1, -1, -1])
