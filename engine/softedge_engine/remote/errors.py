"""Apart from the rest, so that catching it needs no Dask."""


class WorkersUnavailable(Exception):
    """The Dask cluster cannot do the work just now. The message says why."""
