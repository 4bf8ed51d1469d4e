cimport cython

from fastml._runtime._dispatch cimport Codes


@cython.final
cdef class CodedPoints:
    cdef Codes codes
    cdef object arrays
    cdef readonly object errors
    cdef const float[::1] panel_errors
