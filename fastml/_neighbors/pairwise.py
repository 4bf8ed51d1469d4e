"""Distances a block of rows at a time, for the metrics and inputs that no tree serves."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._gauge import SIZES, SQUARES
from fastml._neighbors._sparse import Compressed, differences
from fastml._neighbors.metrics import BOOLEAN, Metric
from fastml._neighbors.points import dense_if_full, is_dense
from fastml._runtime.arrays import Doubles, Matrix, require_finite, require_memory
from fastml._runtime.progress import run_watched
from fastml._runtime.threads import poll, spans

Result = TypeVar("Result")

BLOCK_VALUES = 1 << 18  # distances that a thread holds at once
DENSE_COLUMNS = 64  # a sparse matrix this narrow is quicker in a tree
SCIPY_NAMES = {"matching": "hamming"}


def _has_sparse_kernel(metric: Metric) -> bool:
    return metric.kind in (SQUARES, SIZES) and not metric.options


def arranged(metric: Metric, X: Matrix, eps: float | None) -> Matrix:
    """Return X dense or sparse, as suits the metric. A tree serves if `has_tree` then says so."""
    if metric.name == "precomputed" or callable(metric.name):
        return X
    if not is_dense(X) and (X.shape[1] <= DENSE_COLUMNS or not _has_sparse_kernel(metric)):
        require_memory(8 * X.shape[0] * X.shape[1], f"{metric.name} on sparse X", "use cosine")
        X = X.toarray()
    X = dense_if_full(X)
    # A row of zeros is at cosine distance 1 from every row, which no place in a tree is.
    if metric.name == "cosine" and is_dense(X) and (eps or 0) >= 1 and not X.any(axis=1).all():
        from scipy import sparse

        return sparse.csr_array(X)
    return X


def has_tree(metric: Metric, X: Matrix) -> bool:
    """Tell whether a `Space` can hold X."""
    return metric.kind is not None and is_dense(X)


def require_distances(X: Matrix, n_columns: int) -> None:
    """Check a precomputed matrix."""
    if X.shape[1] != n_columns:
        raise ValueError(f"a precomputed matrix needs {n_columns} columns; its shape is {X.shape}")
    require_finite(X)
    if X.min() < 0:
        row, column = divmod(int(X.argmin()), n_columns)
        raise ValueError(f"Negative values in data: the distance at row {row}, column {column}")


class Pairwise:
    """From queries to rows. Precomputed, the queries are the dense distances themselves.

    `measure` gives values that rise with the distance, and `limit` is eps as one of those.
    """

    def __init__(self, metric: Metric, queries: Matrix, rows: Matrix, eps: float | None) -> None:
        self._metric, self._scale, self._is_self = metric, 1.0, queries is rows
        self.limit = np.inf if eps is None else eps
        self.n_queries, self._n_rows = queries.shape[0], rows.shape[0]
        self._cost = self._n_rows * 20
        self.measure: Callable[[slice], NDArray[Any]]
        if metric.name == "precomputed":
            self.measure, self._n_rows = queries.__getitem__, queries.shape[1]
            return
        for matrix in [rows] if self._is_self else [queries, rows]:
            require_finite(matrix)
        if _has_sparse_kernel(metric):
            self._prepare_sparse(queries, rows, eps)
            return
        self._cost *= 1000 if callable(metric.name) else rows.shape[1] / 8
        if not (is_dense(queries) and is_dense(rows)) and callable(metric.name):
            self._queries, self._rows, self.measure = queries, rows, self._call_on_sparse
            return
        dtype = bool if metric.name in BOOLEAN else np.float64
        self._queries, self._rows = (
            np.ascontiguousarray(m if is_dense(m) else m.toarray(), dtype) for m in (queries, rows)
        )
        self._sizes = abs(self._rows).sum(axis=1) if metric.name == "braycurtis" else 0
        self.measure = self._ask_scipy

    def _ask_scipy(self, block: slice) -> Doubles:
        from scipy.spatial.distance import cdist

        name, options = self._metric.name, dict(self._metric.options)
        if name == "minkowski":
            options["p"] = self._metric.p
        if name == "braycurtis":  # scikit-learn's, which differs for zeros and negative values
            gaps = cdist(self._queries[block], self._rows, "cityblock")
            sizes = abs(self._queries[block]).sum(axis=1, keepdims=True) + self._sizes
            return np.asarray(gaps / np.where(sizes > 0, sizes, 1))
        name = name if callable(name) else SCIPY_NAMES.get(name, name)
        return np.asarray(cdist(self._queries[block], self._rows, name, **options))

    def _call_on_sparse(self, block: slice) -> Doubles:
        function: Any = self._metric.name
        rows = [self._rows[[j]] for j in range(self._n_rows)]
        queries = [self._queries[[i]] for i in range(block.start, block.stop)]
        return np.array([[function(a, b, **self._metric.options) for b in rows] for a in queries])

    def _prepare_sparse(self, queries: Matrix, rows: Matrix, eps: float | None) -> None:
        from scipy import sparse

        metric, squares = self._metric, self._metric.kind == SQUARES
        both = [sparse.csr_array(m, dtype=np.float64, copy=True) for m in (queries, rows)]
        largest = max(np.abs(m.data).max(initial=0) for m in both)
        self._scale = metric.scale_for(eps, largest, largest)
        self.limit = np.inf if eps is None else metric.reduce(eps, self._scale)
        norms = []
        for matrix in both:
            matrix.eliminate_zeros()
            n = matrix.shape[0]
            owners = np.repeat(np.arange(n), np.diff(matrix.indptr))
            if metric.name == "cosine":
                matrix.data /= abs(matrix).max(axis=1).toarray().ravel()[owners]
                matrix.data /= np.sqrt(np.bincount(owners, matrix.data**2))[owners]
            matrix.data *= self._scale
            with np.errstate(over="ignore"):
                sums = np.bincount(owners, abs(matrix.data) ** (1 + squares), n).astype(float)
            norms.append(np.ones(n) if metric.name == "cosine" else sums)
        sides = Compressed(both[0]), norms[0], Compressed(both[1]), Compressed(both[1].tocsc())

        def measure(block: slice) -> Doubles:
            out = np.empty((block.stop - block.start, self._n_rows))
            differences(*sides, norms[1], squares, self.limit, block.start, out)
            if self._is_self:
                np.fill_diagonal(out[:, block], 0)
            return out

        self.measure = measure

    def restore(self, values: Doubles) -> Doubles:
        """Return the distances that values from `measure` stand for."""
        is_reduced = _has_sparse_kernel(self._metric)
        return self._metric.restore(values, self._scale) if is_reduced else values

    def map_blocks(self, work: Callable[[NDArray[Any]], Result], n_threads: int) -> list[Result]:
        """Return `work(measure(block))` for consecutive blocks of the queries."""
        blocks = spans(self.n_queries, max(1, BLOCK_VALUES // self._n_rows))

        def run_one(block: slice) -> Result:
            poll()
            return work(self.measure(block))

        def run(start: int, stop: int) -> list[Result]:
            return list(map(run_one, blocks[start:stop]))

        n_threads = 1 if callable(self._metric.name) else n_threads  # it would hold the GIL
        size = blocks[0].stop
        parts = run_watched("distances", run, len(blocks), size * self._cost, n_threads, size)
        return [result for part in parts for result in part]
