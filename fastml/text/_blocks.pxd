# A block is a stretch of a corpus that stands alone: 16-bit tokens, and its own dictionary.
# Token 0 ends a sentence. The dictionary is N_SHARDS + 1 uint32 offsets, then each distinct word
# as an Entry followed by its text, grouped by shard, then PADDING bytes.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from fastml.text._table cimport Word, WordTable, find, hash_of, make_word


cdef enum:
    SHARD_BITS = 6
    N_SHARDS = 64
    MAX_BLOCK_WORDS = 65535  # distinct
    MAX_BLOCK_TOKENS = 0x80000
    MAX_BLOCK_TEXT = 0x400000  # bytes of distinct words, after which a block takes no more

cdef enum:
    # In an encoded corpus a word is its row in the vocabulary, and these stand among the words.
    SENTENCE_END = -1
    UNKNOWN = -2
    N_MARKERS = 2


cdef packed struct Entry:
    uint32_t count
    uint32_t length
    uint16_t token


@cython.final
cdef class DictionaryWriter:
    cdef vector[vector[uint8_t]] shards
    cdef int64_t sizes[N_SHARDS]
    cdef int64_t n_bytes

    cdef int add(self, Word word, uint32_t count, uint16_t token) except -1 nogil
    cdef object finish(self)


@cython.final
cdef class BlockBuilder:
    cdef DictionaryWriter dictionary
    cdef WordTable words
    cdef vector[uint32_t] counts
    cdef vector[uint16_t] tokens
    cdef int64_t n_tokens
    cdef bint is_full, at_sentence_start

    cdef tuple finish(self)


cdef inline int shard_of(Word word) noexcept nogil:
    return hash_of(word.key, word.length) >> (64 - SHARD_BITS)


cdef inline int add_word(BlockBuilder block, Word word) except -1 nogil:
    """Append a word to a block that is not full, and return its index there."""
    cdef int index = find(block.words, word)
    if index < 0:
        index = block.words.append(word)
        block.counts.push_back(0)
        block.is_full = (
            block.words.size == MAX_BLOCK_WORDS or block.words.starts.back() >= MAX_BLOCK_TEXT
        )
    add_again(block, index)
    return index


cdef inline void add_again(BlockBuilder block, int index) noexcept nogil:
    """Append a word that the block already has."""
    block.counts[index] += 1
    block.tokens[block.n_tokens] = index + 1
    block.n_tokens += 1
    block.is_full |= block.n_tokens >= MAX_BLOCK_TOKENS
    block.at_sentence_start = False


cdef inline void end_sentence(BlockBuilder block) noexcept nogil:
    """End the sentence, unless it is empty. Even a full block has room for this."""
    if not block.at_sentence_start:
        block.tokens[block.n_tokens] = 0
        block.n_tokens += 1
        block.at_sentence_start = True


cdef inline const uint8_t* shard_start(const uint8_t* dictionary, int shard) noexcept nogil:
    cdef uint32_t offset
    memcpy(&offset, dictionary + shard * sizeof(uint32_t), sizeof(uint32_t))
    return dictionary + offset


cdef inline Word next_entry(const uint8_t** cursor, Entry* entry) noexcept nogil:
    memcpy(entry, cursor[0], sizeof(Entry))
    cursor[0] += sizeof(Entry) + entry.length
    return make_word(cursor[0] - entry.length, entry.length)


cdef int list_words(const uint8_t[::1] dictionary, vector[Word]* words) except -1 nogil
