"""Scores of a given clustering. Rows labelled -1 are left out, and weights count as repeats of a row."""
