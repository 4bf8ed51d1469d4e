"""Parses the rows of word2vec's text and binary vector files."""

from cpython.unicode cimport PyUnicode_Decode
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy

import numpy as np

cdef enum:
    MAX_EXPONENT = 64
    MAX_DIGITS = 19  # that fit 64 bits; later ones cannot change a float32

cdef double[2 * MAX_EXPONENT + 1] powers
powers[:] = [float(f"1e{power}") for power in range(-MAX_EXPONENT, MAX_EXPONENT + 1)]


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - c"0") < 10


cdef inline bint is_blank(uint8_t byte) noexcept nogil:
    return byte == c" " or byte == c"\t"


cdef inline bint ends_line(uint8_t byte) noexcept nogil:
    return byte == c"\n" or byte == c"\r"


cdef inline const uint8_t* parse_float(const uint8_t* text, float* value) noexcept nogil:
    """Return the end of a plain decimal, or null if Python must read or refuse it.

    The double is a few units off in its last place, which matters only next to a tie between two
    float32 values, or outside their normal range.
    """
    cdef bint is_negative = text[0] == c"-", is_small
    cdef uint64_t digits = 0, bits
    cdef int64_t exponent = 0, written = 0, n_digits
    cdef const uint8_t* start = text + is_negative
    cdef double result
    text = start
    while is_digit(text[0]):
        digits = 10 * digits + (text[0] - c"0")
        text += 1
    n_digits = text - start
    if text[0] == c".":
        text += 1
        start = text
        while is_digit(text[0]):
            digits = 10 * digits + (text[0] - c"0")
            text += 1
        exponent = start - text
        n_digits -= exponent
        if n_digits > MAX_DIGITS and n_digits + exponent == 1 and (start - 2)[0] == c"0":
            n_digits -= 1  # leading zeros take no bits
            while n_digits > MAX_DIGITS and start[0] == c"0":
                start += 1
                n_digits -= 1
    if text[0] | 0x20 == c"e":
        is_small = text[1] == c"-"
        text += 1 + (is_small or text[1] == c"+")
        if not is_digit(text[0]):
            return NULL
        while is_digit(text[0]) and written < 1000:
            written = 10 * written + (text[0] - c"0")
            text += 1
        exponent += -written if is_small else written
    if not (0 < n_digits <= MAX_DIGITS and -MAX_EXPONENT <= exponent <= MAX_EXPONENT):
        return NULL
    result = digits * powers[exponent + MAX_EXPONENT]
    memcpy(&bits, &result, 8)
    if digits and (not 1.2e-38 < result < 3.4e38 or (bits + 8 - 0x10000000) & 0x1FFFFFFF <= 16):
        return NULL
    bits |= <uint64_t>is_negative << 63
    memcpy(&result, &bits, 8)
    value[0] = <float>result
    return text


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
