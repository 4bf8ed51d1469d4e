"""What every estimator shares: reading X, saving and loading.

Importing scikit-learn takes a second, so the commands and plots use plain classes, built on this.
Each has the name of its public subclass, which is the name in its errors and in its files.
"""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Matrix, realigned
from fastml._runtime.inputs import as_matrix, is_dask
from fastml._runtime.model_file import State
from fastml._runtime.persistence import Persistent
from fastml._runtime.values import decode, encode

if TYPE_CHECKING:
    from fastml._distributed.blocks import Blocks

FEATURES = ("n_features_in_", "feature_names_in_")


class PlainEstimator(Persistent):
    """Users may assign to fitted attributes, so each call checks those that a kernel will see."""

    _fitted: ClassVar[dict[str, int | None]]  # each one's dimensions, or None if it is optional
    _derived: ClassVar[tuple[str, ...]] = ()  # attributes that are made again after loading
    _takes_sparse: ClassVar[bool] = False
    _keeps_strides: ClassVar[bool] = False

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _read(self, X: Any, reset: bool) -> Matrix:
        """Return X as `as_matrix` does, and record or check its features."""
        if not reset:
            self._require_fitted()
        matrix = as_matrix(X, self._takes_sparse, "X", self._keeps_strides)
        if reset:
            for name in self._fitted:  # a fit that fails must not leave half of two models
                self.__dict__.pop(name, None)
        self._match_features(X, matrix, reset)
        return matrix

    def _match_features(self, X: Any, matrix: Matrix, reset: bool) -> None:
        width = matrix.shape[1]
        if reset:
            self.n_features_in_ = width
        elif self.__dict__.get("n_features_in_", width) != width:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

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
        if hasattr(X, "columns") and method != "inverse_transform":
            self._read(X._meta_nonempty, reset=False)
        return map_rows(getattr(travelling(self, *without), method), X)

    def _gathered(self) -> dict[str, Any]:
        """Return the attributes that a fit has left on Dask, as arrays."""
        known = self.__dict__
        return {name: known[name].compute() for name in self._fitted if is_dask(known.get(name))}

    def __sklearn_is_fitted__(self) -> bool:
        return next(iter(self._fitted)) in self.__dict__

    @classmethod
    def _blank(cls) -> "PlainEstimator":
        public = next(kind for kind in cls.__mro__ if kind.__module__.startswith("fastml."))
        return public()  # type: ignore[no-any-return]

    def _added(self) -> dict[str, Any]:
        own = (*self._fitted, *self._derived, *FEATURES)
        return {name: value for name, value in super()._added().items() if name not in own}

    def _state(self) -> State:
        arrays: dict[str, NDArray[Any]] = {}
        names = [*sorted(vars(self._blank())), *self._fitted, *FEATURES]
        own = {name: self.__dict__[name] for name in names if name in self.__dict__}
        # A user may have assigned a list.
        own |= {n: np.array(v) for n, v in own.items() if self._fitted.get(n) and type(v) is list}
        values = {name: encode(name, value, arrays) for name, value in own.items()}
        return State({"values": values}, arrays)

    def _restore(self, state: State) -> None:
        self.__dict__.update(vars(self._blank()))
        for name, value in state.parameters["values"].items():
            if name not in (*self.__dict__, *self._fitted, *FEATURES):
                raise ValueError(f"it has an attribute {name!r}, which this class does not")
            self.__dict__[name] = decode(value, state.arrays)
        for name, ndim in self._fitted.items() if self.__sklearn_is_fitted__() else ():
            value = self.__dict__.get(name, [])
            value = np.asarray(value) if isinstance(value, int | float) else value
            is_array = isinstance(value, np.ndarray) or hasattr(value, "tocsr")
            if ndim is not None and not (is_array and value.ndim == ndim and value.dtype != object):
                raise ValueError(f"its {name} is not numbers in {ndim} dimensions")

    def __getstate__(self) -> Any:
        return self.__dict__ | self._gathered()

    def __setstate__(self, pickled: Any) -> None:
        self.__dict__.update(realigned(pickled))
