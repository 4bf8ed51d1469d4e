"""scikit-learn's protocol, which a public estimator adds to its plain class."""

from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from fastml._runtime.arrays import Matrix
from fastml._runtime.inputs import is_plain
from fastml._runtime.plain import PlainEstimator


class Estimator(PlainEstimator, BaseEstimator):
    """Adds parameters, tags, metadata routing and the names of a frame's columns."""

    def _match_features(self, X: Any, matrix: Matrix, reset: bool) -> None:
        if "feature_names_in_" in self.__dict__ or not is_plain(X, self._takes_sparse):
            named = X if hasattr(X, "shape") else matrix
            validate_data(self, named, reset=reset, skip_check_array=True)
        else:
            super()._match_features(X, matrix, reset)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """`transform` gives a column for each row of the first fitted attribute, in X's precision."""

    @property
    def _n_features_out(self) -> int:
        return len(getattr(self, next(iter(self._fitted))))

    def _map(self, method: str, X: Any, *without: str) -> Any:
        self._require_fitted()
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        if method == "transform" and (chosen or get_config()["transform_output"]) != "default":
            raise ValueError(
                "a frame as output would gather the whole Dask array; use "
                "set_output(transform='default')"
            )
        return super()._map(method, X, *without)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
