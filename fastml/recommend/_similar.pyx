"""Compares sparse rows with all others, one at a time, so that no square array is ever held."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from fastml._runtime._dispatch cimport (
    Comparison,
    active_tiles,
    kCosines,
    kCountedProducts,
    kDistances,
    kLineFloats,
    kMeanDistances,
    kPearsons,
    kProducts,
    kWholePearsons,
)
from fastml._runtime._views cimport start_of

import numpy as np

from fastml._runtime.arrays import aligned_empty

# Each tally's number and its bytes.
TALLIES = {
    "products": (kProducts, 4),
    "counted products": (kCountedProducts, 8),
    "distances": (kDistances, 16),
    "mean distances": (kMeanDistances, 16),
    "cosines": (kCosines, 16),
    "whole pearsons": (kWholePearsons, 32),
    "pearsons": (kPearsons, 64),
}

cdef enum:
    FEW = 8  # a query that meets under one in so many rows lists them, and skips the rest


@cython.final
cdef class View:
    """A `Sparse` of float32."""

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] columns
    cdef const float[::1] values

    def __cinit__(self, rows):
        self.starts, self.columns, self.values = rows.starts, rows.columns, rows.values


@cython.final
cdef class Poll:
    """Rows of `voters`, of whom the `k` most like a query vote, if there are at least `quorum`."""

    cdef View voters
    cdef int64_t k, quorum
    cdef readonly object counts

    def __cinit__(self, voters, k, quorum):
        self.voters, self.k, self.quorum, self.counts = View(voters), k, quorum, voters.counts


cdef inline void end_scores(float* scores, int64_t count) noexcept nogil:
    memset(scores + count, 0, kLineFloats * sizeof(float))


@cython.final
cdef class Comparer:
    """One thread's room for the similarities that a `Scan` describes."""

    cdef Comparison how
    cdef object aimed_at
    cdef View queries, columns
    cdef const int32_t[::1] barred
    cdef const int64_t[::1] barred_starts
    cdef const float[::1] query_scales, scales, ones
    cdef int64_t n_rows, size
    cdef uint8_t[::1] tallies, met_tallies
    cdef float[::1] found, met_scales, spread, votes, room
    cdef int32_t[::1] met, places
    # The last query's similarities are found[:count], to the rows that `who` lists, or else to all.
    cdef const int32_t* who
    cdef int64_t count

    def __cinit__(self, scan):
        cdef View columns = View(scan.queries if scan.columns is None else scan.columns)
        self.columns = None if scan.columns is None else columns
        self.ones = np.ones(1, "f")
        self.aim(scan)
        self.n_rows, rule = scan.n_rows, scan.rule
        tally, self.size = TALLIES[rule.tally]
        self.how = Comparison(
            &columns.starts[0], <int32_t*>start_of(columns.columns),
            <float*>start_of(columns.values), tally, rule.min_support, rule.significance,
            rule.shrinkage, rule.floor, rule.ceiling, rule.unit,
        )
        n = self.n_rows + 2 * kLineFloats
        self.tallies = aligned_empty([n * self.size], np.uint8)
        self.tallies[:] = 0
        self.met_tallies = np.zeros((self.n_rows // FEW + kLineFloats) * self.size, np.uint8)
        self.found, self.met_scales, self.spread, self.votes, self.room = np.zeros((5, n), "f")
        self.met, self.places = np.empty((2, n), np.int32)

    cpdef aim(self, scan):
        """Turn to a scan that has the same columns and rule as the first."""
        if scan.key is self.aimed_at:
            return
        self.aimed_at, self.queries = scan.key, View(scan.queries)
        if self.ones.shape[0] < self.queries.starts.shape[0] - 1:
            self.ones = np.ones(self.queries.starts.shape[0] - 1, "f")
        self.barred_starts, self.barred = scan.barred.starts, scan.barred.columns
        self.query_scales, self.scales = self.ones, scan.scales
        if scan.query_scales is not None:
            self.query_scales = scan.query_scales

    cdef void compare(self, int64_t query) noexcept nogil:
        cdef int64_t start = self.queries.starts[query], i, work = 0
        cdef int64_t stop = self.queries.starts[query + 1]
        cdef const int32_t* columns = <int32_t*>start_of(self.queries.columns) + start
        cdef const float* values = <float*>start_of(self.queries.values) + start
        if self.columns is None:
            self.who, self.count = columns, stop - start
            memcpy(&self.found[0], values, self.count * sizeof(float))
            end_scores(&self.found[0], self.count)
            return
        active_tiles().add_tallies(&self.how, columns, values, stop - start, &self.tallies[0])
        for i in range(self.barred_starts[query], self.barred_starts[query + 1]):
            memset(&self.tallies[self.barred[i] * self.size], 0, self.size)
        for i in range(stop - start):
            work += self.how.starts[columns[i] + 1] - self.how.starts[columns[i]]
            if work * FEW > self.n_rows:
                self.who, self.count = <int32_t*>NULL, self.n_rows
                active_tiles().close_tallies(&self.how, &self.tallies[0], self.count,
                                             self.query_scales[query], &self.scales[0],
                                             &self.found[0])
                return
        self.collect(columns, stop - start)
        active_tiles().close_tallies(&self.how, &self.met_tallies[0], self.count,
                                     self.query_scales[query], &self.met_scales[0], &self.found[0])

    cdef void collect(self, const int32_t* columns, int64_t n_columns) noexcept nogil:
        """Move the tallies of the rows that have these columns side by side."""
        cdef int64_t i, place, row, word, n_words = self.size // 4
        cdef uint32_t* tally
        cdef uint32_t* out = <uint32_t*>&self.met_tallies[0]
        self.who, self.count = &self.met[0], 0
        for i in range(n_columns):
            for place in range(self.how.starts[columns[i]], self.how.starts[columns[i] + 1]):
                row = self.how.rows[place]
                tally = <uint32_t*>&self.tallies[row * self.size]
                if tally[0] | tally[n_words > 1]:
                    for word in range(n_words):
                        out[self.count * n_words + word], tally[word] = tally[word], 0
                    self.met[self.count], self.met_scales[self.count] = row, self.scales[row]
                    self.count += 1

    cdef inline int64_t keep(self, const float* scores, int64_t count, int64_t k) noexcept nogil:
        return active_tiles().keep_best(scores, count, k, &self.places[0], &self.room[0])

    cdef inline int32_t row_at(self, int64_t place) noexcept nogil:
        return self.who[place] if self.who else place

    def neighbours(self, const int32_t[::1] queries, int64_t k):
        """Find the `k` most similar rows to some queries. Return counts, rows and similarities."""
        cdef int64_t n_queries = queries.shape[0], size = n_queries * min(k, 256)
        counts = np.empty(n_queries, np.int64)
        rows, values = np.empty(size + self.n_rows, np.int32), np.empty(size + self.n_rows, "f")
        cdef int64_t[::1] out_counts = counts
        cdef int32_t[::1] out_rows = rows
        cdef float[::1] out_values = values
        cdef int64_t query, i, n, total = 0
        cdef const float* found = &self.found[0]
        with nogil:
            for query in range(n_queries):
                self.compare(queries[query])
                out_counts[query] = n = self.keep(found, self.count, k)
                if total + n > out_rows.shape[0]:
                    with gil:
                        size = (total + n) * min(4, 1 + n_queries // (query + 1))
                        out_rows = rows = np.resize(rows[:total], size)
                        out_values = values = np.resize(values[:total], size)
                for i in range(n):
                    out_rows[total + i] = self.row_at(self.places[i])
                    out_values[total + i] = found[self.places[i]]
                total += n
        return counts, rows[:total], values[:total]

    def rank(self, const int32_t[::1] queries, int64_t[:, ::1] rows, double[:, ::1] scores):
        """List the most similar rows to each query, best first and filled up with -1."""
        cdef int64_t query, i, n, place, k = rows.shape[1]
        cdef vector[uint64_t] keys = vector[uint64_t](k)
        cdef uint32_t bits = 0
        with nogil:
            for query in range(queries.shape[0]):
                self.compare(queries[query])
                n = self.keep(&self.found[0], self.count, k)
                for i in range(n):  # positive floats are in the order of their bits
                    memcpy(&bits, &self.found[self.places[i]], sizeof(float))
                    keys[i] = <uint64_t>~bits << 32 | <uint32_t>self.places[i]
                sort(keys.begin(), keys.begin() + n)
                for i in range(n):
                    place = <uint32_t>keys[i]
                    rows[query, i], scores[query, i] = self.row_at(place), self.found[place]
                for i in range(n, k):
                    rows[query, i], scores[query, i] = -1, 0

    cdef void open_poll(self, int64_t query) noexcept nogil:
        cdef int64_t i
        self.compare(query)
        for i in range(self.count if self.who else 0):
            self.spread[self.who[i]] = self.found[i]

    cdef void close_poll(self) noexcept nogil:
        cdef int64_t i
        for i in range(self.count if self.who else 0):
            self.spread[self.who[i]] = 0

    cdef int64_t count_votes(self, Poll poll, int64_t column, double* mean) noexcept nogil:
        cdef const float* likeness = &self.spread[0] if self.who else &self.found[0]
        cdef int64_t first = poll.voters.starts[column], i, n
        cdef int64_t size = poll.voters.starts[column + 1] - first
        cdef const int32_t* rows = &poll.voters.columns[0] + first
        cdef const float* values = &poll.voters.values[0] + first
        cdef float* votes = &self.votes[0]
        cdef double total = 0, weight = 0
        for i in range(size):
            votes[i] = likeness[rows[i]]
        end_scores(votes, size)
        n = self.keep(votes, size, poll.k)
        if n < poll.quorum:
            mean[0] = 0
            return 0
        for i in range(n):
            total += <double>votes[self.places[i]] * values[self.places[i]]
            weight += votes[self.places[i]]
        mean[0] = total / weight
        return n

    def vote_once(self, int64_t query, int64_t column, Poll poll):
        """Return the mean of one row of voters' values, weighted by their likeness to a query."""
        cdef double mean = 0
        with nogil:
            self.open_poll(query)
            self.count_votes(poll, column, &mean)
            self.close_poll()
        return mean

    def vote(self, const int32_t[::1] queries, const int64_t[::1] starts,
             const int32_t[::1] columns, const uint32_t[::1] outs, Poll poll, double[::1] means,
             int32_t[::1] counts):
        """As `vote_once`, for a sparse row of columns for each query, and the answers' places."""
        cdef int64_t query, entry
        with nogil:
            for query in range(queries.shape[0]):
                self.open_poll(queries[query])
                for entry in range(starts[query], starts[query + 1]):
                    counts[outs[entry]] = self.count_votes(
                        poll, columns[entry], &means[outs[entry]]
                    )
                self.close_poll()
