"""Seeded junk must give a table or a named fault, and work must grow no faster than the input."""

import random
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest

from softedge_engine.errors import InvalidInput, TooLarge
from softedge_service.tables import describe, fit_encoding, table_from_records
from softedge_service.tables.readers.cells import category_key, read_date, read_number

PIECES = [
    *"0159.,;:-+/ \t|\"'#$%()e\r\n\0\x1a€²\u0661",
    *("12", "2024", "00", "1e308", "-1e308", "9" * 30, "\n\n", '""', "# ", "x^", "NA", "..", " p", " days ", "pm", "T"),
    *("2024-02-30", "31/12/9999", "13:30", "Mar", "Total", "word", "---", "inf", "true", "\ufeff"),
]
SAMPLES = sorted(Path(__file__).with_name("samples").iterdir())
ROUNDS = 300


def junk(rng, most=4):
    return "".join(rng.choices(PIECES, k=rng.randint(0, most)))


def junk_sheet(rng):
    """Mostly a table, so that the junk gets past the first checks."""
    kinds = [
        lambda: str(rng.randint(0, 9)),
        lambda: f"{rng.random():.3f}",
        lambda: rng.choice("abc"),
        lambda: junk(rng),
    ]
    columns, separator = rng.choices(kinds, k=rng.randint(1, 6)), rng.choice(",;\t ")
    lines = [separator.join(kind() for kind in columns) for _ in range(rng.randint(0, 8))]
    for _ in range(rng.randint(0, 2)):
        lines.insert(rng.randint(0, len(lines)), rng.choice([junk(rng), separator * (len(columns) - 1), "x,y"]))
    return "\n".join(lines) + rng.choice(["", "\n", "\n\n"])


def use(load):
    with suppress(InvalidInput, TooLarge):
        source = load()
        describe(source).model_dump_json()
        fit_encoding(source)


def test_junk_cells():
    rng = random.Random(0)
    for _ in range(20 * ROUNDS):
        text, european = junk(rng, 7), rng.random() < 0.5
        assert isinstance(read_number(text, european) + read_date(text, european), float)
        assert isinstance(category_key(text), str)


def test_junk_sheets(read):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        options = rng.choice([{}, {}, {"header": True}, {"header": False}, {"skip_rows": 1}, {"decimal": ","}])
        use(lambda options=options: read(junk_sheet(rng), **options))


def test_damaged_samples(read):
    rng = random.Random(0)
    for _ in range(ROUNDS // 3):
        path = rng.choice([path for path in SAMPLES if path.suffix not in (".parquet", ".feather", ".xls")])
        content = bytearray(path.read_bytes())
        at = rng.randrange(len(content))
        content[at : at + rng.choice([0, 1, 4, 10**6])] = junk(rng).encode()
        use(lambda content=content, name=path.name: read(bytes(content), name))


@pytest.mark.parametrize("unit", [" ", "a", "a ", "1", "1 ", "1,", ":1", '" ', "(", "-", "# ", "\n", "\t", "$ "])
def test_work_is_linear_in_a_long_run(read, unit):
    """At this length, a pattern that starts again at each character takes over a minute. The caps are far from both."""
    long = "a" + unit * (40_000 // len(unit)) + "b"
    started = time.process_time()
    tracemalloc.start()
    try:
        use(lambda: table_from_records([{"x": row, "cell": long, long: row} for row in range(3)]))
        for text in (f"x,y\n1,{long}\n2,{long}\n", f"{long}\nx,y\n1,2\n", f"x,y\n1,2\n3,4\n{long}\n", long[1:]):
            use(lambda text=text: read(text))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert time.process_time() - started < 15
    assert peak < 1000 * len(long)
