import csv
import io
from datetime import date
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softedge_engine.errors import InvalidInput
from softedge_service.tables import fit_encoding, table_from_records
from softedge_service.tables.readers import delimited
from softedge_service.tables.readers.delimited import irregular_sheet, read_sheet


def saved(records, change=None, **dialect):
    output = io.StringIO()
    writer = csv.DictWriter(output, records[0], **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows({**record, **(change(record) if change else {})} for record in records)
    return output.getvalue()


def german(record):
    spend = f"{record['spend']:,.2f} €".translate(str.maketrans(",.", ".,"))
    return {"spend": spend, "signup": f"{date.fromisoformat(record['signup']):%d.%m.%Y}"}


def american(record):
    signup = date.fromisoformat(record["signup"])
    return {"spend": f"${record['spend']:,.2f}", "signup": f"{signup.month}/{signup.day}/{signup:%y} 12:00 AM"}


def spent(records):
    return round(sum(record["spend"] for record in records), 2)


def with_subtotals(records):
    groups = [records[:20], records[20:21], records[21:]]
    return saved([row for group in groups for row in [*group, {"city": "Ergebnis", "spend": spent(group)}]])


FORMS = {
    "clean": saved,
    "semicolons": lambda rows: saved(rows, delimiter=";"),
    "tabs": lambda rows: saved(rows, delimiter="\t"),
    "bars": lambda rows: saved(rows, delimiter="|"),
    "decimal commas": lambda rows: saved(rows, lambda r: {"spend": str(r["spend"]).replace(".", ",")}, delimiter=";"),
    "quoted decimal commas": lambda rows: saved(rows, lambda r: {"spend": str(r["spend"]).replace(".", ",")}),
    "German Excel": lambda rows: saved(rows, german, delimiter=";", lineterminator="\r\n").encode("cp1252"),
    "American Excel": lambda rows: saved(rows, american),
    "month names": lambda rows: saved(rows, lambda r: {"signup": f"{date.fromisoformat(r['signup']):%d %b %Y}"}),
    "yes and no": lambda rows: saved(rows, lambda r: {"active": "Yes" if r["active"] else "NO"}),
    "ones and zeros": lambda rows: saved(rows, lambda r: {"active": int(r["active"])}),
    "whole numbers as floats": lambda rows: saved(rows, lambda r: {"zip": r["zip"] + ".0"}),
    "NA": lambda rows: saved(rows, lambda r: {key: "NA" for key in r if r[key] is None}),
    "byte-order mark": lambda rows: saved(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: saved(rows, delimiter="\t").encode("utf-16"),
    "UTF-16 with no mark": lambda rows: saved(rows).encode("utf-16-be"),
    "Windows-1252": lambda rows: saved(rows).encode("cp1252"),
    "old Mac": lambda rows: saved(rows).replace("\n", "\r"),
    "all quoted": lambda rows: saved(rows, quoting=csv.QUOTE_ALL),
    "spaces after commas": lambda rows: saved(rows, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "titles": lambda rows: "Customers, by segment\nExported,2024-05-01\n\n" + saved(rows),
    "padded titles": lambda rows: "Customers;;;;;;;;;\n;;;;;;;;;\n" + saved(rows, delimiter=";"),
    "separator line": lambda rows: "sep=;\n" + saved(rows, delimiter=";"),
    "blank rows": lambda rows: "\n" + saved(rows).replace("\n00010", "\n\n  \n,,,,,,,,,\n00010") + "\n\n",
    "units": lambda rows: saved(rows).replace("\n", "\n,,,,,years,(EUR),,,\n", 1),
    "totals and a note": lambda rows: saved(rows) + "Total,,,,,,85000,,,\n\nMade by the billing system\n",
    "unlabelled totals": lambda rows: saved(rows) + f",,,,,,{spent(rows)},,,\n",
    "totals in Dutch": lambda rows: saved(rows) + f"Totaal,alle,,,,,{spent(rows)},,,\n",
    "totals on top": lambda rows: saved(rows).replace("\n", f"\n,,,,,,{spent(rows)},,,\n", 1),
    "subtotals": lambda rows: with_subtotals(rows) + f"Gesamtergebnis,,,,,,{spent(rows)},,,\n",
    "statistics": lambda rows: saved(rows) + "Mean,,,,,47,1900,,,\nSD,,,,,16,1200,,,\nMax,,,,,69,3500,,,\n",
    "survey questions": lambda rows: saved(rows).replace(
        "\n", ("\n" + ",".join(f"What is Q{n}?" for n in range(10))) * 2 + "\n", 1
    ),
    "psql": lambda rows: saved(rows, delimiter="|").replace("\n", "\n----+----\n", 1) + "(45 rows)\n",
    "pasted from a chat": lambda rows: f"```csv\n{saved(rows)}```\n",
    "sqlcmd": lambda rows: saved(rows).replace("\n", "\n" + ",".join(["---"] * 10) + "\n", 1),
    "spaces": lambda rows: saved(rows, delimiter=" ", quoting=csv.QUOTE_NONNUMERIC),
    "Excel for Mac": lambda rows: saved(rows, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "trailing separator": lambda rows: saved(rows, lineterminator=",\r\n", quoting=csv.QUOTE_ALL),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_features(read, customers, form):
    expected = fit_encoding(table_from_records(customers))
    encoded = fit_encoding(read(FORMS[form](customers)))
    np.testing.assert_array_equal(encoded.matrix, expected.matrix)
    np.testing.assert_array_equal(encoded.encoding.column_weights, expected.encoding.column_weights)
    assert encoded.encoding.features == expected.encoding.features
    assert encoded.ids == expected.ids


@pytest.mark.parametrize(
    ("text", "features", "matrix"),
    [
        ("1.5,2\n3,4\n", ["column_1", "column_2"], [[1.5, 2], [3, 4]]),
        ("1,2,3,4\n5,6,7,8\n", [f"column_{n}" for n in (1, 2, 3, 4)], [[1, 2, 3, 4], [5, 6, 7, 8]]),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], [[1.5, 2.5], [3.5, 4.5]]),
        ("0,1\n2.5,3\n4,5\n", ["0", "1"], [[2.5, 3], [4, 5]]),
        ("2019,2020\n5,9\n7,3\n", ["2019", "2020"], [[5, 9], [7, 3]]),
        ("x\n1,5\n2,25\n", ["x"], [[1.5], [2.25]]),
        ("x\n1\n\n2\n", ["x"], [[1], [2]]),
        ("sep=,\nx\n1.5\n2\n", ["x"], [[1.5], [2]]),
        ('"sep=;"\r\nx\r\n1,5\r\n2,25\r\n', ["x"], [[1.5], [2.25]]),
        ("sep=;\n1,5\n2,25\n3,5\n", ["column_1"], [[1.5], [2.25], [3.5]]),
        ("sep=,\nMeasurements\n1,5\n2,25\n3,5\n", ["column_1", "column_2"], [[1, 5], [2, 25], [3, 5]]),
        ("sep=~\nx~y\n1~2\n3~5\n", ["x", "y"], [[1, 2], [3, 5]]),
        ("# made by a script\n# on Monday\nx\n1.5\n2\n", ["x"], [[1.5], [2]]),
        ("# made by a script\n# x\n1.5\n2\n", ["x"], [[1.5], [2]]),
        (",x\n0,5\n1,7\n", ["x"], [[5], [7]]),
        ("^x$,*,id\n1,2,a\0\n3,5,b\n", ["_^x$", "_*"], [[1, 2], [3, 5]]),
        ("1.5e+00 2.0e+00\n3.0e+00  4.0e+00\n", ["column_1", "column_2"], [[1.5, 2], [3, 4]]),
        ('"x"\t"y"\n"1"\t5\t6\n"2"\t7\t9\n"3"\t8\t8\n', ["x", "y"], [[5, 6], [7, 9], [8, 8]]),
        (",a,a\nid,2023,2024\nA,1,2\nB,3,5\nC,4,4\nD,5,3\n", ["a", "a_3"], [[1, 2], [3, 5], [4, 4], [5, 3]]),
        ("x,y\n25%,1\n0.5,2\n", ["x", "y"], [[0.25, 1], [0.5, 2]]),
        ("x,x\n1,2\n3,5\n", ["x", "x_2"], [[1, 2], [3, 5]]),
        ('x,notes\n1,a 5" nail\n2,a 3" nail\n3,b\n', ["x"], [[1], [2], [3]]),
        ("a;b\n1.234;1,5\n987;2\n", ["a", "b"], [[1234, 1.5], [987, 2]]),
        ("a;b\n1.234;1.5\n987;2\n", ["a", "b"], [[1.234, 1.5], [987, 2]]),
        ("a,b\n02/01/1970,13/01/1970\n03/01/1970,14/01/1970\n", ["a", "b"], [[1, 12], [2, 13]]),
    ],
)
def test_small_files(read, text, features, matrix):
    encoded = fit_encoding(read(text))
    assert (encoded.encoding.features, encoded.matrix.tolist()) == (features, matrix)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        ("# only a comment\n\n", "no rows"),
        ("x,y\n1,2\n3\n5,6\n", "line 3 has 1"),
        ("x,y\n1,2\n3,4\n5,6,7,8,9\n", "line 4 has 5"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2 has 4"),
        ("x,y\n1,2\npage one of two\n5,6\n", "line 3 has 1"),
        ('x,y\n1,"a\n2,b\n', "Line 2 cannot be read"),
        ("Sales\nx\n1.5\n2\n4\n", "below a title, upload the file with `skip_rows`"),
        ("x,y\n1,2\nx,y\n3,4\n", "Row 1 of column 'x'"),
        ("a;b\n1.234;1\n987;2\n", "Row 0 of column 'a' is ambiguous"),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", "the day or the month"),
        ("a,b\n$5,1\n€6,2\n", "several currencies"),
        ("a,b\n15%,1\n12,2\n", "Row 1 of column 'a' lacks the %"),
        ("a,b\n1.234 €,1\n987 €,2\n", "Row 0 of column 'a' is ambiguous"),
        ("a\tb\n1.230\t1\n987\t2\n", "Row 0 of column 'a' is ambiguous"),
        ("x,y\n1,5,2\n2,5,3\n3,5,4\n", "line 2 has 3"),
        ("id,a,b\nS1,ND,<0.05\nS2,1,2\nS3,2,3\nS4,5,1\n", "Row 0 of column 'a' is not"),
        (b"PK\x03\x04", "not text"),
    ],
)
def test_doubtful_files_name_the_cause(read, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        fit_encoding(read(text))


def test_a_bad_first_cell_beside_other_columns_is_not_blamed_on_a_title(read):
    with pytest.raises(InvalidInput, match="Row 0 of column 'x'") as error:
        fit_encoding(read("x,y\nabc,1\n2,3\n4,5\n"))
    assert "skip_rows" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Title\nx,y\n1,2\n3,4\n", "rows_skipped"),
        ("1.5,2\n3,4\n", "no_header"),
        ("é,y\n1,2\n3,4\n".encode("cp1252"), "encoding_assumed"),
        ("x\ty\n1,234\t1\n2,345\t2\n", "notation_assumed"),
    ],
)
def test_what_was_assumed_is_reported(read, text, code):
    assert [notice.code for notice in fit_encoding(read(text)).warnings] == [code]


@pytest.mark.parametrize(
    "rows",
    [
        [f"S{row},{2**row},{2**row}" for row in range(30)],
        [f"S{row},{(-1) ** row},{(-1) ** row}" for row in range(21)] + [",1,1"],
        [f"S{row},{row},{row % 3}" for row in range(1, 6)] + ["T,15,1"],
        [f"{'Total' if row % 4 == 3 else 'Esso'},{row},1" for row in range(40)],
        ["Ann,31,4", "Bo,45,2", "Max,28,7"],
    ],
    ids=["doubling", "both signs", "a chance sum", "a firm", "a person"],
)
def test_rows_that_only_resemble_totals_stay(read, rows):
    assert read("\n".join(["name,x,y", *rows])).count == len(rows)


def test_an_evident_notation_is_found_beyond_the_sample(read):
    table = read("x;y\n" + "1.234;1\n987;2\n" * 500 + "1,5;3\n")
    assert fit_encoding(table).matrix[[0, -1], 0].tolist() == [1234, 1.5]


@pytest.mark.parametrize("text", ["Besançon", "£", "5 €"])
def test_windows_1252(read, text):
    assert read(f"name,x\n{text},1\n{text},2\n".encode("cp1252")).frame["name"][0] == text


def test_another_code_page_gives_the_same_features_and_a_warning(read):
    text = "city,x\n" + "".join(f"{city},{len(city)}\n" for city in ["Москва", "Пермь"] * 5)
    clean, assumed = (fit_encoding(read(text.encode(encoding))) for encoding in ("utf-8", "cp1251"))
    assert sorted(assumed.matrix.T.tolist()) == sorted(clean.matrix.T.tolist())
    assert [warning.code for warning in assumed.warnings] == ["encoding_assumed"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(["a", '"', '""', '"a,\n"', " ", "1", "\r"]), max_size=3), min_size=2, max_size=8),
    st.sampled_from([1, 5, 1000]),
)
def test_the_fast_reader_agrees_with_the_row_by_row_one(pieces, block_bytes):
    cells = ["".join(piece) for piece in pieces]
    text = b"x,y\n" + "\n".join(",".join(cells[start : start + 2]) for start in range(0, len(cells), 2)).encode()
    try:
        slow = irregular_sheet(io.BytesIO(text), ",", 2)
    except InvalidInput:
        return
    with patch.multiple(delimited, _BLOCK_BYTES=block_bytes, _BLOCK_BYTES_PER_COLUMN=0):
        fast = read_sheet(io.BytesIO(text), ",", 2)

    def filled(sheet):
        rows = [[(cell or "").strip() for cell in row] for row in sheet.rows()]
        return [row for row in rows if any(row)]

    assert filled(fast) == filled(slow)


