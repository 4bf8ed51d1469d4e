"""Arrays laid out for the vector tiles, and checks that they are finite and will fit."""

import contextlib
import copy
import math
import mmap
from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastml._runtime.machine import return_free_memory, usable_memory
from fastml._runtime.threads import spans

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Matrix = Any  # a two-dimensional array, or a CSR matrix

LINE_BYTES = 64
HUGE_PAGE_BYTES = 2 << 20
LARGE_BYTES = 64 << 20
BATCH_BYTES = 4 << 20  # rows handled at once, where handling all would need a second copy


class _PaddedMemory(mmap.mmap):
    """Marks memory from `padded_zeros`, whose padding is known to be zero."""

    layout: tuple[int, tuple[int, int], tuple[int, ...]]


def row_bytes(dim: int) -> int:
    """Return the distance between padded rows of `dim` floats."""
    lines = -(-4 * dim // LINE_BYTES)
    # Rows a multiple of 1 KB apart would compete for the same few cache sets.
    return (lines + (lines % 16 == 0)) * LINE_BYTES


def padded_zeros(n_rows: int, dim: int) -> Floats:
    """Return zeros whose rows start on cache lines and, where the system allows, on huge pages."""
    strides = (row_bytes(dim), 4)
    size = max(n_rows, 1) * strides[0]
    page = HUGE_PAGE_BYTES if size >= HUGE_PAGE_BYTES // 4 else LINE_BYTES
    if size >= LARGE_BYTES:
        return_free_memory()  # a mapping cannot reuse what earlier steps have freed
    memory = _PaddedMemory(-1, size + 2 * page, flags=mmap.MAP_PRIVATE)
    if page == HUGE_PAGE_BYTES and hasattr(mmap, "MADV_HUGEPAGE"):
        with contextlib.suppress(OSError):  # a kernel built without huge pages
            memory.madvise(mmap.MADV_HUGEPAGE)
    offset = -np.frombuffer(memory, np.uint8).ctypes.data % page
    rows: Floats = np.ndarray((n_rows, dim), np.float32, memory, offset, strides)
    memory.layout = (rows.ctypes.data, (n_rows, dim), strides)
    return rows


def aligned_empty(shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    """As `np.empty`, starting on a cache line if the array is large enough for that to matter."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < 256 * LINE_BYTES:
        return np.empty(shape, dtype)
    memory = np.empty(size + LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % LINE_BYTES)


def realigned(value: Any) -> Any:
    """Return a value whose arrays start on a multiple of their item size, as kernels assume.

    Those that Dask unpickles lie wherever they were in its message. This looks into tuples, lists,
    dicts, dataclasses and sparse matrices, and copies only what it must.
    """
    if isinstance(value, np.ndarray):
        return value if value.flags.aligned else value.copy()
    if type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_make")):
        return getattr(value, "_make", tuple)(map(realigned, value))
    if type(value) is list:
        return list(map(realigned, value))
    if type(value) is dict:
        return {name: realigned(own) for name, own in value.items()}
    if hasattr(value, "__dict__") and (is_dataclass(type(value)) or hasattr(value, "indptr")):
        vars(value := copy.copy(value)).update(realigned(vars(value)))
    return value


def as_padded(rows: Floats) -> Floats:
    """Return `rows` if they came from `padded_zeros`, and otherwise a padded copy."""
    memory: object = rows.base
    layout = (rows.ctypes.data, rows.shape, rows.strides)
    if isinstance(memory, _PaddedMemory) and memory.layout == layout:
        return rows
    padded = padded_zeros(*rows.shape)
    padded[:] = rows
    return padded


def row_batches(array: NDArray[np.generic]) -> list[slice]:
    """Cut an array's first axis into slices of a few megabytes."""
    return spans(len(array), max(1, BATCH_BYTES // max(1, array[:1].nbytes)))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def is_mapped(array: Any) -> bool:
    """Tell whether an array is a file's, and so may be larger than memory."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def require_finite(matrix: Matrix, name: str = "X", first_row: int = 0) -> None:
    """Raise for the first NaN or infinity, and say where it is."""
    is_dense = isinstance(matrix, np.ndarray)
    values = matrix if is_dense else matrix.data
    for batch in row_batches(values):
        if (is_finite := np.isfinite(values[batch])).all():
            continue
        place = np.argwhere(~is_finite)[0]
        place[0] += batch.start
        fault = "NaN" if np.isnan(values[tuple(place)]) else "infinity"
        if not is_dense:
            place = matrix.indptr.searchsorted(place[0], "right") - 1, matrix.indices[place[0]]
        raise ValueError(
            f"Input {name} contains {fault}, first at row {first_row + place[0]}, column "
            f"{place[1]}."
        )


def require_memory(n_bytes: int, what: str, remedy: str) -> None:
    """Refuse a job that cannot fit, before the system kills the process half-way through it."""
    if n_bytes > usable_memory():
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and this machine allows "
            f"{usable_memory() / 1e9:,.1f} GB; {remedy}"
        )
