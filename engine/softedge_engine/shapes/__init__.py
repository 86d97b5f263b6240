"""Clusters of any shape, found among near neighbours: HDBSCAN and spectral clustering."""
