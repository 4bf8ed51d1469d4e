cimport cython
from libc.stdint cimport int64_t, uint32_t
from libcpp.vector cimport vector

from fastml.lm._lexicon cimport Encoder
from fastml.lm._nodes cimport Entry


cdef struct Level:
    const uint32_t* data
    const uint32_t* index
    int64_t count, width
    uint32_t word_step


cdef inline const Entry* entry_at(Level level, int64_t number) noexcept nogil:
    return <const Entry*>(level.data + number * level.width)


@cython.final
cdef class Trie:
    cdef vector[Level] levels
    cdef object arrays
    cdef int form
    cdef double base
    cdef Encoder encoder
