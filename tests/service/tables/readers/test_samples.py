"""Made-up files, as pandas, NumPy, R, spreadsheets and statistical offices save them."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from softedge_engine.errors import InvalidInput, TooLarge
from softedge_service.tables import Table, fit_encoding, load
from softedge_service.tables.readers.columns import read_column

SAMPLES = Path(__file__).with_name("samples")
NUMBERS = np.loadtxt(SAMPLES / "table.data", delimiter=",")
NAMES = ["height", "mass", "speed"]


@pytest.fixture
def sample(read):
    return lambda name, **options: read((SAMPLES / name).read_bytes(), name, **options)


def numbers(source, names=None):
    if not isinstance(source, Table):
        return source
    return np.column_stack([read_column(source.frame[name], "number").values for name in names or source.names])


def zipped(files):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return output.getvalue()


@pytest.mark.parametrize(
    "name",
    [
        *(f"table.{extension}" for extension in ["csv.gz", "zip", "feather", "ods", "xls"]),
        *("savetxt_header.txt", "r_table_commas.csv", "shift_jis.csv", "map.parquet", "concatenated.parquet"),
    ],
)
def test_one_table_saved_in_many_ways(sample, name):
    np.testing.assert_array_equal(numbers(sample(name), NAMES), NUMBERS)


@pytest.mark.parametrize("name", ["table.data", "table.npz", "spaces_and_tab.txt"])
def test_the_same_with_no_header(sample, name):
    np.testing.assert_array_equal(numbers(sample(name))[:, :3], NUMBERS)


@pytest.mark.parametrize(
    ("name", "second"),
    [("years_falling.csv", "2023"), ("wavelengths.csv", "400.5"), ("time_course.csv", "0"), ("eurostat.tsv", "2019")],
)
def test_a_header_of_numbers(sample, name, second):
    table = sample(name)
    assert (table.count, len(table.names), table.names[1]) == (30, 6, second)
    assert "`header`" in table.notices[0].message
    assert sample(name, header=False).count == 31


def test_words_with_no_header(sample):
    table = sample("words_no_header.csv")
    assert (table.count, table.notices[0].code) == (30, "no_header")
    assert sample("words_no_header.csv", header=True).names == ["x", "s", "red"]


def test_a_row_with_every_cell_missing_keeps_its_place(sample):
    assert fit_encoding(sample("empty_row.csv"), missing="drop").kept.tolist() == [True, True, False, True, True]


def test_the_marks_of_statistical_offices(sample):
    np.testing.assert_array_equal(
        numbers(sample("eurostat.tsv"), ["2019", "2020"])[:4],
        [[np.nan, 48.4], [48.3, 49], [49.8, np.nan], [48.9, 49.5]],
    )
    dotted = numbers(sample("two_dots.csv"))
    assert np.isnan(dotted).sum() == 6
    np.testing.assert_array_equal(dotted[~np.isnan(dotted)], NUMBERS[~np.isnan(dotted)])


def test_tables_of_distances(sample):
    square, half = sample("numbered_distances.csv"), sample("lower_triangle.csv")
    assert square.index == half.index == ("unnamed_1",)
    whole = numbers(square, square.names[1:])
    assert whole.shape == (18, 18)
    np.testing.assert_array_equal(numbers(half, half.names[1:]), whole)


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n0,1,2\n,0,3\n,,0\n",
        "0,,\n1,0,\n2,3,0\n",
        "id,a,b,c\na,-,,\nb,1,-,\nc,2,3,-\n",
        ",a,b,c\na,0\nb,1,0\nc,2,3,0\n",
    ],
)
def test_either_half_of_a_square_is_mirrored(read, text):
    table = read(text)
    assert numbers(table, table.names[-3:]).tolist() == [[0, 1, 2], [1, 0, 3], [2, 3, 0]]


def test_a_triangle_of_payments_is_not_mirrored(read):
    assert np.isnan(numbers(read("a,b,c\n5,,\n1,6,\n2,3,7\n"))).sum() == 3


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"fmt": "%12.4f"}, {"header": "made today\nby a script"}])
def test_wide_rows_from_numpy(read, options):
    matrix, output = np.random.default_rng(0).normal(size=(20, 768)), io.BytesIO()
    np.savetxt(output, matrix, **options)
    np.testing.assert_allclose(numbers(read(output.getvalue(), "a.txt")), matrix, atol=1e-4)


@pytest.mark.parametrize("name", ["pandas_types.parquet", "pandas_types.feather"])
def test_the_types_and_the_index_of_a_data_frame(sample, name):
    table = sample(name)
    assert table.frame.row(1) == ("2", "hi", "b", datetime(2020, 1, 1, 18, 30, tzinfo=UTC), timedelta(hours=2), 7)
    assert (table.frame.dtypes[:3], table.index) == ([pl.Categorical] * 3, ("cust",))


def test_an_index_is_marked_however_pandas_saved_it(sample):
    assert sample("concatenated.parquet").index == ("__index_level_0__",)
    named = sample("named_range.parquet")
    assert (named.index, named.frame["rid"].to_list()) == (("rid",), ["0", "1", "2"])


def test_rarer_arrow_types(sample, read):
    assert sample("period.parquet").frame["m"][1] == date(2020, 2, 1)
    assert sample("interval.parquet").frame["m"][0] == "-0.0165 to 5.5"
    assert "'tags'" in sample("map.parquet").notices[0].message
    clock = read(pl.DataFrame({"at": [time(0, 1), time(23)]}).write_ipc(None).getvalue(), "a.arrow")
    assert (clock.frame.dtypes, numbers(clock).tolist()) == ([pl.Time], [[60], [82_800]])


def test_a_table_stored_by_the_first_release():
    table = load(SAMPLES / "stored_by_0.1.parquet")
    assert (table.semicolons, table.index, table.decimal_comma, len(table.notices)) == (True, (), None, 1)
    assert fit_encoding(table).matrix.tolist() == [[1.234, 1], [2.345, 2], [3.456, 4]]


def test_other_formats_are_told_what_to_become(sample):
    with pytest.raises(InvalidInput, match="Convert it to CSV"):
        sample("table.arff")


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.csv", gzip.compress),
        ("a.gz", gzip.compress),
        ("a.csv.bz2", bz2.compress),
        ("a.csv.xz", lzma.compress),
        ("a.zip", lambda text: zipped({"d/": b"", "d/a.csv": text, "__MACOSX/d/._a.csv": b"", "README.txt": b"Hi"})),
    ],
)
def test_packed_files_are_read_within_the_limit(read, name, pack):
    packed = pack(b"x,y\n" + b"1,2\n3,4\n" * 1000)
    assert read(packed, name).count == 2000
    with pytest.raises(TooLarge, match="5,000 bytes"):
        read(packed, name, max_bytes=5000)
    with pytest.raises(InvalidInput, match="cut short"):
        read(packed[:-12], name)
    with pytest.raises(InvalidInput, match="packed twice"):
        read(pack(gzip.compress(b"x\n1\n")), name)


def test_sheet_picks_among_the_files_of_an_archive(read):
    output = io.BytesIO()
    np.savez_compressed(output, rows=NUMBERS, labels=np.arange(30))
    with pytest.raises(InvalidInput, match=r"`sheet` to one of 'rows\.npy', 'labels\.npy'"):
        read(output.getvalue(), "a.npz")
    np.testing.assert_array_equal(read(output.getvalue(), "a.npz", sheet="rows"), NUMBERS)


def test_japanese_is_recognised(sample):
    assert sample("shift_jis.csv").names[-1] == "東京"


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("windows-1250", "Łódź"), ("cp1251", "Пермь"), ("gbk", "北京"), ("shift_jis", "東京"), ("utf-8-sig", "é")],
)
def test_encoding_gives_the_right_letters(read, encoding, word):
    table = read(f"city,x\n{word},1\n".encode(encoding), encoding=encoding.removesuffix("-sig"))
    assert (table.names, table.frame["city"][0], table.notices) == (["city", "x"], word, ())
