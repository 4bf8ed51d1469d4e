"""Sums of squared or absolute differences between sparse rows."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int64_t

import numpy as np


@cython.final
cdef class Compressed:
    """A CSR or CSC matrix with sorted indices."""

    def __init__(self, matrix):
        self.values = np.ascontiguousarray(matrix.data, np.float64)
        self.indices = np.ascontiguousarray(matrix.indices, np.int32)
        self.starts = np.ascontiguousarray(matrix.indptr, np.int64)


cdef inline double term(double gap, bint squares) noexcept nogil:
    return gap * gap if squares else fabs(gap)


cdef double merged(Compressed a, int64_t i, Compressed b, int64_t j, bint squares) noexcept nogil:
    cdef int64_t p = a.starts[i], p_end = a.starts[i + 1], q = b.starts[j], q_end = b.starts[j + 1]
    cdef double total = 0
    cdef bint has_a, has_b
    while p < p_end or q < q_end:
        has_a = p < p_end and (q == q_end or a.indices[p] <= b.indices[q])
        has_b = q < q_end and (p == p_end or b.indices[q] <= a.indices[p])
        total += term((a.values[p] if has_a else 0) - (b.values[q] if has_b else 0), squares)
        p, q = p + has_a, q + has_b
    return total


def differences(Compressed queries, const double[::1] query_norms, Compressed rows,
                Compressed columns, const double[::1] norms, bint squares, double limit,
                int64_t first, double[:, ::1] out):
    """Fill `out` for the queries from `first`: the two norms, less what shared columns take off.

    A result that is near `limit`, or has lost its digits, is measured again by differences.
    """
    cdef int64_t i, j, p, q, query
    cdef double a, b, rounding, error
    cdef double* row
    with nogil:
        for i in range(out.shape[0]):
            query, row = first + i, &out[i, 0]
            for j in range(out.shape[1]):
                row[j] = query_norms[query] + norms[j]
            for p in range(queries.starts[query], queries.starts[query + 1]):
                a, j = queries.values[p], queries.indices[p]
                for q in range(columns.starts[j], columns.starts[j + 1]):
                    b = columns.values[q]
                    row[columns.indices[q]] -= (
                        2 * a * b if squares else fabs(a) + fabs(b) - fabs(a - b)
                    )
            if queries.starts[query] == queries.starts[query + 1]:
                continue
            rounding = 1e-15 * (queries.starts[query + 1] - queries.starts[query] + 1000)
            for j in range(out.shape[1]):
                error = rounding * (query_norms[query] + norms[j])
                if not (row[j] > 1e6 * error and fabs(row[j] - limit) > error):
                    if rows.starts[j] < rows.starts[j + 1]:
                        row[j] = merged(queries, query, rows, j, squares)
