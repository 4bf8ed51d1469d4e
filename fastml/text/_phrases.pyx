"""Finds and joins phrases: two words that are not connectors, and any connectors between them."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

from fastml._runtime._random cimport scramble
from fastml.text._blocks cimport (
    BlockBuilder,
    DictionaryWriter,
    add_again,
    add_word,
    end_sentence,
    list_words,
)
from fastml.text._counts cimport AllCounts, Counter
from fastml.text._table cimport (
    PADDING,
    Word,
    WordTable,
    copy_text,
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
    MAX_LISTED_BYTES = 0x1000000  # in one dictionary, whose offsets have 32 bits
    FILTER_BITS = 32  # for each rule: more of them let fewer pairs through, and take more cache


@cython.final
cdef class Grammar:
    """The delimiter and connectors and, once they are known, the rules. Threads share one."""

    cdef vector[uint8_t] delimiter
    cdef WordTable connectors, rules
    cdef vector[uint8_t] filter  # a bit is set for each rule's first and last words
    cdef readonly list phrases  # each rule's text

    def __cinit__(self, str delimiter, connectors, const uint8_t[::1] text=None,
                  const int64_t[::1] ends=None):
        cdef vector[uint8_t] buffer
        cdef Word rule
        cdef int64_t i, size
        cdef uint16_t[2] lengths
        cdef uint64_t bit
        self.delimiter, self.connectors = delimiter.encode(), WordTable(connectors)
        if text is None:
            return
        self.rules, self.phrases = WordTable(), []
        self.filter.resize(1 << (<object>(len(ends) * FILTER_BITS // 8)).bit_length())
        for i in range(ends.shape[0]):
            rule = packed_word(text, ends, i, &buffer)
            size = <int64_t>rule.length - RULE_SUFFIX
            if size >= 0:
                memcpy(lengths, rule.text + size, RULE_SUFFIX)
            if size < 0 or max(lengths[0], lengths[1]) > size:
                raise ValueError(f"phrase {i} is cut short")
            bit = self.bit_of(
                make_word(rule.text, lengths[0]).key,
                make_word(rule.text + size - lengths[1], lengths[1]).key,
            )
            self.filter[bit >> 3] |= 1 << (bit & 7)
            self.rules.append(rule)
            self.phrases.append(decode_key(rule.text, size))

    cdef inline uint64_t bit_of(self, uint64_t first_key, uint64_t last_key) noexcept nogil:
        return scramble(first_key * 0x9e3779b97f4a7c15ULL + last_key) & (8 * self.filter.size() - 1)

    cdef inline bint may_join(self, uint64_t first_key, uint64_t last_key) noexcept nogil:
        cdef uint64_t bit = self.bit_of(first_key, last_key)
        return self.filter[bit >> 3] >> (bit & 7) & 1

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


cdef class Run:
    """The words that may yet become a phrase: one that is no connector, and any that follow it."""

    cdef Grammar grammar
    cdef vector[uint8_t] text  # joined by the delimiter
    cdef vector[int64_t] ends
    # The words of the block being read, by token.
    cdef vector[Word] words
    cdef vector[uint8_t] is_connector

    def __cinit__(self, Grammar grammar):
        self.grammar = grammar

    @cython.final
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
        copy_text(text, word)
        self.ends.push_back(start + word.length)
        return 0

    cdef int open_block(self, const uint8_t[::1] dictionary) except -1 nogil:
        cdef size_t i
        list_words(dictionary, &self.words)
        self.is_connector.resize(self.words.size())
        for i in range(1, self.words.size()):
            if is_integer(self.words[i]):
                raise TypeError("phrases are made of strings, and the corpus has integers")
            self.is_connector[i] = find(self.grammar.connectors, self.words[i]) >= 0
        return 0


@cython.final
cdef class Lister(Run):
    """Lists what is to be counted: the words but the connectors, and every candidate phrase."""

    def walk_blocks(self, parts):
        """Return dictionaries, in which words repeat, for `(tokens, dictionary)` parts."""
        cdef const uint16_t[::1] tokens
        cdef const uint8_t[::1] dictionary
        cdef DictionaryWriter out = DictionaryWriter()
        cdef vector[uint32_t] counts
        cdef int64_t i
        cdef uint16_t token
        listed = []
        for tokens, dictionary in parts:
            with nogil:
                self.open_block(dictionary)
                counts.assign(self.words.size(), 0)
                for i in range(tokens.shape[0]):
                    token = tokens[i]
                    if not token:
                        self.ends.clear()
                        continue
                    if not self.ends.empty():
                        self.push(self.words[token])
                    if self.is_connector[token]:
                        continue
                    counts[token] += 1
                    if not self.ends.empty():
                        out.add(make_word(self.text.data(), self.ends.back()), 1, 0)
                        self.ends.clear()
                    self.push(self.words[token])
                    if out.n_bytes > MAX_LISTED_BYTES:
                        with gil:
                            listed.append(out.finish())
                for i in range(<int64_t>counts.size()):
                    if counts[i]:
                        out.add(self.words[i], counts[i], 0)
        return [*listed, out.finish()]


@cython.final
cdef class Walker(Run):
    """Goes through sentences, and puts them out with their phrases joined."""

    cdef vector[uint8_t] buffer
    cdef uint64_t first_key
    cdef int64_t n_joined  # the words in the latest phrase
    cdef BlockBuilder block
    cdef list blocks
    cdef vector[uint16_t] tokens  # the run's, or 0 for a word of an earlier block
    cdef vector[int32_t] indices  # each token's index in `block`, or -1

    cdef inline int put(self, const uint8_t* text, int64_t length, uint16_t token) except -1 nogil:
        cdef int index
        if self.block is None:
            return 0
        if self.block.is_full:
            self.indices.assign(self.indices.size(), -1)
            with gil:
                self.blocks.append(self.block.finish())
        if self.indices[token] >= 0:
            add_again(self.block, self.indices[token])
            return 0
        index = add_word(self.block, make_word(text, length))
        if token:
            self.indices[token] = index
        return 0

    cdef inline int put_run(self) except -1 nogil:
        """Put out the run's words one by one, and forget them."""
        cdef int64_t start = 0
        cdef size_t i
        for i in range(self.ends.size()):
            self.put(self.text.data() + start, self.ends[i] - start, self.tokens[i])
            start = self.ends[i] + self.grammar.delimiter.size()
        self.forget()
        return 0

    cdef inline void forget(self) noexcept nogil:
        self.ends.clear()
        self.tokens.clear()

    cdef inline int32_t find_rule(self, Word last) except -2 nogil:
        """Return the rule that joins the run and one more word, or -1."""
        cdef uint16_t[2] lengths
        cdef int64_t size = self.ends.back() + self.grammar.delimiter.size() + last.length
        if size > MAX_PHRASE_BYTES or not self.grammar.may_join(self.first_key, last.key):
            return -1
        self.push(last)
        self.ends.pop_back()
        lengths[0], lengths[1] = self.ends[0], last.length
        memcpy(self.text.data() + size, lengths, RULE_SUFFIX)
        return find(self.grammar.rules, make_word(self.text.data(), size + RULE_SUFFIX))

    cdef inline int32_t join(self, Word word, uint16_t token, bint is_connector) except -2 nogil:
        """Take the next word. Return the rule of the phrase that it completes, or -1."""
        cdef int32_t rule
        cdef int64_t size
        if self.ends.empty() and is_connector:
            self.put(word.text, word.length, token)
            return -1
        if not (self.ends.empty() or is_connector):
            rule = self.find_rule(word)
            if rule >= 0:
                self.n_joined = self.ends.size() + 1
                size = self.ends.back() + self.grammar.delimiter.size() + word.length
                self.put(self.text.data(), size, 0)
                self.forget()
                return rule
            self.put_run()
        if self.ends.empty():
            self.first_key = word.key
        self.push(word)
        self.tokens.push_back(token)
        return -1

    def walk_blocks(self, parts):
        """Return the blocks put out for `(tokens, dictionary)` parts that end a sentence."""
        cdef const uint16_t[::1] tokens
        cdef const uint8_t[::1] dictionary
        cdef int64_t i
        cdef uint16_t token
        self.block, self.blocks = BlockBuilder(), []
        for tokens, dictionary in parts:
            with nogil:
                self.open_block(dictionary)
                self.tokens.assign(self.ends.size(), 0)
                self.indices.assign(self.words.size(), -1)
                for i in range(tokens.shape[0]):
                    token = tokens[i]
                    if token:
                        self.join(self.words[token], token, self.is_connector[token])
                    else:
                        self.put_run()
                        end_sentence(self.block)
        if self.block.n_tokens:
            self.blocks.append(self.block.finish())
        return self.blocks

    def walk_sentence(self, sentence, list found=None):
        """Return the words with phrases joined. `found` gets `(position, rule)` for each."""
        cdef list out = []
        cdef Word word
        cdef int32_t rule
        cdef bint has_connectors = self.grammar.connectors.size > 0
        self.forget()
        for token in sentence:
            if not isinstance(token, str):
                raise TypeError(f"phrases are made of strings, not {token!r:.60}")
            encode_key(token, &self.buffer, &word)
            rule = self.join(word, 0, has_connectors and find(self.grammar.connectors, word) >= 0)
            if rule >= 0:
                del out[len(out) - self.n_joined + 1:]
                token = self.grammar.phrases[rule]
                if found is not None:
                    found.append((len(out), rule))
            out.append(token)
        return out
