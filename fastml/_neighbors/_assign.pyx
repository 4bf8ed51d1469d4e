"""Gives each point its nearest centre by measuring them all."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fastml._neighbors._points cimport DensePoints, Points
from fastml._runtime._dispatch cimport AllCentres, active_tiles, kExactPanel, kPanel, lowest_bit

import numpy as np

from fastml._runtime.arrays import aligned_empty

cdef enum:
    BATCH_PANELS = 16


cdef object as_array(vector[int64_t]* values):
    result = np.empty(values.size(), np.int64)
    cdef int64_t[::1] out = result
    if values.size():
        memcpy(&out[0], values.data(), values.size() * sizeof(int64_t))
    return result


@cython.final
cdef class Narrower:
    """Turns points and centres alike into float32, as about (value - middle) * shrink."""

    def __init__(self, DensePoints points, middle, double shrink):
        origin = points.origin + middle
        is_float = points.matrix.dtype == np.float32 and points.scale == 1 and 1e-30 < shrink < 1e30
        if is_float and np.abs(origin).max() < 1e38:
            self.float_middle = origin = origin.astype(np.float32)
            self.how.float_middle, origin = &self.float_middle[0], origin.astype(np.float64)
        self.origin, self.middle = origin, origin - points.origin
        self.how.table, self.how.shrink = points.table, shrink
        self.how.table.origin = &self.origin[0]

    cdef float narrow_centre(self, const double* centre, float* out) noexcept nogil:
        """Return its squared length."""
        cdef float square
        cdef int64_t j
        for j in range(self.how.table.dim):
            out[j] = (centre[j] - self.middle[j]) * self.how.shrink
        active_tiles().measure(out, 1, self.how.table.dim, &square, NULL, NULL, NULL)
        return square


cdef class PlainAssigner:
    """Measures in float64, as sparse points need. Of equally near centres, the lowest wins."""

    cdef Points points
    cdef int32_t[::1] labels
    cdef const double[::1] packed
    cdef int64_t k

    def __init__(self, points, labels):
        self.points, self.labels = points, labels

    def move(self, centres):
        """Take the centres for the next round."""
        self.packed, self.k = self.points.pack(centres), len(centres)

    cdef int relabel(self, int64_t i, vector[double]* squares,
                     vector[double]* room) except -2 nogil:
        """Return whether a point moves, or -1 if no distance is finite."""
        cdef int64_t j, best = 0, old = self.labels[i]
        squares.resize((self.k + kExactPanel - 1) // kExactPanel * kExactPanel)
        self.points.squares(i, 1, &self.packed[0], squares.size(), squares.data(), room)
        cdef double least = squares[0][0]
        for j in range(self.k):
            if squares[0][j] < least:
                best, least = j, squares[0][j]
        self.labels[i] = best
        return best != old if least < INFINITY else -1

    def assign(self, int64_t start, int64_t stop):
        """Label a stretch, and return the points that moved."""
        cdef vector[double] squares, room
        cdef vector[int64_t] moved
        cdef int64_t i
        with nogil:
            for i in range(start, stop):
                if self.relabel(i, &squares, &room):
                    moved.push_back(i)
        return as_array(&moved)


@cython.final
cdef class PanelAssigner(PlainAssigner):
    """For few centres of few columns, where keeping bounds costs more than it saves.

    Points lie side by side in float32 panels. `labels` and the stretches are of whole panels.
    """

    cdef Narrower narrower
    cdef vector[float] centres
    cdef float[::1] kept
    cdef float error
    cdef int64_t n_rounds
    cdef bint lists_moves

    def __init__(self, points, labels, narrower, lists_moves, keeps_panels):
        PlainAssigner.__init__(self, points, labels)
        self.narrower, self.lists_moves = narrower, lists_moves
        self.error = (3 * points.dim + 12) * 2.0**-24
        shape = [len(labels) * (points.dim + 1)]
        self.kept = aligned_empty(shape, np.float32) if keeps_panels else None

    def move(self, centres):
        """Take the centres for the next round."""
        cdef const double[:, ::1] given = centres
        cdef int64_t dim = self.points.dim, c, j
        cdef float* row
        PlainAssigner.move(self, centres)
        self.centres.resize(self.k * (dim + 1))
        for c in range(self.k):
            row = &self.centres[c * (dim + 1)]
            row[dim] = (1 - self.error) * self.narrower.narrow_centre(&given[c, 0], row)
            for j in range(dim):
                row[j] *= -2
        self.n_rounds += 1

    def assign(self, int64_t start, int64_t stop):
        """Label a stretch. Return the points that moved, or None if a distance is not finite."""
        cdef int64_t dim = self.points.dim, n = self.points.n, size = (dim + 1) * kPanel
        cdef AllCentres centres = AllCentres(self.centres.data(), self.k, dim, self.error)
        cdef int64_t count, first, p, point
        cdef uint32_t[BATCH_PANELS] marks
        cdef uint32_t mark, doubts
        cdef vector[float] rows, own
        cdef vector[double] squares, room
        cdef vector[int64_t] moved
        cdef float* panels
        cdef int outcome
        cdef bint is_finite = True, is_kept = self.kept is not None
        with nogil:
            rows.resize(BATCH_PANELS * size * (self.n_rounds == 1 or not is_kept))
            own.resize(BATCH_PANELS * size * (not is_kept))
            while start < stop:
                count, first = min(BATCH_PANELS, stop - start), start * kPanel
                panels = &self.kept[start * size] if is_kept else own.data()
                if rows.size():
                    active_tiles().narrow(
                        &self.narrower.how, NULL, first, min(count * kPanel, n - first), rows.data()
                    )
                    for p in range(count):
                        active_tiles().to_panel(&rows[p * kPanel * dim], dim, panels + p * size)
                active_tiles().label_panels(panels, count, &centres, &self.labels[first], marks)
                for p in range(count):
                    doubts = marks[p] >> kPanel
                    mark = doubts | marks[p] & 0xFFFF * self.lists_moves
                    while mark:
                        point, outcome = first + p * kPanel + lowest_bit(mark), 1
                        if point < n and doubts & mark & -mark:
                            outcome = self.relabel(point, &squares, &room)
                        if point < n and outcome:
                            moved.push_back(point)
                        is_finite &= outcome >= 0
                        mark &= mark - 1
                start += count
        return as_array(&moved) if is_finite else None
