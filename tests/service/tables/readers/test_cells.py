from datetime import UTC, datetime, timedelta
from math import inf, nan

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from softedge_service.tables.inference.blanks import blanked
from softedge_service.tables.readers.cells import BLANK, CURRENCY, category_key, read_date, read_number
from softedge_service.tables.readers.columns import read_column
from softedge_service.tables.readers.texts import counted, first_matches, map_distinct, matching

LENGTHS = (2, 300, 1200)
"""Of columns that are read cell by cell, with expressions, and with nothing but expressions."""


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ("1.5", 1.5, inf),
        ("1,5", inf, 1.5),
        ("1,234", 1234, 1.234),
        ("0,234", inf, 0.234),
        ("-1.2e3", -1200, inf),
        ("$1,234.50", 1234.5, inf),
        ("1.234,50 €", inf, 1234.5),
        ("1 234", 1234, 1234),
        ("CHF 1'234.5", 1234.5, inf),
        ("12,34,567", 1234567, inf),
        ("($12)", -12, -12),
        ("$-12", -12, -12),
        ("12-", -12, -12),
        ("\u221212", -12, -12),
        ("12%", 0.12, 0.12),
        ("12,-", inf, 12),
        ("CHF 12.\u2013", 12, inf),
        ("12,--", inf, 12),
        ("-12,- €", inf, -12),
        ("12,50- €", inf, -12.5),
        (" $-   ", 0, 0),
        ("1:02:03", 3723, 3723),
        ("1:30 PM", 48_600, 48_600),
        ("12:00:15 am", 15, 15),
        ("-1 days +12:00:00", -43_200, -43_200),
        ("\uff11\uff12\uff0e\uff15", 12.5, inf),
        ("52.1 bp", 52.1, inf),
        *((text, nan, nan) for text in [":", ": c", "..", "#SPILL!"]),
        *((text, inf, inf) for text in ["5 s", "3 bed", "2\u00b2"]),
        ("1 days 00:00:30.5", 86_430.5, 86_430.5),
        (" N/A ", nan, nan),
        ("#DIV/0!", nan, nan),
        *((text, inf, inf) for text in ["12x", "1_000", "1e999", "inf", "0x10", "(12", "1-2", "true", "1.2.3"]),
    ],
)
def test_numbers(text, with_point, with_comma):
    np.testing.assert_equal([read_number(text, False), read_number(text, True)], [with_point, with_comma])


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        *(
            (text, (2024, 3, 25))
            for text in [
                *("2024-03-25", "2024/3/25", "20240325", "25/03/2024", "25.3.24", "25-Mar-24", "25MAR2024"),
                *("March 25, 2024", "Monday, March 25th 2024", "25 March 2024", "2024-03-25 12:00 am"),
            ]
        ),
        ("2024-03", (2024, 3, 1)),
        ("March 2024", (2024, 3, 1)),
        ("Mar-24", (2024, 3, 1)),
        ("1/2/87", (1987, 2, 1)),
        ("2024-03-25T13:30:15.5Z", (2024, 3, 25, 13, 30, 15, 500_000)),
        ("2024-03-25 13:30:00-00:30", (2024, 3, 25, 14)),
        ("2024/03/25 1:30:00 PM GMT+1", (2024, 3, 25, 12, 30)),
        ("2024-03-25 13:30 EST", (2024, 3, 25, 13, 30)),
        ("25/03/2024 1:30 PM +0200", (2024, 3, 25, 11, 30)),
    ],
)
def test_dates(text, parts):
    assert read_date(text, True) == pytest.approx(datetime(*parts, tzinfo=UTC).timestamp() / 86_400, abs=1e-9)


@pytest.mark.parametrize("text", ["2024-02-30", "13/13/2024", "Marz 2024", "12:30", "2024-03-25 25:00", "2024"])
def test_impossible_dates(text):
    assert read_date(text, True) == read_date(text, False) == inf


def test_dates_that_stand_for_never_are_missing():
    moments = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(1970, 1, 2)]
    for cells in (moments, list(map(str, moments))):
        np.testing.assert_equal(read_column(pl.Series(cells), "date").values, [nan, nan, 1])


