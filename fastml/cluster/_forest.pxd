# Union-find for many threads at once. A parent is never above its child.

from libc.stdint cimport int32_t, int64_t


cdef extern from * nogil:
    """
    #define fastml_read(place) __atomic_load_n(place, __ATOMIC_RELAXED)
    #define fastml_write(place, value) __atomic_store_n(place, value, __ATOMIC_RELAXED)
    #define fastml_add(place, value) __atomic_add_fetch(place, value, __ATOMIC_RELAXED)
    """
    int32_t read "fastml_read"(const int32_t* place)
    void write "fastml_write"(int32_t* place, int32_t value)
    int64_t read_count "fastml_read"(const int64_t* place)
    int64_t add_count "fastml_add"(int64_t* place, int64_t value)
    bint replace "__sync_bool_compare_and_swap"(int32_t* place, int32_t old, int32_t value)


cdef inline int32_t root_of(int32_t* parents, int32_t item) noexcept nogil:
    cdef int32_t parent = read(parents + item), above
    while True:
        above = read(parents + parent)
        if above == parent:
            return parent
        write(parents + item, above)
        item, parent = above, read(parents + above)


cdef inline int32_t unite(int32_t* parents, int32_t a, int32_t b) noexcept nogil:
    """Return the root of both."""
    while True:
        a, b = root_of(parents, a), root_of(parents, b)
        if a == b or replace(parents + max(a, b), max(a, b), min(a, b)):
            return min(a, b)
