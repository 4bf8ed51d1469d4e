"""Numbers the distinct ids of a column, and reads lists of plain ids and numbers."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

from fastml._runtime._random cimport scramble

import numpy as np

ctypedef fused Whole:
    int32_t
    int64_t


def mark_present(const Whole[::1] ids, int64_t low, int32_t[::1] table):
    """Set `table[id - low]` to 1 for each id."""
    cdef int64_t i
    with nogil:
        for i in range(ids.shape[0]):
            if not table[ids[i] - low]:  # a line that is only read stays in every core's cache
                table[ids[i] - low] = 1


def look_up(const Whole[::1] ids, int64_t low, const int32_t[::1] table, int32_t[::1] codes):
    """Set each code to `table[id - low]`."""
    cdef int64_t i
    with nogil:
        for i in range(ids.shape[0]):
            codes[i] = table[ids[i] - low]


cdef inline uint64_t hash_bytes(const uint8_t* data, int64_t size) noexcept nogil:
    cdef uint64_t value = 0, word
    cdef int64_t i = 0
    while i + 8 <= size:
        memcpy(&word, data + i, 8)
        value = (value ^ (value >> 29) ^ word) * 0x9e3779b97f4a7c15ULL
        i += 8
    while i < size:
        value = (value ^ data[i]) * 0x100000001b3ULL
        i += 1
    return scramble(value)


def number_bytes(const uint8_t[:, ::1] ids, int32_t[::1] codes):
    """Number rows of bytes as they first appear, and return where each does."""
    cdef int64_t size = ids.shape[1], i, code
    cdef vector[int32_t] slots = vector[int32_t](64, -1)
    cdef vector[uint8_t] distinct
    cdef vector[int64_t] firsts
    cdef uint64_t slot, mask = 63
    with nogil:
        for i in range(ids.shape[0]):
            slot = hash_bytes(&ids[i, 0], size) & mask
            while slots[slot] >= 0 and memcmp(&distinct[slots[slot] * size], &ids[i, 0], size):
                slot = (slot + 1) & mask
            if slots[slot] < 0:
                slots[slot] = firsts.size()
                firsts.push_back(i)
                distinct.insert(distinct.end(), &ids[i, 0], &ids[i, 0] + size)
            codes[i] = slots[slot]
            if 4 * firsts.size() > mask:
                mask = 2 * mask + 1
                slots.assign(mask + 1, -1)
                for code in range(<int64_t>firsts.size()):
                    slot = hash_bytes(&distinct[code * size], size) & mask
                    while slots[slot] >= 0:
                        slot = (slot + 1) & mask
                    slots[slot] = code
    return np.array(<int64_t[:firsts.size()]>firsts.data())


def number_objects(list ids, int32_t[::1] codes):
    """As `number_bytes`, for objects that can be hashed."""
    cdef dict known = {}
    cdef list firsts = []
    cdef int64_t i
    for i in range(len(ids)):
        try:
            code = known.get(ids[i])
        except TypeError:
            raise TypeError(f"{ids[i]!r:.60} in row {i} cannot be hashed") from None
        if code is None:
            known[ids[i]] = code = len(firsts)
            firsts.append(i)
        codes[i] = code
    return np.array(firsts)


def find_plain(dict known, frozenset plain, list ids):
    """Return each id's code or -1; or None, unless all their types are `plain`."""
    codes = np.empty(len(ids), np.int32)
    cdef int32_t[::1] out = codes
    cdef int64_t i
    checked = None
    for i in range(out.shape[0]):
        key = ids[i]
        if type(key) is not checked:
            checked = type(key)
            if checked not in plain:
                return None
        out[i] = known.get(key, -1)
    return codes


def plain_values(list numbers, double limit):
    """Return floats and ints as float64; or None, unless all are such and within `limit` of 0."""
    values = np.empty(len(numbers))
    cdef double[::1] out = values
    cdef int64_t i
    for i in range(out.shape[0]):
        number = numbers[i]
        if not (isinstance(number, float) or type(number) is int):
            return None
        try:
            out[i] = number
        except OverflowError:
            return None
        if fabs(out[i]) > limit:
            return None
    return values
