cimport cython
from libc.stdint cimport int64_t


cdef struct Heap:
    # The worst entry is on top.
    float* scores
    int64_t* indices


@cython.final
cdef class TopK:
    cdef tuple result
    cdef float[:, ::1] scores
    cdef int64_t[:, ::1] indices

    cdef Heap heap(self, int64_t query) noexcept nogil
    cdef void take(self, int64_t query, float score, int64_t index) noexcept nogil
