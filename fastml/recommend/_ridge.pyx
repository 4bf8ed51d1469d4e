"""Solves one small least-squares problem, for which LAPACK is slow and may wake its threads."""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from fastml._runtime._dispatch cimport active_tiles, kExactPanel

import numpy as np

cdef enum:
    ROWS = 48  # that are added to the system at once
    PANEL = 6  # equations that are cleared of all earlier unknowns at once


cdef inline void add_multiple(double* out, double factor, const double* row, int64_t start,
                              int64_t stop) noexcept nogil:
    cdef int64_t i
    for i in range(start, stop):
        out[i] += factor * row[i]


cdef void eliminate(double* system, int64_t dim, int64_t width, double* x) noexcept nogil:
    """Solve a symmetric system whose right side is column `dim`, as L D L'.

    An unknown whose pivot is lost in rounding is 0.
    """
    cdef vector[double] factors = vector[double](dim * PANEL), inverses = vector[double](dim)
    cdef int64_t panel, first, size, i, j
    cdef double* row
    cdef double total
    for panel in range((dim + PANEL - 1) // PANEL):
        first = panel * PANEL
        size = min(<int64_t>PANEL, dim - first)
        for j in range(first):
            for i in range(size):
                factors[j * PANEL + i] = -system[j * width + first + i] * inverses[j]
        active_tiles().add_parts(factors.data(), PANEL, size, system, width, first,
                                 system + first * width)
        for i in range(first, first + size):
            row = system + i * width
            for j in range(first, i):
                add_multiple(row, -system[j * width + i] * inverses[j], system + j * width, i,
                             dim + 1)
            inverses[i] = 1 / row[i] if row[i] > 0 else 0
    for i in range(dim - 1, -1, -1):
        row = system + i * width
        total = row[dim]
        for j in range(dim - 1, i, -1):
            total -= row[j] * x[j]
        x[i] = total * inverses[i]


def solve_ridge(const double[:, ::1] base, const double[:, ::1] rows, const double[::1] weights,
                const double[::1] targets):
    """Return x with (base + rows' diag(weights) rows) x = rows' targets. `base` is symmetric."""
    cdef int64_t dim = base.shape[0], width = (dim // kExactPanel + 1) * kExactPanel
    cdef int64_t part, first, size, i, j
    cdef vector[double] system = vector[double](dim * width)
    cdef vector[double] weighted = vector[double](min(<int64_t>ROWS, rows.shape[0]) * width)
    solution = np.empty(dim)
    cdef double[::1] x = solution
    with nogil:
        for i in range(dim):
            add_multiple(&system[i * width], 1, &base[i, 0], i, dim)
        for part in range((rows.shape[0] + ROWS - 1) // ROWS):
            first = part * ROWS
            size = min(<int64_t>ROWS, rows.shape[0] - first)
            for i in range(size):
                for j in range(dim):
                    weighted[i * width + j] = weights[first + i] * rows[first + i, j]
                weighted[i * width + dim] = targets[first + i]
            active_tiles().add_parts(&rows[first, 0], dim, dim, weighted.data(), width, size,
                                     system.data())
        eliminate(system.data(), dim, width, &x[0])
    return solution
