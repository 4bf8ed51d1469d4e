"""Rewrites UTF-8 text so that splitting at whitespace gives its words, or its characters."""

from libc.stdint cimport int64_t, uint8_t, uint32_t

import functools
import unicodedata

import numpy as np


cdef extern from "Python.h":
    bint Py_UNICODE_ISALNUM(uint32_t code)
    bint Py_UNICODE_ISPRINTABLE(uint32_t code)
    uint32_t Py_UNICODE_TOLOWER(uint32_t code)

cdef enum:
    N_CODES = 0x110000
    SPACE = 0x20
    MARK = 0x1000000  # in the table: may continue a word, but not start one
    SIGMA = 0x3A3
    FINAL_SIGMA = 0x3C2


@functools.cache
def word_characters():
    """Return what each code point becomes: its lower case, itself as a MARK, or a space."""
    result = np.full(N_CODES, <int>SPACE, np.uint32)
    cdef uint32_t[::1] table = result
    cdef uint32_t code
    for code in range(<uint32_t>N_CODES):
        if Py_UNICODE_ISALNUM(code):
            table[code] = Py_UNICODE_TOLOWER(code)
        elif Py_UNICODE_ISPRINTABLE(code) and unicodedata.category(chr(code))[0] == "M":
            table[code] = code | MARK
    for code in b"_\r\n\0":
        table[code] = code
    for code in 0x200C, 0x200D:  # the joiners, which Persian and Indic words hold
        table[code] = code | MARK
    return result


cdef inline int decode(const uint8_t* text, int64_t left, uint32_t* code) noexcept nogil:
    """Read a character of two to four bytes. Return their number, or 0 if they are not UTF-8."""
    cdef int width = 2 + (text[0] >= 0xE0) + (text[0] >= 0xF0), i
    if not 0xC2 <= text[0] <= 0xF4 or width > left:
        return 0
    code[0] = text[0] & (0x7F >> width)
    for i in range(1, width):
        if text[i] >> 6 != 2:
            return 0
        code[0] = code[0] << 6 | (text[i] & 0x3F)
    if width != width_of(code[0]) or 0xD800 <= code[0] < 0xE000 or code[0] >= N_CODES:
        return 0
    return width


cdef inline int width_of(uint32_t code) noexcept nogil:
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)


cdef inline int encode(uint32_t code, uint8_t* out) noexcept nogil:
    cdef int width = width_of(code), i
    for i in range(width - 1, 0, -1):
        out[i] = 0x80 | (code & 0x3F)
        code >>= 6
    out[0] = code | (0xF00 >> width if width > 1 else 0)
    return width


cdef inline bint starts_word(const uint8_t* text, int64_t left,
                             const uint32_t* table) noexcept nogil:
    cdef uint32_t code = text[0] if left else 0
    return (code < 0x80 or decode(text, left, &code)) and table[code] > SPACE


def lower_words(const uint8_t[::1] text, const uint32_t[::1] table):
    """Apply `word_characters`. Raises UnicodeError if the text is not UTF-8."""
    result = np.empty(2 * text.shape[0], np.uint8)  # a lower case can take one byte more
    cdef uint8_t[::1] buffer = result
    cdef uint8_t* out = &buffer[0]
    cdef const uint8_t* cursor = &text[0]
    cdef const uint8_t* end = cursor + text.shape[0]
    cdef const uint32_t* becomes = &table[0]
    cdef uint32_t code = 0, lower = SPACE
    cdef bint in_word
    cdef int width
    with nogil:
        while cursor < end:
            if cursor[0] < 0x80:
                lower = becomes[cursor[0]]
                out[0] = lower
                cursor += 1
                out += 1
                continue
            width = decode(cursor, end - cursor, &code)
            if not width:
                raise UnicodeError("the text is not UTF-8")
            cursor += width
            in_word, lower = lower > SPACE, becomes[code]
            if lower & MARK:
                lower = code if in_word else <uint32_t>SPACE
            elif code == SIGMA and in_word and not starts_word(cursor, end - cursor, becomes):
                lower = FINAL_SIGMA
            out += encode(lower, out)
    return result[:out - &buffer[0]]


def space_characters(const uint8_t[::1] text):
    """Put a space before each character but a line feed, and one at the end."""
    result = np.empty(2 * text.shape[0] + 1, np.uint8)
    cdef uint8_t[::1] buffer = result
    cdef uint8_t* out = &buffer[0]
    cdef const uint8_t* source = &text[0]
    cdef int64_t i
    with nogil:
        for i in range(text.shape[0]):
            out[0] = SPACE
            out += (source[i] >> 6 != 2) & (source[i] != c"\n")
            out[0] = source[i]
            out += 1
        out[0] = SPACE
    return result[:out + 1 - &buffer[0]]
