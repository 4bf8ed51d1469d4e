"""What PCA needs of rows that come in batches: their count, mean and a root of their scatter."""

from typing import NamedTuple

import numpy as np

from fastml._runtime.arrays import Doubles, Matrix
from fastml.decomposition.solver import Problem, Scatter


class Moments(NamedTuple):
    """`root.T @ root` is the scatter about `origin + offset`. Unlike it, a root keeps small values.

    The mean is in two parts so that rows far from zero lose no digits as batches merge.
    """

    n: int
    origin: Doubles
    offset: Doubles
    root: Doubles

    @classmethod
    def of(cls, X: Matrix, n_threads: int) -> "Moments":
        """Measure one batch."""
        found = Problem(X, True, n_threads).solve(min(X.shape), is_exact=True)
        root = (found.right * (found.values / found.scale)).T
        return cls(X.shape[0], found.shift / found.scale, found.offset / found.scale, root)

    def merged(self, other: "Moments") -> "Moments":
        """Return the moments of both batches."""
        offset, between = merge_means(self, other)
        root = np.vstack([self.root, other.root, between])
        if len(root) > root.shape[1]:
            root = np.asarray(np.linalg.qr(root, "r"))
        return Moments(self.n + other.n, self.origin, offset, root)


def merge_means(a: Moments | Scatter, b: Moments | Scatter) -> tuple[Doubles, Doubles]:
    """Return both parts' mean, from `a.origin`, and a root of what their gap adds to the scatter.

    The formula is Chan, Golub and LeVeque's, 1979.
    """
    gap, share = (b.origin - a.origin) + (b.offset - a.offset), b.n / (a.n + b.n)
    return a.offset + gap * share, gap * (a.n * share) ** 0.5
