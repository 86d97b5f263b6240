"""k-means, k-medians and the fuzzy family beside their peers.

Iteration cases give both sides the same rows, start, precision, threads and number of iterations.
"""

import importlib.util
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import skfuzzy
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

import softedge_engine as engine
from benchmarks.speed.harness import Case
from softedge_engine.parallel.threads import available_cpus
from tests.engine.cluster import naive

OVERLAPPING, SEPARATED = 2.5, 12.0
"""The typical distance between two groups' centres, in deviations."""
_ITERATIONS = 30


def groups(count: int, features: int, k: int, apart: float, dtype: type = np.float64) -> np.ndarray:
    random = np.random.default_rng(count + k)
    centers = random.normal(size=(k, features)) * apart * k ** (1 / features) / np.sqrt(2 * features)
    rows = random.standard_normal((count, features), dtype)
    rows += centers.astype(dtype)[random.integers(k, size=count)]
    return rows


def _name(work: str, count: int, features: int, k: int, apart: float, dtype: type = np.float64) -> str:
    kind = "separated" if apart == SEPARATED else "overlapping"
    return f"{work}, {count:,} x {features}, k = {k}, {kind}" + (", float32" if dtype is np.float32 else "")


def _installed(**peers):
    """Of the (label, work) pairs given by module name, those whose module is installed."""
    return dict(peer for module, peer in peers.items() if importlib.util.find_spec(module))


