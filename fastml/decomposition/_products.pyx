"""The products that the solvers spend their time in."""

from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from fastml._neighbors._points cimport DensePoints
from fastml._neighbors._sparse cimport Compressed
from fastml._runtime._dispatch cimport Narrowing, Projection, SparseRows, active_tiles, kGramRows
from fastml._runtime._views cimport start_of

import numpy as np

from fastml._runtime.arrays import aligned_empty

cdef enum:
    READ_VALUES = 1536  # that wait in the first cache to be multiplied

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


def project(DensePoints points, const float[::1] float_origin, const real[:, ::1] padded,
            real[:, ::1] out, int64_t start, int64_t stop):
    """Set some rows of `out = points @ padded[:-1] + padded[-1]`, and tell if they are finite.

    Zeros fill each row of `padded` to whole cache lines.
    """
    cdef int64_t dim = points.dim, step = 6 * max(1, READ_VALUES // (6 * dim)), count
    cdef Projection how = Projection(
        &padded[0, 0], &padded[dim, 0], dim, out.shape[1], padded.shape[1], real is double
    )
    cdef vector[real] rows = vector[real](step * dim)
    cdef bint is_finite = True
    with nogil:
        while start < stop:
            count = min(step, stop - start)
            read(points, first_of(float_origin), start, count, rows.data())
            is_finite &= active_tiles().project(&how, rows.data(), count, &out[start, 0])
            start += count
    return is_finite


def parts_along(const double[:, :] basis, const double[:, ::1] block, int64_t start, int64_t stop):
    """Return `basis.T @ block` over some rows. A block's columns are a multiple of EXACT_PANEL."""
    result = np.zeros((basis.shape[1], block.shape[1]))
    cdef double[:, ::1] parts = result
    if not basis.shape[1]:
        return result
    with nogil:
        active_tiles().add_parts(
            &basis[start, 0], basis.strides[0] // 8, basis.shape[1], &block[start, 0],
            block.shape[1], stop - start, &parts[0, 0],
        )
    return result


def subtract_parts(const double[:, :] basis, const double[:, ::1] parts, double[:, ::1] block,
                   int64_t start, int64_t stop):
    """Take `basis @ parts` from some rows of a block."""
    if not basis.shape[1]:
        return
    with nogil:
        active_tiles().subtract_parts(
            &basis[start, 0], basis.strides[0] // 8, basis.shape[1], &parts[0, 0], block.shape[1],
            stop - start, &block[start, 0],
        )


def sparse_product(Compressed rows, const double[:, ::1] dense, double[:, ::1] out, int64_t start,
                   int64_t stop):
    """Set some rows of `out = rows @ dense`. Zeros fill `dense` to a multiple of EXACT_PANEL."""
    cdef SparseRows given = SparseRows(
        &rows.starts[0], <int32_t*>start_of(rows.indices), <double*>start_of(rows.values)
    )
    with nogil:
        active_tiles().sparse_product(&given, start, stop, &dense[0, 0], out.shape[1], &out[0, 0])
