# A stream is sentences one after another, as int32. Each begins with a head, which is not scored.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from fastml.text._table cimport Word, WordTable


cdef enum:
    UNK = 0
    BOS = 1
    EOS = 2
    HEAD = -1  # the sentence has <s> as its first context
    BARE_HEAD = -2  # it has none
    WAITING = 32


@cython.final
cdef class Encoder:
    cdef WordTable table
    cdef bint bos, eos
    cdef vector[int32_t] cells
    cdef vector[uint8_t] text
    cdef Word waiting[WAITING]
    cdef int64_t head
    cdef int64_t n_odd_bytes
    cdef readonly bint may_be_unsegmented  # of the last text: it is nearly all long, unknown words

    cdef void start(self, bint bos, bint eos) noexcept
    cdef int begin(self) except -1 nogil
    cdef int end(self) except -1 nogil
    cdef int look_up(self, int count) except -1 nogil
    cdef int add_text(self, const uint8_t* text, int64_t size, bint has_lines) except -1 nogil
    cdef int add_sentence(self, object sentence) except -1
    cdef bint take_only(self, object sentence, bint bos, bint eos) except -1
