"""The stored form of a model of centres."""

from typing import Annotated, Any, Literal

from pydantic import Field

from softedge_engine.cluster.memberships import Fuzziness
from softedge_engine.cluster.model import CenterModel
from softedge_engine.models.document import ModelDocument
from softedge_engine.specs import Request
from softedge_engine.specs.options import Fuzzifier, KernelPower, UpToOne


class FuzzinessDocument(Request):
    """How distances become memberships."""

    fuzzifier: Fuzzifier
    """The exponent m."""
    alpha: UpToOne
    """Yager's exponent. 1 means no hesitation."""
    h: Annotated[float, Field(ge=0)]
    """The kernel's width. 0 means plain squared distances."""
    a: KernelPower
    """The kernel's power of each value."""
    b: KernelPower
    """The kernel's power of each difference."""
    kernel_weighted: bool
    """Whether the fit's `center_update` was `kernel`."""


class CenterDocument(ModelDocument):
    """A model that gives each row to its nearest centre."""

    model_type = CenterModel

    kind: Literal["centers"] = "centers"
    """The kind of model."""
    fuzziness: FuzzinessDocument | None = None
    """The fuzzy algorithms' settings."""

    @classmethod
    def fields_of(cls, model: CenterModel) -> dict[str, Any]:
        return super().fields_of(model) | {"fuzziness": model.fuzziness and model.fuzziness._asdict()}

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"fuzziness": self.fuzziness and Fuzziness(**dict(self.fuzziness))}
