"""Holds the table of vector tiles for the instruction set in use."""

import os


cdef extern from "tiles.h" namespace "fastml":
    const char* find_tiles(int index, Tiles* tiles)


cdef Tiles tiles
cdef str active


cdef const Tiles* active_tiles() noexcept nogil:
    return &tiles


def available_isas():
    """Return the instruction sets that this machine runs, best first."""
    cdef Tiles unused
    cdef const char* name
    names = []
    while True:
        name = find_tiles(len(names), &unused)
        if name == NULL:
            return names
        names.append(name.decode())


def active_isa():
    """Return the instruction set in use."""
    return active


def use_isa(str name):
    """Switch every kernel to an instruction set. No kernel may be running."""
    global active
    names = available_isas()
    if name not in names:
        raise ValueError(
            f"FASTML_ISA={name!r} is not an instruction set that this machine runs; "
            f"choose from {', '.join(names)}"
        )
    find_tiles(names.index(name), &tiles)
    active = name


use_isa(os.environ.get("FASTML_ISA", "").strip().lower() or available_isas()[0])
