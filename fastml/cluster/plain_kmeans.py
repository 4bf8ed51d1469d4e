"""How K-means fits and answers."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors.centres import distances_to, nearest_centres
from fastml._neighbors.points import is_dense, survey
from fastml._runtime.arrays import Doubles, Matrix
from fastml._runtime.checks import check_choice, check_flag, check_float, check_int
from fastml._runtime.inputs import as_random, as_rows, as_weights, float_type, is_dask, parameters
from fastml._runtime.plain import PlainEstimator
from fastml._runtime.pool import keeping_threads
from fastml._runtime.threads import count_jobs
from fastml.cluster.lloyd import Problem, Solution, inertia_of, run_lloyd
from fastml.cluster.seeding import random_seeds, require_enough, spread_seeds

RANDOM_STARTS = 10


def _is_relabelling(a: NDArray[np.int32], b: NDArray[np.int32], k: int) -> bool:
    renamed = np.zeros(k, np.int32)
    renamed[a] = b
    return np.array_equal(renamed[a], b)


def _warn_of_unused(n_used: int, k: int) -> None:
    if n_used < k:
        from sklearn.exceptions import ConvergenceWarning

        warnings.warn(
            f"Number of distinct clusters ({n_used}) found smaller than n_clusters ({k}). "
            "X may have too few distinct points.",
            ConvergenceWarning,
            stacklevel=4,
        )


class KMeans(PlainEstimator):
    """`fastml.KMeans` without scikit-learn's protocol."""

    _fitted: ClassVar = {"cluster_centers_": 2, "labels_": 1, "inertia_": 0, "n_iter_": 0}
    _takes_sparse = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init = n_clusters, init, n_init
        self.max_iter, self.tol, self.verbose = max_iter, tol, verbose
        self.random_state, self.copy_x, self.algorithm = random_state, copy_x, algorithm
        self.n_jobs = n_jobs

    def _count_starts(self) -> int:
        is_named = isinstance(self.init, str)
        if is_named:
            check_choice("init", self.init, ("k-means++", "random"))
        elif not (callable(self.init) or np.ndim(self.init)):
            raise TypeError(f"init must be a name, an array or a function, not {self.init!r}")
        if self.n_init == "auto":
            is_random = callable(self.init) or (is_named and self.init == "random")
            return RANDOM_STARTS if is_random else 1
        n_starts = check_int("n_init", self.n_init, 1)
        if n_starts > 1 and not (is_named or callable(self.init)):
            message = f"Explicit initial center position passed: one start, not n_init={n_starts}"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            return 1
        return n_starts

    @keeping_threads()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of an array, a sparse matrix or a Dask array, of rows."""
        with parameters("KMeans"):
            k, n_starts = check_int("n_clusters", self.n_clusters, 1), self._count_starts()
            check_int("max_iter", self.max_iter, 1)
            check_float("tol", self.tol, 0)
            check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
            check_flag("copy_x", self.copy_x)
            count_jobs(self.n_jobs)
            random = as_random(self.random_state, is_shared=callable(self.init))
        blocks = self._read_blocks(X, sample_weight) if is_dask(X) else None
        X = blocks.source if blocks else self._read(X, reset=True)
        require_enough(X.shape[0], k)
        weights, given = None if blocks else as_weights(sample_weight, X.shape[0]), None
        if not isinstance(self.init, str):
            given = list(self._given_starts(X, k, n_starts, random))
        if blocks:
            from fastml.cluster.dask_kmeans import best_start

            found = best_start(self, blocks, given, n_starts, random)
            self.inertia_, n_used, self.cluster_centers_, self.n_iter_ = found
            self.labels_ = self.predict(X)
        else:
            best = self._best_start(X, weights, given, n_starts, random)
            self.cluster_centers_, self.labels_, self.inertia_, self.n_iter_ = best
            n_used = int(np.count_nonzero(np.bincount(self.labels_)))
        _warn_of_unused(n_used, k)
        return self

    def _best_start(
        self,
        X: Matrix,
        weights: Doubles | None,
        given: list[Doubles] | None,
        n_starts: int,
        random: np.random.RandomState,
    ) -> Solution:
        """Return the best start's solution, with its inertia in the user's units."""
        k, n_threads = int(self.n_clusters), count_jobs(self.n_jobs)
        points, summary = survey(X, n_threads, None if given is None else np.vstack(given))
        tolerance = float(self.tol) * summary.variances.sum() / points.dim
        rules = tolerance, int(self.max_iter), float_type(X), n_threads, bool(self.verbose)
        problem = Problem(points, weights, summary.largest, *rules)

        def solve(number: int) -> Solution:
            if given is not None:
                return run_lloyd(problem, points.inward(given[number]))
            if self.init == "random":
                return run_lloyd(problem, points.take(random_seeds(points.n, k, weights, random)))
            seeds = spread_seeds(points, k, weights, random, n_threads)
            return run_lloyd(problem, points.take(seeds))

        best = solve(0)
        for found in map(solve, range(1, n_starts)):
            if found.inertia < best.inertia and not _is_relabelling(found.labels, best.labels, k):
                best = found
        return best._replace(inertia=best.inertia / points.scale / points.scale)

    def _given_starts(
        self, X: Matrix, k: int, n_starts: int, random: np.random.RandomState
    ) -> Iterator[Doubles]:
        for _ in range(n_starts):
            start = self.init
            if callable(start):
                own = X.view() if is_dense(X) else X.copy()
                if is_dense(X):
                    own.flags.writeable = False
                start = start(own, k, random_state=random)
            start = as_rows(start, "init")
            if start.shape != (k, X.shape[1]):
                raise ValueError(
                    f"The shape of the initial centers {start.shape} does not match the number "
                    f"of clusters {k} and the number of features {X.shape[1]}."
                )
            yield start

    def _with_centres(self, X: Any) -> tuple[Matrix, Doubles]:
        X = self._read(X, reset=False)
        return X, as_rows(self.cluster_centers_, "cluster_centers_", X.shape[1])

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[np.int32]:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[Any]:
        """Fit, and return the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return each row's nearest centre. Of equally near ones, it is the first."""
        if is_dask(X):
            return self._map("predict", X, "labels_")  # type: ignore[no-any-return]
        return nearest_centres(*self._with_centres(X), count_jobs(self.n_jobs))[0]

    def transform(self, X: Any) -> NDArray[Any]:
        """Return the distance from each row to each centre."""
        if is_dask(X):
            return self._map("transform", X, "labels_")  # type: ignore[no-any-return]
        X, centres = self._with_centres(X)
        dtype = np.promote_types(float_type(X), float_type(np.asarray(self.cluster_centers_)))
        return distances_to(X, centres, dtype, count_jobs(self.n_jobs))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the weighted sum of squared distances to the nearest centre."""
        if is_dask(X):
            from fastml.cluster.dask_kmeans import score

            self._require_fitted()
            return score(self, self._read_blocks(X, sample_weight, repeats=False, reset=False))
        (X, centres), n_threads = self._with_centres(X), count_jobs(self.n_jobs)
        weights = as_weights(sample_weight, X.shape[0])
        labels, points = nearest_centres(X, centres, n_threads)
        inertia = inertia_of(points, weights, points.inward(centres), labels, n_threads)
        return -inertia / points.scale / points.scale
