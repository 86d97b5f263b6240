"""Only the fork server imports this. Every worker inherits what it loads."""

import gc
import os

import softedge_service.execution.calls
import softedge_service.execution.workers  # noqa: F401
from softedge_engine.warmup import warm_up
from softedge_service.execution.processes import dying_with_the_server

if os.environ.get("SOFTEDGE_DASK_SCHEDULER"):
    import softedge_engine.remote.blocks  # noqa: F401

with dying_with_the_server():
    warm_up()
gc.freeze()  # A collection would write to every object, and so copy the shared pages.
