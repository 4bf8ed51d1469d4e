"""Finds and joins phrases: two words that are not connectors, and any connectors between them."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

from fastml.text._blocks cimport BlockBuilder, add_word, end_sentence, list_words
from fastml.text._counts cimport AllCounts, Counter
from fastml.text._table cimport (
    PADDING,
    Word,
    WordTable,
    decode_key,
    encode_key,
    find,
    is_integer,
    make_word,
    packed_word,
    word_at,
)

import numpy as np

cdef enum:
    # A rule is a phrase's text, then the lengths of its first and last words as two uint16.
    RULE_SUFFIX = 4
    MAX_PHRASE_BYTES = 1000
    MAX_RUN_BYTES = 0x4000000


@cython.final
cdef class Grammar:
    """The delimiter and connectors and, once they are known, the rules. Threads share one."""

    cdef vector[uint8_t] delimiter
    cdef WordTable connectors, rules
    cdef readonly list phrases  # each rule's text

    def __cinit__(self, str delimiter, connectors, const uint8_t[::1] text=None,
                  const int64_t[::1] ends=None):
        cdef vector[uint8_t] buffer
        cdef Word rule
        cdef int64_t i
        self.delimiter, self.connectors = delimiter.encode(), WordTable(connectors)
        if text is None:
            return
        self.rules, self.phrases = WordTable(), []
        for i in range(ends.shape[0]):
            rule = packed_word(text, ends, i, &buffer)
            if rule.length < RULE_SUFFIX:
                raise ValueError(f"phrase {i} is cut short")
            self.rules.append(rule)
            self.phrases.append(decode_key(rule.text, rule.length - RULE_SUFFIX))

    cdef inline bint has_delimiter_at(self, Word word, int64_t place) noexcept nogil:
        cdef int64_t width = self.delimiter.size()
        return place + width < word.length and (
            width == 0 or memcmp(word.text + place, self.delimiter.data(), width) == 0
        )

    cdef void find_last_words(self, Word word, int64_t start,
                              vector[int64_t]* starts) noexcept nogil:
        """List where a last word can begin, if only connectors lie between `start` and there."""
        cdef int64_t width = self.delimiter.size(), end
        cdef size_t i = 0, j
        cdef bint is_new
        starts.clear()
        starts.push_back(start)
        while self.connectors.size and i < starts.size():
            start = starts[0][i]
            for end in range(start + 1, word.length):
                if self.has_delimiter_at(word, end) and find(
                    self.connectors, make_word(word.text + start, end - start)
                ) >= 0:
                    is_new = True
                    for j in range(starts.size()):
                        is_new &= starts[0][j] != end + width
                    if is_new:
                        starts.push_back(end + width)
            i += 1

    def candidates(self, AllCounts counts, Counter shard, int64_t min_count):
        """Return each way to read one of a shard's entries as a phrase.

        The result is the rules' text, and a row for each: the length of its text, and the counts
        of its first word, its last word and the whole.
        """
        cdef vector[uint8_t] text
        cdef vector[int64_t] rows, starts
        cdef int64_t first_end, start, first_count, last_count, size
        cdef uint16_t[2] lengths
        cdef int32_t i
        cdef Word word
        with nogil:
            for i in range(shard.words.size):
                if shard.counts[i] < min_count:
                    continue
                word = word_at(shard.words, i)
                for first_end in range(1, word.length if word.length <= MAX_PHRASE_BYTES else 0):
                    if not self.has_delimiter_at(word, first_end):
                        continue
                    first_count = counts.count_of(make_word(word.text, first_end))
                    if not first_count:
                        continue
                    self.find_last_words(word, first_end + self.delimiter.size(), &starts)
                    for start in starts:
                        lengths[0], lengths[1] = first_end, word.length - start
                        last_count = counts.count_of(make_word(word.text + start, lengths[1]))
                        if not last_count:
                            continue
                        size = text.size()
                        text.resize(size + word.length + RULE_SUFFIX)
                        memcpy(&text[size], word.text, word.length)
                        memcpy(&text[size + word.length], lengths, RULE_SUFFIX)
                        rows.push_back(word.length + RULE_SUFFIX)
                        rows.push_back(first_count)
                        rows.push_back(last_count)
                        rows.push_back(shard.counts[i])
        if rows.empty():
            return np.empty(0, np.uint8), np.empty((0, 4), np.int64)
        return (
            np.array(<uint8_t[:text.size()]>text.data()),
            np.array(<int64_t[:rows.size()]>rows.data()).reshape(-1, 4),
        )


@cython.final
cdef class Walker:
    """Goes through sentences, holding the run of words that may yet become a phrase.

    Without rules it puts out every word and candidate, to be counted. With them it puts out the
    text with its phrases joined.
    """

    cdef Grammar grammar
    cdef vector[uint8_t] text  # the run's words, joined by the delimiter
    cdef vector[int64_t] ends
    cdef int64_t n_joined  # the words in the latest phrase
    cdef BlockBuilder block
    cdef list blocks

    def __cinit__(self, Grammar grammar):
        self.grammar = grammar

    cdef inline int push(self, Word word) except -1 nogil:
        cdef int64_t start = 0, width = self.grammar.delimiter.size(), i
        cdef uint8_t* text
        if not self.ends.empty():
            start = self.ends.back() + width
        if <int64_t>self.text.size() < start + word.length + RULE_SUFFIX + PADDING:
            if start > MAX_RUN_BYTES:
                raise ValueError("a sentence has millions of connector words in a row")
            self.text.resize(2 * (start + word.length + RULE_SUFFIX + PADDING))
        text = self.text.data() + start
        for i in range(0 if self.ends.empty() else width):
            text[i - width] = self.grammar.delimiter[i]
        if word.length <= PADDING:
            memcpy(text, word.text, PADDING)
        else:
            memcpy(text, word.text, word.length)
        self.ends.push_back(start + word.length)
        return 0

    cdef inline int put(self, Word word) except -1 nogil:
        if self.block is None:
            return 0
        if self.block.is_full:
            with gil:
                self.blocks.append(self.block.finish())
        return add_word(self.block, word)

    cdef inline int put_run(self) except -1 nogil:
        """Put out the run's words one by one, and forget them."""
        cdef int64_t start = 0, end
        if self.block is not None:
            for end in self.ends:
                self.put(make_word(self.text.data() + start, end - start))
                start = end + self.grammar.delimiter.size()
        self.ends.clear()
        return 0

    cdef inline int learn(self, Word word, bint is_connector) except -1 nogil:
        if not self.ends.empty():
            self.push(word)
        if is_connector:
            return 0
        self.put(word)
        if not self.ends.empty():
            self.put(make_word(self.text.data(), self.ends.back()))
        self.ends.clear()
        return self.push(word)

    cdef inline int32_t join(self, Word word, bint is_connector) except -2 nogil:
        """Take the next word. Return the rule of the phrase that it completes, or -1."""
        cdef uint16_t[2] lengths
        cdef int32_t rule = -1
        cdef int64_t size
        if self.ends.empty() and is_connector:
            self.put(word)
            return -1
        self.push(word)
        if is_connector or self.ends.size() == 1:
            return -1
        size, lengths[0], lengths[1] = self.ends.back(), self.ends[0], word.length
        if size <= MAX_PHRASE_BYTES:
            memcpy(self.text.data() + size, lengths, RULE_SUFFIX)
            rule = find(self.grammar.rules, make_word(self.text.data(), size + RULE_SUFFIX))
        if rule >= 0:
            self.n_joined = self.ends.size()
            self.put(make_word(self.text.data(), size))
            self.ends.clear()
        else:
            self.ends.pop_back()
            self.put_run()
            self.push(word)
        return rule

    def walk_blocks(self, parts):
        """Return the blocks put out for `(tokens, dictionary)` parts that end a sentence."""
        cdef const uint16_t[::1] tokens
        cdef const uint8_t[::1] dictionary
        cdef vector[Word] words
        cdef vector[uint8_t] is_connector
        cdef bint has_rules = self.grammar.rules is not None
        cdef int64_t i
        cdef uint16_t token
        self.block, self.blocks = BlockBuilder(), []
        for tokens, dictionary in parts:
            with nogil:
                list_words(dictionary, &words)
                is_connector.resize(words.size())
                for i in range(1, <int64_t>words.size()):
                    if is_integer(words[i]):
                        raise TypeError("phrases are made of strings, and the corpus has integers")
                    is_connector[i] = find(self.grammar.connectors, words[i]) >= 0
                for i in range(tokens.shape[0]):
                    token = tokens[i]
                    if token and has_rules:
                        self.join(words[token], is_connector[token])
                    elif token:
                        self.learn(words[token], is_connector[token])
                    elif has_rules:
                        self.put_run()
                        end_sentence(self.block)
                    else:
                        self.ends.clear()
        if self.block.n_tokens:
            self.blocks.append(self.block.finish())
        return self.blocks

    def walk_sentence(self, sentence, list found=None):
        """Return the words with phrases joined. `found` gets `(position, rule)` for each."""
        cdef vector[uint8_t] buffer
        cdef list out = []
        cdef Word word
        cdef int32_t rule
        cdef bint has_connectors = self.grammar.connectors.size > 0
        self.ends.clear()
        for token in sentence:
            if not isinstance(token, str):
                raise TypeError(f"phrases are made of strings, not {token!r:.60}")
            encode_key(token, &buffer, &word)
            rule = self.join(word, has_connectors and find(self.grammar.connectors, word) >= 0)
            if rule >= 0:
                del out[len(out) - self.n_joined + 1:]
                token = self.grammar.phrases[rule]
                if found is not None:
                    found.append((len(out), rule))
            out.append(token)
        return out
