# An n-gram while it is counted, and in the finished trie.

from libc.stdint cimport uint32_t


cdef enum:
    PRUNED = 0x40000000  # in a node's word


cdef struct Node:
    uint32_t word, count, n_children


cdef struct Entry:
    # The last level has only the first two.
    uint32_t word
    float own  # the probability that the n-gram has of itself
    float weight  # of the shorter context, after this n-gram
    uint32_t first_child
