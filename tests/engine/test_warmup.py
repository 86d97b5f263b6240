import subprocess
import sys

import softedge_engine

_SCRIPT = """
import numpy as np
import softedge_engine as engine
from softedge_engine.warmup import warm_up

def signatures():
    import gc, numba
    found = [item for item in gc.get_objects() if isinstance(item, numba.core.dispatcher.Dispatcher)]
    return {(kernel.py_func.__qualname__, str(kinds)) for kernel in found for kinds in kernel.signatures}

warm_up()
before = signatures()
random = np.random.default_rng(0)
for dtype in (np.float64, np.float32):
    for count, features in ((30, 1), (300, 3), (9000, 20)):
        rows = np.asfortranarray(random.normal(size=(count, features)), dtype)
        rows.flags.writeable = False
        for name, fit in engine.CENTER_FITS.items():
            for options in ({}, {"weights": np.arange(count), "scale": "robust"}, {"init": rows[:3] * [1e4]}):
                result = fit(rows, 3, max_iterations=3, **options)
            engine.predict(result.model, rows[:1].tolist(), ["distances"])
        engine.drift(result.model, engine.baseline(result, rows), rows[::2] + 1)
        engine.kmeans(np.concatenate([rows[:299], [[999999999] * features]]).astype(dtype), 8)
        engine.kifcm(rows, 2, kernel=engine.Kernel(3, 2, 1), fuzzifier=2, alpha=1)
        for metric in ("euclidean", "cosine", "manhattan"):
            engine.silhouette(rows, np.arange(count) % 3, metric=metric)
            engine.agglomerative(rows[:400], linkage="single", metric=metric, k=2)
        engine.validity(rows, np.arange(count) % 3)
        engine.elbow(rows, (1, 3))
        engine.divisive(rows[:200], k=2)
        for linkage in ("ward", "average", "centroid"):
            engine.agglomerative(rows[:2000], linkage=linkage, k=2)
print(*signatures() - before, sep="\\n", end="")
"""


def test_no_call_after_the_warm_up_needs_the_compiler():
    result = subprocess.run([sys.executable, "-c", _SCRIPT], capture_output=True, text=True, check=False)
    assert (result.stderr, result.stdout) == ("", "")


def test_every_public_name_loads():
    assert all(getattr(softedge_engine, name) is not None for name in softedge_engine.__all__)
    assert {"dbkifcm", "silhouette", "agglomerative", "predict"} <= set(softedge_engine.__all__)
