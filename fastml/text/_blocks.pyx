"""Builds blocks, and turns their tokens into a vocabulary's rows. The format is in the .pxd."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastml.text._table cimport (
    INTEGER_LENGTH,
    PADDING,
    copy_text,
    decode_key,
    encode_key,
    integer_word,
    word_at,
)

import numpy as np


@cython.final
cdef class DictionaryWriter:
    def __cinit__(self):
        self.shards.resize(N_SHARDS)

    cdef int add(self, Word word, uint32_t count, uint16_t token) except -1 nogil:
        cdef int shard = shard_of(word)
        cdef int64_t size = sizeof(Entry) + word.length
        cdef Entry entry = Entry(count, word.length, token)
        if self.sizes[shard] + size + PADDING > <int64_t>self.shards[shard].size():
            self.shards[shard].resize(2 * (self.sizes[shard] + size + PADDING))
        cdef uint8_t* place = self.shards[shard].data() + self.sizes[shard]
        memcpy(place, &entry, sizeof(Entry))
        copy_text(place + sizeof(Entry), word)
        self.sizes[shard] += size
        self.n_bytes += size
        return 0

    cdef object finish(self):
        """Return the dictionary, and start the next."""
        cdef uint32_t[N_SHARDS + 1] offsets
        cdef int shard
        dictionary = np.empty(sizeof(offsets) + self.n_bytes + PADDING, np.uint8)
        cdef uint8_t[::1] out = dictionary
        with nogil:
            offsets[0], self.n_bytes = sizeof(offsets), 0
            for shard in range(N_SHARDS):
                if self.sizes[shard]:
                    memcpy(&out[offsets[shard]], self.shards[shard].data(), self.sizes[shard])
                offsets[shard + 1], self.sizes[shard] = offsets[shard] + self.sizes[shard], 0
            memcpy(&out[0], offsets, sizeof(offsets))
            memset(&out[offsets[N_SHARDS]], 0, PADDING)
        return dictionary


@cython.final
cdef class BlockBuilder:
    def __cinit__(self, int64_t max_tokens=MAX_BLOCK_TOKENS):
        self.words, self.dictionary = WordTable(), DictionaryWriter()
        self.tokens.resize(min(max_tokens, MAX_BLOCK_TOKENS) + 2)

    cdef tuple finish(self):
        """Return `(tokens, dictionary, number of words)`, and start the next block."""
        cdef int64_t n_words = 0
        cdef int i
        tokens = np.empty(self.n_tokens, np.uint16)
        cdef uint16_t[::1] out = tokens
        with nogil:
            memcpy(&out[0], self.tokens.data(), self.n_tokens * sizeof(uint16_t))
            for i in range(self.words.size):
                self.dictionary.add(word_at(self.words, i), self.counts[i], i + 1)
                n_words += self.counts[i]
            self.words.clear()
            self.counts.clear()
            self.n_tokens, self.is_full = 0, False
        return tokens, self.dictionary.finish(), n_words


def blocks_of_sentences(sentences):
    """Yield the blocks of an iterable of token sequences, reading it once."""
    cdef BlockBuilder block = BlockBuilder()
    cdef vector[uint8_t] buffer
    cdef Word word
    cdef int64_t number = -1
    for sentence in sentences:
        number += 1
        if type(sentence) is not list:
            if is_integer_array(sentence):
                yield from add_integers(block, np.ascontiguousarray(sentence, np.int64))
                sentence = ()
            sentence = as_tokens(sentence, number)
        for token in sentence:
            if block.is_full:
                yield block.finish()
            try:
                encode_key(token, &buffer, &word)
            except TypeError as error:
                raise TypeError(f"sentence {number}: {error}") from None
            except (ValueError, OverflowError) as error:
                raise ValueError(f"sentence {number}, word {token!r:.60}: {error}") from None
            add_word(block, word)
        end_sentence(block)
        PyErr_CheckSignals()
    if block.n_tokens:
        yield block.finish()


cdef bint is_integer_array(object sentence):
    if not (type(sentence) is np.ndarray and sentence.ndim == 1):
        return False
    return sentence.dtype.kind == "i" or (sentence.dtype.kind == "u" and sentence.itemsize < 8)


cdef list add_integers(BlockBuilder block, const int64_t[::1] values):
    """Add words without making an object of each, and return the blocks that they fill."""
    cdef uint8_t[INTEGER_LENGTH + PADDING] room
    cdef int64_t i
    full = []
    for i in range(values.shape[0]):
        if block.is_full:
            full.append(block.finish())
        add_word(block, integer_word(values[i], room))
    return full


cdef object as_tokens(object sentence, int64_t number):
    if isinstance(sentence, (str, bytes, bytearray)):
        raise TypeError(
            f"sentence {number} is a plain string, {sentence[:40]!r}, not a list of words. Split "
            "each one first, as in [line.split() for line in lines], or give a file's path"
        )
    if isinstance(sentence, np.ndarray) and sentence.ndim:
        return sentence.tolist()
    try:
        return iter(sentence)
    except TypeError:
        raise TypeError(f"sentence {number} is {sentence!r:.60}, not a list of words") from None


cdef int list_words(const uint8_t[::1] dictionary, vector[Word]* words) except -1 nogil:
    """Set `words[token]` for each token of a block but 0."""
    cdef const uint8_t* cursor = shard_start(&dictionary[0], 0)
    cdef const uint8_t* end = shard_start(&dictionary[0], N_SHARDS)
    cdef Entry entry
    cdef Word word
    words.resize(1)
    while cursor < end:
        word = next_entry(&cursor, &entry)
        if entry.token >= words.size():
            words.resize(entry.token + 1)
        words[0][entry.token] = word
    return 0


def words_of_block(const uint16_t[::1] tokens, const uint8_t[::1] dictionary):
    """Return the words before, between and after the sentence ends, as lists."""
    cdef vector[Word] words
    cdef int64_t i
    list_words(dictionary, &words)
    cdef list keys = [None], sentence = [], sentences = [sentence]
    for i in range(1, <int64_t>words.size()):
        keys.append(decode_key(words[i].text, words[i].length))
    for i in range(tokens.shape[0]):
        if tokens[i]:
            sentence.append(keys[tokens[i]])
        else:
            sentence = []
            sentences.append(sentence)
    return sentences


def text_of_block(const uint16_t[::1] tokens, const uint8_t[::1] dictionary, bint ends_next):
    """Return strings as lines with spaces between them. `ends_next` says what follows the last."""
    cdef vector[Word] words
    cdef int64_t size = 0, n = tokens.shape[0], i
    cdef Word word
    with nogil:
        list_words(dictionary, &words)
        words[0].length = 0
        for i in range(n):
            size += words[tokens[i]].length + 1
    result = np.empty(size + 1, np.uint8)
    cdef uint8_t[::1] buffer = result
    cdef uint8_t* out = &buffer[0]
    with nogil:
        for i in range(n):
            if tokens[i]:
                word = words[tokens[i]]
                memcpy(out, word.text, word.length)
                out += word.length + 1
                (out - 1)[0] = c"\n" if (tokens[i + 1] == 0 if i + 1 < n else ends_next) else c" "
    return result[:out - &buffer[0]]


def some_words(const uint8_t[::1] dictionary, int limit):
    """Return `(word, count)` for the first entries, which their hashes have put in random order."""
    cdef const uint8_t* cursor = shard_start(&dictionary[0], 0)
    cdef Entry entry
    cdef Word word
    found = []
    while cursor < shard_start(&dictionary[0], N_SHARDS) and len(found) < limit:
        word = next_entry(&cursor, &entry)
        found.append((decode_key(word.text, word.length), entry.count))
    return found


def find_rows(const uint8_t[::1] dictionary, vocabulary):
    """Return each token's row in `vocabulary` (a WordTable or a mapping), or a marker."""
    cdef const uint8_t* cursor = shard_start(&dictionary[0], 0)
    cdef const uint8_t* end = shard_start(&dictionary[0], N_SHARDS)
    result = np.empty(min(MAX_BLOCK_WORDS, (end - cursor) // sizeof(Entry)) + 1, np.int32)
    cdef int32_t[::1] rows = result
    cdef int32_t row, count = 1
    cdef Entry entry
    cdef Word word
    cdef WordTable table = vocabulary if isinstance(vocabulary, WordTable) else None
    with nogil:
        rows[0] = SENTENCE_END
        while cursor < end:
            word = next_entry(&cursor, &entry)
            if table is not None:
                row = find(table, word)
            else:
                with gil:
                    row = vocabulary.get(decode_key(word.text, word.length), -1)
            rows[entry.token] = row if row >= 0 else UNKNOWN
            count += 1
    return result[:count].copy()


def translate(const uint16_t[::1] tokens, const int32_t[::1] rows, int32_t[::1] out):
    """Set `out = rows[tokens]`."""
    cdef int64_t i
    with nogil:
        for i in range(tokens.shape[0]):
            out[i] = rows[tokens[i]]
