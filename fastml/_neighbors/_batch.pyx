"""Screens rows against many queries in 16-bit integers, and scores exactly what may rank.

At length S a row rounds to r = S u + e and a query to p = S q + f, where neither error is longer
than h = sqrt(dim) / 2. So r.p is within 2 S h + h^2 of S^2 u.q. Most products are given up
before their last values, whose lengths show that they cannot add enough.
"""

cimport cython
from libc.stdint cimport INT32_MIN, int16_t, int32_t, int64_t
from libcpp.vector cimport vector

from fastml._neighbors._top cimport TopK
from fastml._runtime._dispatch cimport Hit, Rows, Screen, active_tiles, kPanel, kScreenRows

import numpy as np

CODE_LENGTH = 32000  # S: a value fits 16 bits, and a product 32
cdef double LENGTH = CODE_LENGTH
HEAD_SHARE = 0.72  # of the values: with fewer, most products would have to go on
MAX_TAIL_DIM = 1 << 20  # beyond it, rounding could take a length past 16 bits


cdef double slack_of(int64_t dim):
    """float32's rounding of a length and an exact score, each at its worst."""
    return (dim + 16) * 2.0**-21


def product_margin(dim):
    """Return how far a coded product over S^2 may be from the float32 one."""
    error = 0.501 * dim**0.5 * (1 + slack_of(dim)) / LENGTH
    return 2 * error + error**2 + slack_of(dim)


def count_head_pairs(dim):
    """Return how many pairs of values are multiplied before a product may be given up."""
    return int((HEAD_SHARE if dim < MAX_TAIL_DIM else 1) * ((dim + 1) // 2))


@cython.final
cdef class BatchSearch:
    """The `k` nearest rows so far to each query. Queries should have length 1."""

    cdef readonly TopK top
    cdef const float[:, ::1] queries
    cdef const int32_t[:, :, ::1] panels
    cdef const double[::1] margins
    cdef int32_t[::1] floors  # a product that is not above its query's cannot rank
    cdef vector[int32_t] codes, biases, query_tails, row_tails
    cdef int64_t n_head
    cdef vector[Hit] hits

    def __cinit__(self, queries, k):
        n, dim = queries.shape
        self.top, self.queries = TopK(n, k), queries
        is_unit = np.abs(np.linalg.norm(queries.astype(np.float64), axis=1) - 1) < slack_of(dim)
        self.margins = np.where(is_unit, product_margin(dim), np.inf)
        codes = np.zeros((n + -n % kPanel, dim + dim % 2), np.int16)
        codes[:n, :dim] = np.rint(LENGTH * np.where(is_unit[:, None], queries, 0).astype(float))
        pairs = codes.view(np.int32).reshape(len(codes) // kPanel, kPanel, -1)
        self.panels = np.ascontiguousarray(pairs.transpose(0, 2, 1))
        cdef const int16_t[:, ::1] coded = codes
        cdef int64_t n_pairs = self.panels.shape[1]
        self.n_head = count_head_pairs(dim)
        self.query_tails.resize(len(codes))
        active_tiles().tail_lengths(&coded[0, 0], n, n_pairs, self.n_head, self.query_tails.data())
        floors = np.full(len(codes), np.iinfo(np.int32).max, np.int32)
        floors[:n] = INT32_MIN
        self.floors = floors

    def offer(self, const float[:, :] rows, int64_t first):
        """Take the contiguous rows that are numbered from `first`, which must rise."""
        cdef Rows block = Rows(
            &rows[0, 0], rows.shape[0], rows.strides[0] // <int64_t>sizeof(float), rows.shape[1]
        )
        cdef Screen screen
        cdef int64_t panel, i
        screen.count, screen.n_pairs = block.count, self.panels.shape[1]
        self.codes.resize((block.count + kScreenRows) * screen.n_pairs)
        self.biases.resize(block.count + kScreenRows)
        self.hits.resize(block.count * kPanel)
        self.row_tails.resize(block.count + kScreenRows)
        screen.rows, screen.biases = self.codes.data(), self.biases.data()
        screen.row_tails, screen.n_head = self.row_tails.data(), self.n_head
        with nogil:
            active_tiles().code_directions(
                &block, LENGTH, <int16_t*>self.codes.data(), self.biases.data()
            )
            active_tiles().tail_lengths(
                <int16_t*>self.codes.data(), block.count, screen.n_pairs, self.n_head,
                self.row_tails.data(),
            )
            for panel in range(self.panels.shape[0]):
                screen.query_tails = &self.query_tails[panel * kPanel]
                screen.panel = &self.panels[panel, 0, 0]
                screen.floors = &self.floors[panel * kPanel]
                for i in range(active_tiles().screen(&screen, self.hits.data())):
                    self.rescore(block, first, panel * kPanel + self.hits[i].query, self.hits[i])

    cdef inline void rescore(self, Rows block, int64_t first, int64_t query,
                             Hit hit) noexcept nogil:
        cdef float score
        cdef double floor
        if hit.product <= self.floors[query]:  # it has risen since the screen
            return
        block.data, block.count = block.data + hit.row * block.stride, 1
        active_tiles().cosine_scores(&block, &self.queries[query, 0], 1, &score, 1)
        if score > self.top.scores[query, 0]:
            self.top.take(query, score, first + hit.row)
            floor = (self.top.scores[query, 0] - self.margins[query]) * LENGTH * LENGTH - 1
            if floor > INT32_MIN:
                self.floors[query] = <int32_t>min(floor, LENGTH * LENGTH)
