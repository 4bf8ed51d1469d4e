"""Singular values and short-side vectors from the Gram matrix T.T @ T.

Its rounding hides what is far below the largest value. Then a second pass measures T along the
eigenvectors, where the small directions are no longer mixed with the large.
"""

from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastml._runtime.arrays import Doubles, require_memory
from fastml._runtime.blas import one_blas_thread, scipy_linalg
from fastml.decomposition.operands import Operand

# The least share of the largest eigenvalue that float64 gets right to a result's accuracy.
RESOLVED = {np.dtype(np.float32): 1e-9, np.dtype(np.float64): 1e-5}
NARROW_RESOLVED = 0.05  # and the least share of the largest diagonal entry that float32 does
# Here BLAS's threads would save little, and then spin on the cores that our next pass needs.
LONE_WIDTHS = range(25, 1025)
MIN_PARTIAL = 128  # a smaller matrix gives all its eigenpairs as quickly as a few


class Pairs(NamedTuple):
    """Falling singular values, and a column of `vectors` for each."""

    values: Doubles
    vectors: Doubles


def gram_of(
    operand: Operand, dtype: DTypeLike = float, axes: Doubles | None = None, offset: Any = 0
) -> Doubles:
    """Return the Gram matrix of T, or of `(T - offset) @ axes`, with its sums as a last row."""
    width = operand.width
    require_memory(
        8 * width * width * (6 + 2 * operand.n_threads),
        f"a {width:,} x {width:,} Gram matrix",
        "ask for fewer components",
    )

    def product(block: NDArray[Any]) -> NDArray[Any]:
        block = block if axes is None else (block - offset) @ axes
        out = np.empty((width + 1, width), block.dtype)
        np.matmul(block.T, block, out=out[:width])
        np.matmul(np.ones(len(block), block.dtype), block, out=out[width])
        return out

    with np.errstate(all="ignore"):
        tiled = operand.gram(dtype) if axes is None else None
    return operand.sum_blocks(product, width, dtype) if tiled is None else tiled


def about_mean(gram: Doubles, n: int) -> Doubles:
    """Return `gram_of`'s matrix as it would be had each column's mean been taken off."""
    return np.asarray(gram[:-1] - gram[-1][:, np.newaxis] * (gram[-1] / n))


def top_pairs(scatter: Doubles, k: int) -> Pairs:
    """Return the `k` largest singular values that a Gram matrix stands for."""
    with one_blas_thread() if len(scatter) in LONE_WIDTHS else nullcontext():
        return _top_pairs(scatter, k)


def _top_pairs(scatter: Doubles, k: int) -> Pairs:
    width = len(scatter)
    if width >= MIN_PARTIAL and 5 * k < width:
        with suppress(np.linalg.LinAlgError):  # when many are equal, it may fail or return fewer
            squares, vectors = scipy_linalg().eigh(scatter, subset_by_index=(width - k, width - 1))
            if len(squares) == k:
                return Pairs(np.sqrt(np.maximum(squares[::-1], 0)), vectors[:, ::-1])
    squares, vectors = np.linalg.eigh(scatter)
    return Pairs(np.sqrt(np.maximum(squares[: -k - 1 : -1], 0)), vectors[:, : -k - 1 : -1])


def live_pairs(scatter: Doubles, k: int) -> tuple[Pairs, int]:
    """As `top_pairs`, and how many are not of columns of zeros, whose values are exactly 0."""
    is_live = scatter.diagonal() > 0
    if (n_live := int(np.count_nonzero(is_live))) == len(scatter):
        return top_pairs(scatter, k), k
    values, vectors, n_live = np.zeros(k), np.zeros((len(scatter), k)), min(n_live, k)
    if n_live:
        values[:n_live], vectors[is_live, :n_live] = top_pairs(scatter[is_live][:, is_live], n_live)
    vectors[np.flatnonzero(~is_live)[: k - n_live], np.arange(n_live, k)] = 1
    return Pairs(values, vectors), n_live


def is_resolved(values: Doubles, dtype: DTypeLike) -> bool:
    """Tell whether a float64 Gram matrix gives these values as accurately as `dtype` needs."""
    return not len(values) or bool(values[-1] ** 2 >= RESOLVED[np.dtype(dtype)] * values[0] ** 2)


def root_of(scatter: Doubles) -> Doubles:
    """Return R with `R.T @ R == scatter`, right in each column however their sizes differ."""
    sizes = np.sqrt(np.maximum(scatter.diagonal(), 0))
    divisors = np.where(sizes > 0, sizes, 1)
    values, vectors = top_pairs(scatter / divisors / divisors[:, np.newaxis], len(scatter))
    return np.asarray(values[:, np.newaxis] * vectors.T * sizes)


def refined(axes: Doubles, along: Doubles) -> Pairs:
    """Return every pair, given all the eigenvectors and the Gram matrix along them."""
    _, values, turn = np.linalg.svd(root_of(along))
    return Pairs(values, axes @ turn.T)
