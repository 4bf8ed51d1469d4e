"""Stochastic gradient descent on a grid of blocks, in an order that no thread count changes.

Blocks are begun in a given order. Each waits for the earlier ones that share its users or its
items, so the result is that of one thread.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from fastml._runtime._dispatch cimport Descent, Extra, Rating, active_tiles

import numpy as np


cdef extern from "<sched.h>" nogil:
    """
    #define read_counter(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
    #define raise_counter(place) __atomic_fetch_add(place, 1, __ATOMIC_ACQ_REL)
    """
    int sched_yield()
    int64_t read_counter(int64_t* place)
    int64_t raise_counter(int64_t* place)

cdef enum:
    SPINS = 2000  # before a waiting thread gives up its core
    APART = 16  # counters lie on lines of their own


cdef inline void wait_for(int64_t* counter, int64_t value) noexcept nogil:
    cdef int64_t spins = 0
    while read_counter(counter) < value:
        spins += 1
        if spins > SPINS:
            sched_yield()


@cython.final
cdef class Grid:
    """The ratings of each band of users and each band of items, by user."""

    cdef object memory
    cdef Rating* ratings
    cdef const int64_t[::1] user_bands
    cdef int64_t[:, ::1] starts
    cdef readonly object losses

    def __cinit__(self, n_ratings, user_bands):
        cdef int32_t[:, ::1] memory = np.empty((n_ratings, 3), np.int32)
        self.memory, self.ratings, self.user_bands = memory, <Rating*>&memory[0, 0], user_bands
        n_bands = len(user_bands) - 1
        self.starts = np.zeros((n_bands, n_bands + 1), np.int64)
        self.losses = np.zeros((n_bands, n_bands))

    def fill(self, int64_t band, const int64_t[::1] starts, const int32_t[::1] items,
             const double[::1] values, double mean, double scale, const int32_t[::1] item_rows,
             const int32_t[::1] item_bands):
        """Sort one band of users' ratings into its blocks, as `(value - mean) / scale`."""
        cdef int64_t first = self.user_bands[band], last = self.user_bands[band + 1], user, i
        cdef int64_t* own = &self.starts[band, 0]
        cdef vector[int64_t] places
        with nogil:
            own[0] = starts[first]
            for i in range(starts[first], starts[last]):
                own[item_bands[items[i]] + 1] += 1
            for i in range(self.starts.shape[1] - 1):
                own[i + 1] += own[i]
                places.push_back(own[i])
            for user in range(first, last):
                for i in range(starts[user], starts[user + 1]):
                    self.ratings[places[item_bands[items[i]]]] = Rating(
                        user, item_rows[items[i]], (values[i] - mean) / scale
                    )
                    places[item_bands[items[i]]] += 1


@cython.final
cdef class Sweep:
    """One pass over some blocks, which any number of threads `run` together.

    A row of `order` is a user band, an item band, and how many earlier rows have each.
    """

    cdef Grid grid
    cdef Descent descent
    cdef const int64_t[:, ::1] order
    cdef double[:, ::1] losses
    cdef int64_t[::1] counters  # blocks begun; then those done, for each band of either kind

    def __cinit__(self, Grid grid, order, float[:, :] users, float[:, :] items,
                  float[:, ::1] user_extras, float[:, ::1] item_extras, rates):
        self.grid, self.order, self.losses = grid, order, grid.losses
        self.counters = np.zeros(APART * (1 + sum(grid.losses.shape)), np.int64)
        self.descent = Descent(
            &users[0, 0], &items[0, 0], <Extra*>&user_extras[0, 0], <Extra*>&item_extras[0, 0],
            users.strides[0] // sizeof(float), users.shape[1], rates[0], rates[1], rates[2],
            rates[3],
        )

    def run(self):
        cdef int64_t turn, band, column, start
        cdef int64_t* user_counter
        cdef int64_t* item_counter
        with nogil:
            while True:
                turn = raise_counter(&self.counters[0])
                if turn >= self.order.shape[0]:
                    break
                band, column = self.order[turn, 0], self.order[turn, 1]
                user_counter = &self.counters[APART * (1 + band)]
                item_counter = &self.counters[APART * (1 + self.losses.shape[0] + column)]
                wait_for(user_counter, self.order[turn, 2])
                wait_for(item_counter, self.order[turn, 3])
                start = self.grid.starts[band, column]
                self.losses[band, column] = active_tiles().descend(
                    &self.descent, self.grid.ratings + start,
                    self.grid.starts[band, column + 1] - start,
                )
                raise_counter(user_counter)
                raise_counter(item_counter)
