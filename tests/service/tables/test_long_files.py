"""A long CSV file is read in blocks, packed, and described from its stored form. None of that may show."""

import io

import numpy as np
import polars as pl
import pytest

from softedge_engine.errors import InvalidInput
from softedge_service.tables import ColumnOptions, fit_encoding, load, normalize, source_csv, stored
from softedge_service.tables.readers import delimited

ROWS = 3000
HEADER = "store_id,count,active,answer,spend,day,level,zip,notes,,tier"


def line(row):
    cells = [row % 7, row % 30, "yn"[row % 2], ["never", "often", "always", "Don't know", "rarely"][row % 5]]
    cells += [f'"${1000 + row % 40:,}.50"', f"{row % 28 + 1}/03/2024", -999 if row % 9 == 0 else row % 17]
    cells += [f"0{row % 50 + 1000}", "" if row % 4 else f'"a ""call"",\nletter {row}"', ""]
    return ",".join(map(str, [*cells, [" gold", "=basic", "N/A", f"new{row // 2000}"][row % 4]]))


LINES = [HEADER, *map(line, range(ROWS))]
TOTAL = f"Total,{sum(row % 30 for row in range(ROWS))},,,,,,,,,"
FILES = {
    "plain": LINES,
    "title and total": ["Sales", "", *LINES, TOTAL, "", ""],
    "empty record": [*LINES[:2500], ",,,,,,,,,,", *LINES[2500:]],
    "blank line": [*LINES[:2500], "", *LINES[2500:]],
    "note": [*LINES, "", "Source: our own books"],
    "unreadable cell": [*LINES, line(1).replace(",1,", ",1x,", 1)],
    "ragged line": [*LINES[:2500], "1,2", *LINES[2500:]],
    "one column": ["count", *("" if row % 700 == 5 else str(row % 30).zfill(40) for row in range(ROWS))],
}


def outcome(folder):
    found = []
    try:
        found.append(normalize(folder / "upload", "csv", folder / "stored", max_bytes=10**8))
        table = load(folder / "stored")
        found.append(source_csv(table, {"labels": np.zeros(table.count, int)}))
        for options in ({}, {"count": ColumnOptions(role="category", missing_values=[3])}):
            fitted = fit_encoding(table, column_options=options)
            found += [fitted.encoding.model_dump(), fitted.roles, fitted.warnings, fitted.ids, fitted.matrix.tolist()]
    except InvalidInput as error:
        found.append(str(error))
    return found


@pytest.mark.parametrize("kind", FILES)
def test_a_long_file_reads_as_a_short_one(kind, tmp_path, monkeypatch):
    (tmp_path / "upload").write_text("\n".join(FILES[kind]) + "\n")
    expected = outcome(tmp_path)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 70_000)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_PER_COLUMN", 0)
    monkeypatch.setattr(stored, "_LEAST_ROWS", 0)
    monkeypatch.setattr(stored, "_LEAST_ROWS_PER_COLUMN", 0)
    assert outcome(tmp_path) == expected
    if kind != "ragged line":
        assert isinstance(load(tmp_path / "stored").frame["count"].dtype, pl.Categorical)


def test_the_stored_file_holds_plain_text_and_the_codes_go_with_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 70_000)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_PER_COLUMN", 0)
    (tmp_path / "upload").write_text("\n".join(LINES))
    normalize(tmp_path / "upload", "csv", tmp_path / "stored", max_bytes=10**8)
    plain, table = pl.read_parquet(tmp_path / "stored"), load(tmp_path / "stored")
    assert set(plain.dtypes) == {pl.String}
    assert plain.rows() == table.frame.rows()
    codes = table.frame["count"].dtype.categories
    assert "29" in codes
    del table
    assert "29" not in codes


@pytest.mark.parametrize("cell", ["x^2", "\ufeffa", "ü€😀", '"a\n\nb"'])
def test_a_block_may_start_and_end_anywhere(cell, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_PER_COLUMN", 0)
    lines = ["7", cell, "3", cell, "3", "3"]
    text = "\r\n".join([*lines, "", "", ""]).encode()
    for size in range(1, len(text) + 1):
        monkeypatch.setattr(delimited, "_BLOCK_BYTES", size)
        cells = delimited.read_sheet(io.BytesIO(text), ",", 1).to_series().drop_nulls()
        assert cells.to_list() == [line.strip('"') for line in lines]
