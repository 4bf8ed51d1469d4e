cimport cython
from libc.stdint cimport int32_t, int64_t


@cython.final
cdef class Compressed:
    cdef const double[::1] values
    cdef const int32_t[::1] indices
    cdef const int64_t[::1] starts
