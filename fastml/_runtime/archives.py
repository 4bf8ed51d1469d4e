"""Reads every stream of a bzip2 or xz file.

The standard library's readers take a padded or damaged later stream for the file's end.
"""

import bz2
import io
import lzma
from collections.abc import Callable
from typing import Any, BinaryIO

DECOMPRESSORS: dict[str, Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor]] = {
    ".bz2": bz2.BZ2Decompressor,
    ".xz": lzma.LZMADecompressor,
}
PACKED_BYTES = 1 << 18  # read at once


class Streams(io.RawIOBase):
    """The content of consecutive streams, which zero bytes may follow. It closes `packed`."""

    def __init__(self, packed: BinaryIO, suffix: str) -> None:
        self._packed, self._start = packed, DECOMPRESSORS[suffix]
        self._stream = self._start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text = b""
        while len(buffer) and not text:
            data = b""
            if self._stream.eof:
                data = self._stream.unused_data
                while not (data := data.lstrip(b"\0")):
                    if not (data := self._packed.read(PACKED_BYTES)):
                        return 0
                self._stream = self._start()
            elif self._stream.needs_input and not (data := self._packed.read(PACKED_BYTES)):
                raise EOFError("it ends in the middle of a stream")
            text = self._stream.decompress(data, len(buffer))
        buffer[: len(text)] = text
        return len(text)

    def close(self) -> None:
        self._packed.close()
        super().close()
