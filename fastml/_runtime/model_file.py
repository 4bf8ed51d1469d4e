"""The model file: safetensors, with the class, parameters and checksums in its metadata."""

import json
import os
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import require_memory, row_batches
from fastml._runtime.files import PathLike, replacing

FORMAT_VERSION = 1
PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")

DTYPES = {
    "BOOL": "|b1",
    **{f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}").str
       for kind, sizes in {"f": (2, 4, 8), "i": (1, 2, 4, 8), "u": (1, 2, 4, 8)}.items()
       for size in sizes},
}  # fmt: skip
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


class State(NamedTuple):
    """All there is to a model: JSON values, and arrays of numbers."""

    parameters: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    def array(self, name: str, dtype: type[np.generic], *shape: int | None) -> NDArray[Any]:
        """Return an array after checking its type and shape. None stands for any length."""
        array = self.arrays[name]
        lengths_differ = (
            want not in (None, got) for want, got in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or array.ndim != len(shape) or any(lengths_differ):
            raise ValueError(
                f"{name} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}"
            )
        return array


def digest_of(facts: object, length: int = 32) -> str:
    """Return a name for plain values that is the same in every process."""
    import hashlib

    return hashlib.sha256(repr(facts).encode()).hexdigest()[:length]


def checksum_of(array: NDArray[Any]) -> int:
    """Return the CRC-32 of an array's values."""
    checksum = 0
    for batch in row_batches(array):
        checksum = zlib.crc32(np.ascontiguousarray(array[batch]).data, checksum)
    return checksum


def _header_checksum(header: dict[str, Any]) -> str:
    return str(zlib.crc32(json.dumps(header, sort_keys=True).encode()))


def write_model(path: PathLike, kind: str, state: State) -> None:
    """Write a model of the class named `kind`.

    The arrays are streamed a few rows at a time. safetensors' own writer would need a contiguous
    copy of each, and stores a strided array as wrong values.
    """
    # Wider types go first, so that every array is aligned when mapped.
    arrays = dict(sorted(state.arrays.items(), key=lambda item: -item[1].itemsize))
    metadata = {
        "fastml_format": str(FORMAT_VERSION),
        "class": kind,
        "parameters": json.dumps(state.parameters),
        "checksums": json.dumps({name: checksum_of(array) for name, array in arrays.items()}),
    }
    header: dict[str, Any] = {"__metadata__": metadata}
    offset = 0
    for name, array in arrays.items():
        header[name] = {
            "dtype": DTYPE_NAMES[array.dtype.str],
            "shape": array.shape,
            "data_offsets": [offset, offset + array.nbytes],
        }
        offset += array.nbytes
    metadata["header_checksum"] = _header_checksum(header)
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(len(text) + 8) % 64)
    with replacing(path) as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for array in arrays.values():
            for batch in row_batches(array):
                file.write(np.ascontiguousarray(array[batch]).data)


def is_model_start(start: bytes) -> bool:
    """Tell whether a file's first bytes are those of safetensors."""
    return start[4:9] == b"\0\0\0\0{"


def is_model_file(path: str) -> bool:
    """Tell whether `path` is an ordinary file that starts as a model does."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return is_model_start(file.read(9))


def _read_header(file: BinaryIO) -> dict[str, Any]:
    from safetensors import SafetensorError, safe_open

    start = file.read(9)
    if not is_model_start(start):
        raise ValueError(
            "it is a pickle, such as gensim saves, and opening one would run its code. In gensim, "
            "call wv.save_word2vec_format, and read that with KeyedVectors.load_word2vec_format"
            if start[:2] in PICKLE_STARTS
            else "it is not a fastml model file; for a vector file, use load_word2vec_format"
        )
    try:
        with safe_open(file.name, "numpy"):  # checks each shape and offset against the file's size
            pass
    except SafetensorError as error:
        raise ValueError(f"it is cut short or damaged ({error})") from None
    header: dict[str, Any] = json.loads(b"{" + file.read(int.from_bytes(start[:8], "little") - 1))
    metadata = header.get("__metadata__") or {}
    if "fastml_format" not in metadata:
        raise ValueError("it is a safetensors file, but not a fastml model")
    if metadata.pop("header_checksum", None) != _header_checksum(header):
        raise ValueError("it is damaged: its header does not match its checksum")
    if int(metadata["fastml_format"]) > FORMAT_VERSION:
        raise ValueError(f"its format, {metadata['fastml_format']}, needs a later fastml")
    return header


def _read_array(file: BinaryIO, array: NDArray[Any]) -> int:
    """Fill an array, which need not be contiguous, and return its checksum."""
    checksum = 0
    for batch in row_batches(array):
        part = array[batch] if array.flags.c_contiguous else np.empty_like(array[batch], order="C")
        data = part.reshape(-1).view(np.uint8).data
        file.readinto(data)  # type: ignore[attr-defined]
        checksum = zlib.crc32(data, checksum)
        if not array.flags.c_contiguous:
            array[batch] = part
    return checksum


def read_model(
    path: PathLike, mode: Literal["r", "c"] | None, into: Mapping[str, NDArray[Any]] | None = None
) -> tuple[str, State]:
    """Return the class name and state. With a `np.memmap` mode, map the arrays unchecked.

    The arrays that `into` names are read into those, which saves a second copy.
    """
    with open(path, "rb") as file:
        header = _read_header(file)
        metadata, origin = header.pop("__metadata__"), file.tell()
        checksums = json.loads(metadata["checksums"])
        # joblib sends an array as its file's name only if it rests on NumPy's kind of mapping.
        mapped = np.memmap(file, np.uint8, mode) if mode else None
        if mode is None:
            require_memory(os.fstat(file.fileno()).st_size, os.fspath(path), "pass mmap=True")
        arrays: dict[str, NDArray[Any]] = {}
        for name, entry in header.items():
            dtype, shape = DTYPES[entry["dtype"]], tuple(entry["shape"])
            start, stop = entry["data_offsets"]
            if not shape or (stop == start and shape[0] > 1 << 32):
                raise ValueError(f"it is damaged: the array {name!r} has the shape {shape}")
            if mapped is not None and stop > start:
                arrays[name] = np.ndarray(shape, dtype, mapped, origin + start)
                continue
            arrays[name] = array = into[name] if into and name in into else np.empty(shape, dtype)
            if (array.shape, array.dtype) != (shape, dtype):
                raise ValueError(f"the array {name!r} has the shape {shape}, not {array.shape}")
            file.seek(origin + start)
            if _read_array(file, array) != checksums[name]:
                raise ValueError(f"it is damaged: the array {name!r} does not match its checksum")
    return metadata["class"], State(json.loads(metadata["parameters"]), arrays)
