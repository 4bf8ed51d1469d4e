"""Sorts and sums the entries of a sparse matrix."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from fastml._runtime._dispatch cimport prefetch

import numpy as np

ctypedef fused Load:
    uint32_t
    uint64_t

cdef enum:
    AHEAD = 24  # entries between fetching a place and writing to it


def count_keys(const int32_t[::1] keys, int64_t[::1] counts):
    """Add one to each key's count."""
    cdef int64_t i
    with nogil:
        for i in range(keys.shape[0]):
            counts[keys[i]] += 1


def deal(const int32_t[::1] keys, const int32_t[::1] tags, const Load[::1] loads,
         int64_t[::1] places, int32_t[::1] dealt_tags, Load[::1] dealt_loads):
    """Copy each entry's tag and load to its key's next place."""
    cdef int64_t i, place, last = keys.shape[0] - 1
    with nogil:
        for i in range(keys.shape[0]):
            place = places[keys[min(i + AHEAD, last)]]
            prefetch(&dealt_tags[place])
            prefetch(&dealt_loads[place])
            place = places[keys[i]]
            places[keys[i]] = place + 1
            dealt_tags[place], dealt_loads[place] = tags[i], loads[i]


def fill_row_numbers(const int64_t[::1] starts, int64_t start, int64_t stop, int32_t[::1] out):
    """Write the number of its row for each entry of some rows."""
    cdef int64_t row, i
    with nogil:
        for row in range(start, stop):
            for i in range(starts[row], starts[row + 1]):
                out[i] = row


def sum_picked(const int64_t[::1] starts, const int32_t[::1] columns, const double[::1] terms,
               double[::1] out):
    """Set each row's sum of `terms[column]` over its entries."""
    cdef int64_t row, i, stop
    cdef double even, odd
    with nogil:
        for row in range(out.shape[0]):
            i, stop, even, odd = starts[row], starts[row + 1], 0, 0
            while i + 1 < stop:
                even += terms[columns[i]]
                odd += terms[columns[i + 1]]
                i += 2
            out[row] = even + odd + (terms[columns[i]] if i < stop else 0)


def sorted_row(const int32_t[::1] columns, const double[::1] values, bint adds):
    """Return entries in order of column, without -1 and NaN. Repeats add up, or the last counts."""
    cdef vector[int64_t] keys
    cdef int64_t i, key, n = 0
    keys.reserve(columns.shape[0])
    for i in range(columns.shape[0]):
        if columns[i] >= 0 and values[i] == values[i]:
            keys.push_back(<int64_t>columns[i] << 32 | i)
    sort(keys.begin(), keys.end())
    row = np.empty(keys.size(), np.int32), np.empty(keys.size())
    cdef int32_t[::1] out_columns = row[0]
    cdef double[::1] out_values = row[1]
    for key in keys:
        i = <uint32_t>key
        if n and out_columns[n - 1] == columns[i]:
            out_values[n - 1] = values[i] + out_values[n - 1] if adds else values[i]
        else:
            out_columns[n], out_values[n] = columns[i], values[i]
            n += 1
    return row if n == out_columns.shape[0] else (row[0][:n], row[1][:n])


def has_short(const int64_t[:, ::1] lists):
    """Tell whether any list ends in -1."""
    cdef int64_t row, n = lists.shape[1]
    for row in range(lists.shape[0] if n else 0):
        if lists[row, n - 1] < 0:
            return True
    return False


def fill_lists(const int32_t[::1] order, const int64_t[::1] counts, double weight,
               const int64_t[::1] seen_starts, const int32_t[::1] seen, int64_t[:, ::1] lists,
               double[:, ::1] scores):
    """Fill the -1s that end each list from `order`, without what it has or its row has seen.

    Such an item scores its count times `weight`.
    """
    cdef int64_t row, i, item, size, n = lists.shape[1]
    cdef uint32_t[::1] marks = np.zeros(counts.shape[0], np.uint32)
    with nogil:
        for row in range(lists.shape[0] if n else 0):
            if lists[row, n - 1] >= 0:
                continue
            for i in range(seen_starts[row], seen_starts[row + 1]):
                marks[seen[i]] = row + 1
            size = 0
            while lists[row, size] >= 0:
                marks[lists[row, size]] = row + 1
                size += 1
            for i in range(order.shape[0]):
                item = order[i]
                if marks[item] != row + 1:
                    lists[row, size], scores[row, size] = item, counts[item] * weight
                    size += 1
                    if size == n:
                        break
