"""Builds blocks, and turns their tokens into a vocabulary's rows. The format is in the .pxd."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t

from fastml.text._table cimport PADDING, decode_key, encode_key, hash_of, word_at

import numpy as np


@cython.final
cdef class BlockBuilder:
    def __cinit__(self, int64_t max_tokens=MAX_BLOCK_TOKENS):
        self.words = WordTable()
        self.tokens.resize(min(max_tokens, MAX_BLOCK_TOKENS) + 2)

    cdef tuple finish(self):
        """Return `(tokens, dictionary, number of words)`, and start the next block."""
        cdef uint32_t[N_SHARDS + 1] offsets
        cdef vector[uint8_t] shards
        cdef int64_t n_words = 0
        cdef int i, shard
        cdef Entry entry
        cdef Word word
        cdef uint8_t* place
        size = sizeof(offsets) + self.words.size * (sizeof(Entry) - 1) + self.words.starts.back()
        dictionary = np.zeros(size + PADDING, np.uint8)
        tokens = np.empty(self.n_tokens, np.uint16)
        cdef uint8_t[::1] out = dictionary
        cdef uint16_t[::1] out_tokens = tokens
        with nogil:
            memcpy(&out_tokens[0], self.tokens.data(), self.n_tokens * sizeof(uint16_t))
            shards.resize(self.words.size)
            for shard in range(N_SHARDS + 1):
                offsets[shard] = 0 if shard else sizeof(offsets)
            for i in range(self.words.size):
                word = word_at(self.words, i)
                shards[i] = hash_of(word.key, word.length) >> (64 - SHARD_BITS)
                offsets[shards[i] + 1] += sizeof(Entry) + word.length
            for shard in range(N_SHARDS):
                offsets[shard + 1] += offsets[shard]
            memcpy(&out[0], offsets, sizeof(offsets))
            for i in range(self.words.size):
                word = word_at(self.words, i)
                entry.count, entry.length, entry.token = self.counts[i], word.length, i + 1
                place = &out[offsets[shards[i]]]
                memcpy(place, &entry, sizeof(Entry))
                memcpy(place + sizeof(Entry), word.text, word.length)
                offsets[shards[i]] += sizeof(Entry) + word.length
                n_words += entry.count
            self.words.clear()
            self.counts.clear()
            self.n_tokens, self.is_full = 0, False
        return tokens, dictionary, n_words


def blocks_of_sentences(sentences):
    """Yield the blocks of an iterable of token sequences, reading it once."""
    cdef BlockBuilder block = BlockBuilder()
    cdef vector[uint8_t] buffer
    cdef Word word
    cdef int64_t number = -1
    for sentence in sentences:
        number += 1
        if type(sentence) is not list:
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


cdef object as_tokens(object sentence, int64_t number):
    if isinstance(sentence, (str, bytes, bytearray)):
        raise TypeError(
            f"sentence {number} is a plain string, {sentence[:40]!r}, not a list of words. Split "
            "each one first, as in [line.split() for line in lines], or pass corpus_file=path"
        )
    if isinstance(sentence, np.ndarray) and sentence.ndim:
        return sentence.tolist()
    try:
        return iter(sentence)
    except TypeError:
        raise TypeError(f"sentence {number} is {sentence!r:.60}, not a list of words") from None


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
