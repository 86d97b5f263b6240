"""The parameters of a mixture, in the scaled space."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.mixtures.expectation import ROWS_AT_ONCE, Densities
from softedge_engine.simd.jit import kernel, routine

Form = Literal["full", "tied", "diagonal", "spherical"]

_TO_LOG4 = math.sqrt(math.log2(math.e) / 4)
"""Whitened by this much more, a squared distance is what the logarithm to base 4 of the density falls by."""
_UNIT_PEAK = (2 * math.pi) ** -0.5
"""The standard normal density at 0."""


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
        (k, features), dtype = self.means.shape, self.means.dtype
        tied, diagonal = self.form == "tied", not has_correlations(self.form)
        bands, height = (1, 1) if diagonal else (-(-features // ROWS_AT_ONCE), ROWS_AT_ONCE)
        whitening = np.zeros((len(self.covariances), bands, features, height), dtype)
        whitened, peaks = np.zeros((k, features if tied else 0), dtype), np.empty(k, dtype)
        if not _factorize(self.proportions, self.means, self.covariances, diagonal, whitening, whitened, peaks):
            raise np.linalg.LinAlgError("A covariance matrix is not positive definite.")
        return Densities(self.means, whitening.reshape(len(whitening), bands, -1), whitened, peaks, tied, diagonal)


@kernel
def _factorize(
    proportions: Floats,
    means: Floats,
    covariances: Floats,
    diagonal: bool,
    whitening: Floats,
    whitened: Floats,
    peaks: Floats,
) -> bool:
    """Fill those fields of `Densities`. Not by LAPACK, which is slow to call, and whose digits depend on threads."""
    (k, features), (count, _, width) = means.shape, covariances.shape
    factor, inverse = np.zeros((2, 1 if diagonal else features, features))
    for component in range(k):
        if component < count:
            volume = 0.0
            for row in range(features):
                if diagonal:
                    scale = 1 / math.sqrt(covariances[component, 0, row % width])
                    whitening[component, 0, row, 0] = scale * _TO_LOG4
                else:
                    scale = _extend(covariances[component, row], factor, inverse, row)
                    for column in range(row + 1):
                        value = inverse[row, column] * _TO_LOG4
                        whitening[component, row // ROWS_AT_ONCE, column, row % ROWS_AT_ONCE] = value
                if not scale < math.inf:
                    return False
                volume += math.log2(_UNIT_PEAK * scale)
        peaks[component] = (math.log2(proportions[component]) + volume) / 2
        for row in range(whitened.shape[1]):
            band, total = whitening[0, row // ROWS_AT_ONCE], 0.0
            for column in range(row + 1):
                total += np.float64(band[column, row % ROWS_AT_ONCE]) * means[component, column]
            whitened[component, row] = total
    return True


@routine
def _extend(covariances: Floats, factor: Floats, inverse: Floats, row: int) -> float:
    """Add a row to a Cholesky factor and to its inverse. Returns the inverse's diagonal entry, not finite if none."""
    for column in range(row + 1):
        rest = covariances[column]
        for earlier in range(column):
            rest -= factor[row, earlier] * factor[column, earlier]
        factor[row, column] = rest * inverse[column, column]
        inverse[row, column] = 0
    scale = inverse[row, row] = 1 / math.sqrt(rest)
    for earlier in range(row):
        multiple = factor[row, earlier] * scale
        for column in range(earlier + 1):
            inverse[row, column] -= multiple * inverse[earlier, column]
    return scale
