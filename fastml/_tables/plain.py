"""A short cut past the database, for lines that need only be cut at their delimiter.

It changes no cell and refuses none. Whatever would need that is left to the database.
"""

import codecs
import mmap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._runtime.threads import count_threads, poll, run_in_order, run_tasks
from fastml._tables import _cells
from fastml._tables.layout import BLANKS, STAND_IN, Layout, Row
from fastml.text._table import WordTable

PIECE_BYTES, MAX_PIECE_BYTES = 1 << 18, 1 << 22
DELIMITERS = ("\t", ";", "|", ",")

Bytes = NDArray[np.uint8]
Distinct = tuple[list[Any], NDArray[np.int32]]
Result = TypeVar("Result")


class Piece(NamedTuple):
    """Whole lines, the places between their cells, and the table's rows that they are."""

    text: Bytes
    bounds: NDArray[np.int32]
    rows: slice


@dataclass
class Plain:
    """A text table of one width, with a row on each line. Its `text` has lost any quoting."""

    text: mmap.mmap
    delimiter: str
    width: int
    pieces: list[Piece]

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.pieces[-1].rows.stop)

    def _each(self, work: Callable[[Piece], Result]) -> list[Result]:
        return run_tasks(work, self.pieces, count_threads())

    def row(self, row: int) -> Row:
        """Return a row's cells."""
        text, bounds, rows = next(piece for piece in self.pieces if row < piece.rows.stop)
        start, end = bounds[(row - rows.start) * self.width :: self.width][:2]
        return text[start + 1 : end].tobytes().decode().split(self.delimiter)

    def distinct(self, columns: Sequence[int]) -> list[Distinct]:
        """Return each column's distinct cells, and each row's place among them."""

        def number(column: int) -> Distinct:
            table, codes = WordTable(), np.empty(self.n_rows, np.int32)
            for text, bounds, rows in self.pieces:
                poll()
                _cells.number_cells(text, bounds, self.width, column, table, codes[rows])
            return _cells.sort_cells(table, codes), codes

        return run_tasks(number, columns, min(count_threads(), len(self.pieces)))

    def numbers(self, columns: Sequence[int], has_points: bool) -> tuple[Doubles, list[int]]:
        """Return a matrix, and the places of its columns that hold more than decimals or blanks."""
        numbers, blanks = np.empty((self.n_rows, len(columns))), WordTable(BLANKS)
        chosen = np.array(columns, np.int64)
        odd = self._each(
            lambda own: _cells.parse(
                own.text, own.bounds, self.width, chosen, blanks, has_points, numbers[own.rows]
            )
        )
        return numbers, sorted({place for places in odd for place in places})

    def initials(self, columns: Sequence[int]) -> set[int]:
        """Return the bytes that these columns' cells start with."""
        is_initial, chosen = np.zeros(256, np.uint8), np.array(columns, np.int64)
        for text, bounds, _ in self.pieces:
            _cells.mark_initials(text, bounds, self.width, chosen, is_initial)
        return set(np.flatnonzero(is_initial).tolist())

    def paste(self, columns: Sequence[int], delimiter: str, tails: Path, target: BinaryIO) -> None:
        """Write each row's cells in some distinct columns, and then its line of a file."""
        chosen, lines = np.array(columns, np.int64), np.frombuffer(_mapped(tails), np.uint8)

        def tasks() -> Iterator[tuple[Piece, Bytes]]:
            start = 0
            for piece in self.pieces:
                size = _cells.measure_lines(lines[start:], piece.rows.stop - piece.rows.start)
                yield piece, lines[start : (start := start + size)]

        def pasted(task: tuple[Piece, Bytes]) -> memoryview:
            (text, bounds, _), own = task
            return _cells.paste(text, bounds, self.width, chosen, ord(delimiter), own).data

        run_in_order(pasted, tasks(), target.write, min(count_threads(), len(self.pieces)))


def _mapped(path: Path) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _unquoted(parts: list[Bytes], delimiter: str) -> tuple[mmap.mmap, list[Bytes]]:
    """Return lines with STAND_IN between bare cells. A part that cannot be is empty."""
    ends = np.cumsum([len(part) for part in parts])
    text = mmap.mmap(-1, int(ends[-1]), mmap.MAP_PRIVATE)

    def unquote(pair: tuple[Bytes, Bytes]) -> Bytes:
        part, bare = pair
        return bare[: _cells.unquote(part, ord(delimiter), ord(STAND_IN), bare)]

    pairs = list(zip(parts, np.split(np.frombuffer(text, np.uint8), ends[:-1]), strict=True))
    return text, run_tasks(unquote, pairs, count_threads())


def open_plain(copy: Path, layout: Layout) -> Plain | None:
    """Return a file's table, if it is plain. Nothing may change the file afterwards."""
    if layout.delimiter not in DELIMITERS:
        return None
    text = _mapped(copy)
    above = np.frombuffer(b"".join(text.readline() for _ in range(layout.n_skipped)), np.uint8)
    start, end = text.tell(), len(text)
    while end > start and text[end - 1] == ord("\n"):
        end -= 1
    if start == end or text[start : start + 3] == codecs.BOM_UTF8:
        return None
    whole, parts = np.frombuffer(text, np.uint8), []
    while start < end:
        stop = text.find(b"\n", min(start + PIECE_BYTES, end), end)
        parts.append(whole[start : end if stop < 0 else stop])
        start += len(parts[-1]) + 1
    if max(map(len, parts)) > MAX_PIECE_BYTES:
        return None
    mark = layout.delimiter
    if text.find(b'"', 0) >= 0:
        (text, parts), mark = _unquoted(parts, mark), STAND_IN
        if not all(
            map(len, parts + (_unquoted([above], layout.delimiter)[1] if above.size else []))
        ):
            return None
    delimiter, width, n_threads = ord(mark), layout.width, count_threads()
    counts = run_tasks(lambda own: _cells.count_rows(own, delimiter, width), parts, n_threads)
    if not all(counts):
        return None
    # One array can lie on huge pages.
    bounds, pieces, row = np.empty(sum(counts) * width + len(parts), np.int32), [], 0
    for part, n in zip(parts, counts, strict=True):
        pieces.append(Piece(part, bounds[: n * width + 1], slice(row, row + n)))
        bounds, row = bounds[n * width + 1 :], row + n
    fit = run_tasks(
        lambda own: _cells.split(own.text, delimiter, width, own.bounds), pieces, n_threads
    )
    return Plain(text, mark, width, pieces) if all(fit) else None
