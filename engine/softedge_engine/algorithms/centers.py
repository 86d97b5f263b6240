"""The records of k-means, k-medians and the fuzzy family."""

from functools import partial
from typing import Any

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.cluster.cmeans import dbkifcm, dofcm, fcm, ifcm, kifcm
from softedge_engine.cluster.document import CenterDocument
from softedge_engine.cluster.fit import Convergence
from softedge_engine.cluster.kmeans import kmeans, kmedians
from softedge_engine.cluster.memory import fuzzy_copy_bytes, quantized_copy_bytes, race_bytes, start_bytes
from softedge_engine.cluster.model import block_memberships_bytes
from softedge_engine.outliers.screening import screening_bytes
from softedge_engine.registry import Algorithm, Workload
from softedge_engine.specs import PerRow
from softedge_engine.specs.options import (
    CenterOptions,
    DbkifcmOptions,
    DofcmOptions,
    FcmOptions,
    IfcmOptions,
    KifcmOptions,
)
from softedge_engine.specs.outputs import OF_A_FILTER, OF_EVERY_MODEL

_FUZZY: tuple[PerRow, ...] = (*OF_EVERY_MODEL, "memberships")
_PAIRS = {"data": [[1, 1], [1, 2], [2, 1], [8, 8], [8, 9], [9, 8]], "k": 2}
_IRIS = {"dataset": "iris", "k": 3}
_DIAMOND = {"dataset": "diamond", "k": 2}
_SEVEN = {"data": [0, 1, 2, 10, 11, 12, 1000], "k": 2}
_CUSTOMERS = [
    {"customer_id": "C01", "age": 23, "spend": 180, "plan": "basic"},
    {"customer_id": "C02", "age": 27, "spend": 210, "plan": "basic"},
    {"customer_id": "C03", "age": None, "spend": 160, "plan": "basic"},
    {"customer_id": "C04", "age": 54, "spend": 940, "plan": "gold"},
    {"customer_id": "C05", "age": 61, "spend": 1020, "plan": "gold"},
    {"customer_id": "C06", "age": 58, "spend": 880, "plan": "gold"},
]


def _kmeans_memory(work: Workload, options: CenterOptions) -> int:
    total = start_bytes(work.rows, work.features, work.k)
    total += race_bytes(work.rows, work.features) * (isinstance(options.init, str) and options.init == "auto")
    return total + quantized_copy_bytes(work.rows, work.features) * bool(work.copy_bytes)


def _kmedians_memory(work: Workload, _: CenterOptions) -> int:
    return start_bytes(work.rows, work.features, work.k) + 2 * work.copy_bytes


def _fuzzy_memory(work: Workload, options: FcmOptions) -> int:
    total = start_bytes(work.rows, work.features, work.k) + fuzzy_copy_bytes(work.rows, work.features)
    if isinstance(options, KifcmOptions) and (options.kernel.a, options.kernel.b) != (1, 2):
        total += block_memberships_bytes(work.rows, work.features, work.k)
    if isinstance(options, DofcmOptions | DbkifcmOptions):
        total += screening_bytes(work.rows, work.features, work.k, options.outlier_rule, work.saved)
    return total


def _warm_up_rows(dtype: type[np.floating[Any]], features: int = 2) -> Floats:
    """Enough that the search for a start always goes on to add and remove centres."""
    return np.random.default_rng(0).normal(size=(400, features)).astype(dtype)


def _warm_up_crisp(dtype: type[np.floating[Any]]) -> None:
    rows = _warm_up_rows(dtype)
    # A huge value keeps the search for a start in float64.
    rows[0] *= 1e9 if dtype is np.float64 else 1
    kmedians(rows, 3)
    # Wide and shapeless, so that k-means quantizes the rows.
    wide = _warm_up_rows(dtype, 32)
    kmeans(wide, 100, init=wide[:100], max_iterations=2)


def _warm_up_fuzzy(dtype: type[np.floating[Any]]) -> None:
    """Given starts come first: they compile the later stages of a default fit while another process does the early."""
    rows = _warm_up_rows(dtype)
    kifcm(rows, 3, init=rows[:3])
    kifcm(rows, 3, scale="standard", outputs=["distances"])


