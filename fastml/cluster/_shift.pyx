"""Moves seeds to the mean of the points around them, and thins out the modes that they reach."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from fastml._neighbors._gauge cimport norm_of
from fastml._neighbors._tree cimport LEAF, Tree, middle_of
from fastml._runtime._dispatch cimport Leaves, active_tiles, kExactPanel, kSquares

import numpy as np

cdef enum:
    # So many seeds go through a window of leaves while it is in the cache.
    TOGETHER = 16
    WINDOW_VALUES = 0x6000


cdef struct Ball:
    # What lies within `limit` of `centre`: whole nodes, if they are wanted, and leaves to look at.
    const double* centre
    double limit
    bint takes_nodes
    vector[int64_t]* nodes
    vector[int32_t]* leaves


cdef int collect(Tree tree, Ball* ball, int64_t node, int64_t a, int64_t b) except -1 nogil:
    """Rounding keeps the order of distances, so a box's verdict is that of each point in it."""
    cdef const double* box = <double*>tree.box_bytes + 2 * tree.dim * node
    cdef int64_t middle = middle_of(a, b), j
    cdef double least = 0, most = 0, below, above, gap
    for j in range(tree.dim):
        below, above = box[j] - ball.centre[j], ball.centre[j] - box[tree.dim + j]
        gap = max(max(below, above), 0.0)
        least += gap * gap
        gap = min(below, above)
        most += gap * gap
    if least > ball.limit:
        return 0
    if most <= ball.limit and ball.takes_nodes:
        ball.nodes.push_back(node)
    elif b - a <= 1 + tree.dim // 2:  # smaller boxes cost more than their leaves
        for j in range(a, b):
            ball.leaves.push_back(j)
    else:
        collect(tree, ball, node + 1, a, middle)
        collect(tree, ball, node + 2 * (middle - a), middle, b)
    return 0


@cython.final
cdef class Field:
    """Points of a float64 tree whose boxes cover every column. `weights` go by place."""

    cdef Tree tree
    cdef const double[::1] weights
    cdef double[:, ::1] sums  # for each node, the weighted sum of its points, and their weight

    def __init__(self, Tree tree, weights):
        self.tree, self.weights = tree, np.append(weights, np.zeros(tree.n_leaves * LEAF - tree.n))
        self.sums = np.zeros((2 * tree.n_leaves, tree.dim + 1))
        with nogil:
            self.add_up(0, 0, tree.n_leaves)

    cdef void add_up(self, int64_t node, int64_t a, int64_t b) noexcept nogil:
        cdef int64_t dim = self.tree.dim, middle = middle_of(a, b), i, j
        cdef int64_t right = node + 2 * (middle - a)
        cdef const double* leaf = <double*>self.tree.panel_bytes + a * dim * LEAF
        if b - a == 1:
            for i in range(LEAF):
                self.sums[node, dim] += self.weights[a * LEAF + i]
                for j in range(dim):
                    self.sums[node, j] += self.weights[a * LEAF + i] * leaf[j * LEAF + i]
            return
        self.add_up(node + 1, a, middle)
        self.add_up(right, middle, b)
        for j in range(dim + 1):
            self.sums[node, j] = self.sums[node + 1, j] + self.sums[right, j]

    def pull(self, const double[:, ::1] seeds, double limit, double decay, double[:, ::1] out,
             int64_t start, int64_t stop):
        """Add to rows of `out` the sum of the points around some seeds, and then their weight."""
        cdef int64_t dim = self.tree.dim, window = max(1, WINDOW_VALUES // (dim * LEAF))
        cdef int64_t count, end, node, i, j
        cdef int64_t[TOGETHER] cursors, stops
        cdef vector[int64_t] nodes
        cdef vector[int32_t] listed
        cdef vector[double] room
        cdef Ball ball = Ball(NULL, limit, decay == 0, &nodes, &listed)
        cdef Leaves leaves = Leaves(<double*>self.tree.panel_bytes, &self.weights[0], NULL, 0, dim)
        with nogil:
            room.resize((dim + 1) * kExactPanel)
            while start < stop:
                count = min(TOGETHER, stop - start)
                listed.clear()
                for i in range(count):
                    ball.centre, cursors[i] = &seeds[start + i, 0], listed.size()
                    nodes.clear()
                    collect(self.tree, &ball, 0, 0, self.tree.n_leaves)
                    stops[i] = listed.size()
                    for node in nodes:
                        for j in range(dim + 1):
                            out[start + i, j] += self.sums[node, j]
                end = 0
                while end < self.tree.n_leaves:
                    end += window
                    for i in range(count):
                        j = cursors[i]
                        while cursors[i] < stops[i] and listed[cursors[i]] < end:
                            cursors[i] += 1
                        if cursors[i] > j:
                            leaves.listed, leaves.count = &listed[j], cursors[i] - j
                            active_tiles().pull(
                                &leaves, &seeds[start + i, 0], limit, decay, room.data(),
                                &out[start + i, 0],
                            )
                start += count


def thin_out(Tree tree, const double[:, ::1] modes, double limit, uint8_t[::1] is_kept,
             int64_t start, int64_t stop):
    """Let each of some modes, in order, drop the later ones near it. The tree holds the modes."""
    cdef vector[int32_t] listed
    cdef Ball ball = Ball(NULL, limit, False, NULL, &listed)
    cdef int64_t i, place, other
    cdef int32_t leaf
    with nogil:
        for i in range(start, stop):
            if not is_kept[i]:
                continue
            ball.centre = &modes[i, 0]
            listed.clear()
            collect(tree, &ball, 0, 0, tree.n_leaves)
            for leaf in listed:
                for place in range(<int64_t>leaf * LEAF, min(<int64_t>(leaf + 1) * LEAF, tree.n)):
                    other = tree.rows[place]
                    if other > i and is_kept[other]:
                        is_kept[other] = (
                            norm_of(kSquares, ball.centre, &modes[other, 0], tree.dim) > limit
                        )
