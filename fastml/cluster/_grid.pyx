"""DBSCAN on cells so small that any two points of one are neighbours.

A cell that is heavy enough is all core, and clusters are made of whole cells' core points (Gan and
Tao, "DBSCAN Revisited", 2015). Cells are sorted by key, so each row of nearby ones is a stretch.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libcpp.algorithm cimport lower_bound
from libcpp.vector cimport vector

from fastml._neighbors._gauge cimport Gauge, norm_of, reduced
from fastml._runtime._dispatch cimport kSquares, prefetch
from fastml.cluster._forest cimport root_of, unite

import numpy as np

from fastml._runtime.threads import poll

cdef enum:
    MAX_ROWS = 81
    FEW_PAIRS = 64  # two cells with more are first cut down to the points near each other's boxes
    WORK_PER_POLL = 0x400000
    # A point's state.
    LONE = 0
    HAS_NEIGHBOURS = 1
    CORE = 2


class Overworked(Exception):
    """The points lie in a way that only a tree handles quickly."""


def cell_keys(const double[:, ::1] points, const double[::1] lows, double per_side,
              const int64_t[::1] steps, int64_t offset, int index_bits, int64_t[::1] out,
              int64_t start, int64_t stop):
    """Set each point's cell, followed by its number if there are bits for that."""
    cdef int64_t i, j, key, mask = (<int64_t>1 << index_bits) - 1
    with nogil:
        for i in range(start, stop):
            key = offset
            for j in range(points.shape[1]):
                key += steps[j] * <int64_t>((points[i, j] - lows[j]) * per_side)
            out[i] = key << index_bits | i & mask


def find_cells(const int64_t[::1] keys, int index_bits):
    """Return the distinct cells of sorted keys and where each starts, then an end for both."""
    cdef int64_t n = keys.shape[0], count = 0, last = -1, i
    result = np.empty(n + 1, np.int64), np.empty(n + 1, np.int32)
    cdef int64_t[::1] cells = result[0]
    cdef int32_t[::1] starts = result[1]
    with nogil:
        for i in range(n):
            cells[count], starts[count] = keys[i] >> index_bits, i
            count, last = count + (keys[i] >> index_bits != last), keys[i] >> index_bits
        cells[count], starts[count] = 0x7FFFFFFFFFFFFFFF, n
    return result[0][: count + 1], result[1][: count + 1]


cdef struct Cursor:
    # For each row of cells around the present one, the stretch of those that exist.
    int64_t firsts[MAX_ROWS]
    int64_t lasts[MAX_ROWS]
    int64_t work


