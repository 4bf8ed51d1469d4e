"""Exact distances between rows, and which rows are the same."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastml._runtime._dispatch cimport prefetch
from fastml._runtime._random cimport scramble

import numpy as np

from fastml._runtime.threads import spans

SQUARES, SIZES, LARGEST, POWERS, HAVERSINE = kSquares, kSizes, kLargest, kPowers, kHaversine

cdef enum:
    AHEAD = 32  # rows whose slots are fetched together
    STRETCH = 0x100000  # values between chances for Ctrl-C

cdef extern from "Python.h":
    int PyErr_CheckSignals() except -1


@cython.final
cdef class Gauge:
    """Measures from queries to rows of the same width."""

    def __init__(self, kind, p, queries, rows):
        self.kind, self.p, self.queries, self.rows = kind, p, queries, rows

    cpdef double radius(self, double reduced) noexcept nogil:
        """Return how far apart, at most, such rows lie in the coordinates that index them."""
        if self.kind == kSquares:
            return sqrt(reduced)
        if self.kind == kHaversine:
            return 2 * sqrt(reduced) + 4e-15
        return pow(reduced, 1 / self.p) if self.kind == kPowers else reduced


cdef inline uint64_t hash_row(const double* row, int64_t dim) noexcept nogil:
    cdef uint64_t total = 0, bits
    cdef double value
    cdef int64_t j
    for j in range(dim):
        value = row[j] + 0.0  # which turns -0 into 0
        memcpy(&bits, &value, 8)
        total += scramble(bits + <uint64_t>j * 0x9e3779b97f4a7c15ULL)
    return total


def distinct_rows(const double[:, ::1] rows):
    """Return where each distinct row first occurs, in order, and each row's place in that list."""
    cdef int64_t n = rows.shape[0], dim = rows.shape[1], start, stop, i, j, size, count = 0
    cdef uint64_t mask = (<uint64_t>1 << <int>(<object>(n + n // 2)).bit_length()) - 1, place
    # A slot is the high half of a row's hash and its number plus one, or 0.
    cdef uint64_t[::1] slots = np.zeros(mask + 1, np.uint64)
    cdef uint64_t[AHEAD] hashes
    cdef int64_t other
    result = np.empty(n, np.int32), np.empty(n, np.int32)
    cdef int32_t[::1] firsts = result[0], places = result[1]
    for part in spans(n, 1 + STRETCH // dim):
        start, stop = part.start, part.stop
        with nogil:
            while start < stop:
                size = min(AHEAD, stop - start)
                for j in range(size):
                    hashes[j] = hash_row(&rows[start + j, 0], dim)
                    prefetch(&slots[hashes[j] & mask])
                for j in range(size):
                    i, place = start + j, hashes[j] & mask
                    while slots[place]:
                        other = <uint32_t>slots[place] - 1
                        if not (slots[place] ^ hashes[j]) >> 32 and not norm_of(
                            kLargest, &rows[i, 0], &rows[other, 0], dim
                        ):
                            places[i] = places[other]
                            break
                        place = (place + 1) & mask
                    else:
                        slots[place] = hashes[j] >> 32 << 32 | <uint64_t>(i + 1)
                        firsts[count], places[i] = i, count
                        count += 1
                start += size
        PyErr_CheckSignals()
    return result[0][:count], result[1]
