"""Turns biases and factors into ratings, and ratings into strengths."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from fastml._runtime._dispatch cimport active_tiles

import numpy as np


@cython.final
cdef class Estimator:
    """Mean + user bias + item bias, plus the product of any padded `factors`.

    An unknown side, -1, adds nothing. If there is a `fallback`, such a pair gets that instead.
    """

    cdef double mean, fallback
    cdef const double[::1] user_biases, item_biases
    cdef const float[:, :] users, items
    cdef bint has_factors, has_fallback

    def __cinit__(self, baseline, factors=None, fallback=None):
        self.mean, self.user_biases, self.item_biases = baseline
        self.has_factors, self.has_fallback = factors is not None, fallback is not None
        if self.has_factors:
            self.users, self.items = factors
        if self.has_fallback:
            self.fallback = fallback

    cdef inline double estimate(self, int32_t user, int32_t item) noexcept nogil:
        cdef double total = self.mean
        if user >= 0:
            total += self.user_biases[user]
        if item >= 0:
            total += self.item_biases[item]
        if user < 0 or item < 0:
            return self.fallback if self.has_fallback else total
        if self.has_factors:
            total += active_tiles().dot(
                &self.users[user, 0], &self.items[item, 0], self.users.shape[1]
            )
        return total

    def one(self, int32_t user, int32_t item):
        """Return a pair's estimate."""
        return self.estimate(user, item)

    def fill(self, const int32_t[::1] users, const int32_t[::1] items, double[::1] out):
        """Set each pair's estimate."""
        cdef int64_t i
        with nogil:
            for i in range(out.shape[0]):
                out[i] = self.estimate(users[i], items[i])

    @property
    def cost(self):
        """A pair's nanoseconds."""
        return 5 + (self.users.shape[1] // 8 if self.has_factors else 0)


@cython.final
cdef class Strengths:
    """Interpolates between the `shares` of some rising `levels`. A negative value has none."""

    cdef const double[::1] levels, shares

    def __cinit__(self, levels, shares):
        self.levels, self.shares = levels, shares

    cdef inline double at(self, double value) noexcept nogil:
        cdef int64_t low = 0, size = self.levels.shape[0], half
        while size > 1:
            half = size >> 1
            low += half * (self.levels[low + half] <= value)
            size -= half
        if value <= self.levels[low] or low == self.levels.shape[0] - 1:
            return self.shares[low]
        cdef double rise = self.shares[low + 1] - self.shares[low]
        cdef double slope = rise / (self.levels[low + 1] - self.levels[low])
        return slope * (value - self.levels[low]) + self.shares[low]

    def of(self, const double[::1] values):
        """Return each value's strength."""
        strengths = np.empty(values.shape[0], np.float32)
        cdef float[::1] out = strengths
        cdef int64_t i
        with nogil:
            for i in range(values.shape[0]):
                out[i] = 0 if values[i] < 0 else self.at(values[i])
        return strengths
