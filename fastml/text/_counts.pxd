cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from fastml.text._table cimport Word, WordTable


@cython.final
cdef class Counter:
    cdef WordTable words
    cdef vector[int64_t] counts, arrivals
    cdef int start, stop

    cdef int add_word(self, Word word, int64_t count, int64_t arrival) except -1 nogil
    cdef int64_t count_of(self, Word word) noexcept nogil


@cython.final
cdef class AllCounts:
    cdef readonly tuple counters
    cdef vector[void*] shards  # the counters again, for use without the GIL

    cdef int64_t count_of(self, Word word) noexcept nogil
