"""PCA on a Dask array: from its blocks' Gram matrices, or where those lose digits, their roots."""

import numpy as np

from fastml._distributed.blocks import Block, Blocks
from fastml._runtime.inputs import float_type
from fastml._runtime.threads import count_jobs
from fastml.decomposition.gram import live_pairs
from fastml.decomposition.moments import Moments, merge_means
from fastml.decomposition.solver import (
    Problem,
    Rule,
    Scatter,
    Solution,
    largest_signs,
    serves,
    solving,
)


def _moments(block: Block, n_jobs: int) -> Moments:
    with solving(n_threads := count_jobs(n_jobs)):
        return Moments.of(block.rows, n_threads)


def moments_of(blocks: Blocks, n_jobs: int | None) -> Moments:
    """Measure all the rows."""
    return blocks.reduce(_moments, Moments.merged, n_jobs or 1)


def _scatter(block: Block, k: int, tol: float, n_jobs: int) -> Scatter | None:
    with solving(n_threads := count_jobs(n_jobs)):
        return Problem(block.rows, True, n_threads, tol).scatter(k)


def _joined(a: Scatter | None, b: Scatter | None) -> Scatter | None:
    if a is None or b is None:
        return None
    with np.errstate(all="ignore"):
        offset, between = merge_means(a, b)
        matrix = a.matrix + b.matrix + np.outer(between, between)
    return Scatter(a.n + b.n, a.origin, offset, matrix, max(a.least, b.least))


def by_scatter(
    blocks: Blocks, wanted: int | Rule, tol: float, n_jobs: int | None
) -> Solution | None:
    """Solve from one pass, or return None if that is not accurate enough."""
    width = blocks.array.shape[1]
    k = width if callable(wanted) else max(1, wanted)
    found = blocks.reduce(_scatter, _joined, k, tol, n_jobs or 1)
    if found is None or not np.isfinite(total := float(found.matrix.trace())):
        return None
    (values, vectors), n_live = live_pairs(found.matrix, k)
    k = min(width, wanted(values, total) if callable(wanted) else wanted)
    has_rest = k < np.count_nonzero(found.matrix.diagonal())
    own = found.matrix, total, bool(has_rest), found.least, float_type(blocks.array)
    if not serves(values[: min(k, n_live)], *own):
        return None
    right = vectors[:, :k] * largest_signs(vectors[:, :k])
    rest = max(0.0, total - (values[:k] ** 2).sum()) * has_rest
    return Solution(
        values[:k], None, right, 1.0, found.origin, found.offset, total, float(rest), found.matrix
    )
