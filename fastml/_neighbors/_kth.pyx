"""Each point's distance to its k-th nearest: through a tree, or by selection among them all."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element, pop_heap, push_heap
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from fastml._neighbors._gauge cimport Gauge, reduced
from fastml._neighbors._tree cimport BLOCK, LEAF, Tree, Walk, first_bits
from fastml._runtime._dispatch cimport active_tiles, kExactPanel, lowest_bit

ctypedef pair[double, int64_t] Neighbour  # a distance, and how many points lie there

cdef enum:
    SAMPLE = 128  # values that bracket the wanted one
    MIN_BRACKETED = 512
    ROWS = 4  # measured together


@cython.final
cdef class KthWalk(Walk):
    """`repeats` says how many points each of the tree's rows stands for."""

    cdef Gauge gauge
    cdef const int64_t[::1] repeats
    cdef int64_t k
    cdef vector[vector[Neighbour]] heaps
    cdef int64_t held[BLOCK]

    def __init__(self, Tree tree, gauge, repeats, k):
        Walk.__init__(self, tree, tree)
        self.gauge, self.repeats, self.k = gauge, repeats, k
        self.heaps.resize(BLOCK)

    def run(self, double[::1] out, int64_t start, int64_t stop):
        """Set the reduced distances of some blocks' rows."""
        cdef int64_t block, query
        with nogil:
            for block in range(start, stop):
                for query in range(BLOCK):
                    self.set_limit(query, INFINITY)
                    self.heaps[query].clear()
                    self.held[query] = 0
                self.visit(0, 0, self.tree.n_leaves, self.open_block(block))
                for query in range(min(BLOCK, self.tree.n - self.base)):
                    out[self.tree.rows[self.base + query]] = self.heaps[query].front().first

    cdef int meet(self, int64_t node, int64_t leaf, uint64_t near) except -1 nogil:
        cdef vector[Neighbour]* heap
        cdef uint64_t points
        cdef int32_t row
        cdef double distance
        cdef int query
        while near:
            query, near = lowest_bit(near), near & (near - 1)
            heap = &self.heaps[query]
            points = self.maybe[query] & first_bits(self.tree.n - leaf * LEAF)
            while points:
                row = self.tree.rows[leaf * LEAF + lowest_bit(points)]
                points &= points - 1
                distance = reduced(self.gauge, self.tree.rows[self.base + query], row)
                if self.held[query] >= self.k and distance >= heap.front().first:
                    continue
                heap.push_back(Neighbour(distance, self.repeats[row]))
                push_heap(heap.begin(), heap.end())
                self.held[query] += self.repeats[row]
                while self.held[query] - heap.front().second >= self.k:
                    self.held[query] -= heap.front().second
                    pop_heap(heap.begin(), heap.end())
                    heap.pop_back()
            if self.held[query] >= self.k:
                self.set_limit(query, self.tree.outer(self.gauge.radius(heap.front().first)))
        return 0


cdef double kth_least(double* values, int64_t n, int64_t k, double* spare) noexcept nogil:
    """Return the value of rank k, from 0, among squares. It may change both arrays.

    A sample gives two values that very likely bracket it, and one pass keeps what lies between
    (Floyd and Rivest, "Expected Time Bounds for Selection", 1975).
    """
    cdef double[SAMPLE] sample
    cdef double low, high, share, margin
    cdef uint64_t bits, least, span
    cdef int64_t i, n_below, n_kept, rank
    while n >= MIN_BRACKETED:
        for i in range(SAMPLE):
            sample[i] = values[(2 * i + 1) * n // (2 * SAMPLE)]
        share = (k + 0.5) / n
        margin, low, high = 2.2 * sqrt(SAMPLE * share * (1 - share)) + 1, 0, INFINITY
        rank = <int64_t>(share * SAMPLE + margin)
        if rank < SAMPLE:
            nth_element(&sample[0], &sample[rank], &sample[0] + SAMPLE)
            high = sample[rank]
        i, rank = min(rank, SAMPLE), <int64_t>(share * SAMPLE - margin + 1) - 1
        if rank >= 0:
            nth_element(&sample[0], &sample[rank], &sample[0] + i)
            low = sample[rank]
        # Values that are not negative order as their bits do, which compare in fewer steps.
        memcpy(&least, &low, 8)
        memcpy(&span, &high, 8)
        span, n_below, n_kept = span - least, 0, 0
        for i in range(n):
            memcpy(&bits, values + i, 8)
            memcpy(spare + n_kept, &bits, 8)
            n_below += bits < least
            n_kept += bits - least <= span
        if not n_below <= k < n_below + n_kept:
            break
        if low == high:
            return low
        values, spare, k, n, i = spare, values, k - n_below, n_kept, n
        if 2 * n > i:
            break
    nth_element(values, values + k, values + n)
    return values[k]


def kth_squares(const double[:, ::1] rows, const double[:, :, ::1] panels, int64_t n,
                int64_t k, double[::1] out, int64_t start, int64_t stop):
    """Set the squared distance from some rows to their k-th nearest. `panels` hold n points."""
    cdef int64_t width = panels.shape[0] * kExactPanel, count, i
    cdef vector[double] squares
    with nogil:
        squares.resize((ROWS + 1) * width)
        while start < stop:
            count = min(ROWS, stop - start)
            active_tiles().squares(
                &rows[start, 0], count, rows.shape[1], &panels[0, 0, 0], panels.shape[0],
                squares.data(),
            )
            for i in range(count):
                out[start + i] = kth_least(&squares[i * width], n, k - 1, &squares[ROWS * width])
            start += count
