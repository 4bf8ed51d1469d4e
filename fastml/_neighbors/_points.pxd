cimport cython
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from fastml._runtime._dispatch cimport Table


cdef class Points:
    cdef readonly int64_t n, dim
    cdef readonly double scale
    cdef readonly object matrix, origin
    cdef readonly double row_size  # the values stored for a row
    cdef int64_t batch  # rows that fit the first cache as float64

    cdef int squares(self, int64_t first, int64_t count, const double* packed, int64_t width,
                     double* out, vector[double]* room) except -1 nogil
    cdef int add_rows(self, const int64_t* listed, int64_t count, const double* weights,
                      double** sums, double* sizes, vector[double]* room) except -1 nogil


@cython.final
cdef class DensePoints(Points):
    cdef Table table
    cdef const double[::1] offsets
    cdef bint is_plain

    cdef const double* rows(self, const int64_t* listed, int64_t first, int64_t count,
                            vector[double]* room) except NULL nogil


@cython.final
cdef class SparsePoints(Points):
    cdef const double[::1] values
    cdef const int32_t[::1] columns
    cdef const int64_t[::1] starts
