"""Gives each point its nearest centre, exactly, while measuring as little as it can.

Centres lie in groups. A point keeps an upper bound on the distance to its own centre and a lower
bound for each group, which loosen as the centres drift (Ding et al., "Yinyang K-Means", 2015).
Where they overlap, the point meets that group in float32, by |x|^2 + |c|^2 - 2 x.c, which is within
`error` * (|x|^2 + |c|^2) of the truth. Where that leaves two centres in doubt, float64 decides.
"""

cimport cython
from libc.math cimport INFINITY, sqrt, sqrtf
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from fastml._neighbors._assign cimport Narrower, as_array
from fastml._neighbors._points cimport DensePoints
from fastml._runtime._dispatch cimport (
    Bounds,
    CentreGroup,
    Narrow,
    active_tiles,
    kExactPanel,
    kHuge,
    kLineFloats,
    kMaxCentreGroups,
    kPanel,
    kTiny,
    lowest_bit,
)

import numpy as np

from fastml._neighbors._points import as_panels
from fastml._runtime.arrays import aligned_empty

PANEL, MAX_GROUPS = kPanel, kMaxCentreGroups

cdef enum:
    BATCH = 256  # points that meet the groups together, so that each group's tile is full
    LONE_GROUP_VALUES = 0x4000  # with one group a smaller batch serves, and stays in the cache
    ROOM = 272  # for a group's results, with their padding

# float32 rounds each stored bound and drift, so they move outwards by these factors.
cdef float UP = 1 + 2.0**-20, DOWN = 1 - 2.0**-20


cdef struct KeyParts:
    uint32_t result
    float distance


cdef union Key:
    # Ordered by a lower bound on a distance, which is never negative.
    uint64_t bits
    KeyParts parts


cdef inline uint64_t key_of(float distance, uint32_t result) noexcept nogil:
    cdef Key key
    key.parts.distance = distance
    return key.bits >> 32 << 32 | result


@cython.final
cdef class Batch:
    """One task's room to work in."""

    cdef int64_t count
    cdef int64_t listed[2 * BATCH]
    cdef int32_t labels[BATCH]
    cdef float squares[BATCH]
    cdef float reaches[BATCH]
    cdef uint64_t groups[BATCH]
    cdef uint64_t bests[BATCH]  # each point's least two keys, from different groups
    cdef uint64_t rivals[BATCH]
    cdef int32_t counts[kMaxCentreGroups]
    cdef float every[BATCH * kPanel]
    cdef vector[int32_t] members, places  # [group][ROOM], like the two that follow
    cdef vector[float] firsts, seconds, rows, lower
    cdef vector[double] room, exact
    cdef vector[int64_t] moved
    cdef Narrow narrow
    cdef bint is_finite


