"""Prometheus metrics. With several server processes, any of them reports the sum over all."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest, multiprocess
from prometheus_client.registry import Collector

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)
"""From a one-row prediction to a long fit."""
# Callers choose the names of models, and each name is a series that Prometheus must keep.
_MOST_NAMED_MODELS = 100
_OTHER_MODELS = ".other"  # No model's name starts with a dot.


class Prediction(NamedTuple):
    space: str
    model: str
    rows: int
    flagged: int


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def gauge(name: str, meaning: str, mode: Literal["livesum", "mostrecent"] = "livesum") -> Gauge:
            return Gauge(f"softedge_{name}", meaning, registry=registry, multiprocess_mode=mode)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"softedge_{name}", meaning, labels, registry=registry)

        self._requests = counter("requests", "Requests answered.", "method", "route", "status")
        self._latency = Histogram(
            "softedge_request_seconds", "Time to answer.", ["method", "route"], registry=registry, buckets=_SECONDS
        )
        self._per_model = [
            counter("predictions", "Predict requests answered.", "space", "model"),
            counter("predicted_rows", "Rows that predict labelled.", "space", "model"),
            counter("flagged_rows", "Rows that predict flagged as outliers.", "space", "model"),
        ]
        self._named_models: dict[str, set[str]] = defaultdict(set)
        self.jobs_finished = counter("jobs_finished", "Jobs run to an end.", "status")
        self.workers_lost = counter("workers_lost", "Worker processes that died.")
        self.waiting = gauge("queue_length", "Large requests and jobs that wait for a worker or for memory.")
        self.running = gauge("work_running", "Large requests and jobs that have a worker.")
        self.memory_admitted = gauge("memory_admitted_bytes", "Memory promised to the running work.")
        self.memory_budget = gauge("memory_budget_bytes", "The most memory that can be promised.")
        self.jobs_running = gauge("jobs_running", "Jobs whose lease this replica holds.")
        self.jobs_queued = gauge("jobs_queued", "Jobs that no replica has claimed.", "mostrecent")

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._latency.labels(method, route).observe(seconds)

    def count_prediction(self, prediction: Prediction) -> None:
        named = self._named_models[prediction.space]
        if len(named) < _MOST_NAMED_MODELS:
            named.add(prediction.model)
        model = prediction.model if prediction.model in named else _OTHER_MODELS
        for counter, count in zip(self._per_model, (1, prediction.rows, prediction.flagged), strict=True):
            counter.labels(prediction.space, model).inc(count)

    def exposition(self, space: str) -> bytes:
        """All the metrics, but for those of other spaces' models."""
        return generate_latest(_OfSpace(self._collector(), space))

    def _collector(self) -> Collector:
        if not (folder := os.environ.get(SHARED_FOLDER)):
            return self._registry
        for file in Path(folder).glob("gauge_live*.db"):
            if not psutil.pid_exists(int(file.stem.rpartition("_")[2])):
                file.unlink(missing_ok=True)
        return multiprocess.MultiProcessCollector(None, folder)  # type: ignore[no-untyped-call]


class _OfSpace(NamedTuple):
    collector: Collector
    space: str

    def collect(self) -> Iterable[Metric]:
        for metric in self.collector.collect():
            metric.samples = [sample for sample in metric.samples if sample.labels.get("space") in (None, self.space)]
            yield metric
