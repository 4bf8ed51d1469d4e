"""Formats the rows of word2vec's text and binary vector files."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from fastml.text._decimals cimport FLOAT_SLACK, MAX_FLOAT_BYTES, write_float

import numpy as np


def format_rows(const uint8_t[::1] text, const int64_t[::1] ends, const float[:, ::1] rows,
                bint binary):
    """Return a line for each row: its packed key, a space, its values and a line feed."""
    cdef int64_t dim = rows.shape[1], start = 0, i, j
    size = text.shape[0] + rows.shape[0] * (2 + dim * (MAX_FLOAT_BYTES + 1))
    result = np.empty(size + FLOAT_SLACK, np.uint8)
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
                    out = write_float(out + 1, rows[i, j])
            out[0] = c"\n"
            out += 1
    return result[:out - <char*>&buffer[0]]
