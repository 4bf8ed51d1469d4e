"""Counts n-grams a bucket at a time.

A record is the words from one place on, and then the word before. A bucket has all the records of
some bigrams, so every count above the unigrams, Kneser-Ney's too, needs no other bucket.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from fastml._runtime._dispatch cimport prefetch
from fastml._runtime._views cimport start_of
from fastml.lm._lexicon cimport BOS, EOS
from fastml.lm._nodes cimport PRUNED, Node

import numpy as np

cdef enum:
    FEW = 20  # are sorted by insertion
    MAX_PILES = 2048  # in one round of sorting


def deal_records(const int32_t[::1] stream, int64_t start, int64_t stop, int64_t depth,
                 const int32_t[:, ::1] routes, int64_t n_buckets):
    """Return the records of some places, bucket by bucket, and where each bucket's start.

    A word's route is its first bucket, and how many it shares out among by the next word. Past a
    sentence's end, a record repeats </s>.
    """
    cdef int64_t i, j, width = depth + 1, n_words = routes.shape[0]
    cdef int64_t[::1] places = np.zeros(n_buckets + 1, np.int64)
    cdef int32_t[::1] buckets = np.empty(stop - start, np.int32)
    cdef int32_t word, bucket
    cdef uint32_t* record
    with nogil:
        for i in range(start, stop):
            word, bucket = stream[i] if stream[i] >= 0 else <int32_t>BOS, -1
            if word != EOS:
                bucket = routes[word, 0]
                if routes[word, 1] > 1:
                    bucket += <int64_t>stream[i + 1] * routes[word, 1] // n_words
                places[bucket + 1] += 1
            buckets[i - start] = bucket
    starts = np.cumsum(places)
    places = starts.copy()
    result = np.empty(starts[n_buckets] * width, np.uint32)
    cdef uint32_t[::1] records = result
    with nogil:
        for i in range(start, stop):
            bucket = buckets[i - start]
            if bucket < 0:
                continue
            record = &records[places[bucket] * width]
            prefetch(record + 32)
            places[bucket] += 1
            record[0] = word = stream[i] if stream[i] >= 0 else <int32_t>BOS
            record[depth] = stream[i - 1] if word != BOS and stream[i - 1] >= 0 else <int32_t>BOS
            for j in range(1, depth):
                if word != EOS:
                    word = stream[i + j]
                record[j] = word
    return result, starts


cdef inline void insert_sorted(uint64_t* keys, int64_t count) noexcept nogil:
    cdef int64_t i, j
    cdef uint64_t key
    for i in range(1, count):
        key, j = keys[i], i
        while j and keys[j - 1] >> 32 > key >> 32:
            keys[j] = keys[j - 1]
            j -= 1
        keys[j] = key


cdef void sort_keys(uint64_t* keys, uint64_t* spare, int64_t count) noexcept nogil:
    """Sort by the high half. Ids are spread evenly, so one round of piles does nearly all of it."""
    cdef uint32_t ends[MAX_PILES + 1]
    cdef uint64_t low = keys[0], high = keys[0], scale, pile
    cdef int64_t i, start = 0, n_piles = min(count, <int64_t>MAX_PILES)
    if count <= FEW:
        insert_sorted(keys, count)
        return
    for i in range(count):
        low, high = min(low, keys[i]), max(high, keys[i])
    low, high = low >> 32, high >> 32
    if low == high:
        return
    scale = (<uint64_t>n_piles << 32) // (high - low + 1)
    for i in range(n_piles + 1):
        ends[i] = 0
    for i in range(count):
        ends[(((keys[i] >> 32) - low) * scale >> 32) + 1] += 1
    for i in range(n_piles):
        ends[i + 1] += ends[i]
    for i in range(count):
        pile = ((keys[i] >> 32) - low) * scale >> 32
        spare[ends[pile]] = keys[i]
        ends[pile] += 1
    memcpy(keys, spare, count * sizeof(uint64_t))
    for i in range(n_piles):
        if ends[i] - start > FEW:
            sort_keys(keys + start, spare, ends[i] - start)
        start = ends[i]
    insert_sorted(keys, count)


@cython.final
cdef class BucketCounter:
    """One thread's room. An n-gram whose raw count is not above its order's threshold is pruned."""

    cdef const uint32_t* records
    cdef const int64_t[::1] thresholds
    cdef int64_t depth, width
    cdef bint adjusts
    cdef vector[uint64_t] keys, spare  # a word, and below it a record's number
    cdef vector[uint32_t] stamps  # for each word, the last run that it came before
    cdef uint32_t stamp
    cdef vector[Node] room
    cdef vector[Node*] ends

    def __cinit__(self, thresholds, n_words, bint adjusts):
        self.thresholds, self.depth, self.adjusts = thresholds, len(thresholds), adjusts
        self.width = self.depth + 1
        self.stamps.resize(n_words)
        self.ends.resize(self.depth)

    cdef inline uint32_t word_of(self, uint64_t key, int64_t place) noexcept nogil:
        return self.records[<uint32_t>key * self.width + place]

    cdef inline uint32_t count_before(self, const uint64_t* keys, int64_t count) noexcept nogil:
        """Count the distinct words that come before a run."""
        cdef uint32_t word, n = 0
        cdef int64_t i
        if count == 2:
            return 1 + (self.word_of(keys[0], self.depth) != self.word_of(keys[1], self.depth))
        self.stamp += 1
        if not self.stamp:
            self.stamps.assign(self.stamps.size(), 0)
            self.stamp = 1
        for i in range(count):
            word = self.word_of(keys[i], self.depth)
            n += self.stamps[word] != self.stamp
            self.stamps[word] = self.stamp
        return n

    cdef inline Node* emit(self, int64_t level, uint32_t word, int64_t raw,
                           uint32_t count) noexcept nogil:
        cdef Node* node = self.ends[level]
        self.ends[level] += 1
        node.word = word | (PRUNED if raw <= self.thresholds[level] else 0)
        node.count, node.n_children = count, 0
        return node

    cdef uint32_t visit(self, int64_t level, uint64_t* keys, int64_t count, int64_t n_before,
                        bint is_raw) noexcept nogil:
        """Emit the children of one n-gram, whose records these are, and return how many.

        `n_before` is the number of distinct words before that n-gram, or 0 if it is not known.
        """
        cdef int64_t i, start = 0, stop, size, deeper
        cdef uint32_t n_children = 0, word, adjusted
        cdef Node* node
        for i in range(count):
            prefetch(&self.records[<uint32_t>keys[min(i + 12, count - 1)] * self.width + level])
            keys[i] = <uint64_t>self.word_of(keys[i], level) << 32 | <uint32_t>keys[i]
        sort_keys(keys, self.spare.data(), count)
        while start < count:
            word, stop = keys[start] >> 32, start + 1
            while stop < count and keys[stop] >> 32 == word:
                stop += 1
            prefetch(&self.records[<uint32_t>keys[min(stop + 4, count - 1)] * self.width + level])
            adjusted = size = stop - start
            if size > 1 and level and not is_raw and level + 1 < self.depth and n_before != count:
                adjusted = 1 if n_before == 1 else self.count_before(keys + start, size)
            node, deeper = self.emit(level, word, size, adjusted), level + 1
            if size == 1:
                while deeper < self.depth and word != EOS:
                    word, node.n_children = self.word_of(keys[start], deeper), 1
                    node = self.emit(deeper, word, 1, 1)
                    deeper += 1
            elif deeper < self.depth and word != EOS:
                node.n_children = self.visit(deeper, keys + start, size, adjusted if level else 0,
                                             is_raw or word == BOS)
            start = stop
            n_children += 1
        return n_children

    def count(self, const uint32_t[::1] records):
        """Return a bucket's nodes, level by level, and each level's nodes, survivors, and counts
        of the counts 1 to 4."""
        cdef int64_t n = records.shape[0] // self.width, level, i, total = 0
        facts = np.zeros((self.depth, 6), np.int64)
        cdef int64_t[:, ::1] tallies = facts
        cdef int64_t n_kept, n_ones
        cdef Node* nodes
        self.records = &records[0]
        with nogil:
            if <int64_t>self.keys.size() < n:
                self.keys.resize(n)
                self.spare.resize(n)
                self.room.resize(n * self.depth)
            for level in range(self.depth):
                self.ends[level] = self.room.data() + level * n
            for i in range(n):
                self.keys[i] = i
            self.visit(0, self.keys.data(), n, 0, not self.adjusts)
            for level in range(self.depth):
                tallies[level, 0] = self.ends[level] - (self.room.data() + level * n)
                total += tallies[level, 0]
        result = np.empty(3 * total, np.uint32)
        cdef uint32_t[::1] out = result
        with nogil:
            total = 0
            for level in range(self.depth):
                nodes, n_kept, n_ones = self.room.data() + level * n, 0, 0
                memcpy(<Node*>start_of(out) + total, nodes, tallies[level, 0] * sizeof(Node))
                total += tallies[level, 0]
                for i in range(tallies[level, 0]):
                    n_kept += not nodes[i].word & PRUNED
                    n_ones += nodes[i].count == 1
                    if 1 < nodes[i].count <= 4:
                        tallies[level, 1 + nodes[i].count] += 1
                tallies[level, 1], tallies[level, 2] = n_kept, n_ones
        return result, facts
