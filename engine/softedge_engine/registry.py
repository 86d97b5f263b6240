"""One record for each algorithm. Routes, schemas, sweeps, comparisons and storage all follow from the records.

Each module of `softedge_engine.algorithms` lists its own in `ALGORITHMS`, and is found without being named here.
"""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from softedge_engine.data import checks
from softedge_engine.data.points import Metric, Points
from softedge_engine.models.document import ModelDocument
from softedge_engine.models.fit import Fit, Results
from softedge_engine.specs import Options, PerRow
from softedge_engine.specs.outputs import OF_EVERY_MODEL


class Workload(NamedTuple):
    """What a memory estimate knows of a fit before any row is read."""

    rows: int
    features: int
    k: int
    copy_bytes: int
    """The size of one more copy of the rows in this process. 0 if they are on Dask workers."""
    saved: bool = False
    """Whether the model will be written as JSON."""


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    name: str
    """As in `/cluster/{name}`."""
    class_name: str
    """For the types that are made from the record, such as `KMeans`."""
    title: str
    description: str
    examples: Mapping[str, Mapping[str, Any]]
    """Request bodies by title. Each runs as it stands."""
    fit: Callable[..., Fit]
    """Takes the rows, k, and as keywords the `options`, `outputs`, `match` and those of `prepare`."""
    options: type[Options] = Options
    results: type[Results] = Results
    outputs: tuple[PerRow, ...] = OF_EVERY_MODEL
    metrics: tuple[Metric, ...] = ("euclidean", "cosine")
    """The first is the default."""
    finds_k: bool = False
    """Whether k may be None. Otherwise "auto" means a sweep over k."""
    choose_k: Callable[[Points, Sequence[int] | None, Any], Any] | None = None
    """From the points, the range of k and the options, a `Sweep` in place of that over round clusters."""
    compared: bool = False
    """Whether a comparison that names no algorithms runs it."""
    documents: tuple[type[ModelDocument], ...]
    """The stored forms of the kinds of model that it fits."""
    memory: Callable[[Workload, Any], int]
    """From the workload and the options, the most bytes that a fit takes beyond its rows and per-row results."""
    warm_up: Callable[[type[np.floating[Any]]], object]
    """Calls every kernel that a fit or a prediction in this precision can reach, but for those that others call."""


@cache
def registered() -> Mapping[str, Algorithm]:
    """Every algorithm that fits a model, by name.

    >>> registered()["kmedians"].metrics
    ('manhattan',)
    """
    package = import_module("softedge_engine.algorithms")
    modules = (import_module(f"{package.__name__}.{found.name}") for found in pkgutil.iter_modules(package.__path__))
    return {record.name: record for module in modules for record in module.ALGORITHMS}


def algorithm_named(name: object) -> Algorithm:
    checks.one_of(name, "algorithm", registered())
    return registered()[str(name)]
