"""Clusters and outliers in the data's own units and words. Each figure is a plain statistic of the cells as given."""
