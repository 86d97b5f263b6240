"""Only the fork server imports this. Every worker inherits what it loads."""

import os
from importlib import import_module

from softedge_service.execution.processes import dying_with_the_server, ignore_stop_signals
from softedge_service.loading import begin_loading, end_loading

_LIBRARIES = ("jinja2", "matplotlib.backends.backend_svg", "matplotlib.figure", "matplotlib.style", "scipy.sparse")
"""Or each worker would spend half a second and half of `IDLE_WORKER` on them. Not Polars, which starts threads."""

ignore_stop_signals()  # Here, so that a worker is safe from them while it starts.
begin_loading()
with dying_with_the_server():
    import softedge_service.execution.calls  # noqa: F401
    from softedge_engine import warm_up

    if os.environ.get("SOFTEDGE_DASK_SCHEDULER"):
        import softedge_engine.remote.blocks  # noqa: F401

    warm_up(assisting=True)
    for name in _LIBRARIES:
        import_module(name)
end_loading()
