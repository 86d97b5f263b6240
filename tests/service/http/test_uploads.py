import gzip

import polars as pl
import pytest

DOUBTFUL = "Made by; a; script\n7;3;city\n1.234;1;Łódź\n987;2;Łódź\n5;4;Gdańsk\n6;4;Gdańsk\n".encode("cp1250")
OPTIONS = {"header": "true", "skip_rows": "1", "encoding": "windows-1250", "decimal": ","}


def test_the_options_in_a_query_and_in_a_form(client):
    put = client.put("/datasets/a.csv", content=DOUBTFUL, params=OPTIONS)
    form = client.post("/datasets", files={"file": ("b.csv.gz", gzip.compress(DOUBTFUL))}, data=OPTIONS | {"sheet": ""})
    for reply in (put, form):
        first, _, city = reply.json()["columns"]
        assert (first["name"], first["maximum"], city["categories"]) == ("7", 1234, ["Gdańsk", "Łódź"])
    fit = client.post("/cluster/kmeans", json={"dataset": "a.csv", "k": 1, "columns": ["7"], "scale": "none"})
    assert fit.json()["centers"] == [[558]]


@pytest.mark.parametrize("option", [{"header": "maybe"}, {"skip_rows": "-1"}, {"decimal": ";"}, {"skiprows": "1"}])
def test_a_faulty_option_is_named(client, option):
    put = client.put("/datasets/a.csv", content=DOUBTFUL, params=option)
    form = client.post("/datasets", files={"file": ("a.csv", DOUBTFUL)}, data=option)
    for reply in (put, form):
        assert (reply.status_code, next(iter(option)) in reply.json()["detail"]) == (422, True)


def test_small_files_that_would_outgrow_the_memory_are_refused(make_client, tmp_path):
    client = make_client(memory_limit=1_000_000_000)
    notes = pl.concat([pl.repeat("", 20, eager=True), pl.repeat("note " * 200, 400_000, eager=True)])
    notes.to_frame().write_parquet(tmp_path / "a.parquet")
    swelling = gzip.compress(b"1,2\n" * 1_000_000) * 1000
    for name, content in [("a.parquet", (tmp_path / "a.parquet").read_bytes()), ("a.csv.gz", swelling)]:
        assert client.put(f"/datasets/{name}", content=content).status_code == 413
