"""What PCA and TruncatedSVD share: going to their components and back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Matrix
from fastml._runtime.inputs import as_matrix, float_type
from fastml._runtime.plain import PlainEstimator
from fastml._runtime.threads import count_jobs
from fastml.decomposition.operands import Operand, operand_of


class Projection(PlainEstimator):
    """An estimator whose `components_` are orthonormal rows."""

    _takes_sparse = _keeps_strides = True
    components_: NDArray[Any]
    n_jobs: int | None

    def _dtype(self, X: Matrix) -> Any:
        return np.promote_types(float_type(X), self.components_.dtype).type

    def _centred(self, X: Matrix, mean: Any, axes: NDArray[Any]) -> Operand:
        """Return X less a mean, to be multiplied by `axes`."""
        shift = np.zeros(X.shape[1]) if mean is None else np.ascontiguousarray(mean, np.float64)
        if not (axes.ndim == 2 and axes.shape[:1] == shift.shape == X.shape[1:]):
            raise ValueError(f"the fitted attributes do not suit X's {X.shape[1]} columns")
        return operand_of(X, 1.0, shift, False, count_jobs(self.n_jobs))

    def _project(self, X: Matrix, mean: Any, sizes: Any = None) -> NDArray[Any]:
        """Return the rows along each component, over that component's size."""
        axes = self.components_.T if sizes is None else self.components_.T / sizes
        return self._centred(X, mean, axes).times(np.asarray(axes, self._dtype(X)))

    def _restore_rows(self, X: Any, mean: Any = 0, sizes: Any = None) -> NDArray[Any]:
        self._require_fitted()
        if not len(self.components_) and np.shape(X)[1:] == (0,):
            return np.full((len(X), self.components_.shape[1]), mean, self.components_.dtype)
        X = as_matrix(X)
        if X.shape[1] != len(self.components_):
            raise ValueError(f"X has {X.shape[1]} columns, for {len(self.components_)} components")
        axes = self.components_ if sizes is None else self.components_ * sizes[:, np.newaxis]
        return self._centred(X, None, axes).times(np.asarray(axes, self._dtype(X)), mean)
