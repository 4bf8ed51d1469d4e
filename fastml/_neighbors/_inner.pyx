"""The rows with the highest inner products, screened in 16-bit integers as `_batch` explains.

Rows come longest first, and each block is scaled as if its first had length 1. So a query is done
once its length times a block's cannot reach its k-th best score.
"""

cimport cython
from libc.math cimport INFINITY, lrint, sqrt
from libc.stdint cimport INT32_MAX, INT32_MIN, int16_t, int32_t, int64_t, uint8_t
from libcpp.algorithm cimport binary_search
from libcpp.vector cimport vector

from fastml._neighbors._top cimport TopK
from fastml._runtime._dispatch cimport Hit, Screen, active_tiles, kPanel, kScreenRows
from fastml._runtime._views cimport start_of

import numpy as np

from fastml._neighbors._batch import CODE_LENGTH, count_head_pairs, product_margin

cdef double LENGTH = CODE_LENGTH

cdef enum:
    BLOCK = 16 * kScreenRows  # rows: a query's floor rises only between blocks
    GROUP = 8 * kPanel  # queries that pass a block while it is in the cache


cdef double length_of(const float* row, int64_t dim) noexcept nogil:
    cdef double square = 0
    cdef int64_t i
    for i in range(dim):
        square += <double>row[i] * row[i]
    return sqrt(square)


cdef void code_row(const float* row, int64_t dim, double length, int16_t* codes) noexcept nogil:
    cdef double scale = LENGTH / length if length > 0 else 0
    cdef int64_t i
    for i in range(dim):
        codes[i] = lrint(row[i] * scale)


@cython.final
cdef class Catalog:
    """The `listed` ones of some finite, padded rows, which must not change."""

    cdef const float[:, :] rows
    cdef readonly object listed
    cdef const int32_t[::1] numbers
    cdef const double[::1] lengths
    cdef int16_t[:, ::1] codes
    cdef int32_t[::1] tails, zeros
    cdef int64_t n_pairs, n_head
    cdef double margin

    def __cinit__(self, const float[:, :] rows, const int32_t[::1] listed):
        cdef int64_t n = listed.shape[0], dim = rows.shape[1], i
        cdef double[::1] lengths = np.empty(n)
        for i in range(n):
            lengths[i] = length_of(&rows[listed[i], 0], dim)
        order = np.argsort(np.negative(lengths), kind="stable")
        self.rows, self.lengths = rows, np.take(lengths, order)
        self.numbers = self.listed = np.take(listed, order)
        self.n_pairs, self.margin = (dim + 1) // 2, product_margin(dim)
        self.n_head = count_head_pairs(dim)
        self.codes = np.zeros((n + kScreenRows, 2 * self.n_pairs), np.int16)
        self.tails, self.zeros = np.zeros((2, n + kScreenRows), np.int32)
        with nogil:
            for i in range(n):
                code_row(&rows[self.numbers[i], 0], dim, self.lengths[i - i % BLOCK],
                         &self.codes[i, 0])
            active_tiles().tail_lengths(&self.codes[0, 0], n, self.n_pairs, self.n_head,
                                        &self.tails[0])


