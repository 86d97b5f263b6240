"""A scikit-learn estimator for each algorithm: `KMeans`, `DBKIFCM` and so on. Needs the extra `softedge[sklearn]`.

Their parameters are the algorithm's options, with `n_clusters` for k and `random_state` for the seed.

>>> from softedge_engine.sklearn import DBKIFCM
>>> DBKIFCM(n_clusters=2).fit_predict([[0], [1], [2], [10], [11], [12], [1000]]).tolist()
[0, 0, 0, 1, 1, 1, -1]
"""

# ruff: noqa: N803  # scikit-learn's callers pass the rows as X.

from dataclasses import is_dataclass
from inspect import Parameter, Signature
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from softedge_engine.arrays import Floats, Integers
from softedge_engine.fitting import fit
from softedge_engine.models.predict import predict
from softedge_engine.registry import Algorithm, registered
from softedge_engine.specs import PER_ROW
from softedge_engine.specs.outputs import Output

_PRECISIONS = (np.float64, np.float32)


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """After `fit`: `labels_`, `cluster_centers_`, `n_clusters_`, `inertia_`, the algorithm's other per-row arrays,
    such as `memberships_` and `outlier_scores_`, and the engine's whole record as `result_`.
    """

    algorithm: ClassVar[Algorithm]

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """`X` is shaped (n, features), and `sample_weight` (n,). `y` is ignored."""
        options = {name: value for name, value in self.get_params().items() if value is not None}
        k, state = options.pop("n_clusters", None), options.pop("random_state", None)
        seed = state if isinstance(state, Integral) else check_random_state(state).randint(2**31)
        rows = validate_data(self, X, dtype=_PRECISIONS)
        self.result_ = result = fit(self.algorithm.name, rows, k, seed=seed, weights=sample_weight, **options)
        self.cluster_centers_, self.inertia_ = result.centers, result.sse
        self.n_clusters_ = self._n_features_out = result.k
        for name in PER_ROW:
            if name in self.algorithm.outputs and name not in ("distances", "nearest", "hesitation"):
                setattr(self, f"{name}_", getattr(result, name))
        return self

    def predict(self, X: ArrayLike) -> Integers:
        """Each row's cluster, or -1 for an outlier."""
        labels: Integers = self._assigned(X, "labels")
        return labels

    def _has_memberships(self) -> bool:
        """For the automatic fit, that depends on the model it chose."""
        return "memberships" in (self.result_.model if hasattr(self, "result_") else self.algorithm).outputs

    @available_if(_has_memberships)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> Floats:
        """The memberships. An outlier's are all 0."""
        memberships: Floats = self._assigned(X, "memberships")
        return memberships

    def transform(self, X: ArrayLike) -> Floats:
        """The distance from each row to each centre, in the scaled space."""
        distances: Floats = self._assigned(X, "distances")
        return distances

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Minus the sum of squared distances to the rows' centres. Outliers count too, so flagging earns nothing."""
        return -float(np.square(self._assigned(X, "center_distance"), dtype=np.float64).sum())

    def _assigned(self, rows: ArrayLike, output: Output) -> Any:
        check_is_fitted(self)
        rows = validate_data(self, rows, dtype=_PRECISIONS, reset=False)
        return getattr(predict(self.result_.model, rows, [output]), output)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _estimator(algorithm: Algorithm) -> type[Estimator]:
    defaults: dict[str, Any] = {"scale": "none", "metric": algorithm.metrics[0], "random_state": 0}
    for name, field in algorithm.options.model_fields.items():
        if name != "seed":
            # scikit-learn wants plain defaults, so None stands for that of a group of options.
            defaults[name] = None if is_dataclass(field.default) else field.default
    signature = Signature(
        [
            Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
            Parameter("n_clusters", Parameter.POSITIONAL_OR_KEYWORD, default="auto"),
            *(Parameter(name, Parameter.KEYWORD_ONLY, default=value) for name, value in defaults.items()),
        ]
    )

    def initialize(self: Estimator, *arguments: Any, **keywords: Any) -> None:
        given = signature.bind(self, *arguments, **keywords)
        given.apply_defaults()
        self.__dict__.update({name: value for name, value in given.arguments.items() if name != "self"})

    # scikit-learn learns an estimator's parameters from the signature of its constructor.
    initialize.__signature__ = signature  # type: ignore[attr-defined]
    members = {"__init__": initialize, "__module__": __name__, "algorithm": algorithm}
    members["__doc__"] = f"{algorithm.title}. {algorithm.description}\n\n{Estimator.__doc__}"
    return type(algorithm.class_name, (Estimator,), members)


ESTIMATORS = {algorithm.class_name: _estimator(algorithm) for algorithm in registered().values()}
globals().update(ESTIMATORS)

if TYPE_CHECKING:

    def __getattr__(name: str) -> type[Estimator]: ...
