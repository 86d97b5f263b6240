"""Labelled data for the quality benchmark and the tests, and the measures taken on it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import datasets

from softedge_service.tables.built_in import BUILT_IN

Table = Iterator[Sequence[str]]
"""A header, then rows of cells."""


class Labelled(NamedTuple):
    rows: np.ndarray
    truth: np.ndarray
    """From 0 up; -1 for an outlier."""

    @property
    def k(self) -> int:
        return int(self.truth.max()) + 1

    @property
    def centers(self) -> np.ndarray:
        return np.array([self.rows[self.truth == label].mean(axis=0) for label in range(self.k)])

    def shuffled(self, seed: int) -> "Labelled":
        order = np.random.default_rng(seed).permutation(len(self.rows))
        return Labelled(self.rows[order], self.truth[order])

    def standardised(self) -> "Labelled":
        deviations = self.rows.std(axis=0)
        return self._replace(rows=(self.rows - self.rows.mean(axis=0)) / np.where(deviations > 0, deviations, 1))

    def with_outliers(self, seed: int, share: float = 0.05) -> "Labelled":
        """Uniform in a box three times as wide as the data, and at least a tenth of its width outside it."""
        low, width = self.rows.min(axis=0), np.ptp(self.rows, axis=0)
        wanted = round(share * len(self.rows))
        places = np.random.default_rng(seed).uniform(-1, 2, (4 * wanted + 100, len(low)))
        places = places[((np.abs(places - 0.5) >= 0.6) & (width > 0)).any(axis=1)][:wanted]
        return Labelled(np.vstack([self.rows, low + places * width]), np.append(self.truth, np.full(wanted, -1)))


def from_folder(folder: Path) -> dict[str, Labelled]:
    """Each CSV file has a header, the features, and then the label."""
    tables = {path.stem: np.loadtxt(path, delimiter=",", skiprows=1) for path in sorted(folder.glob("*.csv"))}
    return {name: Labelled(table[:, :-1], _numbered(table[:, -1])) for name, table in tables.items()}


def from_archives(folder: Path) -> dict[str, Labelled]:
    """Each .npz file holds `rows` and `truth`. Rows stored as float16 come back as float32."""
    found = {}
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as archive:
            rows = archive["rows"]
            found[path.stem] = Labelled(rows.astype(np.promote_types(rows.dtype, np.float32)), archive["truth"])
    return found


def built_in(name: str) -> Labelled:
    frame = BUILT_IN[name].load().frame
    truth = frame["class"].to_numpy()
    return Labelled(frame.drop("class").to_numpy().astype(float), truth if name == "diamond" else _numbered(truth))


def digits() -> Labelled:
    return Labelled(*datasets.load_digits(return_X_y=True))


def _numbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def blobs(centers, sizes, deviation=1.0, seed: int = 0) -> Labelled:
    centers = np.asarray(centers, float)
    truth = np.repeat(np.arange(len(centers)), sizes)
    deviations = np.broadcast_to(deviation, len(centers))[truth, None]
    noise = np.random.default_rng(seed).normal(size=(len(truth), centers.shape[1]))
    return Labelled(centers[truth] + deviations * noise, truth)


def grid(side: int, count: int) -> Labelled:
    """Unit Gaussians, a little over four deviations apart."""
    return blobs(np.indices((side, side)).reshape(2, -1).T * 4.25, count // side**2)


def unit_groups(k: int, size: int, features: int = 384, seed: int = 0) -> Labelled:
    """Like text embeddings: as much noise as signal, at unit length."""
    rows, truth = blobs(np.random.default_rng([seed, 1]).normal(size=(k, features)), size, seed=seed)
    return Labelled(rows / np.linalg.norm(rows, axis=1, keepdims=True), truth)


def squares(seed: int = 0) -> Labelled:
    """After Dunn: a small and a large square of points, with noise around them."""
    small = np.indices((7, 7)).reshape(2, -1).T * 0.5 + [4, -1.5]
    large = np.indices((9, 9)).reshape(2, -1).T * 0.75 + [14, -3]
    return Labelled(np.vstack([small, large]), np.repeat([0, 1], [49, 81])).with_outliers(seed, 0.15)


def centroid_index(found: np.ndarray, true: np.ndarray) -> int:
    """Fränti's count of clusters that were missed: 0 when every true centre has its own."""
    distances = cdist(found, true)
    return max(len(true) - len(set(distances.argmin(axis=1))), len(found) - len(set(distances.argmin(axis=0))))
