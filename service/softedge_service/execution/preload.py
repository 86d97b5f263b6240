"""Only the fork server imports this. Every worker inherits what it loads."""

import gc

import softedge_service.execution.calls
import softedge_service.execution.workers  # noqa: F401
from softedge_engine.warmup import warm_up

warm_up()
gc.freeze()  # A collection would write to every object, and so copy the shared pages.
