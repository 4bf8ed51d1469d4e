"""One thread's private copies of the busiest rows.

A row that two cores both write travels between their caches on every use, which costs more than
the arithmetic. So a thread trains its own copy, and now and then adds what it has learnt to the
shared row and takes the others' learning back.
"""

cimport cython

from fastml._runtime._dispatch cimport active_tiles
from fastml._runtime._views cimport start_of

from fastml._runtime.arrays import padded_zeros

USES_PER_MERGE = MERGE_INTERVAL


@cython.final
cdef class ThreadView:
    """The padded input, word and node `matrices`, with the first `counts` rows of each copied."""

    def __cinit__(self, matrices, counts, int n_threads, frozen=None):
        cdef float[:, :] rows
        cdef Matrix* matrix
        self.dim, self.frozen = matrices[INPUTS].shape[1], frozen
        # Threads often make the same correction. Adding up n of them would overshoot n times, and
        # anything from 2 up diverges; this brings it to 1.75.
        self.damping = 1 - 0.75 / max(1, n_threads - 1)
        copies = padded_zeros(2 * sum(counts), self.dim)
        self.owners = matrices, copies
        rows = copies
        self.copies = <float*>start_of(rows)
        first = 0
        for i, (shared, count) in enumerate(zip(matrices, counts)):
            copies[first:first + count] = shared[:count]
            rows, matrix = shared, &self.matrices[i]
            matrix.shared, matrix.n_private = <float*>start_of(rows), count
            matrix.stride = shared.strides[0] // sizeof(float)
            matrix.private = self.copies + self.n_floats
            self.n_floats += matrix.n_private * matrix.stride
            first += count
        copies[first:] = copies[:first]

    cdef float* shared_row(self, float* row) noexcept nogil:
        """Return the row that `row` is a copy of, or null if it is not a copy."""
        cdef Matrix* matrix
        if not self.copies <= row < self.copies + self.n_floats:
            return NULL
        matrix = &self.matrices[
            (row >= self.matrices[WORDS].private) + (row >= self.matrices[NODES].private)
        ]
        return matrix.shared + (row - matrix.private)

    cdef void merge(self, float* row) noexcept nogil:
        cdef float* shared = self.shared_row(row)
        if shared != NULL:
            active_tiles().merge_row(shared, row, row + self.n_floats, self.dim, self.damping)

    def merge_all(self):
        """Bring every copy and its shared row together."""
        cdef int64_t i, stride = self.matrices[INPUTS].stride
        with nogil:
            for i in range(self.n_floats // stride):
                self.merge(self.copies + i * stride)