@cython.final
cdef class InnerSearch:
    """A search for some padded queries, each with a sorted row of numbers that it must skip."""

    cdef Catalog catalog
    cdef TopK top
    cdef const float[:, :] queries
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] skipped
    cdef const uint8_t[::1] is_allowed
    cdef vector[int16_t] codes
    cdef vector[int32_t] panels
    cdef vector[Hit] hits
    cdef double lengths[GROUP]
    cdef int32_t tails[GROUP]

    def __cinit__(self, catalog, queries, starts, skipped, is_allowed):
        self.catalog, self.queries, self.starts, self.skipped = catalog, queries, starts, skipped
        self.is_allowed = is_allowed.view(np.uint8)
        self.codes.resize(2 * self.catalog.n_pairs)
        self.panels.resize(GROUP * self.catalog.n_pairs)
        self.hits.resize(BLOCK * kPanel)

    def best(self, k):
        """Return what `TopK.finish` does, for places in the catalog's list. `k` must not be 0."""
        cdef int64_t n = self.queries.shape[0], group, first, panel, block
        cdef bint is_open
        self.top = TopK(n, k)
        with nogil:
            for group in range((n + GROUP - 1) // GROUP):
                first = group * GROUP
                self.pack(first, min(<int64_t>GROUP, n - first))
                for block in range((self.catalog.numbers.shape[0] + BLOCK - 1) // BLOCK):
                    is_open = False
                    for panel in range((min(<int64_t>GROUP, n - first) + kPanel - 1) // kPanel):
                        is_open |= self.offer(first + panel * kPanel, block * BLOCK)
                    if not is_open:
                        break
        return self.top.finish()

    cdef void pack(self, int64_t first, int64_t count) noexcept nogil:
        cdef int64_t i, pair, dim = self.queries.shape[1], n_pairs = self.catalog.n_pairs
        cdef int32_t* panel
        for i in range(count):
            self.lengths[i] = length_of(&self.queries[first + i, 0], dim)
            code_row(&self.queries[first + i, 0], dim, self.lengths[i], self.codes.data())
            active_tiles().tail_lengths(self.codes.data(), 1, n_pairs, self.catalog.n_head,
                                        &self.tails[i])
            panel = &self.panels[(i - i % kPanel) * n_pairs + i % kPanel]
            for pair in range(n_pairs):
                panel[pair * kPanel] = (
                    self.codes[2 * pair + 1] * 65536 + (self.codes[2 * pair] & 0xffff)
                )

    cdef inline int32_t floor_of(self, int64_t query, int64_t first_row) noexcept nogil:
        """Return the coded product that a row of a block must pass to rank."""
        cdef double reach = self.lengths[query % GROUP] * self.catalog.lengths[first_row]
        cdef double lowest = self.top.scores[query, 0]
        if lowest == -INFINITY or lowest < -reach:
            return INT32_MIN
        if lowest >= reach * (1 + self.catalog.margin):
            return INT32_MAX
        return <int32_t>max((lowest / reach - self.catalog.margin) * LENGTH * LENGTH - 1, INT32_MIN)

    cdef bint offer(self, int64_t first_query, int64_t first_row) noexcept nogil:
        """Score a block for a panel, and tell whether any of those queries is still open."""
        cdef int32_t floors[kPanel]
        cdef int64_t i, query, n_open = 0, n_pairs = self.catalog.n_pairs
        cdef int32_t row
        cdef float score
        cdef Hit hit
        cdef const int32_t* skipped = <int32_t*>start_of(self.skipped)
        for i in range(kPanel):
            query = first_query + i
            floors[i] = INT32_MAX
            if query < self.queries.shape[0]:
                floors[i] = self.floor_of(query, first_row)
            n_open += floors[i] < INT32_MAX
        if not n_open:
            return False
        cdef Screen screen = Screen(
            &self.panels[first_query % GROUP * n_pairs], &floors[0],
            <int32_t*>&self.catalog.codes[first_row, 0], &self.catalog.zeros[0],
            &self.tails[first_query % GROUP], &self.catalog.tails[first_row],
            min(<int64_t>BLOCK, self.catalog.numbers.shape[0] - first_row), n_pairs,
            self.catalog.n_head,
        )
        for i in range(active_tiles().screen(&screen, self.hits.data())):
            hit = self.hits[i]
            if hit.product <= floors[hit.query]:  # it has risen since the screen
                continue
            query, row = first_query + hit.query, self.catalog.numbers[first_row + hit.row]
            if not self.is_allowed[row] or binary_search(
                skipped + self.starts[query], skipped + self.starts[query + 1], row
            ):
                continue
            score = active_tiles().dot(
                &self.queries[query, 0], &self.catalog.rows[row, 0], self.queries.shape[1]
            )
            if score > self.top.scores[query, 0]:
                self.top.take(query, score, first_row + hit.row)
                floors[hit.query] = self.floor_of(query, first_row)
        return True
