"""What PCA and TruncatedSVD share: going to their components and back."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, Matrix
from fastml._runtime.blas import one_blas_thread
from fastml._runtime.estimator import Transformer
from fastml._runtime.inputs import as_matrix, float_type
from fastml._runtime.pool import keeping_threads
from fastml._runtime.threads import count_jobs
from fastml.decomposition.solver import projected


@contextmanager
def solving(n_threads: int) -> Iterator[None]:
    """Share threads among a solver's steps, and keep LAPACK to one if that is all there is."""
    with keeping_threads(), one_blas_thread() if n_threads == 1 else nullcontext():
        yield


class Projection(Transformer):
    """An estimator whose `components_` are orthonormal rows."""

    _takes_sparse = _keeps_strides = True
    components_: NDArray[Any]
    n_jobs: int | None

    def _dtype(self, X: Matrix) -> Any:
        return np.promote_types(float_type(X), self.components_.dtype).type

    def _project(self, X: Matrix, mean: Doubles | None, sizes: Any) -> NDArray[Any]:
        """Return the rows along each component, over that component's size."""
        axes = self.components_.T / sizes
        return projected(X, mean, axes, self._dtype(X), count_jobs(self.n_jobs))

    def _restore_rows(self, X: Any, sizes: Any) -> NDArray[Any]:
        self._require_fitted()
        if not len(self.components_) and np.shape(X)[1:] == (0,):
            return np.zeros((len(X), self.components_.shape[1]), self.components_.dtype)
        X = as_matrix(X)
        if X.shape[1] != len(self.components_):
            raise ValueError(f"X has {X.shape[1]} columns, for {len(self.components_)} components")
        axes = (self.components_.T * sizes).T
        return projected(X, None, axes, self._dtype(X), count_jobs(self.n_jobs))
