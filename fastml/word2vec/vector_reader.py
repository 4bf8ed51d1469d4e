"""Reads word2vec's text and binary vector files, GloVe's, and fastText's .vec."""

import codecs
import itertools
import logging
import os
import re
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats, require_memory
from fastml._runtime.files import PathLike, is_compressed, is_stream, local, reading
from fastml._runtime.model_file import PICKLE_STARTS, is_model_start
from fastml._runtime.threads import count_threads, run_in_order
from fastml.text.corpus import Key
from fastml.text.files import LINES, Encoding, cut_pieces
from fastml.word2vec._parse import decode_keys, parse_binary, parse_text
from fastml.word2vec.settings import MAX_VECTOR_SIZE

logger = logging.getLogger("fastml")

PIECE_BYTES = 1 << 20
MAX_KEY_BYTES = 1 << 16  # in a binary file, where a longer one means that the rows are misaligned
UNLIMITED = 1 << 62

LINE = re.compile(rb"\s*([^\r\n]*)(?:\r\n|[\r\n]|$)")
HEADER = re.compile(rb"(\d{1,30})\s+(\d{1,30})\s*")
CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
FASTTEXT_MODEL = (793712314).to_bytes(4, "little")


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return b"_" not in field


def _first_line(text: bytes) -> tuple[bytes, int]:
    """Return the first line that is not blank, and where the next begins."""
    match = LINE.match(text)
    assert match is not None
    return match[1], match.end()


def _count_values(line: bytes) -> int:
    return len(list(itertools.takewhile(_is_number, line.split()[:0:-1])))


