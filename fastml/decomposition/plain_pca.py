"""How PCA fits and answers."""

import math
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, require_finite
from fastml._runtime.checks import check_choice, check_flag, check_int
from fastml._runtime.inputs import float_type, is_dask, parameters
from fastml._runtime.threads import count_jobs
from fastml.decomposition.base import Projection
from fastml.decomposition.counts import count_for_share, likeliest_count
from fastml.decomposition.gram import root_of
from fastml.decomposition.moments import Moments
from fastml.decomposition.solver import Problem, Rule, Solution, solving
from fastml.decomposition.truncated import checked_tolerance

SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")
MAX_KEPT_WIDTH = 1024  # columns, up to which `fit` keeps the matrix that `partial_fit` goes on from
EPSILON = 2.0**-52
ROUNDING = 100 * EPSILON  # of the largest deviation: less is no variance at all


class PCA(Projection):
    """`fastml.PCA` without scikit-learn's protocol."""

    _moments: list[Any]
    _scatter: list[Any]
    _fitted: ClassVar = {
        "components_": 2,
        "singular_values_": 1,
        "explained_variance_": 1,
        "explained_variance_ratio_": 1,
        "mean_": 1,
        "noise_variance_": 0,
        "n_components_": 0,
        "n_samples_": 0,
        "_moments": None,
        "_scatter": None,
    }

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.copy, self.whiten = n_components, copy, whiten
        self.svd_solver, self.tol, self.iterated_power = svd_solver, tol, iterated_power
        self.n_oversamples, self.random_state, self.n_jobs = n_oversamples, random_state, n_jobs
        self.power_iteration_normalizer = power_iteration_normalizer

    def _checked(self) -> tuple[float, int]:
        with parameters("PCA"):
            asked = self.n_components
            if isinstance(asked, Integral):
                check_int("n_components", asked, 0)
            elif not (asked in (None, "mle") or (isinstance(asked, Real) and 0 < float(asked) < 1)):
                raise ValueError(
                    f"n_components must be an integer, a share below 1, 'mle' or None: {asked!r}"
                )
            check_flag("whiten", self.whiten)
            check_choice("svd_solver", self.svd_solver, SOLVERS)
            return checked_tolerance(self.tol), count_jobs(self.n_jobs)

    def _wanted(self, n: int, width: int) -> int | Rule:
        asked: Any = self.n_components
        if asked == "mle":
            if n < width:
                raise ValueError("n_components='mle' needs at least as many samples as features")
            return partial(likeliest_count, n, width)
        if not isinstance(asked, Integral | None):
            return partial(count_for_share, asked)
        if asked is not None and int(asked) > min(n, width):
            raise ValueError(
                f"n_components={asked} must be at most min(n_samples, n_features)={min(n, width)}"
            )
        return min(n, width) if asked is None else int(asked)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of an array, a sparse matrix or a Dask array, of rows."""
        tol, n_threads = self._checked()
        with solving(n_threads):
            if is_dask(X):
                from fastml.decomposition.dask_pca import by_scatter, moments_of

                blocks = self._read_blocks(X, repeats=False)
                X = blocks.array
                found = by_scatter(blocks, self._wanted(*X.shape), tol, self.n_jobs)
                if found is None:
                    return self._take(moments_of(blocks, self.n_jobs), float_type(X))
            else:
                X = self._read(X, reset=True)
                wanted = self._wanted(*X.shape)
                found = Problem(X, True, n_threads, tol).solve(wanted)
        self._adopt(found, X.shape[0], float_type(X))
        self.mean_ = (found.shift + found.offset) / found.scale
        if found.scatter is not None and X.shape[1] <= MAX_KEPT_WIDTH:
            self._scatter = [found.scatter, found.scale]
        return self

    def _moments_so_far(self) -> Moments:
        if "_moments" in self.__dict__:
            return Moments(*self._moments)
        if self.n_components_ == min(self.n_samples_, len(self.mean_)):
            root = self.components_ * self.singular_values_[:, np.newaxis].astype(np.float64)
        elif "_scatter" in self.__dict__:
            root = root_of(self._scatter[0]) / self._scatter[1]
        else:
            raise ValueError(
                "this fit kept no covariance matrix to go on from; give every batch to the "
                "partial_fit of a new PCA"
            )
        return Moments(self.n_samples_, self.mean_, 0 * self.mean_, root)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add a batch of rows. The result is that of one `fit` on all the rows so far.

        Until there are as many rows as components, it has fewer components.
        """
        (_, n_threads), is_first = self._checked(), not self.__sklearn_is_fitted__()
        with solving(n_threads):
            if is_dask(X):
                from fastml.decomposition.dask_pca import moments_of

                blocks = self._read_blocks(X, repeats=False, reset=is_first)
                X, moments = blocks.array, moments_of(blocks, self.n_jobs)
            else:
                moments = Moments.of(X := self._read(X, reset=is_first), n_threads)
            if is_first:
                return self._take(moments, float_type(X))
            return self._take(self._moments_so_far().merged(moments), self._dtype(X))

    def _take(self, moments: Moments, dtype: Any) -> Self:
        (tol, n_threads), n, width = self._checked(), moments.n, len(moments.origin)
        wanted = self._wanted(max(n, width), width)
        wanted = n if n < width and self.n_components == "mle" else wanted
        wanted = wanted if callable(wanted) else min(wanted, n)
        found = Problem(moments.root, False, n_threads, tol).solve(wanted)
        self._adopt(found, n, dtype)
        self.mean_, self._moments = moments.origin + moments.offset, list(moments)
        self.__dict__.pop("_scatter", None)
        return self

    def _adopt(self, found: Solution, n: int, dtype: Any) -> None:
        squares, k, rank = found.values**2, len(found.values), min(n, len(found.right))
        self.components_ = np.ascontiguousarray(found.right.T, dtype)
        self.n_components_, self.n_samples_ = k, n
        self.explained_variance_ratio_ = (squares / (found.total or 1)).astype(dtype)
        noise = found.rest / (rank - k) if k < rank else 0.0
        with np.errstate(over="ignore"):
            variances = np.append(squares, noise) / max(1, n - 1) / found.scale / found.scale
            self.singular_values_ = (found.values / found.scale).astype(dtype)
            self.explained_variance_ = variances[:k].astype(dtype)
        self.noise_variance_ = float(variances[k])

    def _deviations(self) -> Doubles:
        return np.asarray(self.singular_values_, np.float64) / math.sqrt(
            max(1, self.n_samples_ - 1)
        )

    def _is_real(self) -> NDArray[np.bool]:
        """Tell which components vary by more than the rounding of the columns that they mix."""
        sizes, weights = self._deviations(), np.abs(self.components_, dtype=np.float64)
        columns = (weights * sizes[:, np.newaxis]).max(axis=0, initial=0)
        rounding = np.finfo(self.components_.dtype).eps * columns + EPSILON * np.abs(self.mean_)
        return np.asarray(sizes > 4 * weights @ rounding + ROUNDING * sizes.max(initial=0))

    def transform(self, X: Any) -> NDArray[Any]:
        """Return the rows' coordinates along the components."""
        if is_dask(X):
            return self._map("transform", X, "_moments", "_scatter")  # type: ignore[no-any-return]
        X = self._read(X, reset=False)
        sizes = np.where(self._is_real(), self._deviations(), np.inf) if self.whiten else None
        return self._project(X, self.mean_, sizes)

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """Return the rows that these coordinates stand for."""
        if is_dask(X):
            return self._map("inverse_transform", X, "_moments", "_scatter")  # type: ignore[no-any-return]
        self._require_fitted()
        return self._restore_rows(X, self.mean_, self._deviations() if self.whiten else None)

    def _model(self) -> tuple[Doubles, Doubles, float]:
        """Return the axes, their variances and the variance across them, of the fitted Gaussian."""
        self._require_fitted()
        variances = np.maximum(self._deviations() ** 2, self.noise_variance_)
        return np.asarray(self.components_, np.float64).T, variances, self.noise_variance_

    def _invertible_model(self) -> tuple[Doubles, Doubles, float]:
        axes, variances, noise = self._model()
        has_noise = noise > ROUNDING**2 * variances.max(initial=0) or len(variances) == len(axes)
        if not (has_noise and self._is_real().all()):
            raise np.linalg.LinAlgError(
                "the covariance is singular, since the data has no variance in some direction; "
                "keep fewer components"
            )
        return axes, variances, noise or variances[0]

    def get_covariance(self) -> NDArray[Any]:
        """Return the model's covariance, which has `noise_variance_` across the axes."""
        axes, variances, noise = self._model()
        covariance = (axes * (variances - noise)) @ axes.T + noise * np.eye(len(axes))
        return np.asarray(covariance, self.components_.dtype)

    def get_precision(self) -> NDArray[Any]:
        """Return the inverse of `get_covariance()`."""
        axes, variances, noise = self._invertible_model()
        precision = (axes * (1 / variances - 1 / noise)) @ axes.T + np.eye(len(axes)) / noise
        return np.asarray(precision, self.components_.dtype)

    def score_samples(self, X: Any) -> NDArray[Any]:
        """Return each row's log-likelihood under the fitted Gaussian."""
        if is_dask(X):
            return self._map("score_samples", X, "_moments", "_scatter")  # type: ignore[no-any-return]
        X, (axes, variances, noise) = self._read(X, reset=False), self._invertible_model()
        (width, k), squares = axes.shape, np.empty(X.shape[0])

        def measure(block: Doubles, out: Doubles) -> None:
            along = block @ axes
            np.matmul(along * along, 1 / variances, out=out)
            if k < width:
                across = along @ axes.T
                across -= block
                out += np.einsum("ij,ij->i", across, across) / noise

        self._centred(X, self.mean_, axes).fill(squares, measure, 2 * k)
        if not math.isfinite(squares.sum()):
            require_finite(X)
        spread = np.log(variances).sum() + (width - k) * math.log(noise)
        return np.asarray(-(squares + spread + width * math.log(2 * math.pi)) / 2, self._dtype(X))

    def score(self, X: Any, y: Any = None) -> float:
        """Return the rows' mean log-likelihood."""
        return float(self.score_samples(X).mean(dtype=np.float64))
