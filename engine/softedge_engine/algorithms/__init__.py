"""The algorithms' records. Every module here has `ALGORITHMS`, a tuple of them; see `softedge_engine.registry`."""
