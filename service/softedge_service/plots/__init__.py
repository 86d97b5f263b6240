"""Pictures of results, as PNG or SVG bytes. Matplotlib is imported when the first one is drawn."""

from softedge_service.plots.clusters import plot_clusters
from softedge_service.plots.dendrogram import plot_dendrogram
from softedge_service.plots.scores import plot_elbow, plot_silhouette

__all__ = ["plot_clusters", "plot_dendrogram", "plot_elbow", "plot_silhouette"]
