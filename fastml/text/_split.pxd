# Finds whitespace in UTF-8, as `str.split` does.

from libc.stdint cimport uint8_t, uint64_t

from fastml.text._table cimport load8


cdef extern from *:
    int lowest_bit "__builtin_ctzll"(uint64_t) noexcept nogil


cdef inline int space_width(const uint8_t* text) noexcept nogil:
    """Return the bytes of the whitespace character here, or 0. Reads up to three bytes."""
    cdef int lead = text[0], code
    if lead <= 0x20:
        return lead >= 0x1C or 0x09 <= lead <= 0x0D
    if lead == 0xC2:
        return 2 * (text[1] == 0x85 or text[1] == 0xA0)
    if not (0xE1 <= lead <= 0xE3 and text[1] >> 6 == 2 and text[2] >> 6 == 2):
        return 0
    code = (lead & 0x0F) << 12 | (text[1] & 0x3F) << 6 | (text[2] & 0x3F)
    return 3 * (
        0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)
    )


cdef inline uint64_t bytes_below(uint64_t bytes_, uint64_t bound) noexcept nogil:
    """Flag the bytes under `bound`. Only the lowest flag is exact."""
    return (bytes_ - bound * 0x0101010101010101ULL) & ~bytes_ & 0x8080808080808080ULL


cdef inline const uint8_t* word_end(const uint8_t* text) noexcept nogil:
    """Find the next whitespace, passing over eight bytes at a time that cannot start one."""
    cdef uint64_t eight, candidates
    while True:
        eight = load8(text)
        candidates = (
            bytes_below(eight, 0x21)
            | bytes_below(eight ^ 0xC2C2C2C2C2C2C2C2ULL, 1)
            | bytes_below(eight ^ 0xE0E0E0E0E0E0E0E0ULL, 4)
        )
        if not candidates:
            text += 8
            continue
        text += lowest_bit(candidates) >> 3
        if text[0] == c" " or space_width(text):
            return text
        text += 1
