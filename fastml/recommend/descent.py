"""Lays ratings out for stochastic gradient descent, and runs its epochs."""

import math

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats, padded_zeros, row_batches
from fastml._runtime.threads import poll, run_tasks
from fastml.recommend._descent import Grid, Sweep
from fastml.recommend.sparse import Counts, Sparse

# As many threads can work as there are bands of items. With more bands, each user's row is fetched
# for fewer ratings.
MAX_BANDS = 32
MIN_BLOCK = 2000  # ratings that repay fetching a block's rows
MAX_SWEEP = 1 << 30  # ratings times factors between looks at Ctrl-C
START = 0.2  # the length of a row at first
PACE_COUNT = 100  # steps shrink with the root of a row's ratings, from about this many


def _turns(bands: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return how often each value has come before."""
    order = np.argsort(bands, kind="stable")
    turns = np.empty_like(bands)
    turns[order] = np.arange(len(bands)) - bands[order].searchsorted(bands[order])
    return turns


def _extras(counts: Counts) -> Floats:
    """Return each row's bias and pace. A row with many ratings takes smaller steps."""
    extras = np.zeros((len(counts), 2), np.float32)
    extras[:, 1] = (1 + counts / PACE_COUNT) ** -0.5
    return extras


class Descent:
    """Factors and biases on their way to fitting `(value - mean) / scale`.

    Items lie band by band: item i has the row `item_rows[i]`.
    """

    def __init__(
        self,
        ratings: Sparse,
        item_counts: Counts,
        standard: tuple[float, float],
        n_factors: int,
        seed: int | None,
        n_threads: int,
    ) -> None:
        n = len(ratings.columns)
        self._random = np.random.default_rng(seed)
        self._n_bands = n_bands = max(1, min(math.isqrt(n // MIN_BLOCK), MAX_BANDS))
        self._n_threads, self._n_sweeps = min(n_threads, n_bands), -(-n * n_factors // MAX_SWEEP)
        shares = np.linspace(0, n, n_bands + 1)
        # Items are dealt to the bands by popularity, there and back again.
        by_count = np.argsort(-item_counts, kind="stable")
        seats = np.arange(len(by_count)) % (2 * n_bands)
        bands, self.item_rows = np.empty((2, len(by_count)), np.int32)
        bands[by_count] = np.minimum(seats, 2 * n_bands - 1 - seats)
        items = by_count[np.argsort(bands[by_count], kind="stable")]
        self.item_rows[items] = np.arange(len(items))
        self._grid = Grid(n, ratings.starts.searchsorted(shares))
        own = ratings.starts, ratings.columns, ratings.values, *standard, self.item_rows, bands
        run_tasks(lambda band: self._grid.fill(band, *own), range(n_bands), n_threads)
        self._n_factors = n_factors
        self.user_extras, self.item_extras = _extras(ratings.counts), _extras(item_counts[items])

    def start(self, level: float) -> None:
        """Make the factors small and random, but for a first whose products are `level`."""
        self.users = padded_zeros(len(self.user_extras), self._n_factors)
        self.items = padded_zeros(len(self.item_extras), self._n_factors)
        width = START * math.sqrt(12 / self._n_factors)
        for rows in self.users, self.items:
            for batch in row_batches(rows):
                rows[batch] = (self._random.random(rows[batch].shape, np.float32) - 0.5) * width
        self.users[:, 0] += math.sqrt(abs(level))
        self.items[:, 0] += math.copysign(math.sqrt(abs(level)), level)
        self.user_extras[:, 0] = self.item_extras[:, 0] = 0

    def _blocks(self) -> NDArray[np.int64]:
        """Return an epoch's (user band, item band) pairs: the bands pass each other in turn."""
        n = self._n_bands
        users = self._random.permutation(n)
        items = self._random.permutation(n)[(np.arange(n)[:, np.newaxis] - np.arange(n)) % n]
        return np.stack(np.broadcast_arrays(users, items), axis=-1).reshape(-1, 2)

    def run_epoch(self, rates: tuple[float, float, float, float]) -> float:
        """Step on each rating, and return the sum of the squared errors on the way.

        `rates` is the rate and penalty of the factors, then those of the biases.
        """
        for blocks in np.array_split(self._blocks(), self._n_sweeps):
            poll()
            order = np.column_stack([blocks, *map(_turns, blocks.T)])
            own = self.users, self.items, self.user_extras, self.item_extras
            sweep = Sweep(self._grid, order, *own, rates)
            run_tasks(Sweep.run, [sweep] * self._n_threads, self._n_threads)
        return float(self._grid.losses.sum())
