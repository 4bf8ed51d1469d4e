"""How DBSCAN fits and answers."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors.metrics import Metric, Space
from fastml._neighbors.pairwise import Pairwise, arranged, has_tree, require_distances
from fastml._neighbors.points import is_dense, take_rows
from fastml._runtime.arrays import Matrix, require_finite
from fastml._runtime.checks import check_choice, check_int, check_positive
from fastml._runtime.inputs import as_matrix, as_weights, is_dask, parameters
from fastml._runtime.plain import PlainEstimator
from fastml._runtime.pool import keeping_threads
from fastml._runtime.threads import count_jobs
from fastml.cluster._clusters import NO_CLUSTER
from fastml.cluster.density import Clustering, Density
from fastml.cluster.graph import (
    cluster_by_blocks,
    cluster_few,
    cluster_graph,
    lowest_by_blocks,
    lowest_in_graph,
)
from fastml.cluster.grid import cluster_on_grid
from fastml.cluster.links import Index

MAX_MIN_SAMPLES = 2**53


def find_clusters(
    X: Matrix, metric: Metric, eps: float, density: Density, min_samples: int, n_threads: int
) -> Clustering:
    """Cluster by the quickest method that suits the data. All give the same answer."""
    X = arranged(metric, X, eps)
    if has_tree(metric, X):
        if found := cluster_few(X, metric, eps, density):
            return found
        space = Space(metric, X, eps, n_threads)
        found = cluster_on_grid(space, density, min_samples, n_threads)
        return found or Index(space, n_threads).cluster(density, n_threads)
    if metric.name == "precomputed":
        require_distances(X, X.shape[0])
        if not is_dense(X):
            return cluster_graph(X, eps, density)
    return cluster_by_blocks(Pairwise(metric, X, X, eps), density, n_threads)


class _Fit:
    """What `predict` keeps between calls. A copy or a pickle starts empty."""

    index: tuple[Any, Any, Index] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Fit, ()


class DBSCAN(PlainEstimator):
    """`fastml.DBSCAN` without scikit-learn's protocol."""

    _fitted: ClassVar = {"labels_": 1, "core_sample_indices_": 1, "components_": 2}
    _derived = ("_fit",)
    _takes_sparse = True

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps, self.min_samples = eps, min_samples
        self.metric, self.metric_params, self.p = metric, metric_params, p
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs

    def _checked(self) -> tuple[Metric, float, int, int]:
        with parameters("DBSCAN"):
            check_choice("algorithm", self.algorithm, ("auto", "ball_tree", "kd_tree", "brute"))
            check_int("leaf_size", self.leaf_size, 1)
            return (
                Metric.checked(self.metric, self.p, self.metric_params),
                check_positive("eps", self.eps),
                check_int("min_samples", self.min_samples, 1, MAX_MIN_SAMPLES),
                count_jobs(self.n_jobs),
            )

    @keeping_threads()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster an array, a sparse matrix or a Dask array. Off Dask, weights may be negative."""
        metric, eps, min_samples, n_threads = self._checked()
        if is_dask(X):
            return self._fit_blocks(X, sample_weight, metric, eps)
        X = self._read(X, reset=True)
        density = Density.of(as_weights(sample_weight, X.shape[0], True), min_samples)
        labels, is_core = find_clusters(X, metric, eps, density, min_samples, n_threads)
        self.core_sample_indices_ = np.flatnonzero(is_core)
        self.components_ = take_rows(X, self.core_sample_indices_, n_threads)
        self.labels_, self._fit = labels, _Fit()
        return self

    def _fit_blocks(self, X: Any, sample_weight: Any, metric: Metric, eps: float) -> Self:
        from fastml._distributed.blocks import travelling
        from fastml.cluster.dask_dbscan import cluster_blocks

        blocks = self._read_blocks(X, sample_weight)
        labels, is_core = cluster_blocks(travelling(self, "_fit"), blocks, metric, eps)
        self.core_sample_indices_ = is_core.nonzero()[0].compute_chunk_sizes()
        self.components_ = blocks.source[is_core]
        self.labels_, self._fit = labels, _Fit()
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[np.int64]:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @keeping_threads()
    def predict(self, X: Any) -> NDArray[np.int64]:
        """Return the lowest cluster that has a core point within eps of each row, or -1.

        That is the rule for border points, so the fitted rows get `labels_`. With "precomputed", X
        holds the distances to every fitted row.
        """
        self.__dict__.update(self._gathered())
        if is_dask(X):
            return self._map("predict", X)  # type: ignore[no-any-return]
        X, (metric, eps, _, n_threads) = self._read(X, reset=False), self._checked()
        if metric.name == "precomputed":
            require_distances(X, len(self.labels_))
            clusters = np.full(len(self.labels_), NO_CLUSTER)
            clusters[self.core_sample_indices_] = self.labels_[self.core_sample_indices_]
            if is_dense(X):
                return lowest_by_blocks(Pairwise(metric, X, X, eps), clusters, n_threads)
            return lowest_in_graph(X, eps, clusters)
        if not len(self.core_sample_indices_):
            require_finite(X)
            return np.full(X.shape[0], -1)
        cores = as_matrix(self.components_, True, "components_")
        if cores.shape != (len(self.core_sample_indices_), X.shape[1]):
            raise ValueError(f"components_ has the shape {cores.shape}, which does not fit X")
        X = arranged(metric, X, eps)
        if has_tree(metric, X) and (index := self._index(cores, metric, eps, n_threads)):
            return index.predict(X, n_threads)
        clusters = self.labels_[self.core_sample_indices_]
        return lowest_by_blocks(Pairwise(metric, X, cores, eps), clusters, n_threads)

    def _index(self, cores: Matrix, metric: Metric, eps: float, n_threads: int) -> Index | None:
        """Return the tree of the core points, which is made again if an attribute is replaced."""
        fit = self.__dict__.setdefault("_fit", _Fit())
        sources = self.components_, self.labels_, self.core_sample_indices_, self.metric_params
        key = metric.name, metric.p, eps, *map(id, sources)
        if fit.index is None or fit.index[0] != key:
            if not has_tree(metric, cores := arranged(metric, cores, eps)):
                return None
            index = Index(Space(metric, cores, eps, n_threads), n_threads)
            index.name(self.labels_[self.core_sample_indices_])
            fit.index = key, sources, index  # which keeps their ids from being reused
        return fit.index[2]  # type: ignore[no-any-return]
