"""Each cluster's sum, kept up to date from the points that move."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from fastml._neighbors._points cimport Points

import numpy as np

cdef enum:
    BATCH = 128
    # The columns of `ledger`. Traffic counts what has left as well as what has come.
    COUNT = 0
    WEIGHT = 1
    SIZE = 2
    WEIGHT_TRAFFIC = 3
    SIZE_TRAFFIC = 4
    LEDGER_COLUMNS = 8  # a cache line

# A large value that comes and goes leaves its rounding behind. Past this ratio, sums start afresh.
cdef double MAX_TRAFFIC = 1e4


@cython.final
cdef class Sums:
    """Each sum takes its points in order, so it has the same bits however clusters are shared."""

    cdef Points points
    cdef const double[::1] weights
    cdef const int32_t[::1] labels
    cdef int32_t[::1] counted  # the labels that the sums stand for
    cdef double[:, ::1] sums, ledger

    def __init__(self, Points points, weights, labels, k):
        self.points, self.weights, self.labels = points, weights, labels
        self.counted = np.full(points.n, -1, np.int32)
        self.sums, self.ledger = np.zeros((k, points.dim)), np.zeros((k, LEDGER_COLUMNS))

    def transfer(self, const int64_t[::1] moved, int32_t start, int32_t stop):
        """Bring clusters `start` to `stop` up to date. `finish` must follow the last stretch."""
        cdef int64_t[BATCH + 2] listed
        cdef int32_t[BATCH + 2] clusters
        cdef double[BATCH + 2] weights
        cdef int64_t limit = min(BATCH, max(16, self.points.batch)), n = 0, i, point
        cdef vector[double] room
        cdef double weight
        with nogil:
            for i in range(moved.shape[0]):
                point = moved[i]
                weight = 1 if self.weights is None else self.weights[point]
                listed[n], clusters[n], weights[n] = point, self.counted[point], -weight
                n += (start <= clusters[n]) & (clusters[n] < stop) & (weight != 0)
                listed[n], clusters[n], weights[n] = point, self.labels[point], weight
                n += (start <= clusters[n]) & (clusters[n] < stop) & (weight != 0)
                if n >= limit or i + 1 == moved.shape[0]:
                    self.add(listed, clusters, weights, n, &room)
                    n = 0

    cdef int add(self, const int64_t* listed, const int32_t* clusters, const double* weights,
                 int64_t n, vector[double]* room) except -1 nogil:
        cdef double* sums[BATCH + 2]
        cdef double[BATCH + 2] sizes
        cdef double* ledger
        cdef int64_t i
        for i in range(n):
            sums[i] = &self.sums[clusters[i], 0]
        self.points.add_rows(listed, n, weights, sums, sizes, room)
        for i in range(n):
            ledger = &self.ledger[clusters[i], 0]
            ledger[COUNT] += 2 * (weights[i] > 0) - 1
            ledger[WEIGHT] += weights[i]
            ledger[SIZE] += weights[i] * sizes[i]
            ledger[WEIGHT_TRAFFIC] += fabs(weights[i])
            ledger[SIZE_TRAFFIC] += fabs(weights[i]) * sizes[i]
        return 0

    def finish(self, const int64_t[::1] moved):
        """Return whether the sums can still be trusted."""
        cdef int64_t i, c
        cdef double* ledger
        for i in range(moved.shape[0]):
            self.counted[moved[i]] = self.labels[moved[i]]
        for c in range(self.sums.shape[0]):
            ledger = &self.ledger[c, 0]
            if not ledger[COUNT]:
                self.sums[c, :] = 0
                self.ledger[c, :] = 0
            elif (
                ledger[WEIGHT_TRAFFIC] > MAX_TRAFFIC * ledger[WEIGHT]
                or ledger[SIZE_TRAFFIC] > MAX_TRAFFIC * ledger[SIZE]
            ):
                return False
        return True

    def totals(self):
        """Return views of each cluster's sum and weight."""
        return np.asarray(self.sums), np.asarray(self.ledger)[:, WEIGHT]


def average(const double[:, ::1] sums, const double[:] weights, double[:, ::1] centres):
    """Move centres to their means, and return the squared shifts' sum.

    A cluster of no weight joins the heaviest.
    """
    cdef int64_t heaviest = 0, c, source, j
    cdef double shift = 0, mean
    with nogil:
        for c in range(sums.shape[0]):
            if weights[c] > weights[heaviest]:
                heaviest = c
        for c in range(sums.shape[0]):
            source = c if weights[c] > 0 else heaviest
            for j in range(sums.shape[1]):
                mean = sums[source, j] / weights[source]
                shift += (mean - centres[c, j]) * (mean - centres[c, j])
                centres[c, j] = mean
    return shift
