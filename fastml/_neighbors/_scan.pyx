"""Scores a query against rows, and picks the highest scores."""

from libc.stdint cimport int64_t

from fastml._runtime._dispatch cimport Rows, active_tiles

import numpy as np


def score_cosine(const float[:, :] rows, const float[::1] query, float[::1] scores):
    """Set `scores[i] = rows[i] . query / |rows[i]|`. Each row must be contiguous."""
    cdef Rows block
    block.data, block.stride = &rows[0, 0], rows.strides[0] // <int64_t>sizeof(float)
    block.count, block.dim = rows.shape[0], rows.shape[1]
    with nogil:
        active_tiles().cosine_scores(&block, &query[0], &scores[0])


cdef inline bint is_worse(const float* scores, int64_t a, int64_t b) noexcept nogil:
    return scores[a] < scores[b] or (scores[a] == scores[b] and a > b)


cdef void sink(int64_t* heap, int64_t size, int64_t place, const float* scores) noexcept nogil:
    """Restore a heap with the worst entry on top, below `place`."""
    cdef int64_t entry = heap[place], child = 2 * place + 1
    while child < size:
        child += child + 1 < size and is_worse(scores, heap[child + 1], heap[child])
        if not is_worse(scores, heap[child], entry):
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = entry


def top_k(const float[::1] scores, int64_t k):
    """Return the indices of the `k` highest scores, best first, ties by index, without NaNs."""
    result = np.empty(min(k, scores.shape[0]), np.int64)
    cdef int64_t[::1] out = result
    cdef int64_t* heap = &out[0]
    cdef const float* values = &scores[0]
    cdef int64_t size = 0, n = scores.shape[0], first = 0, i
    cdef float worst
    with nogil:
        while size < out.shape[0] and first < n:
            heap[size] = first
            size += values[first] == values[first]
            first += 1
        for i in range(size // 2 - 1, -1, -1):
            sink(heap, size, i, values)
        if size:
            worst = values[heap[0]]
            for i in range(first, n):
                if values[i] > worst:
                    heap[0] = i
                    sink(heap, size, 0, values)
                    worst = values[heap[0]]
        for i in range(size - 1, 0, -1):
            heap[0], heap[i] = heap[i], heap[0]
            sink(heap, i, 0, values)
    return result[:size]
