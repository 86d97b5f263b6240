"""Clustering on NumPy arrays."""
