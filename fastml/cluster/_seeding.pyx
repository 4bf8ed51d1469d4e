"""Greedy k-means++: one pass over the points scores all the candidates for the next centre."""

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from fastml._neighbors._points cimport Points
from fastml._runtime._dispatch cimport active_tiles, kExactPanel

import numpy as np

cdef enum:
    BLOCK = 256  # points with one potential; a draw goes through the blocks, then through one


@cython.final
cdef class Seeder:
    """A point's potential is its weight times the squared distance to the nearest centre.

    Column 0 of what is packed must be the latest centre, which `closest` does not yet know of.
    """

    cdef Points points
    cdef const double[::1] weights
    cdef double[::1] closest
    cdef double[:, ::1] potentials  # of each block, were each column's candidate added
    cdef int64_t width
    cdef readonly int64_t n_blocks, block_size

    def __init__(self, Points points, weights, int64_t n_trials):
        self.points, self.weights, self.block_size = points, weights, BLOCK
        self.width = (n_trials + kExactPanel) // kExactPanel * kExactPanel
        self.n_blocks = (points.n + BLOCK - 1) // BLOCK
        self.closest = np.full(points.n, np.inf)
        self.potentials = np.empty((self.n_blocks, self.width))

    def score(self, const double[::1] packed, int64_t start, int64_t stop):
        """Find the potentials of a stretch of blocks."""
        cdef vector[double] squares, room
        cdef int64_t block, first, count
        with nogil:
            squares.resize(BLOCK * self.width)
            for block in range(start, stop):
                first, count = block * BLOCK, min(BLOCK, self.points.n - block * BLOCK)
                self.points.squares(first, count, &packed[0], self.width, squares.data(), &room)
                active_tiles().potentials(
                    squares.data(), count, self.width, &self.closest[first],
                    <const double*>NULL if self.weights is None else &self.weights[first],
                    &self.potentials[block, 0],
                )

    def best(self, int64_t n_trials):
        """Return the column of the candidate that leaves the least potential, and that."""
        cdef vector[double] totals
        cdef int64_t block, column, best = 1
        totals.resize(n_trials + 1)
        for block in range(self.n_blocks):
            for column in range(1, n_trials + 1):
                totals[column] += self.potentials[block, column]
        for column in range(1, n_trials + 1):
            if totals[column] < totals[best]:
                best = column
        return best, totals[best]

    def draw(self, const double[::1] packed, int64_t column, const double[::1] targets):
        """Return where the running potential reaches each target, once `column` is a centre."""
        cdef vector[double] squares, room
        cdef int64_t block, first, count, i, known = -1
        cdef double rest
        squares.resize(BLOCK * self.width)
        drawn = []
        for i in range(targets.shape[0]):
            block, rest = 0, targets[i]
            while block + 1 < self.n_blocks and rest > self.potentials[block, column]:
                rest -= self.potentials[block, column]
                block += 1
            first, count = block * BLOCK, min(BLOCK, self.points.n - block * BLOCK)
            if block != known:
                self.points.squares(first, count, &packed[0], self.width, squares.data(), &room)
                known = block
            drawn.append(first + self.reach(first, count, squares.data() + column, rest))
        return drawn

    cdef int64_t reach(self, int64_t first, int64_t count, const double* squares,
                       double rest) noexcept:
        """If rounding leaves some of `rest`, the last point with any potential takes it."""
        cdef int64_t i, last = 0
        cdef double potential
        for i in range(count):
            potential = min(self.closest[first + i], squares[i * self.width])
            if self.weights is not None:
                potential *= self.weights[first + i]
            if potential >= rest:
                return i
            rest, last = rest - potential, i if potential else last
        return last
