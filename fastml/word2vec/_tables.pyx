"""The two tables that pick a word's outputs: its Huffman path, and the negatives' alias table."""

from libc.stdint cimport int32_t, int64_t, uint32_t

import numpy as np


def huffman_tree(counts):
    """Return the step above each word, then above each node: `2 * parent + branch`.

    Nodes are numbered by falling count, so the root is node 0. Its step is -1.
    """
    cdef int64_t n_words = len(counts), n_nodes = n_words - 1, node, child
    cdef const int64_t[::1] order = np.argsort(counts, kind="stable").astype(np.int64)
    cdef double[::1] weight = np.concatenate([counts, np.zeros(n_nodes)])
    tree = np.full(n_words + n_nodes, -1, np.int32)
    cdef int32_t[::1] above = tree
    cdef int64_t next_word = 0, next_node = n_nodes - 1
    cdef int branch
    with nogil:
        # Nodes are made in rising order of weight, so two queues do the work of a heap.
        for node in range(n_nodes - 1, -1, -1):
            for branch in range(2):
                if next_word < n_words and (
                    next_node == node or weight[order[next_word]] <= weight[n_words + next_node]
                ):
                    child = order[next_word]
                    next_word += 1
                else:
                    child = n_words + next_node
                    next_node -= 1
                weight[n_words + node] += weight[child]
                above[child] = 2 * node + branch
    return tree


def path_lengths(const int32_t[::1] tree):
    """Return each word's depth in a tree whose parents are numbered before their children."""
    cdef int64_t n_words = (tree.shape[0] + 1) // 2, i
    depths = np.zeros(tree.shape[0], np.int64)
    cdef int64_t[::1] depth = depths
    with nogil:
        for i in range(n_words + 1, tree.shape[0]):
            depth[i] = depth[n_words + (tree[i] >> 1)] + 1
        for i in range(n_words if n_words > 1 else 0):
            depth[i] = depth[n_words + (tree[i] >> 1)] + 1
    return depths[:n_words]


def list_paths(const int32_t[::1] tree, int64_t total_length):
    """Return the steps from each word up to the root, one word after another."""
    cdef int64_t n_words = (tree.shape[0] + 1) // 2, i = 0, word
    cdef int32_t step
    steps = np.empty(total_length, np.int32)
    cdef int32_t[::1] out = steps
    with nogil:
        for word in range(n_words):
            step = tree[word]
            while step >= 0:
                out[i] = step
                step = tree[n_words + (step >> 1)]
                i += 1
    return steps


def alias_table(weights):
    """Return Walker's table for drawing an index in proportion to `weights`.

    Pick a row at random. Its own index stands if 32 random bits fall below its first column, and
    otherwise the index in its second column.
    """
    cdef int64_t n = len(weights), n_light = 0, first_heavy = n, i, light, heavy
    cdef double[::1] share = weights * (n / weights.sum())
    cdef int64_t[::1] stacks = np.empty(n, np.int64)  # light rows at the left, heavy at the right
    result = np.empty((n, 2), np.uint32)
    cdef uint32_t[:, ::1] table = result
    with nogil:
        for i in range(n):
            table[i, 0], table[i, 1] = 0, i
            if share[i] < 1:
                stacks[n_light] = i
                n_light += 1
            else:
                first_heavy -= 1
                stacks[first_heavy] = i
        while n_light > 0 and first_heavy < n:
            n_light -= 1
            light, heavy = stacks[n_light], stacks[first_heavy]
            table[light, 0] = <uint32_t>(max(share[light], 0.0) * 4294967296.0)
            table[light, 1] = heavy
            share[heavy] -= 1 - share[light]
            if share[heavy] < 1:
                first_heavy += 1
                stacks[n_light] = heavy
                n_light += 1
    return result
