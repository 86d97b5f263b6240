"""The model of a Gaussian mixture, and its stored form."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from softedge_engine.arrays import Floats
from softedge_engine.data.document import require
from softedge_engine.mixtures.em import assigned
from softedge_engine.mixtures.gaussians import Form, Gaussians, covariances_shape, has_correlations
from softedge_engine.models.document import ModelDocument
from softedge_engine.models.model import Model
from softedge_engine.parallel.blocks import Arrays
from softedge_engine.simd.tiles import View
from softedge_engine.specs import Matrix, Vector

_ROUNDING = 1e-6
"""How far a stored document's shares may be from summing to 1."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MixtureModel(Model):
    """The `centers` are the components' means. The other fields are those of `Gaussians`."""

    form: Form
    proportions: Floats
    covariances: Floats

    @cached_property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.form, self.proportions, self.centers, self.covariances)

    @property
    def own_outputs(self) -> tuple[str, ...]:
        return ("memberships",)

    def assign(self, view: View, wanted: Collection[str]) -> Arrays:
        return assigned(view, self.gaussians.densities, "memberships" in wanted)[0]


class MixtureDocument(ModelDocument):
    """A model that gives each row to the Gaussian under which it is likeliest."""

    model_type = MixtureModel

    kind: Literal["mixture"] = "mixture"
    """The kind of model."""
    covariance: Form
    """The form of the covariances."""
    proportions: Vector
    """Each component's share of the mixture."""
    scaled_covariances: Matrix
    """In `space`. The rows of k matrices (full) or of one (tied); k diagonals; or k single variances (spherical)."""

    @classmethod
    def fields_of(cls, model: MixtureModel) -> dict[str, Any]:
        stacked = model.covariances.reshape(-1, model.covariances.shape[2])
        own = {"covariance": model.form, "proportions": model.proportions, "scaled_covariances": stacked}
        return super().fields_of(model) | own

    def arguments(self) -> dict[str, Any]:
        covariances = self.scaled_covariances.astype(np.float64).reshape(self._shape)
        own = {"form": self.covariance, "proportions": self.proportions.astype(np.float64), "covariances": covariances}
        return super().arguments() | own

    @property
    def _shape(self) -> tuple[int, int, int]:
        return covariances_shape(self.covariance, len(self.centers), self.width)

    @model_validator(mode="after")
    def _is_a_mixture(self) -> Self:
        shares, (count, height, width) = self.proportions, self._shape
        require(self.metric != "manhattan", "metric", "cannot be manhattan")
        require(len(shares) == len(self.centers), "proportions", "needs a number for each centre")
        whole = shares.min() > 0 and shares.max() <= 1 and abs(shares.sum() - 1) < _ROUNDING
        require(whole, "proportions", "must be above 0 and add up to 1")
        shaped = self.scaled_covariances.shape == (count * height, width)
        require(shaped, "scaled_covariances", f"must have {count * height} rows of {width}")
        require(self._has_densities(), "scaled_covariances", "must be symmetric and positive definite")
        return self

    def _has_densities(self) -> bool:
        model = self.for_engine
        assert isinstance(model, MixtureModel)
        if has_correlations(model.form) and not np.array_equal(model.covariances, model.covariances.swapaxes(1, 2)):
            return False
        try:
            with np.errstate(all="ignore"):
                return all(np.isfinite(part).all() for part in model.gaussians.densities)
        except np.linalg.LinAlgError:
            return False
