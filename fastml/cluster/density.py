"""What makes a point dense: weights as integers, whose sums do not depend on their order."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles

Counts = NDArray[np.int64]


class Clustering(NamedTuple):
    """Each row's cluster or -1, and whether it is a core point."""

    labels: NDArray[np.int64]
    is_core: NDArray[np.bool]


class Density(NamedTuple):
    """A point is core if its neighbours' weights reach `need`. None is a weight of 1 for each."""

    weights: Counts | None
    need: int

    @classmethod
    def of(cls, weights: Doubles | None, min_samples: int) -> "Density":
        """Weights round up in their last bits, so that ten of 0.1 or of 0.7 make a whole number."""
        if weights is None:
            return cls(None, min_samples)
        # Past this, a weight makes all its neighbours core whatever the others are.
        weights = np.minimum(weights, min_samples - weights[weights < 0].sum())
        total = np.abs(weights).sum() + min_samples
        if not total < 2**60:
            raise ValueError("the sizes of sample_weight sum to over 2^60; scale them down")
        unit = 2 ** min(46, 61 - math.frexp(total)[1])
        return cls(np.ceil(weights * unit).astype(np.int64), min_samples * unit)

    @property
    def debt(self) -> int:
        """The most that negative weights can take from a count."""
        return 0 if self.weights is None else -int(self.weights[self.weights < 0].sum())
