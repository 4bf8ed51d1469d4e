"""Points for the clustering tests."""

import numpy as np


def blobs(n, dim, n_blobs=5, spread=3, seed=0):
    random = np.random.default_rng([seed, n, dim])
    centres = random.normal(0, spread, (n_blobs, dim))
    return centres[random.integers(n_blobs, size=n)] + random.normal(size=(n, dim))


def squares(a, b):
    """Every squared distance, by differences."""
    return ((np.asarray(a, float)[:, None] - np.asarray(b, float)) ** 2).sum(axis=2)
