"""Draw the pictures in this folder: `python -m docs.images.make`."""

import io
import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_iris

from benchmarks.service.live import LiveServer
from softedge_engine import dbkifcm, elbow, prepare, silhouette
from softedge_engine.trees import agglomerative
from softedge_service.plots import plot_clusters, plot_dendrogram, plot_elbow, plot_silhouette


def save(name: str, png: bytes) -> None:
    picture = Image.open(io.BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(Path(__file__).with_name(name), optimize=True)


def workbench() -> bytes:
    """The page with the example file, down to the end of its segments."""
    with (
        TemporaryDirectory() as folder,
        closing(LiveServer(Path(folder)).start()) as server,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 1240, "height": 2400}
        )
        page.goto(server.url)
        page.set_input_files("#file", Path(__file__).parents[1] / "examples" / "customers.csv")
        page.click("#run")
        page.wait_for_selector(".segments", timeout=120_000)
        page.evaluate("scrollTo(0, 0)")
        box = page.locator(".segments").bounding_box()
        return page.screenshot(clip={"x": 0, "y": 0, "width": 1240, "height": box["y"] + box["height"] + 24})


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
    save("workbench.png", workbench())


if __name__ == "__main__":
    main()
