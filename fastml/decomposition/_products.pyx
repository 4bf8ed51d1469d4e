"""The products that the solvers spend their time in."""

from libc.stdint cimport int32_t, int64_t

from fastml._neighbors._points cimport DensePoints
from fastml._neighbors._sparse cimport Compressed
from fastml._runtime._dispatch cimport Narrowing, SparseRows, active_tiles, kGramRows

import numpy as np

from fastml._runtime.arrays import aligned_empty

ctypedef fused real:
    float
    double


cdef inline void read(DensePoints points, const float* float_origin, int64_t first, int64_t count,
                      real* out) noexcept nogil:
    cdef Narrowing how = Narrowing(points.table, 1, float_origin)
    if real is float:
        active_tiles().narrow(&how, NULL, first, count, out)
    else:
        active_tiles().gather(&points.table, NULL, first, count, out)


cdef inline const float* first_of(const float[::1] values) noexcept nogil:
    return <const float*>NULL if values is None else &values[0]


def read_block(DensePoints points, const float[::1] float_origin, int64_t first, real[:, ::1] out):
    """Fill `out` with the rows from `first`. `float_origin` is as in Narrowing, or None."""
    with nogil:
        read(points, first_of(float_origin), first, out.shape[0], &out[0, 0])


def gram_tiles(DensePoints points, const float[::1] float_origin, real[::1] rows, int64_t start,
               int64_t stop):
    """Return a stretch's Gram matrix and sums, as the tile lays them out.

    `rows` is room for a few rows and a cache line, and its type is that of the products.
    """
    cdef int64_t dim = points.dim, line = 64 // sizeof(real), n_panels = (dim + line - 1) // line
    cdef int64_t step = (rows.shape[0] - line) // dim, count, done, size
    cdef real[::1] panels = aligned_empty([n_panels * line * kGramRows * 3 // 2], rows.base.dtype)
    cdef int32_t* room = <int32_t*>&panels[n_panels * line * kGramRows]
    result = np.zeros(n_panels * line * (n_panels * line + 1))
    cdef double[::1] out = result
    with nogil:
        while start < stop:
            count, done = min(kGramRows, stop - start), 0
            while done < count:
                size = min(step, count - done)
                read(points, first_of(float_origin), start + done, size, &rows[0])
                active_tiles().pack_columns(&rows[0], size, dim, line == 8, &panels[done * line])
                done += size
            active_tiles().add_gram(&panels[0], n_panels, count, line == 8, room, &out[0])
            start += count
    return result


def parts_along(const double[:, :] basis, const double[:, ::1] block, int64_t start, int64_t stop):
    """Return `basis.T @ block` over some rows. A block's columns are a multiple of EXACT_PANEL."""
    result = np.zeros((basis.shape[1], block.shape[1]))
    cdef double[:, ::1] parts = result
    with nogil:
        active_tiles().add_parts(
            &basis[start, 0], basis.strides[0] // 8, basis.shape[1], &block[start, 0],
            block.shape[1], stop - start, &parts[0, 0],
        )
    return result


def subtract_parts(const double[:, :] basis, const double[:, ::1] parts, double[:, ::1] block,
                   int64_t start, int64_t stop):
    """Take `basis @ parts` from some rows of a block."""
    with nogil:
        active_tiles().subtract_parts(
            &basis[start, 0], basis.strides[0] // 8, basis.shape[1], &parts[0, 0], block.shape[1],
            stop - start, &block[start, 0],
        )


def sparse_product(Compressed rows, const double[:, ::1] dense, double[:, ::1] out, int64_t start,
                   int64_t stop):
    """Set some rows of `out = rows @ dense`, whose columns are a multiple of EXACT_PANEL."""
    cdef SparseRows given = SparseRows(&rows.starts[0], &rows.indices[0], &rows.values[0])
    with nogil:
        active_tiles().sparse_product(&given, start, stop, &dense[0, 0], dense.shape[1], &out[0, 0])