def _warm_up_filtered(dtype: type[np.floating[Any]]) -> None:
    rows = _warm_up_rows(dtype)
    dbkifcm(rows, 3, scale="standard")
    dbkifcm(rows, 3, outlier_rule={"radius": 2.0})


_record = partial(Algorithm, results=Convergence, documents=(CenterDocument,), compared=True)
_crisp = partial(_record, warm_up=_warm_up_crisp)
_fuzzy = partial(_record, memory=_fuzzy_memory, warm_up=_warm_up_fuzzy)
_filtered = partial(_fuzzy, warm_up=_warm_up_filtered)

ALGORITHMS = (
    _crisp(
        name="kmeans",
        class_name="KMeans",
        title="k-means",
        description="Gives each row to its nearest mean. The quickest choice for clean data.",
        examples={
            "Iris flowers": _IRIS,
            "A matrix": _PAIRS,
            "A table with ids, a category and an empty cell": {"data": _CUSTOMERS, "k": 2},
        },
        fit=kmeans,
        options=CenterOptions,
        memory=_kmeans_memory,
    ),
    _crisp(
        name="kmedians",
        class_name="KMedians",
        title="k-medians",
        description="Like k-means, with Manhattan distances and medians, which extreme values move less.",
        examples={"A matrix": _PAIRS, "Iris flowers": _IRIS},
        fit=kmedians,
        options=CenterOptions,
        metrics=("manhattan",),
        memory=_kmedians_memory,
    ),
    _fuzzy(
        name="fcm",
        class_name="FCM",
        title="Fuzzy c-means",
        description="Gives each row a membership in every cluster, so rows between clusters show as such.",
        examples={"A matrix": _PAIRS, "Iris, unscaled, with m = 2": _IRIS | {"scale": "none", "fuzzifier": 2}},
        fit=fcm,
        options=FcmOptions,
        outputs=_FUZZY,
    ),
    _fuzzy(
        name="ifcm",
        class_name="IFCM",
        title="Intuitionistic fuzzy c-means",
        description="Fuzzy c-means with a degree of hesitation about each membership.",
        examples={"With the hesitation": _DIAMOND | {"outputs": ["labels", "memberships", "hesitation"]}},
        fit=ifcm,
        options=IfcmOptions,
        outputs=(*_FUZZY, "hesitation"),
    ),
    _fuzzy(
        name="kifcm",
        class_name="KIFCM",
        title="Kernel intuitionistic fuzzy c-means",
        description="IFCM with a radial basis kernel in place of the squared distance.",
        examples={"A matrix": _PAIRS, "A given kernel": _DIAMOND | {"kernel": {"h": 6}}},
        fit=kifcm,
        options=KifcmOptions,
        outputs=(*_FUZZY, "hesitation"),
    ),
    _filtered(
        name="dofcm",
        class_name="DOFCM",
        title="Density-oriented fuzzy c-means",
        description="Flags the rows of low relative density, then fits fuzzy c-means to the rest.",
        examples={
            "Seven numbers with an outlier": _SEVEN,
            "The most isolated 2% of the flowers": _IRIS | {"outlier_rule": {"share": 0.02}},
        },
        fit=dofcm,
        options=DofcmOptions,
        outputs=(*_FUZZY, *OF_A_FILTER),
    ),
    _filtered(
        name="dbkifcm",
        class_name="DBKIFCM",
        title="DBKIFCM: fuzzy clusters, with outliers flagged",
        description="Flags the rows that have too few neighbours, then fits KIFCM to the rest, so no outlier moves a "
        "centre. It needs only the rows and `k`. Start here if the data may be dirty.",
        examples={
            "Iris flowers": _IRIS,
            "Seven numbers with an outlier": _SEVEN,
            "A given outlier rule": _DIAMOND | {"outlier_rule": {"radius": 2.4, "min_neighbors": 4}},
            "Wines, with k chosen": {"dataset": "wine", "k": "auto", "outputs": ["labels", "outliers"]},
        },
        fit=dbkifcm,
        options=DbkifcmOptions,
        outputs=(*_FUZZY, "hesitation", *OF_A_FILTER),
    ),
)
