"""Only the fork server imports this. Every worker inherits what it loads."""

import os

from softedge_service.execution.processes import dying_with_the_server, ignore_stop_signals
from softedge_service.loading import begin_loading, end_loading

ignore_stop_signals()  # Here, so that a worker is safe from them while it starts.
begin_loading()
with dying_with_the_server():
    import softedge_service.execution.calls  # noqa: F401
    from softedge_engine import warm_up

    if os.environ.get("SOFTEDGE_DASK_SCHEDULER"):
        import softedge_engine.remote.blocks  # noqa: F401

    warm_up(assisting=True)
end_loading()
