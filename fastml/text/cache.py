"""Keeps each source file's blocks on disk, for as long as the file stays as it is.

An entry is a record for each block, then a record of zeros. A record is a HEADER, the tokens and
the dictionary. The same source always gives the same bytes, so processes may share a folder.
"""

import errno
import logging
import os
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.files import remove_abandoned, replacing
from fastml._runtime.model_file import digest_of
from fastml._runtime.spill import OnDisk
from fastml._runtime.threads import poll
from fastml.text.blocks import Block, Keep, NewBlock, put_away

logger = logging.getLogger("fastml")

VERSION = 1  # of the blocks and of how text is split; a change makes every entry stale
SUFFIX = ".fastml-blocks"
HEADER = struct.Struct("<4I")  # tokens, dictionary bytes, words, running CRC-32
MAX_ARRAY = 1 << 26
KEEP_STALE_SECONDS = 7 * 86400  # since an entry was last opened; a run may still be reading it


def _extend(checksum: int, block: NewBlock) -> int:
    tokens, dictionary, n_words = block
    checksum = zlib.crc32(HEADER.pack(len(tokens), len(dictionary), n_words, 0), checksum)
    return zlib.crc32(dictionary.data, zlib.crc32(tokens.data, checksum))


class CacheEntry:
    """The blocks of the file `source`, read in the way that `method` describes."""

    def __init__(self, folder: str, source: str, method: object) -> None:
        if not os.path.isfile(source):
            raise ValueError(f"cache_dir cannot tell when {source} changes; it needs local files")
        status = os.stat(source)
        state = digest_of((VERSION, status.st_size, status.st_mtime_ns, status.st_ctime_ns), 24)
        self._path = Path(folder, digest_of((os.path.realpath(source), method), 24), state + SUFFIX)

    def _read(self, n_bytes: int, offset: int) -> bytes:
        # Opened for each read, because a corpus can have more files than a process may hold open.
        with open(self._path, "rb", buffering=0) as file:
            data = os.pread(file.fileno(), n_bytes, offset)
        if len(data) < n_bytes:
            raise OSError(errno.EIO, "The cached corpus was cut while in use", str(self._path))
        return data

    def _locate(self, block: NewBlock, offset: int) -> Block:
        offsets = iter([offset, offset + block[0].nbytes])

        def put(array: NDArray[Any]) -> OnDisk:
            return OnDisk(self._read, next(offsets), array.size, array.dtype)

        return put_away(block, put)

    def _verify(self, file: BinaryIO) -> list[Block] | None:
        blocks: list[Block] = []
        checksum = 0
        while len(header := file.read(HEADER.size)) == HEADER.size:
            poll()
            n_tokens, n_bytes, n_words, expected = HEADER.unpack(header)
            if not (n_tokens or n_bytes or n_words):
                return blocks if expected == checksum else None
            if not n_tokens or max(n_tokens, n_bytes) > MAX_ARRAY:
                return None
            block = np.empty(n_tokens, np.uint16), np.empty(n_bytes, np.uint8), n_words
            offset = file.tell()
            n_read = sum(file.readinto(array.data) for array in block[:2])  # type: ignore[attr-defined]
            checksum = _extend(checksum, block)
            if n_read < 2 * n_tokens + n_bytes or checksum != expected:
                return None
            blocks.append(self._locate(block, offset))
        return None

    def load(self) -> list[Block] | None:
        """Return the blocks, or None if they must be made again."""
        if not self._path.exists():
            return None
        with open(self._path, "rb") as file:
            blocks = self._verify(file)
        with suppress(OSError):  # a read-only cache
            os.utime(self._path)
        if blocks is None:
            logger.warning("%s is damaged, and will be made again", self._path)
        return blocks

    @contextmanager
    def writing(self) -> Iterator[Keep]:
        """Yield a function that appends a block. The entry appears when it is whole."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned(self._path)
        for stale in set(self._path.parent.glob("*" + SUFFIX)) - {self._path}:
            with suppress(OSError):
                if time.time() - stale.stat().st_mtime > KEEP_STALE_SECONDS:
                    stale.unlink()
        checksum = 0

        def keep(block: NewBlock) -> Block:
            nonlocal checksum
            tokens, dictionary, n_words = block
            checksum = _extend(checksum, block)
            file.write(HEADER.pack(len(tokens), len(dictionary), n_words, checksum))
            located = self._locate(block, file.tell())
            file.writelines([tokens.data, dictionary.data])
            return located

        with replacing(self._path) as file:
            yield keep
            file.write(HEADER.pack(0, 0, 0, checksum))