@pytest.mark.parametrize("rows", [1, 100])
def test_plain_ascii_earns_no_warning(read, rows):
    assert read(b"age,spend\n" + b"1,2\n3,4\n" * rows).notices == ()


@pytest.mark.parametrize(
    ("text", "options", "names", "rows"),
    [
        ("x^2,y\n1,2\n3,4\n", {}, ["x^2", "y"], 2),
        ("x,notes\n1," + "a" * 200_000 + '\n\n2,"' + "b" * 2_000_000 + '"\n', {}, ["x", "notes"], 2),
        ("# made by a script\n# x,y\n1,2\n3,4\n", {}, ["x", "y"], 2),
        ("# setting\n" * 150 + "x,y\n1,2\n", {}, ["x", "y"], 1),
        ('"2019"\t"2020"\n"a"\t5\t1\n"b"\t7\t3\n', {}, ["unnamed_1", "2019", "2020"], 2),
        ("# made by hand\nx y z w\n1 2 3 4\n3 4 1 1\n", {}, ["x", "y", "z", "w"], 2),
        ("# of items,y\n1,2\n3,4\n", {}, ["# of items", "y"], 2),
        ("item name\tx\nitem 0\t5\nitem 1\t6\n", {}, ["item name", "x"], 2),
        ("name\nAnn Doe\nBo Roe\nCy; Di\nEd Poe\n", {}, ["name"], 4),
        ("bread,milk\nbread,\n,milk\nbread,milk\n", {}, ["bread", "milk"], 3),
        ("a,b\nx,y\nz,w\na,b\nx,w\n", {}, ["a", "b"], 4),
        ("a,b\n,\n1,2\n\n,\n,\n3,4\n,\n\n", {}, ["a", "b"], 5),
        ("name,b\nAnn,2\n,\nBo,4\n", {}, ["name", "b"], 2),
        ('a\n1\n""\n\n2\n', {}, ["a"], 3),
        ("a,b\n1,2\n3,4\n\x1a", {}, ["a", "b"], 2),
        ("p,q\n1,2\n\nx,y\n1,2\n", {"skip_rows": 3}, ["x", "y"], 1),
        ('a "b\nx,,\n1,2,3\n', {"skip_rows": 1}, ["x", "unnamed_2", "unnamed_3"], 1),
        ("Title\n7;3\n1;2\n", {"header": True}, ["7", "3"], 1),
        ("a,b\nc,d\n", {"header": False}, ["column_1", "column_2"], 2),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_where_the_table_is(read, text, options, names, rows):
    table = read(text, **options)
    assert (table.names, table.count) == (names, rows)


@pytest.mark.parametrize(
    "names",
    [
        "2021,2019,2020,2023",
        "30/01/2020,01/02/2020,02/02/2020",
        "00:00,01:00,02:00,03:00",
        "0,2,6,12,24",
        "0,0,2,2,6,6",
        "1012,77,530,204",
    ],
)
def test_names_that_are_numbers_or_dates(read, names):
    counts = np.random.default_rng(0).integers(60, size=(30, names.count(",") + 1))
    rows = [f"G{number}," + ",".join(map(str, row)) for number, row in enumerate(counts)]
    assert read("\n".join([f"gene,{names}", *rows])).count == 30


@pytest.mark.parametrize("width", [2, 3, 4, 6, 12])
def test_a_first_row_of_numbers_is_kept_as_data(read, width):
    random = np.random.default_rng(width)
    for _ in range(20):
        scales = 10.0 ** random.integers(3, size=width)
        matrix = (scales * (random.normal(size=(30, width)) + random.integers(3, size=(30, 1)) * 5)).round(1)
        assert read("\n".join(",".join(map(str, row)) for row in matrix)).count == 30


@pytest.mark.parametrize(("decimal", "values"), [(".", [1.234, 987]), (",", [1234, 987])])
def test_decimal_settles_a_doubtful_column(read, decimal, values):
    text = "a;b\n1.234;1\n987;2\n"
    with pytest.raises(InvalidInput, match="`decimal`"):
        fit_encoding(read(text))
    encoded = fit_encoding(read(text, decimal=decimal))
    assert (encoded.matrix[:, 0].tolist(), encoded.warnings) == (values, ())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sheet": "a"}, "`sheet` does not apply"),
        ({"skip_rows": 9}, "below `skip_rows`"),
        ({"encoding": "klingon"}, "no encoding 'klingon'"),
        ({"encoding": "zlib"}, "no encoding 'zlib'"),
        ({"encoding": "punycode"}, "no encoding 'punycode'"),
        ({"encoding": "ascii"}, "not text in the encoding"),
    ],
)
def test_options_that_do_not_fit(read, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        read("é,y\n1,2\n", **options)


def test_a_cell_that_is_no_number_is_quoted_and_cut_short(read):
    with pytest.raises(InvalidInput, match=r"Row 1 of column 'x' is not a finite number: '12x{58}'"):
        fit_encoding(read("x\n1\n12" + "x" * 500 + "\n3\n4\n"))
