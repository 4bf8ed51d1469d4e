"""Adds up the dictionaries of blocks. Counters of different shards share nothing."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from fastml._runtime._dispatch cimport prefetch
from fastml.text._blocks cimport N_SHARDS, Entry, next_entry, shard_of, shard_start
from fastml.text._table cimport (
    Word,
    WordTable,
    decode_key,
    encode_key,
    find,
    hash_of,
    packed_word,
    word_at,
)

import numpy as np

SHARDS = N_SHARDS

cdef enum:
    AHEAD = 32  # entries whose slots are fetched together, since each is likely to miss the cache


@cython.final
cdef class Batch:
    """The dictionaries of consecutive blocks, the first of which is block `first`."""

    cdef list owners
    cdef vector[const uint8_t*] dictionaries
    cdef int64_t first

    def __cinit__(self, list dictionaries, int64_t first):
        cdef const uint8_t[::1] dictionary
        self.owners, self.first = dictionaries, first
        for dictionary in dictionaries:
            self.dictionaries.push_back(&dictionary[0])


@cython.final
cdef class Counter:
    """Counts the words whose shard is in `start..stop - 1`."""

    def __cinit__(self, int start, int stop):
        self.words, self.start, self.stop = WordTable(), start, stop

    @property
    def n_bytes(self):
        """The memory held."""
        return (
            self.words.slots.size() * sizeof(self.words.slots[0])
            + self.words.text.capacity()
            + 3 * self.counts.capacity() * sizeof(int64_t)
        )

    def add(self, Batch batch):
        """Count a batch. Batches must come in order."""
        cdef const uint8_t* cursor
        cdef const uint8_t* end
        cdef size_t i, position
        cdef int n, j
        cdef Entry[AHEAD] entries
        cdef Word[AHEAD] words
        with nogil:
            for i in range(batch.dictionaries.size()):
                cursor = shard_start(batch.dictionaries[i], self.start)
                end = shard_start(batch.dictionaries[i], self.stop)
                while cursor < end:
                    n = 0
                    while cursor < end and n < AHEAD:
                        words[n] = next_entry(&cursor, &entries[n])
                        position = hash_of(words[n].key, words[n].length)
                        prefetch(&self.words.slots[position & self.words.mask])
                        n += 1
                    for j in range(n):
                        self.add_word(
                            words[j], entries[j].count, (batch.first + i) << 16 | entries[j].token
                        )

    cdef int add_word(self, Word word, int64_t count, int64_t arrival) except -1 nogil:
        cdef int32_t index = find(self.words, word)
        if index < 0:
            index = self.words.append(word)
            self.counts.push_back(0)
            self.arrivals.push_back(arrival)
        self.counts[index] += count
        return 0

    cdef int64_t count_of(self, Word word) noexcept nogil:
        cdef int32_t index = find(self.words, word)
        return self.counts[index] if index >= 0 else 0

    def __len__(self):
        return self.words.size

    def prune(self, int64_t min_count):
        """Forget the words seen fewer than `min_count` times."""
        cdef Counter kept = Counter(self.start, self.stop)
        cdef int32_t i
        with nogil:
            for i in range(self.words.size):
                if self.counts[i] >= min_count:
                    kept.add_word(word_at(self.words, i), self.counts[i], self.arrivals[i])
        self.words = kept.words
        self.counts.swap(kept.counts)
        self.arrivals.swap(kept.arrivals)

    def result(self, int64_t min_count):
        """Return `(keys, counts, arrivals)` of the words seen at least `min_count` times.

        Arrivals rise with the place where a word first appears in the corpus.
        """
        cdef int32_t i
        cdef Word word
        if not self.words.size:
            return [], np.empty(0, np.int64), np.empty(0, np.int64)
        counts = np.asarray(<int64_t[:self.words.size]>self.counts.data())
        arrivals = np.asarray(<int64_t[:self.words.size]>self.arrivals.data())
        keys = []
        for i in range(self.words.size):
            if self.counts[i] >= min_count:
                word = word_at(self.words, i)
                keys.append(decode_key(word.text, word.length))
        frequent = counts >= min_count
        return keys, counts[frequent], arrivals[frequent]


@cython.final
cdef class AllCounts:
    """A counter for each shard, kept for looking words up."""

    def __cinit__(self):
        self.counters = tuple([Counter(shard, shard + 1) for shard in range(N_SHARDS)])
        for counter in self.counters:
            self.shards.push_back(<void*>counter)

    cdef int64_t count_of(self, Word word) noexcept nogil:
        return (<Counter>self.shards[shard_of(word)]).count_of(word)

    def get(self, key):
        """Return a word's count, or 0."""
        cdef vector[uint8_t] buffer
        cdef Word word
        encode_key(key, &buffer, &word)
        return self.count_of(word)

    def packed(self):
        """Return the words as `pack_keys` would, and their counts."""
        cdef Counter counter
        cdef int64_t n = 0, size = 0
        cdef int32_t i
        cdef Word word
        for counter in self.counters:
            n += counter.words.size
            size += counter.words.starts.back() - counter.words.size
        result = np.empty(size, np.uint8), np.empty(n, np.int64), np.empty(n, np.int64)
        cdef uint8_t[::1] text = result[0]
        cdef int64_t[::1] ends = result[1], counts = result[2]
        n = size = 0
        for counter in self.counters:
            for i in range(counter.words.size):
                word = word_at(counter.words, i)
                memcpy(&text[size], word.text, word.length)
                size += word.length
                ends[n], counts[n] = size, counter.counts[i]
                n += 1
        return result

    def add_packed(self, const uint8_t[::1] text, const int64_t[::1] ends,
                   const int64_t[::1] counts):
        """Undo `packed`. There must be a count for each word."""
        cdef vector[uint8_t] buffer
        cdef Word word
        cdef int64_t i
        for i in range(ends.shape[0]):
            word = packed_word(text, ends, i, &buffer)
            (<Counter>self.shards[shard_of(word)]).add_word(word, counts[i], 0)
