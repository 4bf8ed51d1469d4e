"""Scores a query against rows."""

from libc.stdint cimport int8_t, int16_t, int64_t

from fastml._runtime._dispatch cimport CodedRows, Rows, active_tiles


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
