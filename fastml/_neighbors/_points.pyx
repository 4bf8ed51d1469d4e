"""Dense or sparse rows, as the kernels see them: each value times `scale`, less `origin`."""

cimport cython
from libc.math cimport fabs, sqrt

from fastml._runtime._dispatch cimport active_tiles, kExactPanel

import numpy as np

from fastml._runtime.arrays import aligned_empty

EXACT_PANEL = kExactPanel

cdef enum:
    BATCH_VALUES = 2048

cdef double CANCELLED = 1e-4  # of its terms: a smaller difference has lost too many digits

ctypedef fused real:
    float
    double


def as_panels(rows, int64_t width):
    """Return rows as `[panel][column][width]`, filled up with zeros."""
    n, dim = rows.shape
    whole = n // width
    panels = aligned_empty(((n + width - 1) // width, dim, width), rows.dtype)
    panels[whole:] = 0
    panels[:whole] = rows[: whole * width].reshape(whole, width, dim).transpose(0, 2, 1)
    panels[whole:, :, : n - whole * width] = rows[whole * width :].T
    return panels


def inward(rows, scale, origin):
    """Return dense rows times `scale`, less `origin`."""
    return np.ascontiguousarray(rows, np.float64) * scale - origin


cdef class Points:
    def __init__(self, matrix, scale, origin):
        self.matrix, self.scale, self.origin = matrix, scale, origin
        self.n, self.dim = matrix.shape

    def inward(self, rows):
        """Return dense rows of the user's as the kernels see them."""
        return inward(rows, self.scale, self.origin)

    cdef int squares(self, int64_t first, int64_t count, const double* packed, int64_t width,
                     double* out, vector[double]* room) except -1 nogil:
        """Set `out[row][centre]` to the squared distances to centres from `pack`."""
        raise NotImplementedError

    cdef int add_rows(self, const int64_t* listed, int64_t count, const double* weights,
                      double** sums, double* sizes, vector[double]* room) except -1 nogil:
        """Add each listed row times its weight to its sum, and give the size of its values."""
        raise NotImplementedError

    def distances(self, const double[::1] packed, real[:, ::1] out, int64_t start, int64_t stop):
        """Fill rows of `out` with the distances, in the user's units, to centres from `pack`."""
        cdef int64_t k = out.shape[1], width = (k + kExactPanel - 1) // kExactPanel * kExactPanel
        cdef int64_t step = max(8, min(self.batch, BATCH_VALUES // width)), i, j, count
        cdef vector[double] room, squares
        cdef double unscale = 1 / self.scale
        cdef real* row
        with nogil:
            squares.resize(step * width)
            while start < stop:
                count = min(step, stop - start)
                self.squares(start, count, &packed[0], width, squares.data(), &room)
                for i in range(count):
                    row = &out[start + i, 0]
                    for j in range(k):
                        row[j] = sqrt(squares[i * width + j]) * unscale
                start += count


@cython.final
cdef class DensePoints(Points):
    """Aligned floats or integers with any strides, read a few rows at a time."""

    def __init__(self, matrix, scale, origin):
        Points.__init__(self, matrix, scale, origin)
        self.offsets, self.row_size = origin, self.dim
        self.batch = max(4, BATCH_VALUES // self.dim // 4 * 4)
        self.table.data = <const char*><size_t>matrix.__array_interface__["data"][0]
        self.table.row_bytes, self.table.column_bytes = matrix.strides
        self.table.kind, self.table.size = ord(matrix.dtype.kind), matrix.itemsize
        self.table.dim, self.table.scale, self.table.origin = self.dim, scale, &self.offsets[0]
        self.is_plain = (
            matrix.dtype == np.float64 and matrix.flags.c_contiguous
            and scale == 1 and not np.count_nonzero(origin)
        )

    cdef const double* rows(self, const int64_t* listed, int64_t first, int64_t count,
                            vector[double]* room) except NULL nogil:
        """Return the listed rows, or if there is no list those from `first`."""
        if self.is_plain and listed == NULL:
            return <const double*>self.table.data + first * self.dim
        if <int64_t>room.size() <= count * self.dim:
            room.resize(count * self.dim + 1)
        active_tiles().gather(&self.table, listed, first, count, room.data())
        return room.data()

    def take(self, indices):
        """Return some rows, as a dense array."""
        return self.inward(self.matrix[indices])

    def pack(self, centres):
        """Lay out centres for measuring against."""
        return as_panels(centres, kExactPanel).ravel()

    cdef int squares(self, int64_t first, int64_t count, const double* packed, int64_t width,
                     double* out, vector[double]* room) except -1 nogil:
        cdef int64_t done = 0, size
        while done < count:
            size = min(max(self.batch, 8), count - done)
            active_tiles().squares(
                self.rows(NULL, first + done, size, room), size, self.dim, packed,
                width // kExactPanel, out + done * width,
            )
            done += size
        return 0

    cdef int add_rows(self, const int64_t* listed, int64_t count, const double* weights,
                      double** sums, double* sizes, vector[double]* room) except -1 nogil:
        active_tiles().add_rows(
            self.rows(listed, 0, count, room), count, self.dim, weights, sums, sizes
        )
        return 0

    def own_squares(self, const double[:, ::1] centres, const int32_t[::1] labels,
                    double[::1] out, int64_t start, int64_t stop):
        """Fill a stretch of `out` with each row's squared distance to its centre."""
        cdef vector[double] room
        cdef int64_t count
        with nogil:
            while start < stop:
                count = min(self.batch, stop - start)
                active_tiles().own_squares(
                    self.rows(NULL, start, count, &room), count, self.dim, &centres[0, 0],
                    &labels[start], &out[start],
                )
                start += count

    def summarize(self, const double[::1] shift, int64_t start, int64_t stop):
        """Return each column's least and greatest values, and sums of offsets and their squares."""
        result = np.zeros((4, self.dim))
        result[0], result[1] = np.inf, -np.inf
        cdef double[:, ::1] facts = result
        cdef vector[double] room
        cdef int64_t count
        with nogil:
            while start < stop:
                count = min(self.batch, stop - start)
                active_tiles().summarize(
                    self.rows(NULL, start, count, &room), count, self.dim, &shift[0], &facts[0, 0]
                )
                start += count
        return result


cdef inline void add_square(double* total, double value) noexcept nogil:
    """Add to a sum that is kept in two parts, so that a small term outlasts a large one."""
    cdef double square = value * value, high = total[0] + square
    cdef double taken = high - total[0]
    total[1] += (total[0] - (high - taken)) + (square - taken)
    total[0] = high


cdef double careful_square(SparsePoints points, int64_t row, const double* centre, int64_t step,
                           double high, double low) noexcept nogil:
    """Measure to a centre of squared length high + low, without cancelling."""
    cdef double[2] shared = [0, 0]
    cdef double total = 0, value
    cdef int64_t place
    for place in range(points.starts[row], points.starts[row + 1]):
        value = centre[points.columns[place] * step]
        total += (points.values[place] - value) * (points.values[place] - value)
        add_square(shared, value)
    return total + max(0.0, (high - shared[0]) + (low - shared[1]))


cdef void measure_length(const double* centre, int64_t dim, double* total) noexcept nogil:
    cdef double[2] own = [0, 0]
    cdef int64_t j
    for j in range(dim):
        if centre[j]:
            add_square(own, centre[j])
    total[0], total[1] = own[0], own[1]


@cython.final
cdef class SparsePoints(Points):
    """A CSR matrix without duplicates. Only full columns may have an origin."""

    def __init__(self, matrix, scale, origin):
        Points.__init__(self, matrix, scale, origin)
        self.values = matrix.data.astype(np.float64) * scale - origin[matrix.indices]
        self.columns = np.ascontiguousarray(matrix.indices, np.int32)
        self.starts = np.ascontiguousarray(matrix.indptr, np.int64)
        self.row_size, self.batch = 1 + matrix.nnz / self.n, 64

    def take(self, indices):
        """Return some rows, as a dense array."""
        return self.inward(self.matrix[indices].toarray())

    def pack(self, centres):
        """Lay out centres for measuring against: by column, then their squared lengths' parts."""
        cdef const double[:, ::1] rows = np.ascontiguousarray(centres)
        cdef int64_t k = len(centres), c
        cdef double[2] length
        packed = np.zeros((self.dim + 2, (k + kExactPanel - 1) // kExactPanel * kExactPanel))
        packed[: self.dim, :k] = centres.T
        for c in range(k):
            measure_length(&rows[c, 0], self.dim, length)
            packed[self.dim, c], packed[self.dim + 1, c] = length[0], length[1]
        return packed.ravel()

    cdef int squares(self, int64_t first, int64_t count, const double* packed, int64_t width,
                     double* out, vector[double]* room) except -1 nogil:
        cdef const double* column
        cdef double value, square
        cdef int64_t i, j, place
        for i in range(first, first + count):
            column, square = packed + self.dim * width, 0
            for j in range(width):
                out[j] = column[j]
            for place in range(self.starts[i], self.starts[i + 1]):
                column, value = packed + self.columns[place] * width, self.values[place]
                square += value * value
                for j in range(width):
                    out[j] -= 2 * value * column[j]
            column = packed + self.dim * width
            for j in range(width):
                out[j] += square
                if out[j] < CANCELLED * (square + column[j]):
                    out[j] = careful_square(
                        self, i, packed + j, width, column[j], column[width + j]
                    )
            out += width
        return 0

    cdef int add_rows(self, const int64_t* listed, int64_t count, const double* weights,
                      double** sums, double* sizes, vector[double]* room) except -1 nogil:
        cdef int64_t i, place
        for i in range(count):
            sizes[i] = 0
            for place in range(self.starts[listed[i]], self.starts[listed[i] + 1]):
                sums[i][self.columns[place]] += weights[i] * self.values[place]
                sizes[i] += fabs(self.values[place])
        return 0

    def own_squares(self, const double[:, ::1] centres, const int32_t[::1] labels,
                    double[::1] out, int64_t start, int64_t stop):
        """Fill a stretch of `out` with each row's squared distance to its centre."""
        cdef vector[double] lengths
        cdef double* length
        cdef int64_t i
        with nogil:
            lengths.resize(2 * centres.shape[0], -1)
            for i in range(start, stop):
                length = &lengths[2 * labels[i]]
                if length[0] < 0:
                    measure_length(&centres[labels[i], 0], self.dim, length)
                out[i] = careful_square(self, i, &centres[labels[i], 0], 1, length[0], length[1])
