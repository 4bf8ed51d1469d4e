"""Reads text files in pieces, and splits the pieces into blocks in parallel."""

import codecs
import lzma
import os
import threading
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.files import PathLike, is_stream, open_binary
from fastml._runtime.progress import Progress
from fastml._runtime.threads import poll, run_tasks
from fastml.text._split import blocks_of_text, whole_words
from fastml.text._table import MAX_WORD_BYTES

Kept = TypeVar("Kept")

# Larger pieces repeat fewer words across dictionaries; smaller ones keep their table in the cache.
PIECE_BYTES = 2 << 20


def read_pieces(path: PathLike) -> Generator[bytes, None, None]:
    """Yield a file's bytes without a BOM, cut between words and ended by a line feed."""
    with open_binary(path) as file:
        try:
            text = file.read(max(PIECE_BYTES, 3)).removeprefix(codecs.BOM_UTF8)
            while more := file.read(PIECE_BYTES):
                cut = whole_words(text) - text.endswith(b"\r")  # CR and LF stay together
                if cut:
                    yield text[:cut]
                elif len(text) > MAX_WORD_BYTES:
                    raise ValueError(
                        f"{os.fspath(path)} has over {MAX_WORD_BYTES:,} bytes without "
                        "whitespace; put spaces between its words"
                    )
                text = text[cut:] + more
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise OSError(f"{os.fspath(path)} is damaged or unreadable: {error}") from error
    yield text + b"\n"


def decode(text: bytes, path: PathLike, lines_before: int) -> str:
    """Decode a piece of a file, or say on which line it stops being UTF-8 text."""
    try:
        decoded, place, fault = text.decode(), text.find(0), "a NUL byte is not text; remove it, or"
    except UnicodeDecodeError as error:
        decoded, place, fault = "", error.start, f"byte 0x{text[error.start]:02X} is not UTF-8;"
    if place >= 0:
        line = lines_before + len((text[:place] + b".").splitlines())
        raise ValueError(f"{os.fspath(path)}, line {line}: {fault} save the file as UTF-8")
    return decoded


def lines_of(path: PathLike) -> Iterator[str]:
    """Yield a file's lines without their ends, and perhaps a last empty one."""
    started: list[str] = []
    n_lines = 0
    for piece in read_pieces(path):
        text = decode(piece, path, n_lines)
        *ends, rest = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        n_lines += len(ends)
        for end in ends:
            yield "".join([*started, end])
            started = []
        started.append(rest)


class _Stream:
    """One file, whose pieces are taken in order by whichever threads are free."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.pieces = read_pieces(path)
        self.lines: list[int] = []  # in each piece so far
        self.is_done = False
        self.lock = threading.Lock()

    def take(self) -> tuple[int, bytes] | None:
        with self.lock:
            poll()
            text = next(self.pieces, None)
            if text is None:
                self.is_done = True
                return None
            self.lines.append(0)
            return len(self.lines) - 1, text


def split_files(
    paths: Sequence[PathLike],
    keep: Callable[[NDArray[np.uint16], NDArray[np.uint8], int], Kept],
    n_threads: int,
) -> list[Kept]:
    """Return `keep(tokens, dictionary, n_words)` for each block of the files, in their order."""
    if any(map(is_stream, paths)):
        n_threads = 1  # Ctrl-C can end a wait on a pipe only in the calling thread
    streams = [_Stream(path) for path in paths]
    kept: dict[tuple[int, int], list[Kept]] = {}
    faults: dict[tuple[int, int], bytes] = {}

    def turns() -> Iterator[int]:
        for number, stream in enumerate(streams):
            while not (stream.is_done or faults):
                yield number

    def split(number: int) -> None:
        stream = streams[number]
        if (piece := stream.take()) is None:
            return
        index, text = piece
        try:
            blocks, stream.lines[index] = blocks_of_text(text)
        except UnicodeError:
            faults[number, index] = text  # its line is known once the earlier pieces are done
            return
        kept[number, index] = [keep(*block) for block in blocks]
        progress.advance(len(text))

    try:
        with Progress("reading", None, "bytes") as progress:
            run_tasks(split, turns(), n_threads)
    finally:
        for stream in streams:
            stream.pieces.close()
    for (number, index), text in sorted(faults.items()):
        decode(text, paths[number], sum(streams[number].lines[:index]))
    return [block for place in sorted(kept) for block in kept[place]]
