"""What a newcomer most likely meant by a field that is refused."""

from collections.abc import Mapping
from typing import Any

import orjson
from pydantic import BaseModel

from softedge_engine import specs
from softedge_service.errors import InvalidInput

_OTHER_NAMES = {
    "k": ("n_clusters", "n_components", "num_clusters", "clusters", "K"),
    "data": ("X", "rows", "points"),
    "dataset": ("file", "table"),
    "seed": ("random_state",),
    "restarts": ("n_init",),
    "max_iterations": ("max_iter",),
    "tolerance": ("tol",),
    "weights": ("sample_weight",),
    "fuzzifier": ("m",),
    "covariance": ("covariance_type",),
    "regularization": ("reg_covar",),
    "neighbors": ("n_neighbors",),
    "height": ("distance_threshold",),
    "columns": ("features",),
}
"""Most are scikit-learn's, and too unlike ours for a spelling check to find."""
_LONGEST_NUMBER = 30
"""A longer text is no number in quotes."""


def hinted(error: InvalidInput, schema: type[BaseModel], fields: Mapping[str, Any]) -> InvalidInput:
    """The error of validating `fields`, with a hint if there is one."""
    field = error.field or ""
    if field not in schema.model_fields:
        if meant := next((name for name in schema.model_fields if field in _OTHER_NAMES.get(name, ())), None):
            return InvalidInput(f"`{field}` is not a field of this request. Did you mean `{meant}`?", field)
    elif _is_mended_by_unquoting(schema, fields, field):
        return InvalidInput(f"{error} Write {fields[field].strip()} without the quotes.", field)
    return error


def _is_mended_by_unquoting(schema: type[BaseModel], fields: Mapping[str, Any], field: str) -> bool:
    if not isinstance(text := fields.get(field), str) or len(text) > _LONGEST_NUMBER:
        return False
    try:
        specs.validate(schema, {**fields, field: orjson.loads(text)})
    except orjson.JSONDecodeError:
        return False
    except InvalidInput as error:
        return error.field != field
    return True
