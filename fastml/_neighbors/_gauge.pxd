cimport cython
from libc.math cimport cos, fabs, pow, sin
from libc.stdint cimport int64_t

from fastml._runtime._dispatch cimport kLargest, kSizes, kSquares


cdef enum:
    # Kinds of distance, after the tiles' three.
    kPowers = 3
    kHaversine = 4


@cython.final
cdef class Gauge:
    cdef const double[:, ::1] queries, rows
    cdef readonly int kind
    cdef double p

    cpdef double radius(self, double reduced) noexcept nogil


cdef inline double norm_of(int kind, const double* a, const double* b, int64_t dim) noexcept nogil:
    cdef double total = 0
    cdef int64_t j
    if kind == kSquares:
        for j in range(dim):
            total += (a[j] - b[j]) * (a[j] - b[j])
    elif kind == kSizes:
        for j in range(dim):
            total += fabs(a[j] - b[j])
    else:
        for j in range(dim):
            total = max(total, fabs(a[j] - b[j]))
    return total


cdef inline double reduced(Gauge gauge, int64_t query, int64_t row) noexcept nogil:
    """The distance before its last root or arcsine. Every path lets this decide a close call."""
    cdef const double* a = &gauge.queries[query, 0]
    cdef const double* b = &gauge.rows[row, 0]
    cdef double total = 0, north, east
    cdef int64_t j
    if gauge.kind <= kLargest:
        return norm_of(gauge.kind, a, b, gauge.rows.shape[1])
    if gauge.kind == kHaversine:
        north, east = sin(0.5 * (a[0] - b[0])), sin(0.5 * (a[1] - b[1]))
        return north * north + cos(a[0]) * cos(b[0]) * east * east
    for j in range(gauge.rows.shape[1]):
        total += pow(fabs(a[j] - b[j]), gauge.p)
    return total
