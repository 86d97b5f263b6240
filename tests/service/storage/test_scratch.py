import tracemalloc

import numpy as np
import pytest

from softedge_service.schemas.algorithms import KMeansRequest
from softedge_service.schemas.base import to_json, validate
from softedge_service.schemas.json_body import decode
from softedge_service.storage.scratch import parsing_memory

ROWS = np.random.default_rng(0).random((40_000, 8))


@pytest.mark.parametrize(
    "make",
    [
        lambda: ROWS,
        lambda: ROWS[:, :1],
        lambda: (10 * ROWS).astype(int),
        lambda: np.vstack([ROWS, [np.nan] * 8]),
        lambda: np.vstack([ROWS[:, :1], [np.nan]]),
        lambda: [{"id": f"c{row}", "x": x} for row, x in enumerate(ROWS[:, 0].tolist())],
    ],
    ids=["floats", "one column", "digits", "a null", "one column with a null", "records"],
)
def test_the_estimate_for_parsing_is_above_the_peak_and_not_far_above(tmp_path, make):
    file = tmp_path / "body"
    file.write_bytes(to_json({"data": make(), "k": 2}))
    tracemalloc.start()
    validate(KMeansRequest, decode(file.read_bytes(), 16))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < parsing_memory(file) < 8 * peak