@cython.final
cdef class Grid:
    """`rows` has the least and greatest key of each row of cells, less the middle cell's.

    They go from near to far. `limits` are eps before its root: in the coordinates at least and at
    most, and then for the gauge.
    """

    cdef Gauge gauge
    cdef const int64_t[::1] cells, weights
    cdef const int32_t[::1] starts
    cdef const int64_t[:, ::1] rows
    cdef int32_t[::1] order
    cdef double[:, ::1] points
    cdef uint8_t[::1] states
    cdef int32_t[::1] parents, first_cores
    cdef int64_t dim, need, budget
    cdef double sure, limit, exact_limit
    cdef int norm

    def __init__(self, cells, starts, rows, dim, gauge, norm, limits, budget):
        n, n_cells = starts[len(starts) - 1], len(cells) - 1
        self.cells, self.starts, self.rows, self.dim = cells, starts, rows, dim
        self.gauge, self.norm = gauge, norm
        self.sure, self.limit, self.exact_limit = limits
        self.order, self.points = np.empty(n, np.int32), np.empty((n, dim))
        self.states, self.budget = np.empty(n, np.uint8), budget
        self.parents, self.first_cores = np.empty(n_cells, np.int32), np.empty(n_cells, np.int32)

    def fill(self, const double[:, ::1] points, const int64_t[::1] order, int64_t mask,
             int64_t start, int64_t stop):
        """Copy the points of some places, whose numbers are `order & mask`."""
        cdef int64_t i, j
        with nogil:
            for i in range(start, stop):
                prefetch(&points[order[min(i + 24, stop - 1)] & mask, 0])
                self.order[i] = order[i] & mask
                for j in range(self.dim):
                    self.points[i, j] = points[order[i] & mask, j]

    def weigh(self, weights, need):
        """Take the rows' weights, none of them negative, or None."""
        self.weights = None if weights is None else weights[np.asarray(self.order)]
        self.need = need

    def forest(self):
        """Return the cells' parents and first core points."""
        return np.asarray(self.parents), np.asarray(self.first_cores)

    cdef void open_cursor(self, Cursor* cursor, int64_t cell) noexcept nogil:
        cdef int64_t* cells = <int64_t*>&self.cells[0]
        cdef int64_t* found
        cdef int64_t r
        cursor.work = 0
        for r in range(self.rows.shape[0]):
            found = lower_bound(cells, cells + self.cells.shape[0], cells[cell] + self.rows[r, 0])
            cursor.firsts[r] = cursor.lasts[r] = found - cells

    cdef inline void seek(self, Cursor* cursor, int64_t r, int64_t cell) noexcept nogil:
        cursor.firsts[r] = first_from(
            &self.cells[0], cursor.firsts[r], self.cells[cell] + self.rows[r, 0]
        )
        cursor.lasts[r] = first_from(
            &self.cells[0], max(cursor.firsts[r], cursor.lasts[r]),
            self.cells[cell] + self.rows[r, 1] + 1,
        )

    cdef inline int spend(self, Cursor* cursor, int64_t work) except -1 nogil:
        cursor.work += work
        if cursor.work > WORK_PER_POLL:
            with gil:
                poll()
                self.budget -= cursor.work
                if self.budget < 0:
                    raise Overworked
            cursor.work = 0
        return 0

    cdef inline double distance(self, const double* a, const double* b) noexcept nogil:
        if self.norm == kSquares and self.dim == 2:
            return norm_of(kSquares, a, b, 2)
        if self.norm == kSquares and self.dim == 3:
            return norm_of(kSquares, a, b, 3)
        return norm_of(self.norm, a, b, self.dim)

    cdef inline bint is_near(self, int64_t i, int64_t j) noexcept nogil:
        cdef double distance = self.distance(&self.points[i, 0], &self.points[j, 0])
        if (distance <= self.sure) != (distance <= self.limit):
            return reduced(self.gauge, self.order[i], self.order[j]) <= self.exact_limit
        return distance <= self.limit

    cdef inline int64_t weight_near(self, int64_t i, int64_t start, int64_t stop) noexcept nogil:
        cdef const double* points = &self.points[0, 0]
        cdef int64_t total = 0, j
        if self.weights is not None:
            for j in range(start, stop):
                total += self.weights[j] * self.is_near(i, j)
        elif self.sure != self.limit or self.norm != kSquares or self.dim == 1:
            for j in range(start, stop):
                total += self.is_near(i, j)
        elif self.dim == 2:
            for j in range(start, stop):
                total += norm_of(kSquares, points + 2 * i, points + 2 * j, 2) <= self.limit
        else:
            for j in range(start, stop):
                total += norm_of(kSquares, points + 3 * i, points + 3 * j, 3) <= self.limit
        return total

    cdef inline int64_t weight_of(self, int64_t start, int64_t stop) noexcept nogil:
        cdef int64_t total = 0, j
        if self.weights is None:
            return stop - start
        for j in range(start, stop):
            total += self.weights[j]
        return total

    def count(self, int64_t start, int64_t stop):
        """Find the core points of some cells."""
        cdef int64_t[MAX_ROWS] lows, highs
        cdef int64_t cell, first, last, n_rows, i, r, total, around, low
        cdef int32_t first_core
        cdef bint is_heavy
        cdef Cursor cursor
        with nogil:
            self.open_cursor(&cursor, start)
            for cell in range(start, stop):
                first, last, first_core = self.starts[cell], self.starts[cell + 1], INT32_MAX
                is_heavy, n_rows, around = self.weight_of(first, last) >= self.need, 0, 0
                for r in range(0 if is_heavy else self.rows.shape[0]):
                    self.seek(&cursor, r, cell)
                    lows[n_rows] = self.starts[cursor.firsts[r]]
                    highs[n_rows] = self.starts[cursor.lasts[r]]
                    around += highs[n_rows] - lows[n_rows]
                    n_rows += highs[n_rows] > lows[n_rows]
                if self.weights is None and around < self.need:
                    n_rows = 0
                for i in range(first, last):
                    total = self.need if is_heavy else 0
                    for r in range(n_rows):
                        low = lows[r]
                        while low < highs[r] and total < self.need:
                            total += self.weight_near(i, low, min(low + 64, highs[r]))
                            self.spend(&cursor, min(64, highs[r] - low))
                            low += 64
                        if total >= self.need:
                            break
                    self.states[i] = CORE if total >= self.need else around > 1
                    first_core = min(first_core, self.order[i] if total >= self.need else INT32_MAX)
                self.parents[cell], self.first_cores[cell] = cell, first_core

    cdef void keep_near_box(self, vector[int32_t]* points, vector[int32_t]* others) noexcept nogil:
        cdef double[3] lows, highs, nearest
        cdef int64_t j, n = 0
        cdef int32_t i
        for j in range(self.dim):
            lows[j], highs[j] = INFINITY, -INFINITY
            for i in others[0]:
                lows[j] = min(lows[j], self.points[i, j])
                highs[j] = max(highs[j], self.points[i, j])
        for i in points[0]:
            for j in range(self.dim):
                nearest[j] = min(max(self.points[i, j], lows[j]), highs[j])
            points[0][n] = i
            n += self.distance(&self.points[i, 0], nearest) <= self.limit
        points.resize(n)

    cdef int touch(self, Cursor* cursor, int64_t a, int64_t b, vector[int32_t]* ours,
                   vector[int32_t]* theirs) except -1 nogil:
        """Tell whether two cells have core points that are neighbours."""
        cdef int64_t i, j, a_end = self.starts[a + 1], b_end = self.starts[b + 1], _
        a, b = self.starts[a], self.starts[b]
        if (a_end - a) * (b_end - b) <= FEW_PAIRS:
            for i in range(a, a_end):
                for j in range(b, b_end if self.states[i] == CORE else b):
                    if (self.states[j] == CORE) & self.is_near(i, j):
                        return True
            return False
        i, j = a, b
        for _ in range(FEW_PAIRS // 4):
            if self.states[i] == CORE and self.states[j] == CORE and self.is_near(i, j):
                return True
            i, j = i + 1 if i + 1 < a_end else a, j + 1 if j + 1 < b_end else b
        self.list_cores(a, a_end, ours)
        self.list_cores(b, b_end, theirs)
        self.keep_near_box(ours, theirs)
        self.keep_near_box(theirs, ours)
        for i in ours[0]:
            self.spend(cursor, theirs.size())
            for j in theirs[0]:
                if self.is_near(i, j):
                    return True
        return False

    cdef int list_cores(self, int64_t start, int64_t stop, vector[int32_t]* out) except -1 nogil:
        cdef int64_t i
        out.clear()
        for i in range(start, stop):
            if self.states[i] == CORE:
                out.push_back(i)
        return 0

    def link(self, int64_t start, int64_t stop):
        """Join some cells to the earlier ones that their core points touch."""
        cdef int32_t* parents = &self.parents[0]
        cdef vector[int32_t] ours, theirs
        cdef int64_t cell, other, r
        cdef int32_t root
        cdef Cursor cursor
        with nogil:
            self.open_cursor(&cursor, start)
            for cell in range(start, stop):
                if self.first_cores[cell] == INT32_MAX:
                    continue
                root = root_of(parents, cell)
                for r in range(self.rows.shape[0]):
                    if self.rows[r, 0] >= 0:
                        continue
                    self.seek(&cursor, r, cell)
                    for other in range(min(cursor.lasts[r], cell) - 1, cursor.firsts[r] - 1, -1):
                        if (
                            self.first_cores[other] != INT32_MAX
                            and root_of(parents, other) != root
                            and self.touch(&cursor, cell, other, &ours, &theirs)
                        ):
                            root = unite(parents, cell, other)

    def label(self, const int32_t[::1] clusters, int64_t[::1] labels, uint8_t[::1] is_core,
              int64_t start, int64_t stop):
        """Write out some cells' points. A border point takes its neighbours' lowest cluster."""
        cdef int64_t cell, other, i, j, r, n = self.order.shape[0]
        cdef vector[int32_t] around
        cdef bint has_looked
        cdef int32_t best
        cdef Cursor cursor
        with nogil:
            self.open_cursor(&cursor, start)
            for cell in range(start, stop):
                has_looked = False
                for i in range(self.starts[cell], self.starts[cell + 1]):
                    best = clusters[cell]
                    if self.states[i] == HAS_NEIGHBOURS:
                        if not has_looked:
                            has_looked = True
                            around.clear()
                            for r in range(self.rows.shape[0]):
                                self.seek(&cursor, r, cell)
                                for other in range(cursor.firsts[r], cursor.lasts[r]):
                                    if clusters[other] < clusters[cell]:
                                        around.push_back(other)
                        for other in around:
                            if clusters[other] >= best:
                                continue
                            self.spend(&cursor, self.starts[other + 1] - self.starts[other])
                            for j in range(self.starts[other], self.starts[other + 1]):
                                if (self.states[j] == CORE) & self.is_near(i, j):
                                    best = clusters[other]
                                    break
                    prefetch(&labels[self.order[min(i + 24, n - 1)]])
                    labels[self.order[i]] = -1 if best == INT32_MAX else best
                    is_core[self.order[i]] = self.states[i] == CORE


cdef inline int64_t first_from(const int64_t* cells, int64_t place, int64_t key) noexcept nogil:
    """Most steps are short, so the first few take no branch."""
    place += cells[place] < key
    place += cells[place] < key
    while cells[place] < key:
        place += 1
    return place
