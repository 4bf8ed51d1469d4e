"""Adds up the dictionaries of blocks. Counters of different shards share nothing."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from fastml.text._blocks cimport N_SHARDS, Entry, next_entry, shard_start
from fastml.text._table cimport Word, WordTable, decode_key, find, word_at

import numpy as np

SHARDS = N_SHARDS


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

    cdef WordTable words
    cdef vector[int64_t] counts, arrivals
    cdef int start, stop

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
        cdef size_t i
        cdef int32_t index
        cdef Entry entry
        cdef Word word
        with nogil:
            for i in range(batch.dictionaries.size()):
                cursor = shard_start(batch.dictionaries[i], self.start)
                end = shard_start(batch.dictionaries[i], self.stop)
                while cursor < end:
                    word = next_entry(&cursor, &entry)
                    index = find(self.words, word)
                    if index < 0:
                        index = self.words.append(word)
                        self.counts.push_back(0)
                        self.arrivals.push_back((batch.first + i) << 16 | entry.token)
                    self.counts[index] += entry.count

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
