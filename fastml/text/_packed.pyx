"""Looks keys up where they lie in a model file, so that opening one builds no dictionary."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp
from libcpp.vector cimport vector

from fastml.text._table cimport Word, decode_key, encode_key, packed_word

import numpy as np

from fastml.text._table import unpack_keys


cdef inline uint64_t stored_hash(Word word) noexcept:
    """64-bit FNV-1a, folded. Files depend on it, so it must never change."""
    cdef uint64_t value = 0xcbf29ce484222325ULL
    cdef int64_t i
    for i in range(word.length):
        value = (value ^ word.text[i]) * 0x100000001b3ULL
    return value ^ (value >> 32)


def index_keys(const uint8_t[::1] text, const int64_t[::1] ends):
    """Return a hash table of `pack_keys`'s keys: each one's number, or -1, by linear probing."""
    result = np.full(2 * ends.shape[0] + 1, -1, np.int32)
    cdef int32_t[::1] slots = result
    cdef vector[uint8_t] buffer
    cdef uint64_t size = slots.shape[0], slot
    cdef int64_t i
    for i in range(ends.shape[0]):
        slot = stored_hash(packed_word(text, ends, i, &buffer)) % size
        while slots[slot] >= 0:
            slot = (slot + 1) % size
        slots[slot] = i
    return result


@cython.final
cdef class PackedKeys:
    """The arrays of `pack_keys` and `index_keys`. Each offset is checked when it is used."""

    cdef const uint8_t[::1] text
    cdef const int64_t[::1] ends
    cdef const int32_t[::1] slots

    def __cinit__(self, text, ends, slots):
        self.text, self.ends, self.slots = text, ends, slots
        if len(slots) <= len(ends):
            raise ValueError("its index of the keys is too small")

    def __len__(self):
        return self.ends.shape[0]

    def __getitem__(self, int64_t index):
        cdef vector[uint8_t] buffer
        if not 0 <= index < self.ends.shape[0]:
            raise IndexError(index)
        cdef Word word = packed_word(self.text, self.ends, index, &buffer)
        return decode_key(word.text, word.length)

    def get(self, key):
        """Return a key's number, or None."""
        cdef vector[uint8_t] buffer, other_buffer
        cdef Word word, other
        cdef uint64_t size = self.slots.shape[0], first, step
        cdef int32_t index
        try:
            encode_key(key, &buffer, &word)
        except (TypeError, ValueError, OverflowError):
            return None
        first = stored_hash(word) % size
        for step in range(size):
            index = self.slots[(first + step) % size]
            if not 0 <= index < self.ends.shape[0]:
                break
            other = packed_word(self.text, self.ends, index, &other_buffer)
            if other.length == word.length and memcmp(other.text, word.text, word.length) == 0:
                return index
        return None

    def unpack(self):
        """Return a list of the keys."""
        return unpack_keys(self.text, self.ends)
