"""word2vec's vector files: a line `count dim`, then a word and its values on each line."""

import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats
from fastml._runtime.files import PathLike
from fastml._runtime.threads import count_threads, run_in_order, spans
from fastml.text._table import pack_keys
from fastml.text.corpus import Key
from fastml.text.files import lines_of
from fastml.word2vec._rows import format_rows

BATCH_VALUES = 1 << 18  # formatted by one task: a few megabytes of text

# Readers split rows at ASCII whitespace. Other spaces, such as U+3000, occur in real keys.
SEPARATOR = re.compile(r"[ \t\n\r\v\f\0]")


def key_names(keys: Sequence[Key], prefix: str = "") -> list[str]:
    """Return the keys as they are written, or raise if one could not be read back."""
    names = [f"{prefix}{key}" for key in keys]
    if not all(names) or SEPARATOR.search("".join(names)):
        name = next(name for name in names if not name or SEPARATOR.search(name))
        raise ValueError(
            f"the key {name!r} is empty or holds whitespace, which a vector file cannot store; "
            "join its words with '_', or in Python use save(), which keeps any key"
        )
    if not all(isinstance(key, str) for key in keys) and len(set(names)) < len(names):
        raise ValueError("an integer key and a string key have the same spelling; use save()")
    return names


def write_vectors(
    file: BinaryIO, names: Sequence[str], rows: Floats, order: NDArray[np.intp], binary: bool
) -> None:
    """Write the rows that `order` lists, formatting them in parallel."""

    def format_batch(batch: slice) -> NDArray[np.uint8]:
        indices = order[batch]
        text, ends = pack_keys([names[index] for index in indices.tolist()])
        return format_rows(text, ends, np.ascontiguousarray(rows[indices]), binary)

    batches = spans(len(order), max(1, BATCH_VALUES // rows.shape[1]))
    run_in_order(format_batch, batches, lambda text: file.write(text.data), count_threads())


def write_values(file: BinaryIO, names: Iterable[str], values: Iterable[object]) -> None:
    """Write a word and one value, such as its count, on each line."""
    file.write("".join(f"{n} {v}\n" for n, v in zip(names, values, strict=True)).encode())


def read_counts(path: PathLike) -> dict[Key, int]:
    """Read a word and its count from each line that is not blank."""
    counts: dict[Key, int] = {}
    for number, line in enumerate(lines_of(path), 1):
        if not (fields := list(filter(None, SEPARATOR.split(line)))):
            continue
        if len(fields) != 2 or not (fields[1].isdecimal() and len(fields[1]) < 19):
            raise ValueError(
                f"{path}, line {number}: expected a word and its count, not {line!r:.60}"
            )
        if fields[0] in counts:
            raise ValueError(f"{path}, line {number}: {fields[0]!r} occurs a second time")
        counts[fields[0]] = int(fields[1])
    return counts
