"""Splits UTF-8 text into blocks, at the same characters as `str.split`."""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcpy, memset
from libcpp.vector cimport vector

from fastml.text._blocks cimport BlockBuilder, add_word, end_sentence
from fastml.text._table cimport PADDING, make_word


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
        if start != NULL and memchr(start, 0, block.words.starts.back()):
            raise UnicodeError("the text holds a NUL")
        if block.n_tokens:
            blocks.append(block.finish())
    return blocks, n_lines
