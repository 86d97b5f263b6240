"""The scores need nothing of their blocks but `map` and `derive`, with arguments that can be pickled."""

import pickle

import numpy as np
import pytest

from softedge_engine import silhouette, sse
from softedge_engine.metrics import pairs
from softedge_engine.parallel import blocks
from softedge_engine.parallel.blocks import LocalBlocks


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_no_message_holds_all_the_rows(metric, monkeypatch):
    # As many blocks as a large matrix has.
    monkeypatch.setattr(blocks, "_ONE_BLOCK_VALUES", 1)
    random, sizes, local_map = np.random.default_rng(0), [], LocalBlocks.map
    rows, labels = random.normal(size=(4000, 300)), random.integers(-1, 5, 4000)
    expected = silhouette(rows, labels, metric=metric).samples, sse(rows, labels, metric=metric).sse

    def sent(value):
        sizes.append(len(message := pickle.dumps(value)))
        return pickle.loads(message)

    monkeypatch.setattr(pairs, "_TRAVELLING_VALUES", 100_000)
    monkeypatch.setattr(LocalBlocks, "map", lambda self, *call: sent(local_map(self, *sent(call))))
    monkeypatch.setattr(LocalBlocks, "derive", lambda self, *call: LocalBlocks(local_map(self, *sent(call))))
    np.testing.assert_array_equal(silhouette(rows, labels, metric=metric).samples, expected[0])
    assert sse(rows, labels, metric=metric).sse == expected[1]
    assert max(sizes) < rows.nbytes / 4
