"""DBSCAN on a tree, which meets each pair of points once and lists no neighbours.

A pair adds to both counts and, if both points are already known to be core, joins them. Otherwise
its leaf is noted, and met again when the counts are final. A subtree that is all one cluster is
skipped by that cluster's points, so dense regions take about linear time.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from fastml._neighbors._gauge cimport Gauge, reduced
from fastml._neighbors._tree cimport BLOCK, LEAF, Tree, Walk, first_bits, middle_of
from fastml._runtime._dispatch cimport lowest_bit
from fastml.cluster._forest cimport add_count, read, read_count, root_of, unite, write

import numpy as np

cdef enum:
    MAX_NOTES = 1024  # for a block; one with more walks the whole tree again


cdef struct Note:
    uint32_t node
    int32_t leaf
    uint64_t queries


@cython.final
cdef class Links:
    """What all the walks of one fit share. Arrays go by place in the tree."""

    cdef const int64_t[::1] weights
    cdef int64_t[::1] counts
    cdef int32_t[::1] parents
    cdef uint8_t[::1] has_neighbours
    cdef int32_t[::1] samples  # for each node that is all one cluster, a point of it; or -1
    cdef vector[vector[Note]] notes

    def __init__(self, Tree tree, weights, counts, parents, has_neighbours):
        self.weights, self.counts, self.parents = weights, counts, parents
        self.has_neighbours = has_neighbours
        self.samples = np.full(2 * tree.n_leaves, -1, np.int32)
        self.notes.resize(tree.n_blocks)


cdef class RadiusWalk(Walk):
    """`radii` are as `Space.radii`, and `limit` is for the gauge."""

    cdef Gauge gauge
    cdef double limit

    def __init__(self, Tree tree, source, gauge, radii, limit):
        Walk.__init__(self, tree, source)
        self.gauge, self.limit, self.queries.sure = gauge, limit, tree.inner(radii[0])
        for query in range(BLOCK):
            self.set_limit(query, tree.outer(radii[1]))
        if tree.coded is not None and source is tree:
            self.coded_reach = sqrt(tree.outer(radii[1])) / tree.step

    @cython.final
    cdef inline bint is_near(self, int query, int64_t leaf, int lane) noexcept nogil:
        return self.sure[query] >> lane & 1 or reduced(
            self.gauge, self.source.rows[self.base + query], self.tree.rows[leaf * LEAF + lane]
        ) <= self.limit


cdef inline uint64_t equal_to(const int32_t* values, uint64_t among, int32_t wanted) noexcept nogil:
    cdef uint64_t found = 0
    while among:
        found |= among & -among if values[lowest_bit(among)] == wanted else 0
        among &= among - 1
    return found


@cython.final
cdef class LinkWalk(RadiusWalk):
    """A point is known to be core once its count reaches `need`."""

    cdef Links links
    cdef int64_t need
    cdef bint is_counting
    cdef int32_t roots[BLOCK]  # each query's cluster when it last looked, or -1
    cdef int32_t known_root  # and the queries that were of it then
    cdef uint64_t known_members

    def run(self, Links links, int64_t need, bint is_counting, int64_t start, int64_t stop):
        """Take some blocks through the first pass, which counts, or the second."""
        cdef vector[Note]* notes
        cdef uint64_t active, cores
        cdef int64_t block, query
        cdef Note note
        self.links, self.need, self.is_counting = links, need, is_counting
        with nogil:
            for block in range(start, stop):
                active, cores, notes = self.open_block(block), 0, &links.notes[block]
                self.known_root = -1
                for query in range(BLOCK):
                    self.roots[query] = self.cluster_of(self.base + query)
                    cores |= <uint64_t>(self.roots[query] >= 0) << query
                if is_counting or notes.size() > MAX_NOTES:
                    self.visit(0, 0, self.tree.n_leaves, active if is_counting else cores)
                    continue
                for note in notes[0]:
                    active = self.concerned(note.node, note.leaf + 1, note.queries & cores)
                    if active:
                        self.visit_leaf(note.node, note.leaf, active)

    cdef inline int32_t cluster_of(self, int64_t point) noexcept nogil:
        if point >= self.tree.n or read_count(&self.links.counts[point]) < self.need:
            return -1
        return root_of(&self.links.parents[0], point)

    cdef uint64_t concerned(self, int64_t node, int64_t b, uint64_t active) noexcept nogil:
        cdef int32_t root = read(&self.links.samples[node])
        active &= first_bits(b * LEAF - self.base)  # a pair belongs to its earlier point
        if root < 0 or not active:
            return active
        root = root_of(&self.links.parents[0], root)
        if root != self.known_root:
            self.known_root, self.known_members = root, equal_to(self.roots, ~(<uint64_t>0), root)
        return active & ~self.known_members

    cdef int meet(self, int64_t node, int64_t leaf, uint64_t near) except -1 nogil:
        cdef int32_t* parents = &self.links.parents[0]
        cdef int64_t* counts = &self.links.counts[0]
        cdef const int64_t* weights = &self.links.weights[0]
        cdef uint64_t real = first_bits(min(LEAF, self.tree.n - leaf * LEAF)), open_pairs = 0
        cdef uint64_t lanes, seen = 0, own = 0
        cdef int32_t[LEAF] theirs
        cdef int32_t root, own_root = -1
        cdef int64_t i, j
        cdef int query, lane
        while near:
            query, near = lowest_bit(near), near & (near - 1)
            i = self.base + query
            lanes = self.maybe[query] & real & ~first_bits(i + 1 - leaf * LEAF)
            root = self.cluster_of(i)
            if root != own_root:
                own_root, own = root, 0
            lanes &= ~own
            while lanes:
                lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
                j = leaf * LEAF + lane
                theirs[lane] = self.cluster_of(j)
                if root >= 0 and theirs[lane] == root:
                    own |= 1 << lane
                    continue
                if theirs[lane] < 0 and not self.is_counting:
                    continue
                if not self.is_near(query, leaf, lane):
                    continue
                if root < 0:
                    self.links.has_neighbours[i] = True
                    if add_count(counts + i, weights[j]) >= self.need:
                        own_root = root = root_of(parents, i)
                if theirs[lane] < 0:
                    self.links.has_neighbours[j] = True
                    theirs[lane] = j if add_count(counts + j, weights[i]) >= self.need else -1
                if root >= 0 and theirs[lane] >= 0:
                    own_root = root = unite(parents, root, theirs[lane])
                    own |= 1 << lane
                else:
                    open_pairs |= <uint64_t>1 << query
            seen |= own
            if root != self.roots[query]:
                self.roots[query], self.known_root = root, -1
        if open_pairs and self.links.notes[self.base // BLOCK].size() <= MAX_NOTES:
            self.links.notes[self.base // BLOCK].push_back(Note(node, leaf, open_pairs))
        if seen and read(&self.links.samples[node]) < 0:
            self.sample_leaf(node, leaf)
        return 0

    cdef void sample_leaf(self, int64_t node, int64_t leaf) noexcept nogil:
        cdef int32_t root = self.cluster_of(leaf * LEAF)
        cdef int64_t point
        for point in range(leaf * LEAF + 1, min((leaf + 1) * LEAF, self.tree.n)):
            if root < 0 or self.cluster_of(point) != root:
                return
        write(&self.links.samples[node], root)

    cdef void leave(self, int64_t node, int64_t left, int64_t right) noexcept nogil:
        cdef int32_t* parents = &self.links.parents[0]
        cdef int32_t a = read(&self.links.samples[left]), b = read(&self.links.samples[right])
        if min(a, b) >= 0 > read(&self.links.samples[node]):
            if root_of(parents, a) == root_of(parents, b):
                write(&self.links.samples[node], a)


cdef int32_t fill_lowest(const int32_t[::1] clusters, int32_t[::1] out, int64_t node, int64_t a,
                         int64_t b) noexcept nogil:
    cdef int64_t middle = middle_of(a, b), point
    cdef int32_t lowest = INT32_MAX
    if b - a == 1:
        for point in range(a * LEAF, min(b * LEAF, clusters.shape[0])):
            lowest = min(lowest, clusters[point])
    else:
        lowest = fill_lowest(clusters, out, node + 1, a, middle)
        lowest = min(lowest, fill_lowest(clusters, out, node + 2 * (middle - a), middle, b))
    out[node] = lowest
    return lowest


def lowest_clusters(Tree tree, const int32_t[::1] clusters):
    """Return the lowest cluster under each node, from each place's."""
    out = np.empty(2 * tree.n_leaves, np.int32)
    fill_lowest(clusters, out, 0, 0, tree.n_leaves)
    return out


