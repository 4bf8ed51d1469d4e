cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t


cdef enum:
    INPUTS = 0
    WORDS = 1
    NODES = 2
    N_MATRICES = 3

cdef enum:
    # A row's uses between merges, a power of two. More saves traffic, and lets copies drift.
    MERGE_INTERVAL = 64


cdef struct Matrix:
    # As one thread sees it: the first n_private rows are its own copies.
    float* shared
    float* private
    int64_t stride
    int32_t n_private


@cython.final
cdef class ThreadView:
    cdef Matrix matrices[N_MATRICES]
    cdef readonly tuple owners  # the shared matrices, and the copies
    cdef const uint8_t[::1] frozen  # 1 for each input row that must not change; or None
    cdef float* copies
    cdef int64_t n_floats  # of the copies; their values at the last merge follow them
    cdef int dim
    cdef float damping

    cdef float* shared_row(self, float* row) noexcept nogil
    cdef void merge(self, float* row) noexcept nogil


cdef inline float* row_of(Matrix matrix, int32_t index) noexcept nogil:
    return (matrix.private if index < matrix.n_private else matrix.shared) + index * matrix.stride
