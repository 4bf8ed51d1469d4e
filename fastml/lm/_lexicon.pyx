"""Turns text into streams of word ids. The format is in the .pxd."""

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.string cimport memcpy, memset

from fastml._runtime._dispatch cimport prefetch
from fastml.text._blocks cimport SENTENCE_END, UNKNOWN
from fastml.text._split cimport space_width, word_end
from fastml.text._table cimport PADDING, encode_key, find, hash_of, make_word

import numpy as np

cdef enum:
    LONG_WORD = 18  # bytes of an unknown word that may be an unsegmented clause


@cython.final
cdef class Encoder:
    """Gathers one stream. A sentence's own <s> is its head, and its own </s> is not repeated."""

    def __cinit__(self, WordTable table, bint bos=True, bint eos=True):
        self.table = table
        self.start(bos, eos)

    cdef void start(self, bint bos, bint eos) noexcept:
        self.bos, self.eos, self.may_be_unsegmented = bos, eos, False
        self.cells.clear()

    cdef int begin(self) except -1 nogil:
        self.head = self.cells.size()
        self.cells.push_back(HEAD if self.bos else BARE_HEAD)
        return 0

    cdef int end(self) except -1 nogil:
        if <int64_t>self.cells.size() > self.head + 1 and self.cells[self.head + 1] == BOS:
            self.cells.erase(self.cells.begin() + self.head)
            self.cells[self.head] = HEAD
        if self.eos and self.cells.back() != EOS:
            self.cells.push_back(EOS)
        return 0

    cdef int look_up(self, int count) except -1 nogil:
        """Add the waiting words, whose slots have been fetched meanwhile."""
        cdef int32_t i, row
        for i in range(count):
            row = find(self.table, self.waiting[i])
            if row < 0:
                row = UNK
                if self.waiting[i].length >= LONG_WORD and self.waiting[i].text[0] > 127:
                    self.n_odd_bytes += self.waiting[i].length
            self.cells.push_back(row)
        return 0

    cdef int add_text(self, const uint8_t* text, int64_t size, bint has_lines) except -1 nogil:
        """Add one sentence, or lines of which the last is ended."""
        cdef const uint8_t* start
        cdef Word word
        cdef int width, n_waiting = 0
        if <int64_t>self.text.size() < size + PADDING + 1:
            self.text.resize(size + PADDING + 1)
        memcpy(self.text.data(), text, size)
        memset(self.text.data() + size, c" ", PADDING + 1)
        text = self.text.data()
        cdef const uint8_t* stop = text + size
        self.begin()
        while text < stop:
            width = space_width(text)
            if not width:
                start, text = text, word_end(text)
                word = self.waiting[n_waiting] = make_word(start, text - start)
                prefetch(&self.table.slots[hash_of(word.key, word.length) & self.table.mask])
                n_waiting = self.look_up(WAITING) if n_waiting + 1 == WAITING else n_waiting + 1
                text += text[0] == c" "
                continue
            if has_lines and (text[0] == c"\n" or (text[0] == c"\r" and text[1] != c"\n")):
                n_waiting = self.look_up(n_waiting)
                self.end()
                self.begin()
            text += width
        self.look_up(n_waiting)
        self.may_be_unsegmented, self.n_odd_bytes = 5 * self.n_odd_bytes > 4 * size, 0
        if has_lines:
            self.cells.resize(self.head)
        else:
            self.end()
        return 0

    cdef int add_sentence(self, object sentence) except -1:
        cdef Py_ssize_t size
        cdef const char* utf8
        cdef Word word
        if isinstance(sentence, str):
            utf8 = PyUnicode_AsUTF8AndSize(sentence, &size)
            return self.add_text(<const uint8_t*>utf8, size, False)
        if isinstance(sentence, (bytes, bytearray)):
            return self.add_sentence(sentence.decode())
        if type(sentence) is not list and not hasattr(sentence, "__iter__"):
            raise TypeError(f"a sentence is a string or a list of words, not {sentence!r:.60}")
        self.may_be_unsegmented = False
        self.begin()
        for token in sentence:
            encode_key(token, &self.text, &word)
            self.cells.push_back(max(find(self.table, word), <int32_t>UNK))
        return self.end()

    cdef bint take_only(self, object sentence, bint bos, bint eos) except -1:
        """Start again with one sentence, and tell whether it is surely segmented."""
        self.start(bos, eos)
        self.add_sentence(sentence)
        return not self.may_be_unsegmented

    def add(self, sentence):
        """Add a string or a list of words, and return the stream's length so far."""
        self.add_sentence(sentence)
        return self.cells.size()

    def add_lines(self, const uint8_t[::1] text):
        """Add each line of UTF-8 text, whose last line is ended."""
        with nogil:
            self.add_text(&text[0], text.shape[0], True)

    def add_rows(self, const int32_t[::1] rows):
        """Add whole sentences of an `EncodedCorpus`."""
        cdef int64_t i
        with nogil:
            self.cells.reserve(self.cells.size() + rows.shape[0] + rows.shape[0] // 4)
            self.begin()
            for i in range(rows.shape[0]):
                if rows[i] == SENTENCE_END:
                    self.end()
                    self.begin()
                else:
                    self.cells.push_back(<int32_t>UNK if rows[i] == UNKNOWN else rows[i])
            self.cells.resize(self.head)

    def take(self):
        """Return the stream, and start the next."""
        stream = np.empty(self.cells.size(), np.int32)
        cdef int32_t[::1] out = stream
        if self.cells.size():
            memcpy(&out[0], self.cells.data(), self.cells.size() * sizeof(int32_t))
        self.cells.clear()
        return stream
