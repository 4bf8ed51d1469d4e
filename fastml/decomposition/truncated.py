"""The truncated SVD, as a function."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Matrix
from fastml._runtime.checks import check_float, check_int
from fastml._runtime.inputs import as_matrix, float_type, parameters
from fastml._runtime.threads import count_jobs
from fastml.decomposition.solver import TOLERANCE, Problem, Solution, solving

MIN_TOLERANCE = 1e-12


def checked_tolerance(tol: float) -> float:
    """Return the residual test's tolerance. 0 is the default."""
    return max(check_float("tol", tol, 0, 1) or TOLERANCE, MIN_TOLERANCE)


def leading(X: Matrix, k: int, tol: float, needs_left: bool, n_threads: int) -> Solution:
    if k > min(X.shape):
        raise ValueError(
            f"{k} components were asked for, and a matrix of shape {X.shape} has {min(X.shape)}"
        )
    return Problem(X, False, n_threads, tol).solve(k, needs_left)


def truncated_svd(
    A: Any, k: int, *, tol: float = TOLERANCE, n_jobs: int | None = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the `k` largest singular values of a dense or sparse matrix, with their vectors.

    Parameters
    ----------
    A : array or sparse matrix of shape (m, n)
    k : int
    tol : float
        An iterative solver stops when each `|A.T @ u - s * v| <= tol * s`. If it cannot get there,
        it raises `numpy.linalg.LinAlgError`.
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Returns
    -------
    U : array of shape (m, k)
    s : array of shape (k,), falling
    Vt : array of shape (k, n), with each row's largest entry positive

    Examples
    --------
    >>> from fastml import truncated_svd
    >>> U, s, Vt = truncated_svd([[3, 0], [0, -4], [0, 0]], 1)
    >>> s.tolist(), (U * s @ Vt + 0).tolist()
    ([4.0], [[0.0, 0.0], [0.0, -4.0], [0.0, 0.0]])
    """
    with parameters("truncated_svd"):
        k, tol, n_threads = check_int("k", k, 1), checked_tolerance(tol), count_jobs(n_jobs)
    A = as_matrix(A, sparse=True, name="A", keeps_strides=True)
    with solving(n_threads):
        found, dtype = leading(A, k, tol, True, n_threads), float_type(A)
    values = (found.values / found.scale).astype(dtype)
    return np.asarray(found.left, dtype), values, np.ascontiguousarray(found.right.T, dtype)
