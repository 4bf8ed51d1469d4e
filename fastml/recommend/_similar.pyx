"""Compares sparse rows with all others, one at a time, so that no square array is ever held."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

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


cdef inline void end_scores(float* scores, int64_t count) noexcept nogil:
    memset(scores + count, 0, kLineFloats * sizeof(float))


@cython.final
cdef class Comparer:
    """One thread's room for the similarities that a `Scan` describes."""

    cdef Comparison how
    cdef View queries, columns
    cdef const int32_t[::1] picked, barred
    cdef const int64_t[::1] barred_starts
    cdef const float[::1] query_scales, scales
    cdef int64_t n_rows, size
    cdef uint8_t[::1] tallies, met_tallies
    cdef float[::1] found, met_scales, spread, votes, room
    cdef int32_t[::1] met, places
    # The last query's similarities are found[:count], to the rows that `who` lists, or else to all.
    cdef const int32_t* who
    cdef int64_t count

    def __cinit__(self, scan):
        cdef View columns = View(scan.queries if scan.columns is None else scan.columns)
        self.queries, self.columns = View(scan.queries), None if scan.columns is None else columns
        self.picked = scan.picked
        self.barred_starts, self.barred = scan.barred.starts, scan.barred.columns
        self.query_scales, self.scales = scan.query_scales, scan.scales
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

    cdef void compare(self, int64_t query) noexcept nogil:
        cdef int64_t start = self.queries.starts[self.picked[query]], i, work = 0
        cdef int64_t stop = self.queries.starts[self.picked[query] + 1]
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

    def neighbours(self, int64_t start, int64_t stop, int64_t k):
        """Find the `k` most similar rows to some queries. Return counts, rows and similarities."""
        cdef int64_t[::1] counts = np.empty(stop - start, np.int64)
        cdef int64_t size = (stop - start) * min(k, 256)
        rows, values = np.empty(size + self.n_rows, np.int32), np.empty(size + self.n_rows, "f")
        cdef int32_t[::1] out_rows = rows
        cdef float[::1] out_values = values
        cdef int64_t query, i, n, total = 0
        cdef const float* found = &self.found[0]
        with nogil:
            for query in range(stop - start):
                self.compare(start + query)
                counts[query] = n = self.keep(found, self.count, k)
                if total + n > out_rows.shape[0]:
                    with gil:
                        size = (total + n) * min(4, 1 + (stop - start) // (query + 1))
                        out_rows = rows = np.resize(rows[:total], size)
                        out_values = values = np.resize(values[:total], size)
                for i in range(n):
                    out_rows[total + i] = self.who[self.places[i]] if self.who else self.places[i]
                    out_values[total + i] = found[self.places[i]]
                total += n
        return np.asarray(counts), rows[:total], values[:total]

    def vote(self, int64_t start, int64_t stop, asked, voters, int64_t k, double[::1] means,
             int32_t[::1] counts):
        """Answer what some queries are `asked`: each entry's column is a row of `voters`.

        The answer is the mean of the values of the `k` voters most like the query, weighted by that
        likeness. It goes to the place that is the entry's value.
        """
        cdef const int64_t[::1] starts = asked.starts
        cdef const int32_t[::1] columns = asked.columns
        cdef const uint32_t[::1] outs = asked.values
        cdef View poll = View(voters)
        cdef int64_t query, entry, first, size, i, n
        cdef double total, weight
        cdef float* votes = &self.votes[0]
        cdef const float* likeness
        cdef const int32_t* rows
        with nogil:
            for query in range(start, stop):
                self.compare(query)
                likeness = &self.spread[0] if self.who else &self.found[0]
                for i in range(self.count if self.who else 0):
                    self.spread[self.who[i]] = self.found[i]
                for entry in range(starts[query], starts[query + 1]):
                    first = poll.starts[columns[entry]]
                    rows, size = &poll.columns[first], poll.starts[columns[entry] + 1] - first
                    for i in range(size):
                        votes[i] = likeness[rows[i]]
                    end_scores(votes, size)
                    n, total, weight = self.keep(votes, size, k), 0, 0
                    for i in range(n):
                        total += <double>votes[self.places[i]] * poll.values[first + self.places[i]]
                        weight += votes[self.places[i]]
                    means[outs[entry]], counts[outs[entry]] = total / weight if n else 0, n
                for i in range(self.count if self.who else 0):
                    self.spread[self.who[i]] = 0
