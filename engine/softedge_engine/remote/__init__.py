"""Blocks on the workers of a Dask cluster. Needs the `dask` extra.

The loops stay in the calling process. Each worker holds its share of the blocks in an actor, which the caller
reaches directly: the scheduler only names the workers, and frees the actors when their caller is gone.
"""
