"""Draw the pictures in this folder: `python docs/images/make.py`."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_iris

from softedge_engine import dbkifcm, elbow, prepare, silhouette
from softedge_engine.trees import agglomerative
from softedge_service.plots import plot_clusters, plot_dendrogram, plot_elbow, plot_silhouette


def save(name: str, png: bytes) -> None:
    picture = Image.open(io.BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(Path(__file__).with_name(name), optimize=True)


def main() -> None:
    random = np.random.default_rng(3)
    groups = np.repeat([[0, 0], [4.6, 1.2], [1.6, 4.8], [9.5, 5], [10, -0.5]], 200, axis=0)
    rows = np.vstack([groups + random.normal(size=groups.shape), random.uniform([-9, -8], [19, 13], (50, 2))])
    fit = dbkifcm(rows, 5)
    title = "DBKIFCM: five soft clusters, and the outliers set aside"
    picture = plot_clusters(prepare(rows), fit.labels, centers=fit.centers, memberships=fit.memberships, title=title)
    save("dbkifcm.png", picture)
    save("elbow.png", plot_elbow(elbow(rows, [1, 12], algorithm="dbkifcm")))
    save("silhouette.png", plot_silhouette(silhouette(rows, fit.labels), fit.labels))
    tree = agglomerative(load_iris().data).linkage_matrix
    save("dendrogram.png", plot_dendrogram(tree, k=3, title="Ward's tree of Iris, cut into 3 clusters"))


if __name__ == "__main__":
    main()
