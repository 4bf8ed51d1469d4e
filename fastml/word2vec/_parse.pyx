"""Parses the rows of word2vec's text and binary vector files."""

from cpython.unicode cimport PyUnicode_Decode
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcpy

from fastml.text._decimals cimport ends_line, is_blank, parse_float

import numpy as np


def parse_text(const uint8_t[::1] text, int64_t dim):
    """Parse lines, the last of which is ended, and skip blank ones.

    Return the rows, where each key starts and ends, and the rows that are not plain. For those the
    span is the whole line. If the lines outnumber the rows, one of the rows is too short.
    """
    cdef int64_t room = text.shape[0] // (2 * dim) + 1, n = 0, column
    result = np.empty((room, dim), np.float32), np.empty((room, 2), np.int64), np.zeros(room, bool)
    cdef float[:, ::1] rows = result[0]
    cdef int64_t[:, ::1] spans = result[1]
    cdef uint8_t[::1] is_odd = result[2].view(np.uint8)
    cdef const uint8_t* first = &text[0]
    cdef const uint8_t* end = first + text.shape[0]
    cdef const uint8_t* cursor = first
    cdef const uint8_t* after
    if not (text.shape[0] and ends_line((end - 1)[0])):
        raise ValueError("the last line is not ended")
    with nogil:
        while cursor < end and n < room:
            if is_blank(cursor[0]) or ends_line(cursor[0]):
                cursor += 1
                continue
            spans[n, 0] = cursor - first
            while not (is_blank(cursor[0]) or ends_line(cursor[0])):
                cursor += 1
            spans[n, 1], column = cursor - first, 0
            while is_blank(cursor[0]):
                cursor += 1
                if column < dim and cursor[0] > c" ":
                    after = parse_float(cursor, &rows[n, column])
                    if after == NULL:
                        break
                    cursor, column = after, column + 1
            if column < dim or not ends_line(cursor[0]):
                while not ends_line(cursor[0]):
                    cursor += 1
                spans[n, 1], is_odd[n] = cursor - first, True
            n += 1
    return result[0][:n], result[1][:n], np.flatnonzero(result[2][:n])


def parse_binary(const uint8_t[::1] data, float[:, ::1] rows):
    """Fill rows while `data` holds whole ones. Return their keys' spans, and the bytes used."""
    result = np.empty((rows.shape[0], 2), np.int64)
    cdef int64_t[:, ::1] spans = result
    cdef int64_t width = rows.shape[1] * sizeof(float), size = data.shape[0], used = 0, n = 0, end
    cdef const uint8_t* space
    with nogil:
        while n < rows.shape[0]:
            while used < size and ends_line(data[used]):
                used += 1
            space = <const uint8_t*>memchr(&data[used], c" ", size - used) if used < size else NULL
            if space == NULL:
                break
            end = space - &data[0]
            if end + 1 + width > size:
                break
            memcpy(&rows[n, 0], space + 1, width)
            spans[n, 0], spans[n, 1] = used, end
            used, n = end + 1 + width, n + 1
    return result[:n], used


def decode_keys(const uint8_t[::1] data, const int64_t[:, ::1] spans, bytes encoding, bytes errors,
                list keys):
    """Append each span's text to `keys`, so that after an error their length tells the row."""
    cdef int64_t i
    for i in range(spans.shape[0]):
        keys.append(PyUnicode_Decode(
            <const char*>&data[spans[i, 0]], spans[i, 1] - spans[i, 0], encoding, errors
        ))
