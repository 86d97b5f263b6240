"""Apart from the rest, so that catching it needs no Dask."""

from softedge_engine.errors import SoftedgeError


class WorkersUnavailable(SoftedgeError):
    """The Dask cluster cannot do the work just now. The message says why."""