class VectorReader:
    """Reads one file into `keys` and `rows`. Memory follows the data, not the header's claim."""

    def __init__(self, path: PathLike, limit: int | None, encoding: str, errors: str) -> None:
        Encoding.checked(encoding, "strict"), codecs.lookup_error(errors)
        self.keys: list[Key] = []
        self._name, self._limit = local(path), limit or UNLIMITED
        self._encoding, self._errors = encoding, errors
        self._promised: int | None = None

    def read(self, binary: bool | None, no_header: bool) -> None:
        """Read the file. With `binary` None, its first row tells."""
        with reading(self._name) as file:
            start = self._read_header(file, no_header)
            is_binary = self._is_binary(start, binary)
            is_plain = os.path.isfile(self._name) and not is_compressed(self._name)
            # A plain file's size bounds its rows, so they can be allocated at once.
            row_bytes = (4 if is_binary else 2) * self._dim
            room = os.path.getsize(self._name) // row_bytes if is_plain else 0
            self.rows: Floats = np.empty((0, self._dim), np.float32)
            self._reserve(min(room, self._promised or 0, self._limit))
            self._read_binary(start, file) if is_binary else self._read_text(start, file)
        if len(self.keys) < min(self._promised or 0, self._limit):
            raise self._fault(
                f"the file ends, and its header promises {self._promised:,} rows of {self._dim}; "
                "it is cut short, or the header is wrong"
            )
        self.rows.resize((len(self.keys), self._dim), refcheck=False)

    def _fault(self, what: str, row: int | None = None) -> ValueError:
        row = len(self.keys) if row is None else row
        return ValueError(f"{self._name}, row {row + 1}: {what}")

    def _read_header(self, file: BinaryIO, no_header: bool) -> bytes:
        """Learn the number and size of the rows, and return what has been read of them."""
        start = file.read(max(PIECE_BYTES, 1 << 16)).removeprefix(codecs.BOM_UTF8)
        for is_other, advice in [
            (
                start[:2] in PICKLE_STARTS,
                "a pickle; export its vectors with the program that made it",
            ),
            (is_model_start(start), "a model file; open it with fastml.load"),
            (start.startswith(FASTTEXT_MODEL), "a fastText model; use the .vec file beside it"),
            (start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "UTF-16; save it as UTF-8"),
            (not start.strip(), "empty"),
        ]:
            if is_other:
                raise ValueError(f"{self._name} is {advice}")
        line, end = _first_line(start)
        while end == len(start) < 32 * MAX_VECTOR_SIZE and (more := file.read(len(start))):
            start += more
            line, end = _first_line(start)
        if not no_header and (header := HEADER.fullmatch(line)):
            self._promised, self._dim, start = int(header[1]), int(header[2]), start[end:]
        else:
            self._dim = _count_values(line)
        if not 1 <= self._dim <= MAX_VECTOR_SIZE:
            raise ValueError(
                f"{self._name} must begin with the number of rows and their size, from 1 to "
                f"{MAX_VECTOR_SIZE:,}, or with a word and its values, not with {line[:60]!r}"
            )
        return start

    def _is_binary(self, start: bytes, said: bool | None) -> bool:
        line, _ = _first_line(start)
        has_control = bool(CONTROL.search(start, 0, 4096))
        is_text_row = _count_values(line) == self._dim and (self._dim > 3 or not has_control)
        if self._promised is None or is_text_row:
            if said:
                raise ValueError(f"{self._name} holds text; leave binary=True out")
            return False
        is_binary = has_control or not all(field.isascii() for field in line.split()[1:][-3:])
        if has_control and said is not None and not said:
            raise ValueError(f"{self._name} does not hold text; pass binary=True")
        return is_binary if said is None else bool(said)

    def _reserve(self, n_rows: int) -> None:
        if n_rows <= len(self.rows):
            return
        require_memory(4 * n_rows * self._dim, self._name, "pass limit to read the first rows")
        if len(self.rows):
            self.rows.resize((n_rows + n_rows // 8, self._dim), refcheck=False)
        else:
            self.rows = np.empty((n_rows, self._dim), np.float32)

    def _room(self) -> int:
        """Return how many more rows to take."""
        promised = UNLIMITED if self._promised is None else self._promised
        return min(promised, self._limit) - len(self.keys)

    def _refuse_more(self) -> None:
        if self._promised is not None and self._promised < self._limit:
            raise self._fault(
                f"the file goes on, and its header promises {self._promised:,} rows of {self._dim}"
            )

    def _take_keys(self, data: bytes | memoryview, spans: NDArray[np.int64]) -> None:
        try:
            decode_keys(data, spans, self._encoding.encode(), self._errors.encode(), self.keys)
        except UnicodeDecodeError as error:
            raise self._fault(
                f"the word {bytes(error.object[:40])!r} is not {self._encoding}; name the true "
                "encoding, or pass unicode_errors='replace' for words that were cut short"
            ) from None

    def _read_binary(self, start: bytes, file: BinaryIO) -> None:
        longest = MAX_KEY_BYTES + 4 * self._dim
        buffer = memoryview(bytearray(max(len(start), PIECE_BYTES) + longest))
        size = len(start)
        buffer[:size] = start
        while True:
            first = len(self.keys)
            n_rows = min(self._room(), size // (4 * self._dim))
            self._reserve(first + n_rows)
            spans, used = parse_binary(buffer[:size], self.rows[first : first + n_rows])
            self._take_keys(buffer, spans)
            if not np.isfinite(self.rows[first : len(self.keys)]).all():
                row = first + int(np.isfinite(self.rows[first : len(self.keys)]).all(1).argmin())
                raise self._fault(f"the vector of {self.keys[row]!r:.60} is not finite", row)
            if not self._room():
                if (bytes(buffer[used:size]) + file.read(4096)).strip():
                    self._refuse_more()
                return
            if size - used > longest:
                raise self._fault(f"no word ends here; are the rows really of size {self._dim}?")
            buffer[: size - used], size = bytes(buffer[used:size]), size - used
            if not (n_read := file.readinto(buffer[size:])):  # type: ignore[attr-defined]
                return
            size += n_read

    def _read_odd_row(self, line: bytes, row: int, out: Floats) -> int:
        """Read a row that the kernel would not, and return the length of its key.

        Some published keys hold spaces, so fields before the values belong to the key.
        """
        key, *values = line.rsplit(None, self._dim) or [b""]
        n_values = _count_values(line)
        if n_values != self._dim:
            odd = next((field for field in values[::-1] if not _is_number(field)), None)
            fault = f"has {n_values:,} values, not {self._dim:,}"
            fault = fault if odd is None else f"has {odd[:30]!r} where a number should be"
            raise self._fault(f"{key[:60].decode(self._encoding, 'replace')!r} {fault}", row)
        if sum(map(_is_number, key.split()[1:])) >= self._dim:
            raise self._fault("two rows lie on one line", row)
        with np.errstate(over="ignore"):
            out[:] = list(map(float, values))
        if not np.isfinite(out).all():
            name = key[:60].decode(self._encoding, "replace")
            raise self._fault(f"the vector of {name!r} is not finite", row)
        return len(key)

    def _take_text(self, piece: tuple[bytes, Floats, NDArray[np.int64], NDArray[np.intp]]) -> None:
        text, rows, spans, odd = piece
        first, n_rows = len(self.keys), min(len(rows), self._room())
        for i in odd[odd < n_rows].tolist():
            start, stop = spans[i]
            spans[i, 1] = start + self._read_odd_row(text[start:stop], first + i, rows[i])
        self._reserve(first + n_rows)
        self.rows[first : first + n_rows] = rows[:n_rows]
        self._take_keys(text, spans[:n_rows])
        if n_rows < len(rows):
            self._refuse_more()

    def _read_text(self, start: bytes, file: BinaryIO) -> None:
        last = start[-1:]

        def read(size: int) -> bytes:
            nonlocal last
            last = (more := file.read(size))[-1:] or last
            return more

        pieces = cut_pieces(start, read, LINES, PIECE_BYTES, self._name)
        run_in_order(
            lambda text: (text, *parse_text(text, self._dim)),
            itertools.takewhile(lambda _: len(self.keys) < self._limit, pieces),
            self._take_text,
            1 if is_stream(self._name) else count_threads(),
        )
        # Many programs write such files, and nothing tells them from one cut in its last number.
        if last.strip() and len(self.keys) < self._limit:
            logger.warning(
                "%s", self._fault("it has no line end; is it whole?", len(self.keys) - 1)
            )

    def drop_duplicates(self, must_refuse: bool) -> None:
        """Keep only the first row of each key, or raise at the first that repeats."""
        firsts: dict[Key, int] = {}
        for row, key in enumerate(self.keys):
            if firsts.setdefault(key, row) != row and must_refuse:
                raise self._fault(
                    f"{key!r:.60} is also the word of row {firsts[key] + 1}; pass "
                    "duplicates='first' to keep the first of each",
                    row,
                )
        self.keys, self.rows = list(firsts), self.rows[list(firsts.values())]
