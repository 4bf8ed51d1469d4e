"""The truncated SVD, as an estimator."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors.points import summarize
from fastml._runtime.checks import check_choice, check_int
from fastml._runtime.estimator import Transformer
from fastml._runtime.inputs import float_type, parameters
from fastml._runtime.threads import count_jobs
from fastml.decomposition.base import Projection
from fastml.decomposition.solver import solving
from fastml.decomposition.truncated import checked_tolerance, leading


class TruncatedSVD(Projection, Transformer):
    """Projects rows on the leading right singular vectors, without centring them.

    It has scikit-learn's parameters and attributes, and its results are always converged.

    Parameters
    ----------
    n_components : int
    algorithm, n_iter, n_oversamples, power_iteration_normalizer, random_state
        Accepted for scikit-learn scripts. The method follows the data, and repeats exactly.
    tol : float
        As for `truncated_svd`; 0 is its default.
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
    singular_values_, explained_variance_, explained_variance_ratio_ : a value for each component

    Examples
    --------
    >>> from fastml import TruncatedSVD
    >>> TruncatedSVD(1).fit_transform([[3, 0], [0, 4], [0, 0]]).tolist()
    [[0.0], [4.0], [0.0]]
    """

    _fitted: ClassVar = {
        "components_": 2,
        "singular_values_": 1,
        "explained_variance_": 1,
        "explained_variance_ratio_": 1,
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        tol: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.algorithm, self.n_iter = n_components, algorithm, n_iter
        self.n_oversamples, self.random_state, self.tol = n_oversamples, random_state, tol
        self.power_iteration_normalizer, self.n_jobs = power_iteration_normalizer, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of an array or sparse matrix of shape (n_samples, n_features)."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> NDArray[Any]:
        """Fit, and return `transform(X)`."""
        return self._fit(X)

    def _fit(self, X: Any) -> NDArray[Any]:
        with parameters("TruncatedSVD"):
            k, tol = check_int("n_components", self.n_components, 1), checked_tolerance(self.tol)
            check_choice("algorithm", self.algorithm, ("randomized", "arpack"))
            n_threads = count_jobs(self.n_jobs)
        X = self._read(X, reset=True)
        dtype = float_type(X)
        with solving(n_threads):
            found = leading(X, k, tol, False, n_threads)
            rows = self._centred(X, None, found.right).times(found.right)
            variances = np.maximum(summarize(rows, n_threads, found.scale).variances, 0)
            total = summarize(X, n_threads, found.scale).variances.sum()
        self.components_ = np.ascontiguousarray(found.right.T, dtype)
        with np.errstate(over="ignore"):
            self.singular_values_ = (found.values / found.scale).astype(dtype)
            self.explained_variance_ = (variances / found.scale / found.scale).astype(dtype)
        self.explained_variance_ratio_ = (variances / total if total > 0 else 0 * variances).astype(
            dtype
        )
        return rows.astype(dtype, copy=False)

    def transform(self, X: Any) -> NDArray[Any]:
        """Return `X @ components_.T`."""
        return self._project(self._read(X, reset=False), None)

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """Return `X @ components_`."""
        return self._restore_rows(X)
