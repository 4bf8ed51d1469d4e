"""Loops over padded rows of factors."""

from libc.stdint cimport int32_t, int64_t

from fastml._runtime._dispatch cimport Alternation, active_tiles

import numpy as np


def alternate(const float[:, :] fixed, const float[:, :] gram, const int64_t[::1] starts,
              const int32_t[::1] columns, const float[::1] weights, int n_steps, float[:, :] rows):
    """Move each of `rows` towards its least-squares solution."""
    cdef int64_t stride = fixed.strides[0] // sizeof(float), row
    cdef float[::1] room = np.zeros(3 * stride + 16, np.float32)
    cdef Alternation side = Alternation(
        &fixed[0, 0], &gram[0, 0], &room[-(<size_t>&room[0] // 4) % 16], stride, fixed.shape[1],
        n_steps,
    )
    with nogil:
        for row in range(rows.shape[0]):
            active_tiles().alternate(
                &side, &columns[starts[row]], &weights[starts[row]], starts[row + 1] - starts[row],
                &rows[row, 0],
            )
