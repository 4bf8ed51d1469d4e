"""Picks the highest scores."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from fastml._runtime._dispatch cimport active_tiles

import numpy as np


cdef inline bint is_worse(Heap heap, int64_t a, int64_t b) noexcept nogil:
    if heap.scores[a] == heap.scores[b]:
        return heap.indices[a] > heap.indices[b]
    return heap.scores[a] < heap.scores[b]


cdef inline void swap(Heap heap, int64_t a, int64_t b) noexcept nogil:
    heap.scores[a], heap.scores[b] = heap.scores[b], heap.scores[a]
    heap.indices[a], heap.indices[b] = heap.indices[b], heap.indices[a]


cdef void sink(Heap heap, int64_t size, int64_t place) noexcept nogil:
    cdef int64_t child = 2 * place + 1
    while child < size:
        child += child + 1 < size and is_worse(heap, child + 1, child)
        if not is_worse(heap, child, place):
            break
        swap(heap, place, child)
        place, child = child, 2 * child + 1


@cython.final
cdef class TopK:
    """The `k` highest scores so far for each of several queries. NaN and -inf never count."""

    def __cinit__(self, n_queries, k):
        self.result = np.empty((n_queries, k), np.int64), np.empty((n_queries, k), np.float32)
        self.indices, self.scores = self.result
        self.indices[:, :] = -1
        self.scores[:, :] = -INFINITY

    cdef Heap heap(self, int64_t query) noexcept nogil:
        cdef Heap heap
        heap.scores, heap.indices = &self.scores[query, 0], &self.indices[query, 0]
        return heap

    cdef void take(self, int64_t query, float score, int64_t index) noexcept nogil:
        """Replace a query's lowest score, which this one must be above."""
        cdef Heap heap = self.heap(query)
        heap.scores[0], heap.indices[0] = score, index
        sink(heap, self.scores.shape[1], 0)

    def offer(self, const float[:, ::1] scores, int64_t first):
        """Take a row of scores for each query, for the indices from `first`, which must rise."""
        cdef int64_t k = self.scores.shape[1], n = scores.shape[1], query, i
        cdef Heap heap
        with nogil:
            for query in range(self.scores.shape[0] if k else 0):
                heap, i = self.heap(query), 0
                while i < n:
                    i += active_tiles().first_above(&scores[query, i], n - i, heap.scores[0])
                    if i == n:
                        break
                    self.take(query, scores[query, i], first + i)
                    i += 1

    def finish(self):
        """Return `(indices, scores)`, best first and ties by index, filled up with -1 and -inf."""
        cdef int64_t query, size
        with nogil:
            for query in range(self.scores.shape[0]):
                for size in range(self.scores.shape[1] - 1, 0, -1):
                    swap(self.heap(query), 0, size)
                    sink(self.heap(query), size, 0)
        return self.result


def top_k(scores, k):
    """Return the indices of the `k` highest of one query's scores."""
    cdef TopK top = TopK(1, min(k, len(scores)))
    top.offer(scores[np.newaxis], 0)
    indices = top.finish()[0][0]
    is_short = len(indices) and top.indices[0, len(indices) - 1] < 0
    return indices[indices >= 0] if is_short else indices


def renumber(int64_t[:, ::1] indices, const int32_t[::1] numbers):
    """Replace each index, other than -1, with its number."""
    cdef int64_t query, i
    for query in range(indices.shape[0]):
        for i in range(indices.shape[1]):
            if indices[query, i] >= 0:
                indices[query, i] = numbers[indices[query, i]]
