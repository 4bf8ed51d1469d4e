"""Formats the rows of word2vec's text and binary vector files."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np


cdef extern from "<charconv>" namespace "std" nogil:
    cdef struct to_chars_result:
        char* ptr

    to_chars_result to_chars(char* first, char* last, float value)

cdef enum:
    MAX_DIGITS = 16  # in the shortest text that reads back as the same float32, such as -1.2e-38


def format_rows(const uint8_t[::1] text, const int64_t[::1] ends, const float[:, ::1] rows,
                bint binary):
    """Return a line for each row: its packed key, a space, its values and a line feed."""
    cdef int64_t dim = rows.shape[1], start = 0, i, j
    result = np.empty(text.shape[0] + rows.shape[0] * (2 + dim * (MAX_DIGITS + 1)), np.uint8)
    cdef uint8_t[::1] buffer = result
    cdef char* out = <char*>&buffer[0]
    with nogil:
        for i in range(rows.shape[0]):
            memcpy(out, &text[start], ends[i] - start)
            out += ends[i] - start
            start = ends[i]
            if binary:
                out[0] = c" "
                memcpy(out + 1, &rows[i, 0], dim * sizeof(float))
                out += 1 + dim * sizeof(float)
            else:
                for j in range(dim):
                    out[0] = c" "
                    out = to_chars(out + 1, out + 1 + MAX_DIGITS, rows[i, j]).ptr
            out[0] = c"\n"
            out += 1
    return result[:out - <char*>&buffer[0]]
