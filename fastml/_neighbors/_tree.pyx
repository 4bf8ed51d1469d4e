"""A k-d tree with leaves of 16 points side by side, and a walk of 64 queries through it."""

cimport cython
from libc.math cimport INFINITY
from libcpp.vector cimport vector

from fastml._runtime._dispatch cimport active_tiles, kSquares, prefetch
from fastml._runtime._random cimport scramble

import numpy as np

from fastml._runtime.arrays import aligned_empty
from fastml._runtime.threads import poll

LEAF_SIZE, BLOCK_SIZE = LEAF, BLOCK

cdef enum:
    SAMPLE = 24  # points that choose the column to split a node on
    WORK_PER_POLL = 0x100000  # columns of leaves

ctypedef fused real:
    float
    double


cdef struct Item:
    double key
    int32_t row


cdef inline int64_t partition(Item* items, int64_t count, double pivot, bint ties) noexcept nogil:
    """Bring the items below the pivot, and perhaps at it, to the front, without a branch."""
    cdef int64_t n = 0, i
    cdef Item item
    for i in range(count):
        item = items[i]
        items[i] = items[n]
        items[n] = item
        n += item.key <= pivot if ties else item.key < pivot
    return n


cdef void select(Item* items, int64_t count, int64_t wanted) noexcept nogil:
    """Bring the `wanted` least items to the front."""
    cdef uint64_t random = count
    cdef double a, b, c, pivot
    cdef int64_t n
    while 0 < wanted < count:
        random = scramble(random + 1)
        a = items[(random & 0xFFFFFFFFU) * count >> 32].key
        b, c = items[(random >> 32) * count >> 32].key, items[wanted].key
        pivot = max(min(a, b), min(max(a, b), c))
        n = partition(items, count, pivot, False)
        if n == 0:
            n = partition(items, count, pivot, True)
            if wanted <= n:
                return
        if wanted <= n:
            count = n
        else:
            items, count, wanted = items + n, count - n, wanted - n


