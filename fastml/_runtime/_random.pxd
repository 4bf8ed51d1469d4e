# SplitMix64 (Steele, Lea and Flood, 2014): the state is a counter, so a stream costs nothing to
# start and successive draws do not wait for each other.

from libc.stdint cimport uint32_t, uint64_t


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL
    return x ^ (x >> 31)


cdef inline uint64_t start_stream(uint64_t seed, uint64_t stream) noexcept nogil:
    return scramble(scramble(seed) + stream)


cdef inline uint64_t draw(uint64_t* state) noexcept nogil:
    state[0] += 0x9e3779b97f4a7c15ULL
    return scramble(state[0])


cdef inline uint32_t below(uint32_t bits, uint32_t bound) noexcept nogil:
    """Map 32 random bits to 0 .. bound - 1."""
    return (<uint64_t>bits * bound) >> 32
