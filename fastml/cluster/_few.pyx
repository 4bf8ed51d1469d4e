"""DBSCAN on so few points that an index would cost more than measuring every pair."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t
from libcpp.vector cimport vector

from fastml._neighbors._gauge cimport norm_of
from fastml._neighbors._tree cimport BLOCK, LEAF, first_bits
from fastml._runtime._dispatch cimport Queries, active_tiles, lowest_bit

import numpy as np


def neighbour_lists(const double[:, ::1] rows, int norm, double limit):
    """Return CSR arrays of the rows within `limit`, a distance before its root.

    Return None if a value is not finite, or so large that `limit` would not suit it.
    """
    cdef int64_t n = rows.shape[0], dim = rows.shape[1], n_leaves = (n + LEAF - 1) // LEAF
    cdef int64_t i, j, block, base, leaf, count
    cdef double rounding = 1 + (dim + 8) * 2.0**-51
    cdef vector[double] panels, limits
    cdef vector[int32_t] pairs
    cdef uint16_t[BLOCK] maybe, sure
    cdef uint64_t near, lanes
    cdef int query, lane
    cdef bint is_plain = True
    starts_array = np.zeros(n + 2, np.int64)
    cdef int64_t[::1] starts = starts_array
    with nogil:
        panels.resize(n_leaves * LEAF * dim)
        for i in range(n):
            for j in range(dim):
                panels[(i // LEAF * dim + j) * LEAF + i % LEAF] = rows[i, j]
                is_plain &= fabs(rows[i, j]) < 1e100
    if not is_plain:
        return None
    limits.assign(BLOCK, limit * rounding)
    cdef Queries queries = Queries(NULL, limits.data(), limit / rounding, dim, 0, norm, True)
    with nogil:
        for block in range((n + BLOCK - 1) // BLOCK):
            base = block * BLOCK
            queries.panels = &panels[base * dim]
            for leaf in range(base // LEAF, n_leaves):
                near = first_bits(min(n, (leaf + 1) * LEAF) - base)
                near = active_tiles().near_leaf(
                    &queries, &panels[leaf * LEAF * dim], near, maybe, sure
                )
                while near:
                    query, near = lowest_bit(near), near & (near - 1)
                    i = base + query
                    lanes = maybe[query] & first_bits(n - leaf * LEAF)
                    lanes &= ~first_bits(i - leaf * LEAF)
                    while lanes:
                        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
                        j = leaf * LEAF + lane
                        if sure[query] >> lane & 1 or (
                            norm_of(norm, &rows[i, 0], &rows[j, 0], dim) <= limit
                        ):
                            pairs.push_back(i << 16 | j)
                            starts[i + 2] += 1
                            starts[j + 2] += i != j
        for i in range(n):
            starts[i + 2] += starts[i + 1]
    edges_array = np.empty(starts[n + 1], np.int32)
    cdef int32_t[::1] edges = edges_array
    for count in range(<int64_t>pairs.size()):
        i, j = pairs[count] >> 16, pairs[count] & 0xFFFF
        edges[starts[i + 1]], edges[starts[j + 1]] = j, i
        starts[i + 1] += 1
        starts[j + 1] += i != j
    return starts_array[: n + 1], edges_array
