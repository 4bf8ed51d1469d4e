cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from fastml._runtime._dispatch cimport Narrowing


@cython.final
cdef class Narrower:
    cdef Narrowing how
    cdef const double[::1] origin, middle
    cdef const float[::1] float_middle

    cdef float narrow_centre(self, const double* centre, float* out) noexcept nogil


cdef object as_array(vector[int64_t]* values)
