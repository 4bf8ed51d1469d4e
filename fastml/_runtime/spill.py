"""Keeps arrays in memory up to a budget, and the rest in a temporary file."""

import os
import tempfile
import threading
import weakref
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Spilled(NamedTuple):
    """A one-dimensional array in a store's file."""

    offset: int
    size: int
    dtype: np.dtype[Any]


Handle = NDArray[Any] | Spilled


class ArrayStore:
    """A write-once store of one-dimensional arrays, for any number of threads.

    The file has no name, so it goes away however the process ends. It is read rather than
    mapped, so that its pages never count as this process's memory.
    """

    def __init__(self, budget: int) -> None:
        self._room = budget
        self._file: IO[bytes] | None = None
        self._end = 0
        self._lock = threading.Lock()

    def put(self, array: NDArray[Any]) -> Handle:
        """Take over a contiguous array, and return the handle that `get` needs."""
        with self._lock:
            if array.nbytes <= self._room:
                self._room -= array.nbytes
                return array
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="fastml-", buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            offset, self._end = self._end, self._end + array.nbytes
        data, written = array.view(np.uint8), 0
        try:
            while written < len(data):
                written += os.pwrite(self._file.fileno(), data[written:].data, offset + written)
        except OSError as error:
            raise OSError(
                error.errno,
                f"{error.strerror} while writing the encoded corpus; set TMPDIR to a folder "
                "with more room",
                tempfile.gettempdir(),
            ) from error
        return Spilled(offset, array.size, array.dtype)

    def get(self, handle: Handle, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Return `array[start:stop]`, where neither bound is negative."""
        if not isinstance(handle, Spilled):
            return handle[start:stop]
        assert self._file is not None
        count = len(range(handle.size)[start:stop])
        width = handle.dtype.itemsize
        data = os.pread(self._file.fileno(), count * width, handle.offset + start * width)
        return np.frombuffer(data, handle.dtype, count)
