# Writes and reads float32 values as decimal text. The tables are filled in the .pyx.

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef extern from "<charconv>" namespace "std" nogil:
    cdef struct to_chars_result:
        char* ptr

    to_chars_result to_chars(char* first, char* last, float value)

cdef enum:
    MAX_FLOAT_BYTES = 16  # in the shortest text that reads back as the same float32
    FLOAT_SLACK = 32  # bytes that writing a value may touch, beyond its text
    # Values from 2^-13 to 2^13 have at most four digits before the point and twelve after it.
    LOWEST_EXPONENT = 127 - 13
    N_EXPONENTS = 26
    MAX_EXPONENT = 64
    MAX_DIGITS = 19  # that fit 64 bits; later ones cannot change a float32

cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(uint64_t bits)


cdef struct Decade:
    double scale  # the power of ten that makes the gap between floats at least 1, and under 10
    double half_gap
    uint64_t to_twelve_places


cdef Decade[N_EXPONENTS] decades
cdef uint32_t[10_000] four_digits  # as bytes from 0 to 9
cdef double[2 * MAX_EXPONENT + 1] powers


cdef inline char* write_float(char* out, float value) noexcept nogil:
    """Write the fewest digits that read back as `value`, and return their end.

    Scaled by its decade, which is exact in float64, the numbers that read back as the value span
    from 1 to 10. So they hold the nearest integer, and at most one multiple of ten.
    """
    cdef uint32_t bits, digits
    memcpy(&bits, &value, 4)
    cdef uint32_t exponent = (bits >> 23 & 0xFF) - LOWEST_EXPONENT
    if exponent >= N_EXPONENTS or not bits & 0x7FFFFF:  # below a power of two the gap is narrower
        return to_chars(out, out + MAX_FLOAT_BYTES, value).ptr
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
