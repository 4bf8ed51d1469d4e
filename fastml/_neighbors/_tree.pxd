# Nodes are numbered in preorder. A node of leaves a..b-1 has its left child next, for a..middle-1.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

from fastml._neighbors._codes cimport CodedPoints
from fastml._runtime._dispatch cimport Queries, kBlockLeaves


cdef enum:
    LEAF = 16  # kPanel
    BLOCK = 64  # queries that walk together: kBlockLeaves leaves


cdef inline int64_t middle_of(int64_t a, int64_t b) noexcept nogil:
    """Halve a node's leaves so that every block is a node."""
    if b - a <= kBlockLeaves:
        return a + (b - a + 1) // 2
    return a + (b - a + 2 * kBlockLeaves - 1) // (2 * kBlockLeaves) * kBlockLeaves


@cython.final
cdef class Tree:
    cdef readonly int64_t n, dim, box_dim, n_leaves, n_blocks
    cdef readonly object order, panels
    cdef object boxes
    cdef int32_t* rows  # `order`: the row at each place
    cdef char* panel_bytes
    cdef char* box_bytes
    cdef int64_t size  # of a value
    cdef int norm
    cdef double factor, slack, rounding
    cdef CodedPoints coded  # by place, or None
    cdef double step  # of the codes, in the coordinates

    cdef double outer(self, double radius) noexcept nogil
    cdef double inner(self, double radius) noexcept nogil


cdef class Walk:
    cdef Tree tree, source
    cdef Queries queries
    cdef double limits[BLOCK]  # as floats in a tree of floats
    cdef uint16_t maybe[BLOCK]
    cdef uint16_t sure[BLOCK]
    cdef int64_t base, work
    cdef float coded_reach  # the limits in steps, if they are all one and the tree has codes; or 0
    cdef object poll

    cdef void set_limit(self, int query, double limit) noexcept nogil
    cdef uint64_t open_block(self, int64_t block) noexcept nogil
    cdef int visit(self, int64_t node, int64_t a, int64_t b, uint64_t active) except -1 nogil
    cdef int visit_leaf(self, int64_t node, int64_t leaf, uint64_t active) except -1 nogil

    cdef uint64_t concerned(self, int64_t node, int64_t b, uint64_t active) noexcept nogil
    cdef int meet(self, int64_t node, int64_t leaf, uint64_t near) except -1 nogil
    cdef void leave(self, int64_t node, int64_t left, int64_t right) noexcept nogil


cdef inline uint64_t first_bits(int64_t count) noexcept nogil:
    return ~(<uint64_t>0) if count >= 64 else (<uint64_t>1 << max(count, 0)) - 1
