"""Matrices of known spectrum, and LAPACK's answer for any other."""

import numpy as np
from numpy.testing import assert_allclose


def with_values(n, dim, values, seed=0):
    """A matrix whose columns sum to zero, with these singular values."""
    random = np.random.default_rng(seed)
    left = random.normal(size=(n, len(values)))
    left, right = (
        np.linalg.qr(m).Q for m in (left - left.mean(0), random.normal(size=(dim, len(values))))
    )
    return (left * values) @ right.T


def graded(n, dim, seed=0):
    random = np.random.default_rng([n, dim, seed])
    mixing = random.normal(size=(dim, dim)) / np.arange(1, dim + 1)[:, None] ** 0.7
    return random.normal(size=(n, dim)) @ mixing + random.normal(size=dim)


def assert_orthonormal(rows, atol=1e-10):
    assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=atol)
