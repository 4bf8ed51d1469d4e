"""Bins any number of labelled points into an image."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles

FAINTEST = 0.4  # the opacity of a cell with one point
FULL_QUANTILE = 0.99  # so that a few crowded cells do not fade the rest
LONE_REACH, LONE_CELLS = 15, 3  # a lone point has at most so many filled cells in such a square

Integers = NDArray[np.intp]


class Raster(NamedTuple):
    """Each point's cell, and each cell's number of points and commonest code."""

    extent: tuple[float, float, float, float]
    cells: Integers
    counts: Integers
    leaders: Integers

    def image(self, colours: Doubles) -> Doubles:
        """Return RGBA: the leader's colour, the more opaque the more points there are."""
        full = np.quantile(self.counts[self.counts > 0], FULL_QUANTILE)
        density = np.log(self.counts.clip(1, full)) / np.log(full) if full > 1 else 1
        opacity = (self.counts > 0) * (FAINTEST + (1 - FAINTEST) * density)
        return np.dstack([colours[self.leaders], opacity.clip(0, 1)])

    def is_lone(self) -> NDArray[np.bool]:
        """Tell for each cell, in the order of their numbers, whether few around it are filled."""
        filled = np.pad(self.counts > 0, (LONE_REACH // 2 + 1, LONE_REACH // 2))
        running = filled.cumsum(axis=0).cumsum(axis=1)
        strips = running[LONE_REACH:] - running[:-LONE_REACH]
        return np.ravel(strips[:, LONE_REACH:] - strips[:, :-LONE_REACH] <= LONE_CELLS)

    def one_in_each_cell(self, rows: Integers) -> Integers:
        """Return one of these points for each cell that they fill."""
        chosen = np.full(self.counts.size, -1)
        chosen[self.cells[rows]] = rows
        return chosen[chosen >= 0]


def _binned(values: NDArray[Any], n_bins: int) -> tuple[Integers, float, float]:
    low, high = float(values.min()), float(values.max())
    if low == high:
        low, high = low - (margin := max(0.5, abs(low) / 100)), high + margin
    places = np.subtract(values, low, dtype=np.float64)
    places *= n_bins / (high - low)
    return np.minimum(places.astype(np.intp), n_bins - 1), low, high


def rasterise(points: NDArray[Any], codes: Integers, width: int, height: int) -> Raster:
    """Count every point. Codes are from 0."""
    columns, left, right = _binned(points[:, 0], width)
    rows, bottom, top = _binned(points[:, 1], height)
    cells, n_codes = rows * width + columns, int(codes.max()) + 1
    # A count for every cell and code would not fit, with DBSCAN's thousands of clusters.
    pairs, sizes = np.unique(cells * n_codes + codes, return_counts=True)
    best = np.zeros(width * height, np.intp)
    np.maximum.at(best, pairs // n_codes, sizes * n_codes + pairs % n_codes)
    counts = np.bincount(cells, minlength=len(best)).reshape(height, width)
    return Raster((left, right, bottom, top), cells, counts, best.reshape(counts.shape) % n_codes)
