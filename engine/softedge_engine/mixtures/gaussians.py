"""The parameters of a mixture, in the scaled space."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.mixtures.expectation import ROWS_AT_ONCE, Densities

Form = Literal["full", "tied", "diagonal", "spherical"]


def covariances_shape(form: Form, k: int, features: int) -> tuple[int, int, int]:
    """How the covariances are held: k matrices, one matrix, k diagonals, or k single variances."""
    shapes = {"full": (k, features, features), "tied": (1, features, features), "diagonal": (k, 1, features)}
    return shapes.get(form, (k, 1, 1))


def has_correlations(form: Form) -> bool:
    return form in ("full", "tied")


def free_parameters(form: Form, k: int, features: int) -> int:
    count, height, width = covariances_shape(form, k, features)
    return k - 1 + k * features + count * (height + 1) * width // 2


@dataclass(frozen=True, eq=False)
class Gaussians:
    form: Form
    proportions: Floats
    means: Floats
    """In the precision of the rows. All else is float64."""
    covariances: Floats
    """Of `covariances_shape`."""

    def in_order(self, order: Integers) -> "Gaussians":
        covariances = self.covariances if self.form == "tied" else self.covariances[order]
        return Gaussians(self.form, self.proportions[order], self.means[order], covariances)

    def widened(self, ridges: Floats) -> "Gaussians":
        """With these, a row for each component, added to the variances."""
        count, height, width = self.covariances.shape
        added = ridges[:count, None] if width > 1 else ridges[:count].mean(axis=1)[:, None, None]
        return replace(self, covariances=self.covariances + (added * np.eye(width) if height > 1 else added))

    @property
    def variances(self) -> Floats:
        """Shaped like the means."""
        held = self.covariances.diagonal(axis1=1, axis2=2) if has_correlations(self.form) else self.covariances[:, 0]
        return np.broadcast_to(held, self.means.shape)

    @property
    def matrices(self) -> Floats:
        """A whole covariance matrix for each component."""
        k, features = self.means.shape
        if has_correlations(self.form):
            return np.broadcast_to(self.covariances, (k, features, features))
        return self.variances[:, :, None] * np.eye(features)

    @cached_property
    def densities(self) -> Densities:
        """Raises `LinAlgError` unless the covariance matrices are positive definite."""
        features, dtype = self.means.shape[1], self.means.dtype
        to_bits = math.sqrt(math.log2(math.e) / 2)
        if has_correlations(self.form):
            factors = np.linalg.cholesky(self.covariances)
            deviations = factors.diagonal(axis1=1, axis2=2)
            whitening = np.zeros((len(factors), -(-features // ROWS_AT_ONCE) * ROWS_AT_ONCE, features), dtype)
            whitening[:, :features] = np.tril(np.linalg.inv(factors)) * to_bits
        else:
            deviations = np.sqrt(self.variances)
            whitening = np.ascontiguousarray(to_bits / deviations[:, None], dtype)
        peaks = np.log2(self.proportions) - np.log2(deviations).sum(axis=1) - features / 2 * math.log2(2 * math.pi)
        tied = self.form == "tied"
        # Not by BLAS, whose last digits depend on its threads.
        whitened = np.einsum("kj,ij->ki", self.means, whitening[0, :features], order="C") if tied else self.means
        return Densities(self.means, whitening, whitened, peaks.astype(dtype), tied, not has_correlations(self.form))
