"""A user's matrix as the solvers see it: scaled, shifted, and turned so that it is tall."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastml._neighbors._points import EXACT_PANEL, DensePoints
from fastml._neighbors._sparse import Compressed
from fastml._neighbors.points import is_dense
from fastml._runtime.arrays import LINE_BYTES, Doubles, Matrix, aligned_empty, require_finite
from fastml._runtime.blas import run_products, sum_products
from fastml._runtime.threads import run_spans, run_tasks, spans
from fastml.decomposition._products import gram_tiles, project, read_block, sparse_product

# A block is about this many values, and has enough rows that its product outweighs storing that.
BLOCK_VALUES, MIN_BLOCK_ROWS, MAX_BLOCK_ROWS = 1 << 15, 256, 2048
TASK_WORK = 1 << 26  # multiply-adds
GRAM_TASK_ROWS = 5000  # at least, so that adding up the tasks' matrices costs little
MAX_TILED_WIDTH, READ_VALUES = 2048, 4096
MAX_FILLED_VALUES = 1 << 21  # in a block of very wide rows, which may have been sparse
MAX_TILED_BYTES = 256 << 10  # of vectors to multiply by, which must stay in the cache
SPARSE_TASK_VALUES = 1 << 17


class Operand:
    """T = X * scale - shift, or the transpose of that if `is_turned`. It is read in blocks."""

    def __init__(
        self, X: Matrix, scale: float, shift: Doubles, is_turned: bool, n_threads: int
    ) -> None:
        self.X, self.scale, self.shift = X, scale, shift
        self.is_turned, self.n_threads = is_turned, n_threads
        self.length, self.width = X.shape[::-1] if is_turned else X.shape
        self.n_values = X.size  # of a sparse matrix, those that are stored

    def block(self, rows: slice, room: NDArray[Any]) -> NDArray[Any]:
        """Return some rows of T, of `room`'s type and perhaps in its memory."""
        size = rows.stop - rows.start
        if self.is_turned:
            out = room[: size * self.width].reshape(self.width, size)
            read_block(DensePoints(self.X[:, rows], self.scale, self.shift[rows]), None, 0, out)
            return out.T
        out = room[: size * self.width].reshape(size, self.width)
        read_block(self._points, self._float_shift, rows.start, out)
        return out

    @cached_property
    def _points(self) -> DensePoints:
        return DensePoints(self.X, self.scale, self.shift)

    @cached_property
    def _float_shift(self) -> NDArray[np.float32] | None:
        if self.X.dtype != np.float32 or self.scale != 1:
            return None
        narrow = self.shift.astype(np.float32)
        return narrow if (narrow == self.shift).all() else None

    def _plan(self, n_columns: int) -> tuple[int, list[slice]]:
        """Return the rows of a block, and the tasks, for products with so many columns."""
        size = max(
            BLOCK_VALUES // self.width, min(max(MIN_BLOCK_ROWS, 4 * n_columns), MAX_BLOCK_ROWS)
        )
        n_blocks = max(1, TASK_WORK // (size * self.width * (n_columns + 32)))
        return min(size, self.length), spans(self.length, size * n_blocks)

    def sum_blocks(
        self, work: Callable[[NDArray[Any]], NDArray[Any]], n_columns: int, dtype: DTypeLike = float
    ) -> Doubles:
        """Return the sum of `work(block)` in float64, with the same bits on any threads."""
        size, tasks = self._plan(n_columns)

        def run(task: slice) -> NDArray[Any]:
            room = aligned_empty([size * self.width], dtype)
            with np.errstate(all="ignore"):
                parts = (work(self.block(rows, room)) for rows in _within(task, size))
                total = next(parts)
                for part in parts:
                    total = total.astype(np.float64, copy=False)
                    total += part
            return total

        return sum_products(run, tasks, self.n_threads)

    def gram(self, dtype: DTypeLike) -> Doubles | None:
        """Return what `gram_of` does by the compiled pass, or None where BLAS is quicker."""
        width, line = self.width, LINE_BYTES // np.dtype(dtype).itemsize
        if self.is_turned or width > MAX_TILED_WIDTH:
            return None
        n_panels, points, shift = -(-width // line), self._points, self._float_shift

        def run(task: slice) -> Doubles:
            rows = np.zeros(max(8, READ_VALUES // width) * width + line, dtype)
            return gram_tiles(points, shift, rows, task.start, task.stop)

        # A power of two of equal tasks shares out evenly.
        n_tasks = self.length // max(GRAM_TASK_ROWS, TASK_WORK // (width + 16) ** 2)
        size = 2 * -(-self.length // (1 << max(1, n_tasks.bit_length())))
        found, side = sum_products(run, spans(self.length, size), self.n_threads), n_panels * line
        tiles = found[:-side].reshape(n_panels, n_panels, line, line)
        lower = np.tril(tiles.transpose(0, 3, 1, 2).reshape(side, side)[:width, :width])
        out = np.empty((width + 1, width))
        np.add(lower, lower.T, out=out[:width])
        np.fill_diagonal(out[:width], lower.diagonal())
        out[width] = found[-side:][:width]
        return out

    def fill(
        self,
        out: NDArray[Any],
        work: Callable[[NDArray[Any], NDArray[Any]], object],
        n_columns: int,
    ) -> None:
        """Call `work(block, its rows of out)`, with blocks of `out`'s type."""
        size, tasks = self._plan(n_columns)
        size = min(size, max(1, MAX_FILLED_VALUES // self.width))

        def run(task: slice) -> None:
            room = aligned_empty([size * self.width], out.dtype)
            with np.errstate(all="ignore"):
                for rows in _within(task, size):
                    work(self.block(rows, room), out[rows])

        run_products(run, tasks, self.n_threads)

    def times(self, vectors: NDArray[Any], offsets: Any = 0) -> NDArray[Any]:
        """Return `T @ vectors + offsets` in the vectors' type, or raise if X is not finite."""
        k, line = vectors.shape[1], LINE_BYTES // vectors.itemsize
        out, is_finite = np.empty((self.length, k), vectors.dtype), False
        if k and vectors.nbytes <= MAX_TILED_BYTES and not self.is_turned:
            padded = np.zeros((self.width + 1, k + -k % line), vectors.dtype)
            padded[:-1, :k], padded[-1, :k] = vectors, offsets
            shift = self._float_shift if vectors.dtype == np.float32 else None
            work = partial(project, self._points, shift, padded, out)
            cost = (self.width + 8) * (k + 8) / (2 * line)
            is_finite = all(run_spans(work, self.length, cost, self.n_threads))
        elif k:
            verdicts = []

            def multiply(block: NDArray[Any], rows: NDArray[Any]) -> None:
                np.matmul(block, vectors, out=rows)
                rows += offsets
                verdicts.append(math.isfinite(rows[:, 0].sum()))

            self.fill(out, multiply, k)
            is_finite = all(verdicts)
        if not is_finite:
            require_finite(self.X)
        return out

    def twice(self, vectors: Doubles) -> Doubles:
        """Return `T.T @ T @ vectors`."""
        return self.sum_blocks(lambda block: block.T @ (block @ vectors), vectors.shape[1])


def _within(task: slice, size: int) -> list[slice]:
    return [slice(at, min(at + size, task.stop)) for at in range(task.start, task.stop, size)]


class _Side:
    """A CSR matrix less `left @ right.T`, for two vectors."""

    def __init__(self, matrix: Matrix, left: Doubles, right: Doubles) -> None:
        self.matrix, self.left, self.right = matrix, left, right
        self._rows, self._is_shifted = Compressed(matrix), left.any() and right.any()
        work = matrix.indptr + 4 * np.arange(len(matrix.indptr))
        cuts = work.searchsorted(np.arange(0, work[-1], SPARSE_TASK_VALUES)).tolist()
        self._tasks = list(map(slice, cuts, [*cuts[1:], len(left)]))

    def times(self, vectors: NDArray[Any], n_threads: int) -> Doubles:
        n, k = vectors.shape
        dense = vectors
        if k % EXACT_PANEL or vectors.dtype != np.float64 or not vectors.flags.c_contiguous:
            dense = aligned_empty([n, k + -k % EXACT_PANEL], np.float64)
            dense[:, :k], dense[:, k:] = vectors, 0
        out = aligned_empty([len(self.left), k], np.float64)
        shared = np.einsum("i,ij->j", self.right, vectors) if self._is_shifted else None

        def run(rows: slice) -> None:
            sparse_product(self._rows, dense, out, rows.start, rows.stop)
            if shared is not None:
                out[rows] -= self.left[rows, np.newaxis] * shared

        run_tasks(run, self._tasks if k else [], n_threads)
        return out


class SparseOperand(Operand):
    """The shift of a column with zeros is never applied to the matrix, only to its products."""

    @cached_property
    def _straight(self) -> _Side:
        X = self.X
        is_full = np.zeros(X.shape[1], bool)
        if self.shift.any():
            is_full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
        if self.scale != 1 or X.dtype != np.float64 or is_full.any():
            values = np.multiply(X.data, self.scale, dtype=np.float64)
            if is_full.any():
                values -= (self.shift * is_full)[X.indices]
            X = type(X)((values, X.indices, X.indptr), X.shape)
        return _Side(X, np.ones(X.shape[0]), self.shift * ~is_full)

    @cached_property
    def _turned(self) -> _Side:
        return _Side(self._straight.matrix.T.tocsr(), self._straight.right, self._straight.left)

    def _side(self, is_back: bool = False) -> _Side:
        return self._turned if self.is_turned != is_back else self._straight

    def block(self, rows: slice, room: NDArray[Any]) -> NDArray[Any]:
        side = self._side()
        return np.asarray(side.matrix[rows].toarray() - np.outer(side.left[rows], side.right))

    def gram(self, dtype: DTypeLike) -> None:
        return None

    def times(self, vectors: NDArray[Any], offsets: Any = 0) -> NDArray[Any]:
        require_finite(self.X)
        out = self._side().times(vectors, self.n_threads)
        return (out + offsets if np.any(offsets) else out).astype(vectors.dtype, copy=False)

    def twice(self, vectors: Doubles) -> Doubles:
        there = self._side().times(vectors, self.n_threads)
        return self._side(True).times(there, self.n_threads)


def operand_of(X: Matrix, scale: float, shift: Doubles, is_turned: bool, n_threads: int) -> Operand:
    """Return the operand for a dense or sparse matrix."""
    kind = Operand if is_dense(X) else SparseOperand
    return kind(X, scale, shift, is_turned, n_threads)
