"""Ingest, table preparation, predict's encoding, profiles and results as CSV. Only the ingest of CSV has a peer."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.speed.harness import Case
from softedge_service.tables import (
    Encoded,
    Explainer,
    Table,
    encode,
    fit_encoding,
    load,
    normalize,
    reading_memory,
    results_csv,
    table_from_records,
)

_MAX_BYTES = 1 << 33
_INGEST_TARGET = 1 / 3
"""Polars only converts the file. An upload also finds the table in it, and gives each column a role."""


def customers(count: int) -> pl.DataFrame:
    """An export with ids, names, postcodes, times, money, categories and empty cells."""
    random = np.random.default_rng(0)
    group = random.integers(3, size=count)
    frame = pl.DataFrame(
        {
            "customer_id": random.permutation(count),
            "name": random.integers(count, size=count),
            "zip": random.integers(10_000, 99_999, count),
            "last_seen": random.integers(1_500_000_000, 1_700_000_000, count) * 1000,
            "age": np.where(random.random(count) < 0.05, np.nan, random.integers(18, 40, count) + 20 * group),
            "spend": random.gamma(2 + 3 * group, 300).round(2),
            "visits": random.poisson(3 + 4 * group),
            "discount": random.random(count).round(4),
            "active": random.random(count) < 0.7,
            "tier": np.array(["basic", "silver", "gold"])[group],
            "region": random.choice(["north", "south", "east", "west"], count),
        },
        nan_to_null=True,
    )
    return frame.with_columns(
        customer_id=pl.format("C{}", "customer_id"),
        name=pl.format("Doe, Customer {}", "name"),
        last_seen=pl.col("last_seen").cast(pl.Datetime("ms")),
        spend=pl.format("${}", "spend"),
    )


def _ingest(upload: Path, stored: Path) -> None:
    """All that a worker does with an uploaded CSV file."""
    reading_memory(upload, "csv")
    normalize(upload, "csv", stored, max_bytes=_MAX_BYTES)


def _prepared(path: Path) -> Encoded:
    return fit_encoding(load(path))


def _file_cases(frame: pl.DataFrame, kind: str, folder: Path) -> Iterator[Case]:
    shape = f"{frame.height:,} x {frame.width} {kind}"
    upload, stored = folder / "upload", folder / "stored"
    frame.write_csv(upload, datetime_format="%Y-%m-%d %H:%M:%S")
    peers = {"Polars": lambda: pl.read_csv(upload).write_parquet(stored)}
    yield Case(
        f"ingest CSV, {shape}",
        partial(_ingest, upload, stored),
        peers,
        _INGEST_TARGET if frame.height >= 10**6 else None,
    )
    _ingest(upload, stored)
    yield Case(f"load and prepare CSV, {shape}", partial(_prepared, stored))
    frame.write_parquet(upload)
    yield Case(f"ingest Parquet, {shape}", partial(normalize, upload, "parquet", stored, max_bytes=_MAX_BYTES))
    normalize(upload, "parquet", stored, max_bytes=_MAX_BYTES)
    yield Case(f"load and prepare Parquet, {shape}", partial(_prepared, stored))


def _result_cases(frame: pl.DataFrame) -> Iterator[Case]:
    records = frame.head(1000).with_columns(pl.col("last_seen").cast(pl.String)).to_dicts()
    yield Case("prepare 150 inline records", lambda: fit_encoding(table_from_records(records[:150])))
    encoding = fit_encoding(table_from_records(records)).encoding
    yield Case("encode one record", partial(encode, encoding, records[:1]))
    encoded = fit_encoding(Table(frame))
    memberships = np.random.default_rng(0).dirichlet(np.ones(5), frame.height)
    labels, distances = memberships.argmax(axis=1), 1 - memberships.max(axis=1)
    yield Case(f"profiles, {frame.height:,} rows", lambda: Explainer(encoded, labels, 5).profiles(distances))
    arrays = {"labels": labels, "memberships": memberships}
    yield Case(f"results as CSV, {frame.height:,} rows", partial(results_csv, arrays, ids=encoded.ids))


def cases() -> Iterator[Case]:
    with TemporaryDirectory() as folder:
        for count in (100_000, 1_000_000):
            yield from _file_cases(customers(count), "export", Path(folder))
            numbers = pl.DataFrame(np.random.default_rng(0).normal(size=(count, 10)).round(6))
            yield from _file_cases(numbers, "numbers", Path(folder))
    yield from _result_cases(customers(1_000_000))
    for width in (1000, 4000):
        baskets = Table(pl.DataFrame((np.random.default_rng(0).random((2000, width)) < 0.2).astype(np.int64)))
        yield Case(f"prepare 2,000 x {width:,} of 0 and 1", partial(fit_encoding, baskets))