@cython.final
cdef class BoundedAssigner:
    """`order` lists the centres by slot, and each `group_size` slots are a group."""

    cdef DensePoints points
    cdef int32_t[::1] labels
    cdef const int32_t[::1] order
    cdef Narrower narrower
    cdef int64_t k, dim, group_size, n_groups, n_bounds, n_rounds
    cdef int index_bits
    cdef double shrink
    cdef float error, dropped  # the latter covers the bits that a place takes from a key
    cdef bint keeps_bounds
    cdef bint bounds_each  # one panel of centres is cheap to bound one by one
    cdef float[::1] upper, lower, panels
    cdef vector[int32_t] group_of
    cdef vector[double] centres, exact_panels, drifts, group_drifts
    cdef vector[float] narrow_centres, centre_squares, drifts_up, drifts_down
    cdef float groups_up[kMaxCentreGroups]
    cdef float groups_down[kMaxCentreGroups]
    cdef Bounds bounds
    cdef const float[:, :, ::1] guides
    cdef const float[::1] gaps
    cdef int64_t batch_size

    def __init__(self, points, labels, order, group_size, Narrower narrower, keeps_bounds):
        cdef int64_t slot, n_slots = (len(order) + kPanel - 1) // kPanel * kPanel
        self.points, self.labels, self.order = points, labels, order
        self.k, self.dim = len(order), points.dim
        self.narrower, self.shrink = narrower, narrower.how.shrink
        self.group_size, self.n_groups = group_size, (self.k + group_size - 1) // group_size
        self.index_bits, self.keeps_bounds = (group_size - 1).bit_length(), keeps_bounds
        self.error = (1.25 * self.dim + 32) * 2.0**-24
        self.dropped = 1 + 2.0 ** (self.index_bits - 22)
        self.guides, self.batch_size = None, BATCH
        if self.n_groups == 1:
            self.batch_size = min(BATCH, 48 * (1 + LONE_GROUP_VALUES // (48 * self.dim)))
        self.group_of.resize(self.k)
        for slot in range(self.k):
            self.group_of[self.order[slot]] = slot // self.group_size
        self.centres.resize(self.k * self.dim)
        self.narrow_centres.resize(self.k * self.dim)
        self.exact_panels.resize(n_slots * self.dim)
        self.panels = aligned_empty([n_slots * (self.dim + 1)], np.float32)
        self.panels[:] = 0
        for slot in range(self.k, n_slots):
            self.panel_at(slot)[self.dim * kPanel] = 3e38
        self.centre_squares.resize(self.k)
        self.drifts.resize(self.k)
        self.drifts_up.resize(self.k)
        self.drifts_down.resize(self.k)
        self.bounds_each = keeps_bounds and self.k <= kPanel
        self.n_bounds = self.k if self.bounds_each else self.n_groups
        self.group_drifts.resize(self.n_bounds)
        for slot in range(self.n_bounds, kMaxCentreGroups):
            self.groups_up[slot] = -INFINITY
        if keeps_bounds:
            self.upper = np.empty(points.n, np.float32)
            self.lower = np.zeros(points.n * self.n_bounds + kLineFloats, np.float32)
            self.bounds = Bounds(
                &self.labels[0], &self.upper[0], &self.lower[0], self.drifts_up.data(),
                &self.groups_up[0], self.n_bounds,
            )

    cdef inline float* panel_at(self, int64_t slot) noexcept nogil:
        return &self.panels[slot // kPanel * kPanel * (self.dim + 1) + slot % kPanel]

    def guide(self, const double[:, ::1] means, gaps):
        """For one round: meet the group with the nearest mean, then only those that may be nearer.

        `gaps[centre][group]` is the least distance between the two. A group that is over twice as
        far from the best centre as the point is, holds none nearer to the point.
        """
        cdef float[:, ::1] rows = np.empty((self.n_groups, self.dim + 1), np.float32)
        cdef int64_t g
        for g in range(self.n_groups):
            rows[g, self.dim] = self.narrower.narrow_centre(&means[g, 0], &rows[g, 0])
        padded = np.asarray(rows)[np.minimum(np.arange(kMaxCentreGroups), self.n_groups - 1)]
        padded[:, : self.dim] *= -2
        self.guides = as_panels(padded, kPanel)
        self.gaps = np.append(gaps * (DOWN * self.shrink), np.zeros(kLineFloats)).astype(np.float32)
        self.bounds.lower, self.bounds.group_drifts = &self.gaps[0], &self.groups_up[0]
        self.bounds.n_groups = self.n_groups

    def move(self, const double[:, ::1] centres):
        """Take the centres for the next round."""
        cdef double[kMaxCentreGroups] furthest
        cdef int64_t slot, c, g, j
        cdef double drift, gap
        with nogil:
            for g in range(self.n_bounds):
                furthest[g] = 0
            for slot in range(self.k):
                c, drift = self.order[slot], 0
                g = c if self.bounds_each else self.group_of[c]
                for j in range(self.dim if self.n_rounds else 0):
                    gap = (centres[c, j] - self.centres[c * self.dim + j]) * self.shrink
                    drift += gap * gap
                    if gap and not drift:
                        drift = kTiny
                if drift or not self.n_rounds:
                    self.place(slot, &centres[c, 0])
                self.drifts[c] += sqrt(drift)
                self.drifts_up[c], self.drifts_down[c] = UP * self.drifts[c], DOWN * self.drifts[c]
                furthest[g] = max(furthest[g], sqrt(drift))
            for g in range(self.n_bounds):
                self.group_drifts[g] += furthest[g]
                self.groups_up[g] = UP * self.group_drifts[g]
                self.groups_down[g] = DOWN * self.group_drifts[g]
        self.n_rounds += 1

    cdef void place(self, int64_t slot, const double* centre) noexcept nogil:
        cdef int64_t c = self.order[slot], dim = self.dim, j
        cdef int64_t lane = slot % kExactPanel
        cdef double* exact = &self.exact_panels[(slot - lane) * dim + lane]
        cdef float* panel = self.panel_at(slot)
        cdef float* narrow = &self.narrow_centres[c * dim]
        self.centre_squares[c] = self.narrower.narrow_centre(centre, narrow)
        for j in range(dim):
            self.centres[c * dim + j] = exact[j * kExactPanel] = centre[j]
            panel[j * kPanel] = -2 * narrow[j]
        panel[dim * kPanel] = (1 - self.error) * self.centre_squares[c] - kTiny

    def assign(self, int64_t start, int64_t stop):
        """Label a stretch. Return the points that moved, or None if a distance is not finite."""
        cdef Batch batch = Batch()
        cdef int64_t n = 0, count, i
        with nogil:
            batch.is_finite = True
            batch.rows.resize(min(self.batch_size, stop - start) * self.dim)
            batch.members.resize(self.n_groups * ROOM)
            batch.places.resize(self.n_groups * ROOM)
            batch.firsts.resize(self.n_groups * ROOM)
            batch.seconds.resize(self.n_groups * ROOM)
            batch.lower.resize(self.n_groups * BATCH * (not self.keeps_bounds))
            batch.exact.resize(self.group_size)
            batch.narrow = Narrow(batch.rows.data(), &batch.squares[0], self.dim)
            while start < stop or n:
                while start < stop and n < self.batch_size:
                    count = min(self.batch_size, stop - start)
                    if self.n_rounds > 1:
                        n += active_tiles().unsettled(&self.bounds, start, count, batch.listed + n)
                    else:
                        for i in range(count):
                            batch.listed[i] = start + i
                        n = count
                    start += count
                batch.count = min(n, self.batch_size)
                self.load(batch)
                for i in range(self.n_groups):
                    batch.counts[i] = 0
                for i in range(batch.count):
                    batch.bests[i] = batch.rivals[i] = key_of(INFINITY, 0)
                if self.guides is None:
                    self.screen(batch, batch.groups)
                else:
                    self.screen_guided(batch)
                self.settle(batch)
                n -= batch.count
                for i in range(n):
                    batch.listed[i] = batch.listed[batch.count + i]
        return as_array(&batch.moved) if batch.is_finite else None

    cdef inline float doubt(self, Batch batch, int64_t i, int32_t centre) noexcept nogil:
        return 3 * (self.error * (batch.squares[i] + self.centre_squares[centre]) + kTiny)

    cdef inline float* lower_of(self, Batch batch, int64_t i) noexcept nogil:
        if self.keeps_bounds:
            return &self.lower[batch.listed[i] * self.n_bounds]
        return &batch.lower[i * self.n_groups]

    cdef int load(self, Batch batch) except -1 nogil:
        """Read the points, tighten their upper bounds, and find the groups that each must meet."""
        cdef bint is_first = self.n_rounds == 1
        cdef int64_t i
        for i in range(batch.count):
            batch.labels[i] = self.labels[batch.listed[i]]
        active_tiles().narrow(
            &self.narrower.how, batch.listed, 0, batch.count, batch.rows.data()
        )
        active_tiles().measure(
            batch.rows.data(), batch.count, self.dim, batch.squares, self.narrow_centres.data(),
            <int32_t*>NULL if is_first else &batch.labels[0], batch.reaches,
        )
        if is_first:
            for i in range(batch.count):
                batch.groups[i] = ~(<uint64_t>0) >> (64 - self.n_groups)
            return 0
        for i in range(batch.count):
            batch.reaches[i] = UP * sqrtf(batch.reaches[i] + self.doubt(batch, i, batch.labels[i]))
            self.upper[batch.listed[i]] = UP * batch.reaches[i] - self.drifts_down[batch.labels[i]]
        active_tiles().open_groups(
            &self.bounds, batch.listed, batch.count, batch.reaches, batch.groups
        )
        for i in range(batch.count):
            batch.groups[i] |= <uint64_t>(batch.groups[i] != 0) << self.group_of[batch.labels[i]]
            batch.groups[i] &= ~(<uint64_t>0) >> (64 - self.n_groups)
        return 0

    cdef void screen_guided(self, Batch batch) noexcept nogil:
        cdef int32_t[BATCH] everyone
        cdef int64_t[BATCH] centres
        cdef uint64_t[BATCH] firsts
        cdef int64_t n_panels = (self.n_groups + kPanel - 1) // kPanel, i
        cdef CentreGroup guides = CentreGroup(&self.guides[0, 0, 0], n_panels, 6, 1, NULL, NULL)
        for i in range(batch.count):
            everyone[i] = i
        active_tiles().nearest_two(
            &batch.narrow, everyone, batch.count, &guides, batch.firsts.data(),
            batch.seconds.data(), batch.places.data(),
        )
        for i in range(batch.count):
            firsts[i] = <uint64_t>1 << min(batch.places[i], self.n_groups - 1)
        self.screen(batch, firsts)
        for i in range(batch.count):
            centres[i] = max(0, self.best_centre(batch, i, &batch.reaches[i]))
            batch.reaches[i] *= 2
        active_tiles().open_groups(&self.bounds, centres, batch.count, batch.reaches, batch.groups)
        for i in range(batch.count):
            if not batch.reaches[i] < INFINITY:
                batch.groups[i] = ~(<uint64_t>0) >> (64 - self.n_groups)
            batch.groups[i] &= ~firsts[i]
        self.screen(batch, batch.groups)
        for i in range(batch.count):
            batch.groups[i] |= firsts[i]

    cdef void screen(self, Batch batch, const uint64_t* wanted) noexcept nogil:
        """Let each group meet, in float32, the points that have its bit."""
        cdef int32_t[kMaxCentreGroups] done
        cdef int32_t* counts = batch.counts
        cdef int32_t* members = batch.members.data()
        cdef uint64_t groups, best
        cdef int64_t i, g, slot, result, c
        cdef CentreGroup group
        cdef float* lower
        for g in range(self.n_groups):
            done[g] = counts[g]
        for i in range(batch.count):
            groups = wanted[i]
            while groups:
                g, groups = lowest_bit(groups), groups & (groups - 1)
                members[g * ROOM + counts[g]] = i
                counts[g] += 1
        group.index_bits, group.keep = self.index_bits, 1 - self.error
        group.ahead = NULL
        if self.n_rounds == 1 and self.n_groups == 1:  # the next batch follows this one in memory
            group.ahead = self.points.table.data + (
                (batch.listed[0] + batch.count) * self.points.table.row_bytes
            )
        group.every = &batch.every[0] if self.bounds_each else <float*>NULL
        for g in range(self.n_groups):
            slot, result = g * self.group_size, g * ROOM + done[g]
            group.panels = self.panel_at(slot)
            group.n_panels = (min(self.group_size, self.k - slot) + kPanel - 1) // kPanel
            active_tiles().nearest_two(
                &batch.narrow, members + result, counts[g] - done[g], &group,
                &batch.firsts[result], &batch.seconds[result], &batch.places[result],
            )
            for result in range(g * ROOM + done[g], g * ROOM + counts[g]):
                i, best = members[result], key_of(batch.firsts[result], result)
                batch.rivals[i] = min(batch.rivals[i], max(batch.bests[i], best))
                batch.bests[i], lower = min(batch.bests[i], best), self.lower_of(batch, i)
                lower[g] = DOWN * batch.firsts[result] + self.groups_down[g]
                for c in range(self.k * self.bounds_each):
                    lower[c] = DOWN * batch.every[result * kPanel + c] + self.groups_down[c]

    cdef inline int32_t best_centre(self, Batch batch, int64_t i, float* reach) noexcept nogil:
        """Return the best so far and an upper bound on its distance, or -1 and infinity."""
        cdef Key best
        best.bits, reach[0] = batch.bests[i], INFINITY
        cdef int64_t slot = best.parts.result // ROOM * self.group_size
        slot += batch.places[best.parts.result]
        if not (batch.squares[i] < kHuge and slot < self.k):
            return -1
        cdef float square = self.dropped * best.parts.distance * best.parts.distance
        reach[0] = UP * sqrtf(square + self.doubt(batch, i, self.order[slot]))
        return self.order[slot]

    cdef int settle(self, Batch batch) except -1 nogil:
        cdef float reach, second
        cdef Key best, rival
        cdef int32_t centre
        cdef int64_t i
        for i in range(batch.count):
            if not batch.groups[i]:
                continue
            best.bits, rival.bits = batch.bests[i], batch.rivals[i]
            centre, second = self.best_centre(batch, i, &reach), batch.seconds[best.parts.result]
            if reach < DOWN * min(second, rival.parts.distance):
                second = DOWN * second + self.groups_down[self.group_of[centre]]
                self.keep(batch, i, centre, reach, second)
            else:
                centre = self.decide(batch, i, reach)
            if centre != batch.labels[i]:
                self.labels[batch.listed[i]] = centre
                if self.keeps_bounds:
                    batch.moved.push_back(batch.listed[i])
        return 0

    cdef inline void keep(self, Batch batch, int64_t i, int32_t centre, float reach,
                          float others) noexcept nogil:
        """Record the bounds on a point's centre, and on the others of its group."""
        if not self.keeps_bounds:
            return
        self.upper[batch.listed[i]] = UP * reach - self.drifts_down[centre]
        if self.bounds_each:
            self.lower_of(batch, i)[centre] = INFINITY
        else:
            self.lower_of(batch, i)[self.group_of[centre]] = others

    cdef int32_t decide(self, Batch batch, int64_t i, float reach) except -1 nogil:
        """Measure the groups within reach in float64. Of equally near centres, the lowest wins."""
        cdef const double* row = self.points.rows(NULL, batch.listed[i], 1, &batch.room)
        cdef float* lower = self.lower_of(batch, i)
        cdef double best = INFINITY, best_second = INFINITY, first, second, square
        cdef int32_t centre = INT32_MAX, other
        cdef int64_t g, slot, size, j
        for g in range(self.n_groups):
            if not batch.groups[i] >> g & 1:
                continue
            if self.n_groups > 1 and lower[g] > self.groups_up[g] + reach:
                continue
            slot = g * self.group_size
            size, first, second = min(self.group_size, self.k - slot), INFINITY, INFINITY
            active_tiles().squares(
                row, 1, self.dim, &self.exact_panels[slot * self.dim],
                (size + kExactPanel - 1) // kExactPanel, batch.exact.data(),
            )
            for j in range(size):
                square, other = batch.exact[j], self.order[slot + j]
                first, second = min(first, square), min(second, max(first, square))
                if square < best or (square == best and other < centre):
                    best, centre = square, other
            lower[g] = self.lower_bound(first, g)
            for j in range(size * self.bounds_each):
                lower[j] = self.lower_bound(batch.exact[j], j)
            if centre < self.k and self.group_of[centre] == g:
                best_second = second
        if not best < INFINITY:
            batch.is_finite = False
            return 0
        second = self.lower_bound(best_second, self.group_of[centre])
        self.keep(batch, i, centre, sqrt(best) * self.shrink + kTiny, second)
        return centre

    cdef inline float lower_bound(self, double square, int64_t group) noexcept nogil:
        return DOWN * min(sqrt(square) * self.shrink, kHuge) + self.groups_down[group]
