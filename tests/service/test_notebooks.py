"""Data frames in, and summaries and data frames out, of the client and of the engine."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import softedge_engine as engine
from softedge_service.client import Client
from softedge_service.errors import InvalidInput

SPEND = [1.0, 2.0, 3.0, 11.0, 12.0, 13.0]
GROUPS = [0, 0, 0, 1, 1, 1]
FRAME = pd.DataFrame({"spend": SPEND}, index=pd.Index([70, 31, 52, 13, 94, 25], name="customer"))


@pytest.fixture
def softedge(server):
    with Client(server.url, trust_env=False) as client:
        yield client


def test_a_named_index_gives_the_ids_and_lines_the_results_up(softedge):
    fit = softedge.cluster("fcm", FRAME, k=2, save_as="notebook")
    assert (fit.ids, fit.features) == (["70", "31", "52", "13", "94", "25"], ["spend"])
    joined = FRAME.join(fit.to_frame())
    assert list(joined) == ["spend", "label", "segment", "membership_0", "membership_1"]
    assert (joined["label"].tolist(), joined["segment"][13]) == (GROUPS, fit.profiles[1].name)
    assert softedge.predict("notebook", FRAME[::-1]).to_frame()["label"].to_dict() == joined["label"].to_dict()
    softedge.delete_model("notebook")


def test_the_engine_lines_its_results_up_too():
    fit = engine.fcm(FRAME, 2)
    assert FRAME.join(fit.to_frame())["label"].tolist() == GROUPS
    assert engine.predict(fit.model, FRAME[3:]).to_frame()["label"].to_dict() == {13: 1, 94: 1, 25: 1}
    assert engine.agglomerative(SPEND, 2).to_frame().equals(pl.DataFrame({"label": GROUPS}))
    with pytest.raises(InvalidInput, match="give `k`"):
        engine.agglomerative(SPEND).to_frame()


def test_a_frame_is_the_csv_even_with_dropped_rows(softedge):
    rows = [{"id": f"c{row}", "spend": spend} for row, spend in enumerate([None, *SPEND, 900.0])]
    fields = {"k": 2, "missing": "drop", "scale": "none"}
    fit = softedge.cluster("dbkifcm", rows, **fields)
    assert fit.to_frame().drop("segment").equals(pl.read_csv(softedge.csv("/cluster/dbkifcm", rows, **fields)))
    frame = fit.to_frame("pandas")
    assert (frame.index.name, frame["label"].dtype, frame["segment"]["c7"]) == ("id", "Int64", "outlier")
    assert frame.loc["c0"].isna().all()
    assert repr(fit).startswith("dbkifcm: 8 rows in 2 clusters, 1 flagged as outliers (label -1), 1 dropped")


def test_columns_of_several_levels_get_names_and_durations_stay_durations(softedge):
    frame = pd.DataFrame({("spend", "sum"): SPEND, ("call", "mean"): pd.to_timedelta(SPEND, unit="h")})
    softedge.upload(frame, "levels")
    for source in ({"rows": frame}, {"dataset": "levels"}):
        fit = softedge.cluster("kmeans", k=2, **source)
        assert (fit.features, fit.labels.tolist()) == (["spend.sum", "call.mean"], GROUPS)
        assert fit.profiles[0].medians["call.mean"] == "2:00:00"
    softedge.delete_dataset("levels")


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_gets_a_result_or_the_cause(softedge, kind):
    assert softedge.cluster("kmeans", kind(np.eye(2)[[1, 1, 1, 0, 0, 0]]), k=2).labels.tolist() == GROUPS
    with pytest.raises(InvalidInput, match="TruncatedSVD"):
        softedge.cluster("kmeans", kind((10**5, 10**5)), k=2)


def test_a_summary_is_short_and_says_what_was_found(softedge):
    rows = np.random.default_rng(0).normal(size=(2000, 30))
    assert repr(engine.kmeans(SPEND, 2)) == "kmeans: 6 rows in 2 clusters\n  0  3  50%\n  1  3  50%"
    assert repr(engine.agglomerative(SPEND)) == "agglomerative: a tree of 6 rows"
    for fit in (engine.kmeans(rows, 40), softedge.cluster("kmeans", rows, k=40, outputs=[])):
        assert str(fit).endswith("and 30 more")
        assert len(repr(fit)) < 300
    chosen = softedge.cluster("auto", dataset="iris", k=3)
    assert chosen.choice["reason"] in repr(chosen)
    assert chosen.profiles[0].name in repr(chosen)
    swept = engine.kmeans(SPEND, "auto")
    assert swept.k_selection.reason in repr(swept)
