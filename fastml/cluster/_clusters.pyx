"""Numbers DBSCAN's clusters in the order of their first core points."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

import numpy as np

NO_CLUSTER = INT32_MAX


def number_trees(int32_t[::1] parents, int32_t[::1] firsts):
    """Return each item's cluster, given its first core point or NO_CLUSTER. Both are used up."""
    cdef vector[int32_t] found
    cdef int64_t i
    found.push_back(0)
    with nogil:
        for i in range(parents.shape[0]):
            parents[i] = parents[parents[i]]
            firsts[parents[i]] = min(firsts[parents[i]], firsts[i])
            if parents[i] == i and firsts[i] != INT32_MAX:
                found.push_back(i)
    roots, labels = np.asarray(<int32_t[:found.size()]>found.data())[1:], np.asarray(firsts)
    labels[roots[labels[roots].argsort()]] = np.arange(len(roots))
    with nogil:
        for i in range(parents.shape[0]):
            firsts[i] = firsts[parents[i]]
    return labels


def spread(const uint8_t[::1] is_core, const int64_t[::1] starts, const int32_t[::1] edges, find):
    """Label what each core point reaches. Neighbours come from CSR arrays, or else from `find`.

    The edges need not go both ways.
    """
    result = np.full(is_core.shape[0], -1, np.int64)
    cdef int64_t[::1] labels = result
    cdef vector[int32_t] waiting
    cdef int64_t first, n_clusters = 0, start, stop, i
    for first in range(is_core.shape[0]):
        if labels[first] >= 0 or not is_core[first]:
            continue
        labels[first] = n_clusters
        waiting.push_back(first)
        while not waiting.empty():
            if starts is None:
                edges = find(waiting.back())
                start, stop = 0, edges.shape[0]
            else:
                start, stop = starts[waiting.back()], starts[waiting.back() + 1]
            waiting.pop_back()
            for i in range(start, stop):
                if labels[edges[i]] < 0:
                    labels[edges[i]] = n_clusters
                    if is_core[edges[i]]:
                        waiting.push_back(edges[i])
        n_clusters += 1
    return result
