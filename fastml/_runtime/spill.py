"""Keeps arrays in memory up to a budget, and the rest in a temporary file."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class OnDisk(NamedTuple):
    """A one-dimensional array in a file, which `read(n_bytes, offset)` reads."""

    read: Callable[[int, int], bytes]
    offset: int
    size: int
    dtype: np.dtype[Any]


Handle = NDArray[Any] | OnDisk


def fetch(handle: Handle, start: int = 0, stop: int | None = None) -> NDArray[Any]:
    """Return `array[start:stop]`, where neither bound is negative.

    A file is read rather than mapped, so that its pages never count as this process's memory.
    """
    if not isinstance(handle, OnDisk):
        return handle[start:stop]
    count, width = len(range(handle.size)[start:stop]), handle.dtype.itemsize
    data = handle.read(count * width, handle.offset + start * width)
    return np.frombuffer(data, handle.dtype, count)


def write_at(file: IO[bytes], array: NDArray[Any], offset: int) -> None:
    """Write a one-dimensional array into a temporary file, from any thread."""
    data, written = array.view(np.uint8), 0
    try:
        while written < len(data):
            written += os.pwrite(file.fileno(), data[written:].data, offset + written)
    except OSError as error:
        import tempfile

        raise OSError(
            error.errno,
            f"{error.strerror} while writing a temporary file; set TMPDIR to a folder with "
            "more room",
            tempfile.gettempdir(),
        ) from error


class ArrayStore:
    """A write-once store of one-dimensional arrays, for any number of threads.

    The file has no name, so it goes away however the process ends.
    """

    def __init__(self, budget: int) -> None:
        self._room = budget
        self._file: IO[bytes] | None = None
        self._end = 0
        self._lock = threading.Lock()

    def put(self, array: NDArray[Any]) -> Handle:
        """Take over a contiguous array, and return the handle that `fetch` needs."""
        with self._lock:
            if array.nbytes <= self._room:
                self._room -= array.nbytes
                return array
            if self._file is None:
                import tempfile

                self._file = tempfile.TemporaryFile(prefix="fastml-", buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            offset, self._end = self._end, self._end + array.nbytes
        write_at(self._file, array, offset)
        return OnDisk(self._read, offset, array.size, array.dtype)

    def _read(self, n_bytes: int, offset: int) -> bytes:
        assert self._file is not None
        return os.pread(self._file.fileno(), n_bytes, offset)