def test_spellings_of_one_category():
    assert len({category_key(text) for text in ["Köln", " KÖLN ", "Ko\u0308ln", "Köln.", "Köln\0"]}) == 1
    assert category_key("3.0") == category_key("3") != category_key("3.5")
    assert category_key("01067") == category_key("1067,0") != category_key("000")
    assert category_key("O\u2019Neil") == category_key("O'Neil")
    assert category_key("N/A") == category_key(None) != category_key("none")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*"01,. -+$()%e:", "234", "n/a", "EUR"]), max_size=6).map("".join),
    st.booleans(),
    st.sampled_from(["{}", "${}", "{} EUR"]),
    st.sampled_from(LENGTHS),
)
@example("-nan", False, "{}", 2)
@example("-nan", True, "{}", 300)
@example("$-1e2", False, "${}", 300)
def test_a_column_of_numbers_reads_as_its_cells_do(text, comma, form, length):
    texts = [text, *(form.format(f"{row}{'.,'[comma]}5") for row in range(length))]
    reading = read_column(pl.Series(texts), "number")
    np.testing.assert_equal(reading.values, [read_number(text, comma) for text in texts])
    assert (reading.percent is not None) == ("%" in text)


@pytest.mark.parametrize("last", ["7", "-7", "+7", " 7", "7.5", "1,5", "", "9007199254740993", "1" * 25])
def test_whole_numbers_read_as_their_cells_do_whatever_follows_the_sample(last):
    texts = [*map(str, range(1199)), last]
    expected = [read_number(text, "," in last) for text in texts]
    np.testing.assert_equal(read_column(pl.Series(texts), "number").values, expected)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("empty", ["", None])
def test_short_long_and_coded_columns_give_the_same_answers(length, dtype, empty):
    cells = pl.Series([" N/A ", empty, "Köln\0", "US$5 €", "a%", "\\N", *map(str, range(length))], dtype=dtype)
    texts = [cell or "" for cell in cells]
    assert np.flatnonzero(matching(cells, BLANK)).tolist() == [0, 1, 5]
    assert blanked(cells, ["n/a", 1.0]).to_list() == [None if cell in (" N/A ", "1") else cell for cell in cells]
    assert first_matches(pl.Series(texts), CURRENCY) == {"US$"}
    assert map_distinct(cells, len).tolist() == list(map(len, texts))
    assert dict(counted(cells).rows()) == dict.fromkeys(texts, 1)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.datetimes(datetime(1950, 1, 1), datetime(2049, 1, 1)),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%y %I:%M:%S %p", "%b %d, %Y %H:%M:%S"]),
    st.sampled_from(LENGTHS[:2]),
)
def test_a_date_reads_the_same_as_text_as_a_cell_and_as_a_native_value(moment, pattern, length):
    moments = [moment.replace(microsecond=0), *(datetime(2020, 1, 31) + timedelta(hours=row) for row in range(length))]
    texts = [moment.strftime(pattern) for moment in moments]
    native = read_column(pl.Series(moments), "date").values.tolist()
    assert read_column(pl.Series(texts), "date").values.tolist() == native == [read_date(text, True) for text in texts]


@pytest.mark.parametrize("day", ["2024-02-29", "2023-02-29", "1001-12-31", "1969-13-01", "0000-00-00", "2024-1-05"])
def test_iso_moments_among_other_cells_read_as_their_cells_do(day):
    clocks = [
        "00:00:00",
        "23:59:60",
        "24:00:00",
        "25:00:00",
        "13:30:15.123456789Z",
        "01:02:03+02:00",
        "01:02",
        "1:02:03",
    ]
    texts = [f"{day}{mark}{clock}" for mark in "T " for clock in clocks] + ["", day, "2020-01-31 12:00:00.1"]
    texts += [f"2020-01-31 12:00:00.{row}" for row in range(LENGTHS[1])]
    np.testing.assert_equal(read_column(pl.Series(texts), "date").values, [read_date(text, False) for text in texts])
