"""Finds what a worker has changed in a matrix, and merges several workers' changes."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcmp

import numpy as np


cdef inline float square_of(const float* row, int64_t dim) noexcept nogil:
    cdef float sums[8]
    cdef int64_t j, lane
    for lane in range(8):
        sums[lane] = 0
    for j in range(dim // 8):
        for lane in range(8):
            sums[lane] += row[8 * j + lane] * row[8 * j + lane]
    for j in range(dim - dim % 8, dim):
        sums[0] += row[j] * row[j]
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7]


def changes_of(const float[:, :] before, const float[:, :] after):
    """Return the rows that differ, their changes, and those changes' squared lengths."""
    cdef int64_t i, j, n = 0, dim = before.shape[1]
    size = before.shape[0]
    result = np.empty(size, np.int32), np.empty((size, dim), "f"), np.empty(size, "f")
    cdef int32_t[::1] rows = result[0]
    cdef float[:, ::1] changes = result[1]
    cdef float[::1] squares = result[2]
    cdef const float* old
    cdef const float* new
    cdef float* change
    with nogil:
        for i in range(before.shape[0]):
            old, new, change = &before[i, 0], &after[i, 0], &changes[n, 0]
            if memcmp(old, new, dim * sizeof(float)):
                for j in range(dim):
                    change[j] = new[j] - old[j]
                rows[n], squares[n] = i, square_of(change, dim)
                n += 1
    return result[0][:n], result[1][:n], result[2][:n]


def add_changes(float[:, :] matrix, const int32_t[::1] rows, const float[:, ::1] changes,
                const float[::1] limits=None):
    """Add changes to rows. With `limits`, each is first scaled by min(1, limit / its square)."""
    cdef int64_t i, j, dim = changes.shape[1]
    cdef float share = 1, square
    cdef float* row
    cdef const float* change
    with nogil:
        for i in range(rows.shape[0]):
            row, change = &matrix[rows[i], 0], &changes[i, 0]
            if limits is not None:
                square = square_of(change, dim)
                share = limits[i] / square if square > limits[i] else 1
            for j in range(dim):
                row[j] += share * change[j]
