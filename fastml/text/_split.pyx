"""Splits UTF-8 text into blocks, at the same characters as `str.split`."""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy, memset
from libcpp.vector cimport vector

from fastml.text._blocks cimport BlockBuilder, add_word, end_sentence
from fastml.text._table cimport PADDING, load8, make_word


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


def whole_words(const uint8_t[::1] text):
    """Return the length of the longest start of `text` that ends in whitespace."""
    cdef int64_t i, size = text.shape[0]
    cdef uint8_t[3] character
    for i in range(size - 1, -1, -1):
        memset(character, 0, 3)
        memcpy(character, &text[i], min(3, size - i))
        if space_width(character):
            return i + space_width(character)
    return 0


def blocks_of_text(const uint8_t[::1] text):
    """Return `(blocks, number of line ends)`. CR and LF each end a sentence.

    Raises UnicodeError if the text is not UTF-8 or holds a NUL, without saying where.
    """
    cdef BlockBuilder block = BlockBuilder(text.shape[0])
    cdef vector[uint8_t] padded
    cdef const uint8_t* cursor
    cdef const uint8_t* start
    cdef const uint8_t* end
    cdef int64_t n_lines = 0
    cdef int width
    blocks = []
    with nogil:
        padded.resize(text.shape[0] + PADDING + 1, c" ")
        memcpy(padded.data(), &text[0], text.shape[0])
    cursor = padded.data()
    end = cursor + text.shape[0]
    while cursor < end:
        with nogil:
            while cursor < end and not block.is_full:
                width = space_width(cursor)
                if width:
                    if cursor[0] == c"\n" or cursor[0] == c"\r":
                        n_lines += cursor[0] == c"\n" or cursor[1] != c"\n"
                        end_sentence(block)
                    cursor += width
                else:
                    start, cursor = cursor, word_end(cursor)
                    add_word(block, make_word(start, cursor - start))
                    cursor += cursor[0] == c" "
        # Every byte that is not whitespace is in some word, so checking each word once is enough.
        start = block.words.text.data()
        PyUnicode_DecodeUTF8(<const char*>start, block.words.starts.back(), NULL)
        if memchr(start, 0, block.words.starts.back()):
            raise UnicodeError("the text holds a NUL")
        if block.n_tokens:
            blocks.append(block.finish())
    return blocks, n_lines