def _sse(rows: np.ndarray, centers: np.ndarray) -> float:
    return float(cdist(rows[:: len(rows) // 5000 + 1], centers, "sqeuclidean").min(axis=1).sum())


def _lloyd(estimator, rows, start, iterations):
    return estimator(len(start), init=start, n_init=1, max_iter=iterations, tol=0).fit(rows).cluster_centers_


def _intelex(rows, start, iterations):
    import sklearnex.cluster

    return _lloyd(sklearnex.cluster.KMeans, rows, start, iterations)


def _faiss(rows, start, iterations):
    import faiss

    model = faiss.Kmeans(rows.shape[1], len(start), niter=iterations, max_points_per_centroid=len(rows))
    model.cp.min_points_per_centroid = 1
    model.train(rows, init_centroids=start)
    return model.centroids


def _superkmeans(rows, k, iterations):
    """It takes no start, so only its iteration count is the same."""
    from superkmeans import SuperKMeans

    settings = {"sampling_fraction": 1.0, "max_points_per_cluster": len(rows), "early_termination": False}
    model = SuperKMeans(k, rows.shape[1], iters=iterations, n_threads=available_cpus(), hierarchical=False, **settings)
    return model.train(rows)


def _kmeans_iterations(*shape) -> Iterator[Case]:
    rows = groups(*shape)
    start = rows[: shape[2]].copy()
    fit = partial(engine.kmeans, rows, len(start), init=start, tolerance=0)
    steps = fit(max_iterations=_ITERATIONS).iterations
    single = rows.dtype == np.float32
    classic = {"scikit-learn": partial(_lloyd, KMeans, rows, start, steps)}
    classic |= _installed(faiss=("faiss", partial(_faiss, rows, start, steps))) if single else {}
    tuned = _installed(sklearnex=("intelex", partial(_intelex, rows, start, steps)))
    tuned |= _installed(superkmeans=("SuperKMeans", partial(_superkmeans, rows, len(start), steps))) if single else {}

    def agree(ours, theirs):
        return abs(_sse(rows, ours.centers) / _sse(rows, theirs) - 1) < 1e-3

    for peers, target, work in ((classic, 3, "k-means iterations"), (tuned, 2, "k-means iterations, tuned peers")):
        if peers:
            yield Case(_name(work, *shape), partial(fit, max_iterations=steps), peers, target, agree)


def _kmeans_whole(*shape) -> Case:
    rows, k = groups(*shape), shape[2]
    peers = {"scikit-learn": lambda: KMeans(k, n_init=10, random_state=0).fit(rows)}
    name = _name("k-means default fit, SSE no worse", *shape)
    return Case(name, partial(engine.kmeans, rows, k), peers, 2, lambda a, b: a.sse <= b.inertia_ * (1 + 1e-5))


def _pyclustering(rows, start, iterations):
    from pyclustering.cluster.kmedians import kmedians
    from pyclustering.utils.metric import distance_metric, type_metric

    metric = distance_metric(type_metric.MANHATTAN)
    return np.array(kmedians(rows, start, tolerance=0, itermax=iterations, metric=metric).process().get_medians())


def _kmedians(*shape) -> Case:
    rows = groups(*shape)
    start = rows[: shape[2]].copy()
    fit = partial(engine.kmedians, rows, len(start), init=start, tolerance=0)
    steps = fit(max_iterations=_ITERATIONS).iterations
    peers = _installed(pyclustering=("pyclustering", partial(_pyclustering, rows, start, steps)))
    peers |= {"NumPy": partial(naive.kmedians, rows, start, steps)}
    ours = partial(fit, max_iterations=steps)
    return Case(_name("k-medians", *shape), ours, peers, 10, lambda a, b: np.allclose(a.centers, b, atol=1e-6))


def _fcm_iterations(fuzzifier: float, target: float, *shape) -> Case:
    rows = groups(*shape)
    start = rows[: shape[2]] + 0.01
    shares = cdist(start, rows, "sqeuclidean") ** (-1 / (fuzzifier - 1))
    shares /= shares.sum(axis=0)
    steps = {"init": start, "max_iterations": _ITERATIONS, "tolerance": 0}
    ours = partial(engine.fcm, rows, len(start), fuzzifier=fuzzifier, outputs=["memberships"], **steps)
    peers = {"scikit-fuzzy": partial(skfuzzy.cmeans, rows.T, len(start), fuzzifier, 0, _ITERATIONS, init=shares)}
    name = _name(f"FCM iterations, m = {fuzzifier:g}", *shape)
    return Case(name, ours, peers, target, lambda a, b: np.allclose(a.centers, b[0], atol=1e-6))


def _dbkifcm(*shape) -> Case:
    rows, k = groups(*shape), shape[2]
    # The stopping rule of scikit-fuzzy's own example.
    peers = {"scikit-fuzzy FCM": partial(skfuzzy.cmeans, rows.T, k, 2, 0.005, 1000, seed=0)}
    return Case(_name("DBKIFCM default fit", *shape), partial(engine.dbkifcm, rows, k), peers, 5)


def cases() -> Iterator[Case]:
    warnings.simplefilter("ignore")
    for shape in (
        (1_000_003, 8, 16, OVERLAPPING),
        (300_007, 2, 3, SEPARATED),
        (100_003, 32, 64, OVERLAPPING),
        (100_003, 3, 1000, OVERLAPPING),
        (50_021, 384, 100, OVERLAPPING),
        (50_021, 384, 100, SEPARATED),
        (20_011, 768, 10, OVERLAPPING),
        (30_011, 128, 1000, SEPARATED),
    ):
        for dtype in (np.float64, np.float32):
            yield from _kmeans_iterations(*shape, dtype)
    yield from _kmeans_iterations(130_003, 512, 3, SEPARATED, np.float32)
    yield from _kmeans_iterations(20_011, 24, 40, OVERLAPPING)
    yield from _kmeans_iterations(5_003, 200, 5, OVERLAPPING, np.float32)
    yield from _kmeans_iterations(2_003, 32, 3, SEPARATED, np.float32)
    for shape in (
        (5_003, 2, 50, SEPARATED),
        (10_007, 8, 3, OVERLAPPING, np.float32),
        (100_003, 10, 8, OVERLAPPING),
        (100_003, 10, 8, SEPARATED),
        (30_011, 32, 64, OVERLAPPING),
        (20_011, 384, 20, SEPARATED, np.float32),
        (20_011, 16, 1000, SEPARATED, np.float32),
    ):
        yield _kmeans_whole(*shape)
    for shape in ((100_003, 8, 16, OVERLAPPING), (20_011, 128, 10, SEPARATED)):
        yield _kmedians(*shape)
    yield _fcm_iterations(2, 50, 5_003, 12, 20, OVERLAPPING)
    yield _fcm_iterations(2, 50, 200_000, 8, 8, OVERLAPPING)
    yield _fcm_iterations(2, 50, 300_007, 2, 3, SEPARATED)
    yield _fcm_iterations(2, 50, 50_021, 16, 30, SEPARATED)
    yield _fcm_iterations(2, 8, 20_011, 128, 20, SEPARATED)
    yield _fcm_iterations(1.5, 10, 200_000, 8, 8, OVERLAPPING)
    yield _fcm_iterations(2.7, 10, 50_021, 16, 30, SEPARATED)
    for shape in ((100_003, 2, 3, SEPARATED), (100_003, 8, 8, SEPARATED), (100_003, 8, 8, OVERLAPPING)):
        yield _dbkifcm(*shape)
    yield _dbkifcm(100_003, 32, 3, OVERLAPPING)
    yield _dbkifcm(100_003, 128, 20, SEPARATED)
    yield _dbkifcm(1_000_003, 8, 8, SEPARATED)
