"""Prometheus metrics. With several server processes, any of them reports the sum over all."""

import os
from pathlib import Path

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"softedge_{name}", meaning, registry=registry, multiprocess_mode="livesum")

        self._requests = Counter(
            "softedge_requests", "Requests answered.", ["method", "route", "status"], registry=registry
        )
        self._latency = Histogram(
            "softedge_request_seconds", "Time to answer.", ["method", "route"], registry=registry, buckets=_SECONDS
        )
        self.jobs_finished = Counter("softedge_jobs_finished", "Jobs run to an end.", ["status"], registry=registry)
        self.workers_lost = Counter("softedge_workers_lost", "Worker processes that died.", registry=registry)
        self.waiting = gauge("queue_length", "Large requests and jobs that wait for a worker or for memory.")
        self.running = gauge("work_running", "Large requests and jobs that have a worker.")
        self.memory_admitted = gauge("memory_admitted_bytes", "Memory promised to the running work.")
        self.memory_budget = gauge("memory_budget_bytes", "The most memory that can be promised.")
        self.jobs_running = gauge("jobs_running", "Jobs whose lease this replica holds.")
        self.jobs_queued = Gauge(
            "softedge_jobs_queued",
            "Jobs that no replica has claimed.",
            registry=registry,
            multiprocess_mode="mostrecent",
        )

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._latency.labels(method, route).observe(seconds)

    def exposition(self) -> bytes:
        if not (folder := os.environ.get(SHARED_FOLDER)):
            return generate_latest(self._registry)
        for file in Path(folder).glob("gauge_live*.db"):
            if not psutil.pid_exists(int(file.stem.rpartition("_")[2])):
                file.unlink(missing_ok=True)
        return generate_latest(multiprocess.MultiProcessCollector(None, folder))  # type: ignore[no-untyped-call]
