"""Formats the rows of word2vec's text and binary vector files."""

from libc.math cimport fabs, ldexp
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np


cdef extern from "<charconv>" namespace "std" nogil:
    cdef struct to_chars_result:
        char* ptr

    to_chars_result to_chars(char* first, char* last, float value)

cdef enum:
    MAX_DIGITS = 16  # in the shortest text that reads back as the same float32, such as -1.2e-38
    SLACK = 32  # bytes that writing a value may touch, beyond its text
    # Values from 2^-13 to 2^13 have at most four digits before the point and twelve after it.
    LOWEST_EXPONENT = 127 - 13
    N_EXPONENTS = 26

cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(uint64_t bits)


cdef struct Decade:
    double scale  # the power of ten that makes the gap between floats at least 1, and under 10
    double half_gap
    uint64_t to_twelve_places


cdef Decade[N_EXPONENTS] decades
cdef uint32_t[10_000] four_digits  # as bytes from 0 to 9


cdef int fill_tables() except -1:
    cdef int i, places
    for i in range(N_EXPONENTS):
        gap, places = ldexp(1, LOWEST_EXPONENT + i - 127 - 23), 0
        while gap * 10.0**places < 1:
            places += 1
        decades[i] = Decade(10.0**places, gap * 10.0**places / 2, <uint64_t>(10.0**(12 - places)))
    for i in range(10_000):
        four_digits[i] = i // 1000 | i // 100 % 10 << 8 | i // 10 % 10 << 16 | i % 10 << 24
    return 0


fill_tables()


cdef inline char* write_float(char* out, float value) noexcept nogil:
    """Write the fewest digits that read back as `value`, and return their end.

    Scaled by its decade, which is exact in float64, the numbers that read back as the value span
    from 1 to 10. So they hold the nearest integer, and at most one multiple of ten.
    """
    cdef uint32_t bits, digits
    memcpy(&bits, &value, 4)
    cdef uint32_t exponent = (bits >> 23 & 0xFF) - LOWEST_EXPONENT
    if exponent >= N_EXPONENTS or not bits & 0x7FFFFF:  # below a power of two the gap is narrower
        return to_chars(out, out + MAX_DIGITS, value).ptr
    cdef Decade decade = decades[exponent]
    cdef double scaled = fabs(value) * decade.scale
    cdef int64_t nearest = <int64_t>(scaled + 0.5), tens = 10 * <int64_t>(0.1 * scaled + 0.5)
    cdef uint64_t number = nearest + (tens - nearest) * (fabs(tens - scaled) < decade.half_gap)
    number *= decade.to_twelve_places
    cdef uint32_t high = number // 100_000_000ULL, low = number % 100_000_000ULL
    cdef uint32_t whole = high // 10_000
    cdef int width = 1 + (whole >= 10) + (whole >= 100) + (whole >= 1000)
    cdef uint64_t first = four_digits[high % 10_000]
    cdef uint64_t last = four_digits[low // 10_000] | <uint64_t>four_digits[low % 10_000] << 32
    out[0] = c"-"
    out += bits >> 31
    digits = four_digits[whole] >> 8 * (4 - width) | 0x30303030
    memcpy(out, &digits, 4)
    out += width
    cdef char* end = out
    if last:
        end += 13 - leading_zeros(last) // 8
    elif first:
        end += 9 - leading_zeros(first) // 8
    first, last = first | 0x30303030, last | 0x3030303030303030ULL
    out[0] = c"."
    memcpy(out + 1, &first, 4)
    memcpy(out + 5, &last, 8)
    return end


def format_rows(const uint8_t[::1] text, const int64_t[::1] ends, const float[:, ::1] rows,
                bint binary):
    """Return a line for each row: its packed key, a space, its values and a line feed."""
    cdef int64_t dim = rows.shape[1], start = 0, i, j
    size = text.shape[0] + rows.shape[0] * (2 + dim * (MAX_DIGITS + 1))
    result = np.empty(size + SLACK, np.uint8)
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
