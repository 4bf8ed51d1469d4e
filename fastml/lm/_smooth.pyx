"""Turns a bucket's counts into the trie's entries."""

from libc.stdint cimport int64_t, uint32_t

from fastml._runtime._views cimport start_of
from fastml.lm._nodes cimport PRUNED, Entry, Node

import numpy as np


cdef struct Tally:
    # A context's children: the sum of their counts, and of those pruned; how many others have a
    # count of 1, 2 and more.
    int64_t total, pruned, ones, twos, more


cdef inline Tally tally_of(const Node* children, int64_t count) noexcept nogil:
    cdef Tally tally = Tally(0, 0, 0, 0, 0)
    cdef int64_t i
    for i in range(count):
        tally.total += children[i].count
        if children[i].word & PRUNED:
            tally.pruned += children[i].count
        else:
            tally.ones += children[i].count == 1
            tally.twos += children[i].count == 2
            tally.more += children[i].count > 2
    return tally


def tally_contexts(const uint32_t[:, ::1] parents, const uint32_t[:, ::1] children):
    """Return a row of `Tally` for each parent node."""
    result = np.empty((parents.shape[0], 5), np.int64)
    cdef int64_t[:, ::1] out = result
    cdef const Node* child = <const Node*>start_of(children)
    cdef int64_t i
    with nogil:
        for i in range(parents.shape[0]):
            (<Tally*>&out[i, 0])[0] = tally_of(child, parents[i, 2])
            child += parents[i, 2]
    return result


def smooth(const uint32_t[:, ::1] parents, const uint32_t[:, ::1] children,
           const int64_t[:, ::1] tallies, const double[::1] discounts, double extra,
           uint32_t[:, ::1] contexts, uint32_t[:, ::1] entries, int64_t first):
    """Write the surviving children's entries, which are numbered from `first`, and their contexts'.

    With the discounts D of the counts 0 to 3, and total = the children's counts + `extra`:
    own = (count - D) / total, and weight = (the sum of D + the pruned counts + extra) / total.
    Unigrams, whose children may lie in other buckets too, come with `tallies`, and only get
    weights.
    """
    cdef const Node* child = <const Node*>start_of(children)
    cdef Entry* context = <Entry*>start_of(contexts)
    cdef Entry* entry
    cdef int64_t i, _, n = 0
    cdef bint are_unigrams = tallies is not None
    cdef double share, freed
    cdef Tally tally
    with nogil:
        for i in range(parents.shape[0]):
            if parents[i, 0] & PRUNED:
                child += parents[i, 2]
                continue
            if are_unigrams:
                tally = (<const Tally*>&tallies[parents[i, 0], 0])[0]
                context = <Entry*>&contexts[parents[i, 0], 0]
            else:
                tally, context.first_child = tally_of(child, parents[i, 2]), first + n
            share = 1 / (tally.total + extra) if tally.total else 0
            freed = discounts[1] * tally.ones + discounts[2] * tally.twos
            freed += discounts[3] * tally.more
            context.weight = (freed + tally.pruned + extra) * share if tally.total else 1
            context += 1
            for _ in range(parents[i, 2]):
                if not child.word & PRUNED:
                    entry = <Entry*>&entries[n, 0]
                    entry.word = child.word
                    entry.own = (child.count - discounts[min(child.count, 3U)]) * share
                    n += 1
                child += 1
