"""Formats and parses the n-gram lines of an ARPA file."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

from fastml._runtime._dispatch cimport prefetch
from fastml._runtime._views cimport start_of
from fastml.text._decimals cimport (
    FLOAT_SLACK,
    MAX_FLOAT_BYTES,
    ends_line,
    is_blank,
    parse_float,
    write_float,
)
from fastml.text._table cimport PADDING, Word, WordTable, find, make_word

import numpy as np

cdef enum:
    STRIDE = 16  # bytes that a word is copied by
    AHEAD = 8  # lines


def format_lines(const uint8_t[::1] text, const int64_t[::1] starts, const uint32_t[:, ::1] words,
                 const float[::1] scores, const float[::1] backoffs):
    """Return a line for each column of `words` whose score is not NaN. A backoff of 0 is left out.

    Word i is text[starts[i]:starts[i + 1]], with a space at its end. STRIDE bytes follow the last.
    """
    cdef int64_t n = words.shape[1], order = words.shape[0], size = 0, i, j, done, length
    cdef uint32_t word
    with nogil:
        for j in range(order):
            for i in range(n):
                size += starts[words[j, i] + 1] - starts[words[j, i]]
    result = np.empty(size + n * (2 * MAX_FLOAT_BYTES + 2) + FLOAT_SLACK + STRIDE, np.uint8)
    cdef uint8_t[::1] buffer = result
    cdef char* out = <char*>&buffer[0]
    with nogil:
        for i in range(n):
            if scores[i] != scores[i]:
                continue
            out = write_float(out, scores[i]) + 1
            (out - 1)[0] = c"\t"
            for j in range(order):
                prefetch(&text[starts[words[j, min(i + AHEAD, n - 1)]]])
                word, done = words[j, i], 0
                length = starts[word + 1] - starts[word]
                while done < length:
                    memcpy(out + done, &text[starts[word] + done], STRIDE)
                    done += STRIDE
                out += length
            if backoffs[i]:
                (out - 1)[0] = c"\t"
                out = write_float(out, backoffs[i]) + 1
            (out - 1)[0] = c"\n"
    return result[:out - <char*>&buffer[0]]


class Malformed(ValueError):
    """Its arguments are the number of lines before the fault, and what is wrong."""


cdef inline const uint8_t* skip_blanks(const uint8_t* text) noexcept nogil:
    while is_blank(text[0]):
        text += 1
    return text


cdef inline const uint8_t* field_end(const uint8_t* text) noexcept nogil:
    while text[0] > c" " or not (is_blank(text[0]) or ends_line(text[0])):
        text += 1
    return text


cdef inline bint is_same(Word a, Word b) noexcept nogil:
    return a.key == b.key and a.length == b.length and (
        a.length <= 8 or memcmp(a.text, b.text, a.length) == 0
    )


cdef str shown(const uint8_t* start):
    return repr(start[:min(field_end(start) - start, 60)].decode(errors="replace"))


cdef inline const uint8_t* read_score(const uint8_t* text, float* value, int64_t line,
                                      float limit) except NULL nogil:
    """Read a log10 value of at most `limit`, and return the next field."""
    cdef const uint8_t* end = parse_float(text, value)
    if end == NULL or not (is_blank(end[0]) or ends_line(end[0])):
        end = field_end(text)
        with gil:
            try:
                value[0] = float(text[:end - text])
            except ValueError:
                raise Malformed(line, f"{shown(text)} stands where a number should") from None
    if not value[0] <= limit:
        with gil:
            raise Malformed(line, f"{shown(text)} is not the log10 of a probability")
    return skip_blanks(end)


def parse_lines(const uint8_t[::1] piece, int64_t order, WordTable table):
    """Parse lines of one order, the last of which is ended, and skip blank ones.

    Return the words' ids, the scores and backoffs, each row's number of lines before it, and the
    number of lines. Unigrams are not looked up: a list of their bytes stands for their ids.
    """
    cdef vector[uint8_t] padded
    cdef int64_t room = piece.shape[0] // (2 * order + 2) + 1, n = 0, line = 0, j
    result = np.empty((room, order), np.uint32), np.zeros((room, 2), "f"), np.empty(room, np.int32)
    cdef uint32_t[:, ::1] words = result[0]
    cdef float[:, ::1] scores = result[1]
    cdef int32_t[::1] lines = result[2]
    cdef const uint8_t* start
    cdef int32_t row
    cdef Word word
    cdef vector[Word] previous = vector[Word](order)
    cdef list unigrams = []
    padded.resize(piece.shape[0] + PADDING, c"\n")
    memcpy(padded.data(), start_of(piece), piece.shape[0])
    cdef const uint8_t* text = padded.data()
    cdef const uint8_t* stop = text + piece.shape[0]
    with nogil:
        while text < stop:
            text = skip_blanks(text)
            if not ends_line(text[0]):
                text, lines[n] = read_score(text, &scores[n, 0], line, 0), line
                for j in range(order):
                    start, text = text, field_end(text)
                    # A sorted file's lines share most of their words with the line before.
                    word = make_word(start, text - start)
                    if n and is_same(word, previous[j]):
                        row = words[n - 1, j]
                    else:
                        row, previous[j] = find(table, word) if order > 1 else 0, word
                    if start == text or row < 0 or order == 1:
                        with gil:
                            if start == text:
                                raise Malformed(line, f"it has {j} of its {order} words")
                            if row < 0:
                                raise Malformed(line, f"{shown(start)} is not among the 1-grams")
                            unigrams.append(start[:text - start])
                    words[n, j], text = row, skip_blanks(text)
                if not ends_line(text[0]):
                    text = read_score(text, &scores[n, 1], line, 1e30)
                if not ends_line(text[0]):
                    with gil:
                        raise Malformed(line, f"{shown(text)} follows the backoff")
                n += 1
            text += 1 + (text[0] == c"\r" and text[1] == c"\n")
            line += 1
    ids = unigrams if order == 1 else result[0][:n]
    return ids, result[1][:n].copy(), result[2][:n].copy(), line
