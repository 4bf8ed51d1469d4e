"""A hash table that numbers words in order of arrival, and the bytes that stand for a word."""

cimport cython
from cpython.number cimport PyIndex_Check
from cpython.unicode cimport PyUnicode_AsUTF8String, PyUnicode_DecodeUTF8

import numpy as np


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    void* PyUnicode_DATA(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)

cdef enum:
    FIRST_SLOTS = 1024
    MAX_PACKED_BYTES = 0x10000000
    MAX_WORDS = 0x3FFFFFFF  # a tree step holds twice a row's number in 31 bits

MAX_WORD_BYTES = 1 << 24
cdef Py_ssize_t max_word_bytes = MAX_WORD_BYTES


@cython.final
cdef class WordTable:
    """Numbers `keys`, which must be distinct, from 0."""

    def __cinit__(self, keys=()):
        cdef vector[uint8_t] buffer
        cdef Word word
        self.mask = (<uint64_t>1 << <int>(<object>(2 * len(keys))).bit_length()) - 1
        self.clear()
        for key in keys:
            encode_key(key, &buffer, &word)
            self.append(word)

    def add_packed(self, const uint8_t[::1] text, const int64_t[::1] ends):
        """Number the keys from `pack_keys` as well."""
        cdef vector[uint8_t] buffer
        cdef int64_t i
        self.resize(max(self.mask + 1, 1 << (2 * (self.size + len(ends))).bit_length()))
        for i in range(ends.shape[0]):
            self.append(packed_word(text, ends, i, &buffer))

    def keys(self, int32_t stop=MAX_WORDS):
        """Return the keys, or the first few."""
        cdef int32_t i
        return [
            decode_key(word_at(self, i).text, word_at(self, i).length)
            for i in range(min(stop, self.size))
        ]

    cdef int clear(self) except -1 nogil:
        self.size = 0
        self.starts.assign(1, 0)
        self.slots.clear()
        return self.resize(max(<uint64_t>FIRST_SLOTS, self.mask + 1))

    cdef int resize(self, uint64_t n_slots) except -1 nogil:
        cdef vector[Slot] old
        cdef Slot slot
        slot.key, slot.length, slot.index = 0, 0, -1
        old.resize(n_slots, slot)
        old.swap(self.slots)
        self.mask = n_slots - 1
        for slot in old:
            if slot.index >= 0:
                place(self, slot)
        return 0

    cdef int32_t append(self, Word word) except -1 nogil:
        """Add a word that is not in the table, and return its index."""
        cdef int64_t start = self.starts.back()
        cdef Slot slot
        if self.size == MAX_WORDS:
            raise ValueError(f"a vocabulary holds at most {<int>MAX_WORDS:,} words")
        if 2 * <uint64_t>self.size > self.mask:
            self.resize(2 * (self.mask + 1))
        if <int64_t>self.text.size() <= start + word.length + PADDING:
            self.text.resize(start + start // 8 + word.length + 1 + PADDING)
        copy_text(&self.text[start], word)
        self.text[start + word.length] = c" "
        self.starts.push_back(start + word.length + 1)
        slot.key, slot.length, slot.index = word.key, word.length, self.size
        place(self, slot)
        self.size += 1
        return slot.index


cdef inline void place(WordTable table, Slot slot) noexcept nogil:
    cdef uint64_t position = hash_of(slot.key, slot.length)
    while table.slots[position & table.mask].index >= 0:
        position += 1
    table.slots[position & table.mask] = slot


cdef inline uint64_t load_short(const uint8_t* text, int64_t length) noexcept:
    """Read 1 to 8 bytes, and none after them."""
    cdef uint32_t low, high
    if length < 4:
        low = text[length // 2] << 8 * (length // 2)
        return text[0] | low | text[length - 1] << 8 * (length - 1)
    memcpy(&low, text, 4)
    memcpy(&high, text + length - 4, 4)
    return low | <uint64_t>high << 8 * (length - 4)


cdef int encode_key(object key, vector[uint8_t]* buffer, Word* word) except -1:
    """Fill `word` from a string or an integer. Its text lives in `buffer`."""
    cdef uint8_t[INTEGER_LENGTH + PADDING] integer
    cdef const uint8_t* text
    cdef Py_ssize_t length
    cdef uint64_t short_text
    cdef bytes utf8
    if isinstance(key, str):
        if PyUnicode_IS_ASCII(key):
            text, length = <const uint8_t*>PyUnicode_DATA(key), PyUnicode_GET_LENGTH(key)
        else:
            utf8 = PyUnicode_AsUTF8String(key)
            text, length = utf8, len(utf8)
        if length > max_word_bytes:
            raise ValueError(f"a word is longer than {MAX_WORD_BYTES:,} bytes")
    elif PyIndex_Check(key):
        text, length = integer_word(key.__index__(), integer).text, INTEGER_LENGTH
    else:
        raise TypeError(f"a word must be a str or an int, not {type(key).__name__} {key!r:.60}")
    if buffer.size() < <size_t>length + PADDING:
        buffer.resize(2 * length + PADDING)
    if 0 < length <= 8:  # one store, or make_word's load would wait for several
        short_text = load_short(text, length)
        memcpy(buffer.data(), &short_text, 8)
    else:
        memcpy(buffer.data(), text, length)
    word[0] = make_word(buffer.data(), length)
    return 0


cdef object decode_key(const uint8_t* text, int64_t length):
    if length == INTEGER_LENGTH and text[0] == INTEGER_MARK:
        return <int64_t>load8(text + 1)
    return PyUnicode_DecodeUTF8(<const char*>text, length, NULL)


def pack_keys(keys):
    """Return `(text, ends)`: the keys' bytes one after another, and where each key ends."""
    cdef vector[uint8_t] buffer
    cdef Word word
    cdef bytearray text = bytearray()
    cdef int64_t i
    cdef list listed = list(keys)
    result = np.empty(len(listed), np.int64)
    cdef int64_t[::1] ends = result
    for i in range(ends.shape[0]):
        encode_key(listed[i], &buffer, &word)
        text += word.text[:word.length]
        ends[i] = len(text)
    return np.frombuffer(text, np.uint8), result


cdef Word packed_word(const uint8_t[::1] text, const int64_t[::1] ends, int64_t index,
                      vector[uint8_t]* buffer) except *:
    """Return one of `pack_keys`'s keys, checking its offsets. Its text lives in `buffer`."""
    cdef int64_t start = ends[index - 1] if index else 0, end = ends[index]
    if not 0 <= start <= end <= text.shape[0] or end - start > MAX_PACKED_BYTES:
        raise ValueError(f"word {index} lies outside the stored text")
    if buffer.size() < <size_t>(end - start + PADDING):
        buffer.resize(2 * (end - start) + PADDING)
    if end > start:
        memcpy(buffer.data(), &text[start], end - start)
    return make_word(buffer.data(), end - start)


def unpack_keys(const uint8_t[::1] text, const int64_t[::1] ends):
    """Undo `pack_keys`."""
    cdef vector[uint8_t] buffer
    cdef Word word
    cdef int64_t i
    keys = []
    for i in range(ends.shape[0]):
        word = packed_word(text, ends, i, &buffer)
        keys.append(decode_key(word.text, word.length))
    return keys
