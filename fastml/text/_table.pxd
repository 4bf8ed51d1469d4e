cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

from fastml._runtime._random cimport scramble


cdef enum:
    # Words are read eight bytes at a time, so this many readable bytes follow each one.
    PADDING = 8
    INTEGER_MARK = 0xFF
    INTEGER_LENGTH = 9


cdef struct Word:
    # A string's UTF-8, or the byte 0xFF (which UTF-8 never uses) and an integer's eight bytes.
    const uint8_t* text
    uint32_t length
    uint64_t key  # the text itself up to eight bytes, and otherwise a hash of it


cdef struct Slot:
    uint64_t key
    uint32_t length
    int32_t index  # -1 in an empty slot


@cython.final
cdef class WordTable:
    cdef vector[Slot] slots
    cdef uint64_t mask
    # Word i is text[starts[i]:starts[i + 1] - 1]; a space follows it.
    cdef vector[uint8_t] text
    cdef vector[int64_t] starts
    cdef readonly int32_t size

    cdef int32_t append(self, Word word) except -1 nogil
    cdef int resize(self, uint64_t n_slots) except -1 nogil
    cdef int clear(self) except -1 nogil


cdef inline uint64_t load8(const uint8_t* text) noexcept nogil:
    cdef uint64_t value
    memcpy(&value, text, 8)
    return value


cdef inline Word make_word(const uint8_t* text, uint32_t length) noexcept nogil:
    cdef Word word
    cdef uint32_t i = 8
    word.text, word.length, word.key = text, length, load8(text)
    if length <= 8:
        word.key &= (<uint64_t>1 << (4 * length) << (4 * length)) - 1
        return word
    while i + 8 < length:
        word.key = scramble(word.key) + load8(text + i)
        i += 8
    word.key = scramble(word.key) + load8(text + length - 8)
    return word


cdef inline void copy_text(uint8_t* to, Word word) noexcept nogil:
    """Copy a word's text, and up to PADDING bytes after it."""
    cdef uint32_t i = 0
    while i < word.length:
        memcpy(to + i, word.text + i, 8)
        i += 8


cdef inline bint is_integer(Word word) noexcept nogil:
    return word.length == INTEGER_LENGTH and word.text[0] == INTEGER_MARK


cdef inline Word integer_word(int64_t value, uint8_t* room) noexcept nogil:
    """`room` holds INTEGER_LENGTH + PADDING bytes."""
    room[0] = INTEGER_MARK
    memcpy(room + 1, &value, 8)
    return make_word(room, INTEGER_LENGTH)


cdef inline uint64_t hash_of(uint64_t key, uint32_t length) noexcept nogil:
    return scramble(key + length * 0x9e3779b97f4a7c15ULL)


cdef inline Word word_at(WordTable table, int32_t index) noexcept nogil:
    cdef int64_t start = table.starts[index]
    return make_word(table.text.data() + start, table.starts[index + 1] - 1 - start)


cdef inline int32_t find(WordTable table, Word word) noexcept nogil:
    """Return the word's index, or -1."""
    cdef uint64_t position = hash_of(word.key, word.length)
    cdef const Slot* slot
    while True:
        slot = &table.slots[position & table.mask]
        if slot.index < 0 or (
            slot.key == word.key
            and slot.length == word.length
            and (
                word.length <= 8
                or memcmp(&table.text[table.starts[slot.index]], word.text, word.length) == 0
            )
        ):
            return slot.index
        position += 1


cdef int encode_key(object key, vector[uint8_t]* buffer, Word* word) except -1
cdef object decode_key(const uint8_t* text, int64_t length)
cdef Word packed_word(const uint8_t[::1] text, const int64_t[::1] ends, int64_t index,
                      vector[uint8_t]* buffer) except *
