"""Scores a query against rows."""

from libc.math cimport INFINITY, fabs, rint, sqrt
from libc.stdint cimport int8_t, int16_t, int64_t

from fastml._runtime._dispatch cimport CodedRows, Rows, active_tiles

CODE_LIMIT = 127
cdef double HALF = 0.501  # with room for the rounding of the division that makes a row's codes


def code_query(const float[::1] query, int16_t[::1] coded):
    """Round a query for `score_coded`. Return its scale, or 0 if it has none, and the margin."""
    cdef double largest = 0, total = 0, lost = 0, scale, code
    cdef int64_t j
    for j in range(query.shape[0]):
        largest, total = max(largest, fabs(query[j])), total + fabs(query[j])
    if not 0 < total < INFINITY:
        return 0, 0
    # As large as 16 bits allow, and as keeps a product within 32.
    scale = min(32767 / largest, <double>(2.0**31 / (CODE_LIMIT + 1) - len(query)) / total)
    for j in range(query.shape[0]):
        code = rint(scale * query[j])
        coded[j // 2 + j % 2 * (coded.shape[0] // 2)] = <int16_t>code
        lost += fabs(scale * query[j] - code)
    return scale, CODE_LIMIT * lost + HALF * scale * total


def score_cosine(const float[:, :] rows, const float[:, ::1] queries, float[:, ::1] scores,
                 int64_t start, int64_t stop):
    """Set `scores[q, i] = rows[i] . queries[q] / |rows[i]|`. Each row must be contiguous."""
    cdef Rows block
    block.data, block.stride = &rows[start, 0], rows.strides[0] // <int64_t>sizeof(float)
    block.count, block.dim = stop - start, rows.shape[1]
    with nogil:
        active_tiles().cosine_scores(
            &block, &queries[0, 0], queries.shape[0], &scores[0, start], scores.shape[1]
        )


cdef inline float length_of(const float* row, int64_t dim) noexcept nogil:
    """Return a row's length, or 1 for zeros."""
    cdef float[8] parts = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef int64_t j, lane
    cdef float total = 0
    for j in range(dim // 8):
        for lane in range(8):
            parts[lane] += row[8 * j + lane] * row[8 * j + lane]
    for j in range(dim - dim % 8, dim):
        total += row[j] * row[j]
    for lane in range(4):
        total += parts[lane] + parts[lane + 4]
    return sqrt(total) if total > 0 else 1


def scale_rows(const float[:, :] rows, float[:, ::1] out, int64_t start, int64_t stop):
    """Copy some rows at length 1. Each must be contiguous."""
    cdef int64_t i, j, dim = rows.shape[1]
    cdef const float* row
    cdef float* scaled
    cdef float length
    with nogil:
        for i in range(start, stop):
            row, scaled = &rows[i, 0], &out[i, 0]
            length = length_of(row, dim)
            for j in range(dim):
                scaled[j] = row[j] / length


def add_rows(const float[:, :] rows, list indices, list weights, bint as_units, double[::1] total):
    """Add some contiguous rows times their weights, perhaps each at length 1."""
    cdef int64_t index, j, dim = total.shape[0]
    cdef const float* row
    cdef float weight, length
    for index, weight in zip(indices, weights):
        if not (0 <= index < rows.shape[0] and dim == rows.shape[1]):
            raise IndexError(f"there is no row {index} among {rows.shape[0]:,} vectors")
        row = &rows[index, 0]
        length = length_of(row, dim) if as_units else 1
        for j in range(dim):
            total[j] += weight * (row[j] / length)


def score_coded(const int8_t[:, ::1] codes, const float[::1] scales, const int16_t[::1] query,
                float margin, float[::1] bounds, int64_t start, int64_t stop):
    """Set `bounds[i] = scales[i] * (codes[i] . query + margin)`."""
    cdef CodedRows block
    block.codes, block.scales = &codes[start, 0], &scales[start]
    block.count, block.stride = stop - start, codes.shape[1]
    with nogil:
        active_tiles().coded_scores(&block, &query[0], margin, &bounds[start])
