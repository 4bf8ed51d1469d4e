"""Points rounded to a byte a value, which rule out most pairs at under half float32's cost.

The distance between two points' codes is exact, and differs from theirs by at most their errors.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from fastml._neighbors._assign cimport Narrower
from fastml._neighbors._points cimport DensePoints
from fastml._runtime._dispatch cimport active_tiles, kMaxCode, kPanel

import numpy as np

from fastml._neighbors._points import as_panels

MAX_CODE = kMaxCode
MAX_CODED_DIM = 50_000  # so that a squared distance fits 31 bits

cdef enum:
    BATCH = 32


def has_fast_bytes():
    """Tell whether the instruction set in use multiplies bytes."""
    return bool(active_tiles().has_fast_bytes)


@cython.final
cdef class CodedPoints:
    """Finite float32 rows, in units of one step. The last panel repeats the last row."""

    def __init__(self, const float[:, ::1] rows):
        cdef int64_t n = rows.shape[0], dim = rows.shape[1], width = (dim + 7) // 8 * 8
        coded, squares = np.empty((n, width), np.uint8), np.empty(n, np.int32)
        self.errors = np.empty(n, np.float32)
        cdef uint8_t[:, ::1] codes = coded
        cdef int32_t[::1] own_squares = squares
        cdef float[::1] errors = self.errors
        with nogil:
            active_tiles().code_bytes(
                &rows[0, 0], n, dim, width, &codes[0, 0], &own_squares[0], &errors[0]
            )
        padded = np.minimum(np.arange((n + kPanel - 1) // kPanel * kPanel), n - 1)
        signed_codes = (coded[padded] - kMaxCode).view(np.int8)
        # The other side's codes are raised by kMaxCode, and the constant takes that off again.
        constants = squares[padded] + 2 * kMaxCode * signed_codes.sum(axis=1, dtype=np.int32)
        cdef const int32_t[:, :, ::1] panels = as_panels(
            np.column_stack([signed_codes.view(np.int32), constants]), kPanel
        )
        self.panel_errors = self.errors[padded].reshape(-1, kPanel).max(axis=1)
        self.arrays = coded, squares, panels
        self.codes = Codes(&codes[0, 0], &own_squares[0], &errors[0], &panels[0, 0, 0], width)


@cython.final
cdef class CodedAssigner:
    """Labels points once. The centres that codes leave in doubt are measured in float64."""

    cdef DensePoints points
    cdef Narrower narrower
    cdef CodedPoints coded
    cdef int32_t[::1] labels
    cdef const double[:, ::1] centres
    cdef readonly float error  # the greatest of the centres'

    def __init__(self, points, labels, narrower):
        self.points, self.labels, self.narrower = points, labels, narrower

    def move(self, const double[:, ::1] centres):
        """Take the centres."""
        cdef float[:, ::1] rows = np.empty((centres.shape[0], centres.shape[1]), np.float32)
        cdef int64_t c
        for c in range(centres.shape[0]):
            self.narrower.narrow_centre(&centres[c, 0], &rows[c, 0])
        self.centres, self.coded = centres, CodedPoints(rows)
        self.error = self.coded.errors.max()

    def assign(self, int64_t start, int64_t stop):
        """Label a stretch. Return no moves, or None if a distance is not finite."""
        cdef int64_t dim = self.points.dim, k = self.centres.shape[0], count, i, j, n
        cdef int64_t n_panels = (k + kPanel - 1) // kPanel, width = n_panels * kPanel
        cdef vector[float] rows
        cdef vector[uint8_t] codes
        cdef vector[int32_t] scores, places
        cdef vector[double] room
        cdef int32_t[BATCH] squares
        cdef float[BATCH] errors
        cdef Codes own = self.coded.codes
        cdef const double* row
        cdef double least, square
        with nogil:
            rows.resize(dim)
            codes.resize(BATCH * own.width)
            scores.resize(BATCH * width)
            places.resize(width)
            own.codes = codes.data()
            while start < stop:
                count = min(BATCH, stop - start)
                for i in range(count):
                    active_tiles().narrow(&self.narrower.how, NULL, start + i, 1, rows.data())
                    active_tiles().code_bytes(
                        rows.data(), 1, dim, own.width, &codes[i * own.width], &squares[i],
                        &errors[i],
                    )
                active_tiles().byte_scores(&own, count, &self.coded.codes, n_panels, scores.data())
                for i in range(count):
                    n = active_tiles().near_least(
                        &scores[i * width], width, squares[i], 2 * (errors[i] + self.error),
                        places.data(),
                    )
                    self.labels[start + i], least = places[0], INFINITY
                    if n == 1 and errors[i] < INFINITY:
                        continue
                    row = self.points.rows(NULL, start + i, 1, &room)
                    for j in range(n):
                        if places[j] >= k:
                            break
                        active_tiles().own_squares(
                            row, 1, dim, &self.centres[0, 0], &places[j], &square
                        )
                        if square < least:
                            self.labels[start + i], least = places[j], square
                    if not least < INFINITY:
                        with gil:
                            return None
                start += count
        return np.empty(0, np.int64)
