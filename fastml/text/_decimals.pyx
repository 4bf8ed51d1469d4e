"""The tables of `_decimals.pxd`."""

from libc.math cimport ldexp


cdef int fill_tables() except -1:
    cdef int i, places
    for i in range(N_EXPONENTS):
        gap, places = ldexp(1, LOWEST_EXPONENT + i - 127 - 23), 0
        while gap * 10.0**places < 1:
            places += 1
        decades[i] = Decade(10.0**places, gap * 10.0**places / 2, <uint64_t>(10.0**(12 - places)))
    for i in range(10_000):
        four_digits[i] = i // 1000 | i // 100 % 10 << 8 | i // 10 % 10 << 16 | i % 10 << 24
    for i in range(2 * MAX_EXPONENT + 1):
        powers[i] = float(f"1e{i - MAX_EXPONENT}")
    return 0


fill_tables()
