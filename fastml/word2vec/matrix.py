"""The rows of a `KeyedVectors`, and who may be changing them."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors.compact import CompactRows
from fastml._neighbors.cosine import Neighbours, nearest
from fastml._runtime.arrays import Floats, as_padded, read_only

# A compact copy costs about ten scans to make, and saves most of each later one.
SCANS_BEFORE_COMPACT = 4
MIN_COMPACT_BYTES = 4 << 20  # fewer stay in the cache anyway


class Growing:
    """Lengthens one array in amortised constant time for each new row."""

    def __init__(self) -> None:
        self._room: NDArray[Any] | None = None
        self._latest: NDArray[Any] | None = None

    def resized(self, array: NDArray[Any], length: int) -> NDArray[Any]:
        """Return `array` cut to `length`, or followed by zeros."""
        if length <= len(array):
            return array[:length]
        if self._room is None or array is not self._latest or length > len(self._room):
            spare = len(array) // 4 if array is self._latest else 0
            self._room = np.zeros((length + spare, *array.shape[1:]), array.dtype)
            self._room[: len(array)] = array
        self._latest = self._room[:length]
        return self._latest


class Matrix:
    """Searches use a compact copy only while nobody outside can write to the rows.

    `rows` may be padded. Whoever writes to them must call `changed`.
    """

    def __init__(self, rows: Floats, is_foreign: bool = False) -> None:
        self._hold(rows)
        self._is_foreign = is_foreign  # a user made the array, and may still hold it
        self._lent: weakref.ref[Floats] | None = None
        self._growing = Growing()
        self.changed()

    def _hold(self, rows: Floats) -> None:
        self.rows, self.frozen = rows, read_only(rows)

    def changed(self) -> None:
        """Forget what was derived from the rows."""
        self._compact: CompactRows | None = None
        self._n_scans = 0

    def lent(self) -> Floats | None:
        """Return the array from `lend`, if it or any view of it is still alive."""
        return None if self._lent is None else self._lent()

    def _is_held(self) -> bool:
        return self.rows.flags.writeable and (self._is_foreign or self.lent() is not None)

    def lend(self) -> Floats:
        """Return the rows as a contiguous array whose changes take effect."""
        lent = self.lent()
        if lent is None:
            self._hold(np.ascontiguousarray(self.rows))
            # Its base is no array, so NumPy makes its views keep it alive, and not `rows`.
            lent = self.rows if self._is_foreign else np.asarray(self.rows.data)
            self._lent = weakref.ref(lent)
        if lent.flags.writeable:
            self.changed()
        return lent

    def make_writable(self, n_rows: int) -> None:
        """Get ready for writes to `n_rows` rows. New ones are zero."""
        if n_rows > len(self.rows):
            old = self.rows
            self._hold(self._growing.resized(old, n_rows))
            # Growing in place leaves the old rows open to whoever holds them.
            is_held = self._is_held()
            self._is_foreign, self._lent = is_held and np.may_share_memory(old, self.rows), None
        elif not self.rows.flags.writeable:
            self._hold(self.rows.copy())
            self._is_foreign, self._lent = False, None
        self.changed()

    @contextmanager
    def training(self) -> Iterator[Floats]:
        """Lend the rows out padded. An array that a user holds sees the result too."""
        padded = as_padded(self.rows)
        if not self._is_held():
            self._hold(padded)
            self._is_foreign, self._lent = False, None
        try:
            yield padded
        finally:
            if self.rows is not padded:
                self.rows[:] = padded
            self.changed()

    def nearest(self, query: Floats, k: int, span: slice) -> Neighbours:
        """Return the `k` rows of `rows[span]` nearest to a query of length 1."""
        compact, searched = self._compact, self.rows[span]
        if compact is None and not self._is_held() and searched.nbytes >= MIN_COMPACT_BYTES:
            self._n_scans += len(searched)
            if self._n_scans > SCANS_BEFORE_COMPACT * len(self.rows):
                self._compact = compact = CompactRows(self.rows)
        return nearest(searched, query, k) if compact is None else compact.nearest(query, k, span)
