"""What every estimator with scikit-learn's interface shares: reading X, saving and loading."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from fastml._runtime.arrays import Matrix
from fastml._runtime.inputs import as_matrix, is_dask, is_plain
from fastml._runtime.model_file import State
from fastml._runtime.persistence import Persistent

if TYPE_CHECKING:
    from fastml._distributed.blocks import Blocks

FEATURES = ("n_features_in_", "feature_names_in_")
CSR_PARTS = ("data", "indices", "indptr")


def _encode(name: str, value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """Return a value as JSON, in which an object says how to make what JSON cannot hold."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return [_encode(f"{name}.{i}", item, arrays) for i, item in enumerate(value)]
    if isinstance(value, dict):
        return {
            "dict": {key: _encode(f"{name}.{key}", item, arrays) for key, item in value.items()}
        }
    if isinstance(value, np.random.RandomState):
        return {"random": _encode(name, value.get_state(legacy=False), arrays)}
    if sparse.issparse(value):
        parts = [getattr(value.tocsr(), part) for part in CSR_PARTS]
        kind = "csr_matrix" if isinstance(value, sparse.spmatrix) else "csr_array"
        return {kind: _encode(name, [parts, value.shape], arrays)}
    if not hasattr(value, "__array__"):
        raise ValueError(f"{name} is {value!r:.60}, and a model file holds no code; use pickle")
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        return {"objects": _encode(name, array.tolist(), arrays)}
    arrays[name] = array
    return {"array": name}


def _decode(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "dict":
        return {key: _decode(item, arrays) for key, item in content.items()}
    content = _decode(content, arrays)
    if kind == "objects":
        return np.array(content, object)
    if kind == "random":
        if not 0 <= content["state"].get("pos", 0) <= len(content["state"]["key"]):
            raise ValueError("its random state is damaged")
        random = np.random.RandomState()
        random.set_state(content)
        return random
    make = {"csr_matrix": sparse.csr_matrix, "csr_array": sparse.csr_array}[kind]
    matrix = make(tuple(content[0]), tuple(content[1]))
    matrix.check_format()
    return matrix


class Estimator(BaseEstimator, Persistent):
    """Users may assign to fitted attributes, so each call checks those that a kernel will see."""

    _fitted: ClassVar[dict[str, int | None]]  # each one's dimensions, or None if it is optional
    _derived: ClassVar[tuple[str, ...]] = ()  # attributes that are made again after loading
    _takes_sparse: ClassVar[bool] = False
    _keeps_strides: ClassVar[bool] = False

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _read(self, X: Any, reset: bool) -> Matrix:
        """Return X as `as_matrix` does, and record or check its features."""
        known = self.__dict__
        if not reset:
            self._require_fitted()
        matrix = as_matrix(X, self._takes_sparse, "X", self._keeps_strides)
        if reset:
            for name in self._fitted:  # a fit that fails must not leave half of two models
                known.pop(name, None)
        if "feature_names_in_" in known or not is_plain(X, self._takes_sparse):
            named = X if hasattr(X, "shape") else matrix
            validate_data(self, named, reset=reset, skip_check_array=True)
        elif reset:
            self.n_features_in_ = matrix.shape[1]
        elif known.get("n_features_in_") != matrix.shape[1]:
            validate_data(self, X, reset=False, skip_check_array=True)
        return matrix

    def _read_blocks(
        self, X: Any, sample_weight: Any = None, repeats: bool = True, reset: bool = True
    ) -> "Blocks":
        """Start a fit on a Dask array."""
        from fastml._distributed.blocks import Blocks

        blocks = Blocks(X, sample_weight, repeats)
        self._read(blocks.example, reset)
        return blocks

    def _map(self, method: str, X: Any, *without: str) -> Any:
        """Return a method's result for a Dask array, lazily. It needs no attribute named."""
        from fastml._distributed.blocks import map_rows, travelling

        self._require_fitted()
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        if method == "transform" and (chosen or get_config()["transform_output"]) != "default":
            raise ValueError(
                "a frame as output would gather the whole Dask array; use "
                "set_output(transform='default')"
            )
        if hasattr(X, "columns") and method != "inverse_transform":
            self._read(X._meta_nonempty, reset=False)
        return map_rows(getattr(travelling(self, *without), method), X)

    def _gathered(self) -> dict[str, Any]:
        """Return the attributes that a fit has left on Dask, as arrays."""
        known = self.__dict__
        return {name: known[name].compute() for name in self._fitted if is_dask(known.get(name))}

    def __sklearn_is_fitted__(self) -> bool:
        return next(iter(self._fitted)) in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    @classmethod
    def _blank(cls) -> "Estimator":
        public = next(kind for kind in cls.__mro__ if kind.__module__.startswith("fastml."))
        return public()  # type: ignore[no-any-return]

    def _added(self) -> dict[str, Any]:
        own = (*self._fitted, *self._derived, *FEATURES)
        return {name: value for name, value in super()._added().items() if name not in own}

    def _state(self) -> State:
        arrays: dict[str, NDArray[Any]] = {}
        names = [*self._blank().get_params(), *self._fitted, *FEATURES]
        own = {name: self.__dict__[name] for name in names if name in self.__dict__}
        # A user may have assigned a list.
        own |= {n: np.array(v) for n, v in own.items() if self._fitted.get(n) and type(v) is list}
        values = {name: _encode(name, value, arrays) for name, value in own.items()}
        return State({"values": values}, arrays)

    def _restore(self, state: State) -> None:
        self.__dict__.update(vars(self._blank()))
        for name, value in state.parameters["values"].items():
            if name not in (*self.__dict__, *self._fitted, *FEATURES):
                raise ValueError(f"it has an attribute {name!r}, which this class does not")
            self.__dict__[name] = _decode(value, state.arrays)
        for name, ndim in self._fitted.items() if self.__sklearn_is_fitted__() else ():
            value = self.__dict__.get(name, [])
            value = np.asarray(value) if isinstance(value, int | float) else value
            is_array = isinstance(value, np.ndarray) or sparse.issparse(value)
            if ndim is not None and not (is_array and value.ndim == ndim and value.dtype != object):
                raise ValueError(f"its {name} is not numbers in {ndim} dimensions")

    def __getstate__(self) -> Any:
        return self.__dict__ | self._gathered()

    def __setstate__(self, pickled: Any) -> None:
        self.__dict__.update(pickled)


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """`transform` gives a column for each row of the first fitted attribute, in X's precision."""

    @property
    def _n_features_out(self) -> int:
        return len(getattr(self, next(iter(self._fitted))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
