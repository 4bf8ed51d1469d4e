"""What PCA needs of rows that come in batches: their count, mean and a root of their scatter."""

from typing import NamedTuple

import numpy as np

from fastml._runtime.arrays import Doubles, Matrix
from fastml.decomposition.solver import Problem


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
        """Return the moments of both batches (Chan, Golub and LeVeque, 1979)."""
        n, gap = self.n + other.n, (other.origin - self.origin) + (other.offset - self.offset)
        root = np.vstack([self.root, other.root, gap * (self.n * other.n / n) ** 0.5])
        if len(root) > root.shape[1]:
            root = np.asarray(np.linalg.qr(root, "r"))
        return Moments(n, self.origin, self.offset + gap * (other.n / n), root)
