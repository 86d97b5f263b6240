import io
import zipfile
from datetime import datetime, timedelta

import pytest
import xlsxwriter

from softedge_engine.errors import InvalidInput, TooLarge
from softedge_service.tables import fit_encoding, reading_memory


def workbook(formats=None, **sheets):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for position, pattern in enumerate(formats or ()):
                sheet.set_column(position, position, None, book.add_format({"num_format": pattern}))
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return output.getvalue()


def test_sheet_by_name_or_number(read):
    content = workbook(First=[["a", "b"], [1, 2]], Second=[["x", "y"], [1, 2]])
    assert "`sheet`" in read(content, "a.xlsx").notices[0].message
    for sheet in ("Second", "second", "2"):
        table = read(content, "a.xlsx", sheet=sheet)
        assert (table.names, table.notices) == (["x", "y"], ())
    with pytest.raises(InvalidInput, match="The sheets are 'First', 'Second'"):
        read(content, "a.xlsx", sheet="Third")


def test_skip_rows_counts_as_the_spreadsheet_does(read):
    content = workbook(Sheet=[[], [], ["a", "b"], ["x", "y"], [1, 2], [], [3, 4]])
    table = read(content, "a.xlsx", skip_rows=3)
    assert (table.names, table.count) == (["x", "y"], 2)


def test_decimal_applies_to_text_and_leaves_numbers_alone(read):
    content = workbook(Sheet=[["text", "number"], ["1.234", 1.234], ["2.345", 2.345]])
    assert fit_encoding(read(content, "a.xlsx", decimal=",")).matrix.tolist() == [[1234, 1.234], [2345, 2.345]]


def test_decimal_commas_in_text_leave_numbers_alone(read):
    content = workbook(Sheet=[["text", "number"], ["1,5", 1.234], ["2,5", 2.345]])
    assert fit_encoding(read(content, "a.xlsx")).matrix.tolist() == [[1.5, 1.234], [2.5, 2.345]]


def test_durations_are_not_dates(read):
    rows = [[0.25, 1461.5], [1.5, 1462.5], [None, 1463], [400.125, 1464], [-0.5, 1465]]
    table = read(workbook(["[h]:mm:ss", "yyyy-mm-dd hh:mm"], Sheet=[["wait", "born"], *rows]), "a.xlsx")
    assert table.frame["wait"].to_list() == [days and timedelta(days) for days, _ in rows]
    assert table.frame["born"][0] == str(datetime(1903, 12, 31, 12))


@pytest.mark.parametrize("error", [b"#SPILL!", b"#CALC!"])
def test_newer_errors_are_missing_cells(read, error):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2, 4])
        sheet.write_column(0, 1, ["y", 5, None, 7])
        sheet.write_formula(2, 1, "=1/0", None, "#DIV/0!")
    newer = io.BytesIO()
    with zipfile.ZipFile(content) as source, zipfile.ZipFile(newer, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"#DIV/0!", error))
    assert read(newer.getvalue(), "a.xlsx").frame["y"].to_list() == ["5", "", "7"]


def test_a_text_counts_in_every_cell_that_repeats_it(read, tmp_path):
    content = workbook(Sheet=[["x", "notes"], *([row, "abc"[row % 3] * 30_000] for row in range(1000))])
    with pytest.raises(TooLarge):
        read(content, "a.xlsx", max_bytes=20_000_000)
    assert reading_memory(tmp_path / "a.xlsx", "workbook") > 2 * 1000 * 30_000
