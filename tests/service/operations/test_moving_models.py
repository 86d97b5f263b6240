"""A model predicts the same in the engine and in the service, whichever fitted it."""

import numpy as np
import polars as pl
import pytest

import softedge_engine as engine

_RANDOM = np.random.default_rng(0)
_GROUPS = np.arange(240) % 3
FRAME = pl.DataFrame(
    {"spend": np.exp(_GROUPS * 3 + _RANDOM.normal(size=240) / 3), "age": _GROUPS * 9 + _RANDOM.normal(size=240)}
)
REORDERED = FRAME.select("age", "spend")


@pytest.mark.parametrize("name", engine.registered())
def test_from_the_engine_to_the_service_and_back(api, name):
    model = engine.fit(name, FRAME, 3, scale="auto").model
    assert model.space.logarithms
    expected = engine.predict(model, FRAME, ["distances"])
    api.client.put("/models/moved", content=engine.export_model(model)).raise_for_status()
    served = api("/models/moved/predict", data=REORDERED.to_dicts(), outputs=["labels", "distances"])
    returned = engine.predict(engine.import_model(api.client.get("/models/moved").content), REORDERED, ["distances"])
    assert served["labels"] == returned.labels.tolist() == expected.labels.tolist()
    assert served["distances"] == returned.distances.tolist() == expected.distances.tolist()


@pytest.mark.parametrize("as_table", [True, False])
def test_from_the_service_to_the_engine(api, as_table):
    rows = FRAME if as_table else FRAME.to_numpy()
    fit = api("/cluster/dbkifcm", data=rows.to_dicts() if as_table else rows, k=3, save_as="moved")
    model = engine.import_model(api.client.get("/models/moved").content)
    assert engine.predict(model, rows).memberships.tolist() == fit["memberships"]


@pytest.mark.parametrize(
    "fields",
    [
        {"data": FRAME.with_columns(plan=pl.Series(np.array(list("abc"))[_GROUPS])).to_dicts()},
        {"data": FRAME.to_dicts(), "column_options": {"age": {"period": 24}}},
        {"data": FRAME.to_dicts(), "column_options": {"age": {"missing_values": [-999]}}},
        {"data": _RANDOM.normal(size=(30, 5)), "metric": "correlation"},
    ],
)
def test_the_engine_refuses_what_it_would_predict_otherwise(api, fields):
    api("/cluster/kmeans", k=3, save_as="moved", **fields)
    with pytest.raises(engine.InvalidInput, match="softedge predict"):
        engine.import_model(api.client.get("/models/moved").content)


@pytest.mark.parametrize("text", [b"", b"\xff", b"[1]", b"{}", b'{"version": 2, "encoding": 5}', b"[" * 10**5])
def test_the_engine_refuses_what_is_no_model(text):
    with pytest.raises(engine.InvalidInput, match="model"):
        engine.import_model(text)
