import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_wine

import softedge_engine as engine

RANDOM = np.random.default_rng(0)
TAIL, NORMAL = RANDOM.lognormal(3, 1, 500), RANDOM.normal(50, 10, 500)
GROUP = np.arange(300) // 100
ROWS = np.column_stack([np.exp(3 * GROUP + RANDOM.normal(0, 0.3, 300)), GROUP + RANDOM.normal(0, 0.1, 300)])
LOGGED = np.column_stack([np.log(ROWS[:, 0]), ROWS[:, 1]])


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (TAIL, True),
        (np.append(TAIL, np.zeros(300)), True),
        (np.append(TAIL, [-50, -900]), True),
        (NORMAL, False),
        (np.append(NORMAL, [1e6] * 5), False),
        (np.append(NORMAL, NORMAL[:30] + 1000), False),
        (TAIL - 30, False),
        (TAIL + 1e6, False),
        (RANDOM.geometric(0.6, 500).astype(float), False),
    ],
)
def test_a_tail_is_judged_on_the_bulk(column, expected):
    assert engine.long_tailed(column[:, None]) == [0] * expected


@pytest.mark.parametrize("algorithm", engine.registered())
def test_auto_is_standard_after_logarithms(algorithm):
    found, by_hand = engine.fit(algorithm, ROWS, 3, scale="auto"), engine.fit(algorithm, LOGGED, 3, scale="standard")
    np.testing.assert_array_equal(found.labels, by_hand.labels)
    np.testing.assert_allclose(np.log(found.centers[:, 0]), by_hand.centers[:, 0], atol=1e-6)
    document = engine.checked_document(engine.document_fields(found.model), engine.document_types().get)
    for rows in (ROWS, engine.prepare(ROWS), engine.prepare(ROWS, scale="auto")):
        np.testing.assert_array_equal(engine.predict(document.for_engine, rows).labels, found.labels)


def test_centres_come_and_go_in_the_data_s_units():
    found = engine.kmeans(ROWS, "auto", scale="auto")
    assert found.k == 3
    assert engine.sse(ROWS, found.labels, found.centers, scale="auto").sse == pytest.approx(found.sse)
    assert engine.sse(ROWS, found.labels, found.centers, space=found.model.space).sse == pytest.approx(found.sse)
    again = engine.kmeans(ROWS, 3, scale="auto", init=found.centers[::-1], max_iterations=1)
    np.testing.assert_allclose(again.centers, found.centers[::-1])


def test_a_far_cell_in_a_logged_column_is_still_an_outlier():
    assert engine.dbkifcm(np.vstack([ROWS, [1e9, 2]]), 3, scale="auto").outliers[-1]


def test_a_data_frame_s_columns_are_matched_by_name():
    wine = load_wine()
    frame = pl.DataFrame(wine.data, schema=list(wine.feature_names))
    found = engine.kmeans(frame, 3, scale="standard")
    for rows in (frame[frame.columns[::-1]].with_columns(note=pl.lit("new")), wine.data):
        np.testing.assert_array_equal(engine.predict(found.model, rows).labels, found.labels)
    with pytest.raises(engine.InvalidInput, match="'ash', which this data frame lacks"):
        engine.predict(found.model, frame.rename({"ash": "cinders"}))
