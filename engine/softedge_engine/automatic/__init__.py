"""Choosing the algorithm, and k, from the rows alone."""
