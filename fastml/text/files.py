"""Finds text files, and reads them in pieces of UTF-8."""

import codecs
import errno
import glob
import io
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple

from fastml._runtime.files import PathLike, local, reading
from fastml._runtime.model_file import is_model_file
from fastml.text._split import whole_words
from fastml.text._table import MAX_WORD_BYTES

# Larger pieces repeat fewer words across dictionaries; smaller ones keep their table in the cache.
PIECE_BYTES = 2 << 20
MAX_LINE_BYTES = 1 << 30
# How gzip, bzip2, xz, zip and tar files start.
ARCHIVE = re.compile(
    rb"\x1f\x8b\x08|BZh\d1AY&SY|\xfd7zXZ\0|PK\x03\x04|.{257}ustar( +)?\0", re.DOTALL
)


class Cut(NamedTuple):
    """Where text may be cut: `last(text)` is the length of its longest whole start."""

    last: Callable[[bytes], int]
    limit: int
    lacking: str


def _whole_characters(text: bytes) -> int:
    leads = (i for i in range(len(text))[:-5:-1] if text[i] >> 6 != 2)
    return next((i + (text[i] < 0x80) for i in leads), len(text))


WORDS = Cut(whole_words, MAX_WORD_BYTES, "whitespace; separate its words, or use tokenizer='chars'")
CHARACTERS = Cut(_whole_characters, 4, "a character")
LINES = Cut(
    lambda text: max(text.rfind(b"\n"), text.rfind(b"\r")) + 1, MAX_LINE_BYTES, "a line end"
)


class Encoding(NamedTuple):
    """How a file's bytes stand for text, as for `bytes.decode`."""

    name: str = "utf-8"
    errors: str = "strict"

    @classmethod
    def checked(cls, name: str, errors: str) -> "Encoding":
        """Return the encoding under its usual name, or raise if there is none such."""
        if errors not in ("strict", "replace", "ignore"):
            raise ValueError(f"errors must be 'strict', 'replace' or 'ignore', not {errors!r}")
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not a text encoding that Python knows") from None
        return cls(codecs.lookup(name).name, errors)


UTF_8 = Encoding()


def _files_in(folder: str) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if not name.startswith("."):
            yield from _files_in(path) if os.path.isdir(path) else [path]


def _may_be_text(path: str) -> bool:
    """Leave out folders, and the models and checkpoints that get saved beside a corpus."""
    return not (os.path.isdir(path) or is_model_file(path))


def find_files(patterns: Iterable[PathLike]) -> list[str]:
    """Return the files that paths, folders and globs name. Folders hide names with a first dot."""
    found = []
    for name in map(local, patterns):
        if os.path.isdir(name):
            files = list(filter(_may_be_text, _files_in(name)))
        elif "://" in name or os.path.exists(name):
            files = [name]
        elif not glob.has_magic(name):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
        else:
            files = sorted(filter(_may_be_text, set(glob.glob(name, recursive=True))))
        if not files:
            raise FileNotFoundError(errno.ENOENT, "There is no file in or matching", name)
        found += files
    return found


def _as_utf8(read: Callable[[int], bytes], encoding: Encoding, name: str) -> Callable[[int], bytes]:
    decoder = codecs.getincrementaldecoder(encoding.name)(encoding.errors)
    n_lines = 0

    def read_utf8(size: int) -> bytes:
        nonlocal n_lines
        while True:
            data = read(size)
            try:
                text = decoder.decode(data, final=not data)
                utf8 = (text if encoding.errors == "strict" else text.replace("\0", " ")).encode()
            except UnicodeError as error:
                before = data[:0]
                if isinstance(error, UnicodeDecodeError):
                    before = error.object[: error.start]
                line = n_lines + before.decode(encoding.name, "replace").count("\n") + 1
                raise ValueError(
                    f"{name}, line {line}: the text is not {encoding.name}; name its true "
                    "encoding, or pass errors='replace'"
                ) from None
            n_lines += utf8.count(b"\n")
            if utf8 or not data:
                return utf8

    return read_utf8


def cut_pieces(
    text: bytes, read: Callable[[int], bytes], cut: Cut, size: int, name: str
) -> Iterator[bytes]:
    """Yield `text` and whatever `read` adds to it, in whole pieces, ended by a line feed."""
    while more := read(max(size, len(text) // 2)):
        end = cut.last(text) - text.endswith(b"\r")  # CR and LF stay together
        if end:
            yield text[:end]
        elif len(text) > cut.limit:
            raise ValueError(f"{name} has over {cut.limit:,} bytes without {cut.lacking}")
        text = text[end:] + more
    yield text + b"\n"


def read_pieces(
    path: PathLike, cut: Cut = WORDS, encoding: Encoding = UTF_8, size: int | None = None
) -> Generator[bytes, None, None]:
    """Yield a file as UTF-8 without a BOM. A file that should be UTF-8 already is not checked."""
    name, size = os.fspath(path), size or PIECE_BYTES
    with reading(path) as file:
        if isinstance(file, io.BufferedReader) and ARCHIVE.match(file.peek()):
            raise ValueError(
                f"{name} is an archive, not text. Unpack a tar or zip file; a compressed file "
                "needs a name that ends in .gz, .bz2 or .xz"
            )
        read = file.read if encoding == UTF_8 else _as_utf8(file.read, encoding, name)
        first = read(max(size, 3)).removeprefix(codecs.BOM_UTF8)
        yield from cut_pieces(first, read, cut, size, name)


def decode(text: bytes, path: PathLike, lines_before: int) -> str:
    """Decode a piece of a file, or say on which line it stops being UTF-8 text."""
    try:
        decoded, place, fault = text.decode(), text.find(0), "a NUL byte is not text; remove it, or"
    except UnicodeDecodeError as error:
        decoded, place, fault = "", error.start, f"byte 0x{text[error.start]:02X} is not UTF-8;"
    if place >= 0:
        line = lines_before + len((text[:place] + b".").splitlines())
        raise ValueError(
            f"{os.fspath(path)}, line {line}: {fault} save the file as UTF-8 or name its encoding"
        )
    return decoded


def split_lines(text: str) -> list[str]:
    """Split at CR, LF and CRLF only. The last item is what follows the last of them."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def lines_of(path: PathLike, encoding: Encoding = UTF_8) -> Iterator[str]:
    """Yield a file's lines without their ends, and perhaps a last empty one."""
    started: list[str] = []
    n_lines = 0
    for piece in read_pieces(path, WORDS, encoding):
        *ends, rest = split_lines(decode(piece, path, n_lines))
        n_lines += len(ends)
        for end in ends:
            yield "".join([*started, end])
            started = []
        started.append(rest)
