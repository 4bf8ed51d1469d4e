"""Greedy k-means++: one pass over the points scores all the candidates for the next centre."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from fastml._neighbors._points cimport DensePoints, Points
from fastml._runtime._dispatch cimport active_tiles, kExactPanel

import numpy as np

cdef enum:
    BLOCK = 256  # points with one potential; a draw goes through the blocks, then through one

cdef double SAFE = 0.2499  # a quarter, with room for rounding


cdef class Seeder:
    """A point's potential is its weight times the squared distance to the nearest centre.

    The latest centre, which `closest` does not yet know of, goes beside the candidates.
    """

    cdef Points points
    cdef const double[::1] weights
    cdef double[::1] closest
    cdef double[:, ::1] potentials  # of each block, were each column's candidate added
    cdef const double[::1] packed
    cdef int64_t width, first_trial
    cdef readonly int64_t n_blocks, block_size

    def __init__(self, Points points, weights, int64_t n_trials):
        self.points, self.weights, self.block_size = points, weights, BLOCK
        self.first_trial = type(self) is Seeder
        self.width = (self.first_trial + n_trials + kExactPanel - 1) // kExactPanel * kExactPanel
        self.n_blocks = (points.n + BLOCK - 1) // BLOCK
        self.closest = np.full(points.n, np.inf)
        self.potentials = np.empty((self.n_blocks, self.width))

    def offer(self, rows):
        """Take the latest centre, and then the candidates for the next."""
        self.packed = self.points.pack(rows[1 - self.first_trial :])

    def score(self, int64_t start, int64_t stop):
        """Find the potentials of a stretch of blocks."""
        cdef vector[double] squares, room
        cdef int64_t block, first, count
        with nogil:
            squares.resize(BLOCK * self.width)
            for block in range(start, stop):
                first, count = block * BLOCK, min(BLOCK, self.points.n - block * BLOCK)
                self.points.squares(
                    first, count, &self.packed[0], self.width, squares.data(), &room
                )
                active_tiles().potentials(
                    squares.data(), count, self.width, &self.closest[first],
                    <const double*>NULL if self.weights is None else &self.weights[first],
                    &self.potentials[block, 0],
                )

    def best(self, int64_t n_trials):
        """Return the candidate that leaves the least potential, and that."""
        cdef vector[double] totals
        cdef int64_t block, trial, best = 0
        totals.resize(n_trials)
        for block in range(self.n_blocks):
            for trial in range(n_trials):
                totals[trial] += self.potentials[block, self.first_trial + trial]
        for trial in range(n_trials):
            if totals[trial] < totals[best]:
                best = trial
        return best, totals[best]

    def draw(self, int64_t trial, const double[::1] targets):
        """Return where the running potential reaches each target, once a candidate is a centre."""
        cdef vector[double] squares, room
        cdef int64_t block, first, count, i, known = -1, column = self.first_trial + trial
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
                self.points.squares(
                    first, count, &self.packed[0], self.width, squares.data(), &room
                )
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


@cython.final
cdef class PrunedSeeder(Seeder):
    """For long rows. A new centre can win a point only from within twice the point's distance."""

    cdef DensePoints dense
    cdef double[:, ::1] centres
    cdef int32_t[::1] nearest
    cdef int32_t n_centres
    # For each centre, the squared distance within which its points are safe from the latest one,
    # and from every candidate.
    cdef vector[double] safe_from_latest, safe_from_trials

    def __init__(self, points, weights, n_trials, k):
        Seeder.__init__(self, points, weights, n_trials)
        self.dense, self.centres = points, np.empty((k, points.dim))
        self.nearest = np.zeros(points.n, np.int32)

    def offer(self, rows):
        """Take the latest centre, and then the candidates for the next."""
        cdef const double[::1] latest = rows[0]
        cdef int64_t n_trials = len(rows) - 1, dim = self.points.dim, c, trial
        cdef int32_t number = self.n_centres
        cdef vector[double] squares
        cdef double least
        Seeder.offer(self, rows)
        self.centres[number, :] = latest
        self.n_centres += 1
        self.safe_from_latest.resize(self.n_centres)
        self.safe_from_trials.resize(self.n_centres)
        squares.resize(self.n_centres * self.width)
        active_tiles().squares(
            &self.centres[0, 0], self.n_centres, dim, &self.packed[0], self.width // kExactPanel,
            squares.data(),
        )
        for c in range(self.n_centres):
            active_tiles().own_squares(
                &self.centres[c, 0], 1, dim, &self.centres[0, 0], &number, &least
            )
            self.safe_from_latest[c], least = SAFE * least, INFINITY
            for trial in range(n_trials):
                least = min(least, squares[c * self.width + trial])
            self.safe_from_trials[c] = SAFE * least

    def score(self, int64_t start, int64_t stop):
        """Find the potentials of a stretch of blocks."""
        cdef int64_t step = max(8, self.points.batch), block, first, n
        cdef int64_t[BLOCK] listed
        cdef vector[double] squares, room
        with nogil:
            squares.resize(step * self.width)
            for block in range(start, stop):
                first, n = block * BLOCK, 0
                self.sift(first, min(first + BLOCK, self.points.n), listed, &n)
                first = 0
                while first < n:
                    self.measure(block, listed + first, min(step, n - first), squares.data(), &room)
                    first += step

    cdef void sift(self, int64_t start, int64_t stop, int64_t* listed, int64_t* n) noexcept nogil:
        """List the points that a new centre may win, and give the block the others' potential."""
        cdef double settled = 0, weight
        cdef int64_t i, c
        cdef bint is_open
        for i in range(start, stop):
            c, weight = self.nearest[i], 1 if self.weights is None else self.weights[i]
            is_open = self.closest[i] > min(self.safe_from_latest[c], self.safe_from_trials[c])
            listed[n[0]] = i
            n[0] += is_open
            settled += 0 if is_open else weight * self.closest[i]
        for i in range(self.width):
            self.potentials[start // BLOCK, i] = settled

    cdef int measure(self, int64_t block, const int64_t* listed, int64_t count, double* squares,
                     vector[double]* room) except -1 nogil:
        cdef const double* rows = self.dense.rows(listed, 0, count, room)
        cdef double* totals = &self.potentials[block, 0]
        cdef int64_t dim = self.points.dim, i, j, point
        cdef int32_t latest = self.n_centres - 1
        cdef double square, weight
        active_tiles().squares(
            rows, count, dim, &self.packed[0], self.width // kExactPanel, squares
        )
        for i in range(count):
            point = listed[i]
            if self.closest[point] > self.safe_from_latest[self.nearest[point]]:
                active_tiles().own_squares(
                    rows + i * dim, 1, dim, &self.centres[0, 0], &latest, &square
                )
                if square < self.closest[point]:
                    self.closest[point], self.nearest[point] = square, latest
            square, weight = self.closest[point], 1 if self.weights is None else self.weights[point]
            for j in range(self.width):
                totals[j] += weight * min(squares[i * self.width + j], square)
        return 0