@cython.final
cdef class BorderWalk(RadiusWalk):
    """Finds the lowest cluster among each query's neighbours."""

    cdef const int32_t[::1] clusters, lowest
    cdef int32_t best[BLOCK]
    cdef int32_t known_lowest  # and the queries that have nothing as low
    cdef uint64_t known_above

    def run(self, clusters, lowest, const uint8_t[::1] is_asked, int32_t[::1] out, int64_t start,
            int64_t stop):
        """Set `out` for the asked places of some of the source's blocks."""
        cdef int64_t block, query, count
        cdef uint64_t active
        self.clusters, self.lowest = clusters, lowest
        with nogil:
            for block in range(start, stop):
                self.open_block(block)
                active, count, self.known_lowest = 0, min(BLOCK, self.source.n - self.base), -1
                for query in range(count):
                    active |= <uint64_t>is_asked[self.base + query] << query
                    self.best[query] = INT32_MAX
                self.visit(0, 0, self.tree.n_leaves, active)
                for query in range(count):
                    if active >> query & 1:
                        out[self.base + query] = self.best[query]

    cdef uint64_t concerned(self, int64_t node, int64_t b, uint64_t active) noexcept nogil:
        cdef int query
        if self.lowest[node] == INT32_MAX:
            return 0
        if self.lowest[node] != self.known_lowest:
            self.known_lowest, self.known_above = self.lowest[node], 0
            for query in range(BLOCK):
                self.known_above |= <uint64_t>(self.best[query] > self.known_lowest) << query
        return active & self.known_above

    cdef int meet(self, int64_t node, int64_t leaf, uint64_t near) except -1 nogil:
        cdef uint64_t lanes
        cdef int query, lane
        while near:
            query, near = lowest_bit(near), near & (near - 1)
            lanes = self.maybe[query] & first_bits(self.tree.n - leaf * LEAF)
            while lanes:
                lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
                if self.clusters[leaf * LEAF + lane] < self.best[query]:
                    if self.is_near(query, leaf, lane):
                        self.best[query], self.known_lowest = self.clusters[leaf * LEAF + lane], -1
        return 0