cdef void split(Tree tree, const real* values, Item* items, int64_t a, int64_t b,
                bint recurse) noexcept nogil:
    cdef int64_t count = min(b * LEAF, tree.n) - a * LEAF, middle = middle_of(a, b)
    cdef int64_t step = max(1, count // SAMPLE), column = 0, i, j
    cdef int32_t* rows = tree.rows + a * LEAF
    cdef double widest = -1, total, squares, offset, n
    if b - a < 2:
        return
    for j in range(tree.box_dim):
        total = squares = n = i = 0
        while i < count:
            offset = values[rows[i] * tree.dim + j] - values[rows[0] * tree.dim + j]
            total, squares, n, i = total + offset, squares + offset * offset, n + 1, i + step
        if n * squares - total * total > widest:
            column, widest = j, n * squares - total * total
    for i in range(count):
        items[i].key, items[i].row = values[rows[i] * tree.dim + column], rows[i]
    select(items, count, (middle - a) * LEAF)
    for i in range(count):
        rows[i] = items[i].row
    if recurse:
        split(tree, values, items, a, middle, True)
        split(tree, values, items, middle, b, True)


cdef void enclose(Tree tree, const real* panels, real* boxes, int64_t node, int64_t a,
                  int64_t b) noexcept nogil:
    cdef int64_t m = tree.box_dim, middle = middle_of(a, b), right = node + 2 * (middle - a), i, j
    cdef real* box = boxes + 2 * m * node
    cdef real low, high
    if b - a == 1:
        for j in range(m):
            low, high = INFINITY, -INFINITY
            for i in range((a * tree.dim + j) * LEAF, (a * tree.dim + j + 1) * LEAF):
                low, high = min(low, panels[i]), max(high, panels[i])
            box[j], box[m + j] = low, high
        return
    enclose(tree, panels, boxes, node + 1, a, middle)
    enclose(tree, panels, boxes, right, middle, b)
    for j in range(m):
        box[j] = min(box[2 * m + j], boxes[2 * m * right + j])
        box[m + j] = max(box[3 * m + j], boxes[2 * m * right + m + j])


@cython.final
cdef class Tree:
    """Boxes cover the first `box_dim` columns. Call `divide`, `fill` and `finish` to build it.

    A true distance d shows in the coordinates as factor * d, give or take `slack`.
    """

    def __init__(self, coordinates, box_dim, norm, factor=1, slack=0):
        self.box_dim, self.norm = box_dim, norm
        self.n, self.dim = coordinates.shape
        self.size, self.factor, self.slack = coordinates.itemsize, factor, slack
        self.rounding = 1 + (self.dim + 8) * (2.0**-23 if self.size == 4 else 2.0**-52)
        self.n_leaves, self.n_blocks = (self.n + LEAF - 1) // LEAF, (self.n + BLOCK - 1) // BLOCK
        self.order = np.arange(self.n, dtype=np.int32)
        self.panels = aligned_empty((self.n_leaves, self.dim, LEAF), coordinates.dtype)
        self.boxes = np.empty((2 * self.n_leaves - 1, 2, box_dim), coordinates.dtype)
        self.rows = <int32_t*><size_t>self.order.ctypes.data
        self.panel_bytes = <char*><size_t>self.panels.ctypes.data
        self.box_bytes = <char*><size_t>self.boxes.ctypes.data

    def divide(self, const real[:, ::1] values, int64_t a, int64_t b, bint recurse):
        """Split the node of some leaves, or all its subtree. Return the children's leaves."""
        cdef vector[Item] items
        with nogil:
            items.resize((b - a) * LEAF)
            split(self, &values[0, 0], items.data(), a, b, recurse)
        return [(a, middle_of(a, b)), (middle_of(a, b), b)]

    def fill(self, const real[:, ::1] values, int64_t start, int64_t stop):
        """Copy the points of some leaves. The last leaf repeats its last point."""
        cdef real* panels = <real*>self.panel_bytes
        cdef int64_t place, row, j
        with nogil:
            for place in range(start * LEAF, stop * LEAF):
                prefetch(&values[self.rows[min(place + LEAF, self.n - 1)], 0])
                row = self.rows[min(place, self.n - 1)]
                for j in range(self.dim):
                    panels[(place // LEAF * self.dim + j) * LEAF + place % LEAF] = values[row, j]

    def finish(self):
        """Find the boxes."""
        with nogil:
            if self.size == 4:
                enclose(self, <float*>self.panel_bytes, <float*>self.box_bytes, 0, 0, self.n_leaves)
            else:
                enclose(
                    self, <double*>self.panel_bytes, <double*>self.box_bytes, 0, 0, self.n_leaves
                )

    def use_codes(self, CodedPoints coded, double step):
        """Take the points in steps, by place, for a first look at each leaf."""
        self.coded, self.step = coded, step

    cdef double outer(self, double radius) noexcept nogil:
        """The most that a tile can make of a true distance."""
        radius = (self.factor * radius + self.slack) * self.rounding
        return radius * radius + 1e-300 if self.norm == kSquares else radius

    cdef double inner(self, double radius) noexcept nogil:
        """The least, or a negative number."""
        radius = (self.factor * radius - self.slack) / self.rounding
        if radius <= 0:
            return -1
        return radius * radius if self.norm == kSquares else radius


cdef class Walk:
    """Takes a block of `source`'s points down `tree`, to meet each leaf within their limits.

    The two trees have coordinates of one kind. A walk serves one thread.
    """

    def __init__(self, Tree tree, Tree source):
        self.tree, self.source, self.poll = tree, source, poll
        self.queries.limits, self.queries.sure = &self.limits[0], -1
        self.queries.dim, self.queries.box_dim = tree.dim, tree.box_dim
        self.queries.norm, self.queries.is_double = tree.norm, tree.size == 8

    cdef void set_limit(self, int query, double limit) noexcept nogil:
        if self.queries.is_double:
            self.limits[query] = limit
        else:
            (<float*>self.limits)[query] = limit

    cdef uint64_t open_block(self, int64_t block) noexcept nogil:
        """Return a bit for each of its queries."""
        self.base = block * BLOCK
        self.queries.panels = self.source.panel_bytes + self.base * self.tree.dim * self.tree.size
        return first_bits(self.source.n - self.base)

    cdef int visit(self, int64_t node, int64_t a, int64_t b, uint64_t active) except -1 nogil:
        cdef int64_t middle = middle_of(a, b), right = node + 2 * (middle - a)
        active = self.concerned(node, b, active)
        if active:
            active = active_tiles().near_box(
                &self.queries, self.tree.box_bytes + node * 2 * self.tree.box_dim * self.tree.size,
                active,
            )
        if not active:
            return 0
        if b - a == 1:
            return self.visit_leaf(node, a, active)
        if self.base < middle * LEAF:
            self.visit(node + 1, a, middle, active)
            self.visit(right, middle, b, active)
        else:
            self.visit(right, middle, b, active)
            self.visit(node + 1, a, middle, active)
        self.leave(node, node + 1, right)
        return 0

    cdef int visit_leaf(self, int64_t node, int64_t leaf, uint64_t active) except -1 nogil:
        self.work += self.tree.dim + 64
        if self.work > WORK_PER_POLL:
            self.work = 0
            with gil:
                self.poll()
        if self.coded_reach:
            active = active_tiles().near_bytes(
                &self.tree.coded.codes, self.base, active, leaf,
                self.coded_reach + self.tree.coded.panel_errors[leaf],
            )
        active = active_tiles().near_leaf(
            &self.queries, self.tree.panel_bytes + leaf * LEAF * self.tree.dim * self.tree.size,
            active, self.maybe, self.sure,
        )
        return self.meet(node, leaf, active) if active else 0

    cdef uint64_t concerned(self, int64_t node, int64_t b, uint64_t active) noexcept nogil:
        """Return the queries that have anything to learn from a node whose leaves end at `b`."""
        return active

    cdef int meet(self, int64_t node, int64_t leaf, uint64_t near) except -1 nogil:
        """Act on `maybe` and `sure` for the near queries. They may name the last leaf's padding."""
        return 0

    cdef void leave(self, int64_t node, int64_t left, int64_t right) noexcept nogil:
        pass
