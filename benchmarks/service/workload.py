"""Seeded requests for the trials."""

import io
from typing import Any

import numpy as np
import orjson


def groups(count: int, features: int, seed: int = 0) -> np.ndarray:
    """Rows around five centres that overlap a little."""
    random = np.random.default_rng(seed)
    centers = random.normal(scale=3, size=(5, features))
    return centers[random.integers(5, size=count)] + random.normal(size=(count, features))


def body(**fields: Any) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def npy(rows: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, rows)
    return file.getvalue()


def slow_fit(restarts: int = 1000, count: int = 30_000) -> tuple[str, bytes]:
    """A path and a body. The fit takes time in proportion to `restarts`, and by default minutes."""
    rows = np.random.default_rng(0).random((count, 8)).round(3)
    fields = {"k": 30, "fuzzifier": 1.3, "init": "random", "tolerance": 0, "max_iterations": 100}
    return "/cluster/fcm", body(data=rows, restarts=restarts, outputs=["labels"], **fields)
