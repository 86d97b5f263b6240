"""Columns turned into the feature matrix, for a fit and for new rows."""
