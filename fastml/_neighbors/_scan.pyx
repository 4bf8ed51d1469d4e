"""Scores a query against rows."""

from libc.math cimport INFINITY, fabs, rint
from libc.stdint cimport int8_t, int16_t, int64_t

from fastml._runtime._dispatch cimport CodedRows, Rows, active_tiles

CODE_LIMIT = 127
cdef double HALF = 0.501  # with room for the rounding of the division that makes a row's codes


def code_query(const float[::1] query, int16_t[::1] coded):
    """Round a query for `score_coded`. Return its scale, or 0 if it has none, and the margin."""
    cdef double largest = 0, total = 0, lost = 0, scale
    cdef int64_t j
    for j in range(query.shape[0]):
        largest, total = max(largest, fabs(query[j])), total + fabs(query[j])
    if not 0 < total < INFINITY:
        return 0, 0
    # As large as 16 bits allow, and as keeps a product within 32.
    scale = min(32767 / largest, <double>(2.0**31 / (CODE_LIMIT + 1) - len(query)) / total)
    for j in range(query.shape[0]):
        coded[j] = <int16_t>rint(scale * query[j])
        lost += fabs(scale * query[j] - coded[j])
    return scale, CODE_LIMIT * lost + HALF * scale * total


def score_cosine(const float[:, :] rows, const float[::1] query, float[::1] scores):
    """Set `scores[i] = rows[i] . query / |rows[i]|`. Each row must be contiguous."""
    cdef Rows block
    block.data, block.stride = &rows[0, 0], rows.strides[0] // <int64_t>sizeof(float)
    block.count, block.dim = rows.shape[0], rows.shape[1]
    with nogil:
        active_tiles().cosine_scores(&block, &query[0], &scores[0])


def score_coded(const int8_t[:, ::1] codes, const float[::1] scales, const int16_t[::1] query,
                float margin, float[::1] bounds):
    """Set `bounds[i] = scales[i] * (codes[i] . query + margin)`."""
    cdef CodedRows block
    block.codes, block.scales = &codes[0, 0], &scales[0]
    block.count, block.stride = codes.shape[0], codes.shape[1]
    with nogil:
        active_tiles().coded_scores(&block, &query[0], margin, &bounds[0])
