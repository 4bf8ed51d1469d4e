"""Finds the cells of lines, and takes columns from them.

Cell i of a piece is `text[bounds[i] + 1:bounds[i + 1]]`, counting along the rows.
"""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy, memset
from libcpp.vector cimport vector

from fastml.text._table cimport PADDING, Word, WordTable, find, load8, make_word, word_at

import numpy as np


cdef extern from * nogil:
    """
    #include <charconv>
    #include <cmath>
    static double rounded(const char* start, const char* end) {
        double value = INFINITY;
    #ifdef __cpp_lib_to_chars  // older libraries have only strtod, which heeds the locale
        if (std::from_chars(start, end, value).ec != std::errc()) return INFINITY;
    #endif
        return value;
    }
    """
    double rounded(const char* start, const char* end)
    int trailing_zeros "__builtin_ctzll"(uint64_t bits)
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t bits)

cdef enum:
    MAX_SPARSE_SLOTS = 0x20000
    MAX_DIGITS = 15  # that a float64 holds exactly
    MAX_BLANK_BYTES = 8

cdef double[MAX_DIGITS + 1] powers = [float(10**n) for n in range(MAX_DIGITS + 1)]


cdef int64_t count(const uint8_t* text, int64_t size, uint8_t byte) noexcept nogil:
    cdef int64_t total = 0, start = 0, i
    cdef uint8_t tally  # as narrow as the text, so that the loop fills whole vectors
    while start < size:
        tally = 0
        for i in range(start, min(start + 240, size)):
            tally += text[i] == byte
        total += tally
        start += 240
    return total


cdef inline bint may_be_empty(const uint8_t* text, const uint8_t* end,
                              uint8_t delimiter) noexcept nogil:
    """Tell whether a line has only delimiters, and bytes of tabs, spaces and no-break spaces."""
    while text < end and (text[0] == delimiter or text[0] in (9, 32, 0xC2, 0xA0)):
        text += 1
    return text == end


def unquote(const uint8_t[::1] piece, uint8_t delimiter, uint8_t mark, uint8_t[::1] bare):
    """Copy lines without the quotes around cells, and with `mark` between the cells.

    Return the copy's size, or 0 for a mark, a stray quote, or a cell of several lines.
    """
    cdef const uint8_t* text = &piece[0]
    cdef uint8_t* out = &bare[0]
    cdef int64_t size = piece.shape[0], n = 0, i
    cdef uint8_t byte
    cdef bint is_quote, is_bound, is_inside = False, is_bad
    cdef bint was_bound = True, was_closed = False
    with nogil:
        is_bad = memchr(text, mark, size) != NULL
        for i in range(size):  # without branches, which short cells would make unpredictable
            byte = text[i]
            is_quote = byte == c'"'
            is_bound = (not is_inside) & ((byte == delimiter) | (byte == c"\n"))
            is_bad |= is_quote & (not (is_inside | was_bound | was_closed))
            is_bad |= (was_closed & (not (is_quote | is_bound))) | (is_inside & (byte == c"\n"))
            out[n] = mark if is_bound & (byte == delimiter) else byte
            n += (not is_quote) | was_closed  # two quotes in a cell stand for one
            was_bound, was_closed = is_bound, is_quote & is_inside
            is_inside ^= is_quote
        if n < size:
            out[n] = 0  # it may hold a dropped quote, which a search of all the copies would find
    return 0 if is_bad or is_inside else n


def count_rows(const uint8_t[::1] piece, uint8_t delimiter, int64_t width):
    """Return the number of lines, or 0 for a wrong number of delimiters.

    The piece lacks its last line's end.
    """
    cdef const uint8_t* text = &piece[0]
    cdef int64_t size = piece.shape[0], n_rows
    with nogil:
        n_rows = count(text, size, c"\n") + 1
        if count(text, size, delimiter) != n_rows * (width - 1):
            n_rows = 0
    return n_rows


cdef inline uint64_t bounds_among_64(const uint8_t* text, uint8_t delimiter) noexcept nogil:
    cdef uint8_t[64] is_bound
    cdef uint64_t bits = 0
    cdef int i
    for i in range(64):
        is_bound[i] = (text[i] == delimiter) | (text[i] == c"\n")
    for i in range(8):  # the product gathers each byte's lowest bit in the top byte
        bits |= load8(&is_bound[8 * i]) * 0x0102040810204080ULL >> 56 << 8 * i
    return bits


def split(const uint8_t[::1] piece, uint8_t delimiter, int64_t width, int32_t[::1] bounds):
    """Fill the bounds of the counted rows. Tell whether each is `width` cells, and not empty."""
    cdef const uint8_t* text = &piece[0]
    cdef int64_t size = piece.shape[0], n = 1, start = 0, end, i
    cdef uint64_t bits
    cdef bint is_plain = True
    with nogil:
        while start + 64 <= size:
            bits = bounds_among_64(text + start, delimiter)
            while bits:
                bounds[n] = start + trailing_zeros(bits)
                n += 1
                bits &= bits - 1
            start += 64
        for i in range(start, size):
            bounds[n] = i
            n += text[i] == delimiter or text[i] == c"\n"
        bounds[0], bounds[n] = -1, size
        for i in range(n // width):
            start, end = bounds[i * width] + 1, bounds[(i + 1) * width]
            if end < size and text[end] != c"\n":
                is_plain = False
            if may_be_empty(text + start, text + end, delimiter):
                is_plain = False
    return is_plain


def number_cells(const uint8_t[::1] text, const int32_t[::1] bounds, int64_t width,
                 int64_t column, WordTable table, int32_t[::1] codes):
    """Give each row its cell's place in the table, which gains the new ones."""
    cdef vector[uint8_t] padded
    cdef const uint8_t* cell
    cdef int64_t row, start, end
    cdef int32_t code
    cdef Word word
    with nogil:
        for row in range(codes.shape[0]):
            start, end = bounds[row * width + column] + 1, bounds[row * width + column + 1]
            cell = &text[0] + start
            if end + PADDING > text.shape[0]:
                padded.resize(end - start + PADDING)
                cell = <const uint8_t*>memcpy(padded.data(), cell, end - start)
            word = make_word(cell, end - start)
            code = find(table, word)
            if code < 0:
                # Each further probe costs a wrong branch, so a small table is kept sparse.
                if 8 * <uint64_t>table.size > table.mask and table.mask + 1 < MAX_SPARSE_SLOTS:
                    table.resize(2 * (table.mask + 1))
                code = table.append(word)
            codes[row] = code


def sort_cells(WordTable table, int32_t[::1] codes):
    """Return a table's cells in order of their first eight bytes, and renumber the codes."""
    cdef Word word
    cdef int64_t i
    cdef uint64_t[::1] keys = np.empty(table.size, np.uint64)
    cdef int32_t[::1] ranks = np.empty(table.size, np.int32)
    with nogil:
        for i in range(table.size):
            word = word_at(table, i)
            keys[i] = swap_bytes(word.key if word.length <= 8 else load8(word.text))
    cdef const int64_t[::1] order = np.argsort(keys)
    with nogil:
        for i in range(table.size):
            ranks[order[i]] = i
        for i in range(codes.shape[0]):
            codes[i] = ranks[codes[i]]
    cells = []
    for i in range(table.size):
        word = word_at(table, order[i])
        cells.append((<const char*>word.text)[:word.length].decode("utf-8"))
    return cells


cdef inline const uint8_t* add_digits(const uint8_t* text, const uint8_t* end,
                                      uint64_t* digits) noexcept nogil:
    while text < end and <uint8_t>(text[0] - c"0") < 10:
        digits[0] = 10 * digits[0] + (text[0] - c"0")
        text += 1
    return text


cdef inline double decimal(const uint8_t* cell, const uint8_t* end) noexcept nogil:
    """Return the nearest float64 to a cell such as -1.5 or 2e-3, or infinity for any other."""
    if cell == end:
        return INFINITY
    cdef uint64_t digits = 0
    cdef bint is_negative = cell[0] == c"-"
    cdef const uint8_t* start = cell + is_negative
    cdef const uint8_t* text = add_digits(start, end, &digits)
    cdef int64_t n_whole = text - start, n_places = 0
    if not n_whole:
        return INFINITY
    if text < end and text[0] == c".":
        start = text + 1
        text = add_digits(start, end, &digits)
        n_places = text - start
    if text == end and n_whole + n_places <= MAX_DIGITS:
        return <int64_t>digits / powers[n_places] * (1 - 2 * is_negative)
    if text + 1 < end and text[0] | 0x20 == c"e":
        start = text + 1 + (text[1] == c"-" or text[1] == c"+")
        text = add_digits(start, end, &digits)
        if not 0 < text - start <= 3:
            return INFINITY
    return rounded(<const char*>cell, <const char*>end) if text == end else INFINITY


cdef bint is_among(const uint8_t* cell, int64_t length, WordTable blanks) noexcept nogil:
    cdef uint8_t[MAX_BLANK_BYTES + PADDING] lower
    memset(lower, 0, sizeof(lower))
    cdef int64_t i
    if length > MAX_BLANK_BYTES:
        return False
    for i in range(length):
        lower[i] = cell[i] | 0x20 * (c"A" <= cell[i] <= c"Z")
    return find(blanks, make_word(lower, length)) >= 0


def parse(const uint8_t[::1] text, const int32_t[::1] bounds, int64_t width,
          const int64_t[::1] columns, WordTable blanks, bint has_points, double[:, ::1] numbers):
    """Fill `numbers`, with NaN for a blank. Return the places of the columns that hold more.

    If points may stand between thousands, a number such as 1.234 counts as more.
    """
    cdef vector[uint8_t] is_odd = vector[uint8_t](columns.shape[0])
    cdef const uint8_t* cell
    cdef int64_t row, place, i, length
    cdef double value
    with nogil:
        for row in range(numbers.shape[0]):
            for place in range(columns.shape[0]):
                i = row * width + columns[place]
                cell, length = &text[0] + bounds[i] + 1, bounds[i + 1] - bounds[i] - 1
                value = decimal(cell, cell + length)
                if value == INFINITY and is_among(cell, length, blanks):
                    value = NAN
                elif value == INFINITY or (has_points and length > 3 and cell[length - 4] == c"."):
                    is_odd[place] = True
                numbers[row, place] = value
    return [place for place in range(columns.shape[0]) if is_odd[place]]


def mark_initials(const uint8_t[::1] text, const int32_t[::1] bounds, int64_t width,
                  const int64_t[::1] columns, uint8_t[::1] is_initial):
    """Mark each byte that a cell of these columns starts with."""
    cdef int64_t row, place, i
    with nogil:
        for row in range((bounds.shape[0] - 1) // width):
            for place in range(columns.shape[0]):
                i = row * width + columns[place]
                if bounds[i] + 1 < bounds[i + 1]:
                    is_initial[text[bounds[i] + 1]] = True


def paste(const uint8_t[::1] text, const int32_t[::1] bounds, int64_t width,
          const int64_t[::1] columns, uint8_t delimiter, const uint8_t[::1] tails):
    """Return each row's cells in these distinct columns, and then its line of `tails`."""
    result = np.empty(text.shape[0] + tails.shape[0] + 16, np.uint8)
    cdef uint8_t[::1] lines = result
    cdef uint8_t* out = &lines[0]
    cdef const uint8_t* tail = &tails[0]
    cdef const uint8_t* end = tail + tails.shape[0]
    cdef int64_t row, place, i, start, length
    with nogil:
        for row in range((bounds.shape[0] - 1) // width):
            for place in range(columns.shape[0]):
                i = row * width + columns[place]
                start, length = bounds[i] + 1, bounds[i + 1] - bounds[i] - 1
                if length <= 16 and start + 16 <= text.shape[0]:
                    memcpy(out, &text[0] + start, 16)
                else:
                    memcpy(out, &text[0] + start, length)
                out[length] = delimiter
                out += length + 1
            out -= 1
            while tail < end:
                out[0] = tail[0]
                out, tail = out + 1, tail + 1
                if (tail - 1)[0] == c"\n":
                    break
    return result[:out - &lines[0]]


def measure_lines(const uint8_t[::1] text, int64_t n_lines):
    """Return the size of the first lines."""
    cdef int64_t size = 0
    with nogil:
        while n_lines and size < text.shape[0]:
            n_lines -= text[size] == c"\n"
            size += 1
    return size
