"""Keys, their vectors and their attributes: looking them up, changing them and saving them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastml._neighbors.cosine import unit
from fastml._runtime.arrays import Floats, as_padded
from fastml._runtime.checks import check_int
from fastml._runtime.model_file import State
from fastml._runtime.persistence import Persistent
from fastml.text._table import pack_keys, unpack_keys
from fastml.text.corpus import Key

KEY_TYPES = (str, int, np.integer)

GENSIM_3_ATTRIBUTES = {
    "vocab": "key_to_index, index_to_key and get_vecattr(key, 'count')",
    "index2word": "index_to_key",
    "index2entity": "index_to_key",
    "syn0": "vectors",
    "syn0norm": "get_normed_vectors()",
    "vectors_norm": "get_normed_vectors()",
    "word_vec": "get_vector",
}


class VectorStore(Persistent):
    """The storage half of `KeyedVectors`."""

    def __init__(self, vector_size: int, count: int = 0, dtype: DTypeLike = np.float32) -> None:
        if np.dtype(dtype) != np.float32:
            raise ValueError(f"vectors are stored as float32, not {np.dtype(dtype)}")
        check_int("count", count, 0)
        self.index_to_key: list[Key] = []
        self.key_to_index: dict[Key, int] = {}
        self.expandos: dict[str, NDArray[Any]] = {}
        self.vectors_lockf: NDArray[Any] = np.ones(1, np.float32)
        # Training leaves these padded, so each row is contiguous but the whole may not be.
        self._rows: Floats = np.empty((0, check_int("vector_size", vector_size, 1)), np.float32)

    @property
    def vector_size(self) -> int:
        """The length of each vector."""
        return int(self._rows.shape[1])

    @vector_size.setter
    def vector_size(self, size: int) -> None:
        if not len(self._rows):
            self._rows = np.empty((0, check_int("vector_size", size, 1)), np.float32)
        elif size != self.vector_size:
            raise ValueError("vector_size follows vectors; assign vectors of the new size first")

    @property
    def vectors(self) -> Floats:
        """The C-contiguous matrix of shape (n_keys, vector_size). Changes to it take effect."""
        if not self._rows.flags.c_contiguous:
            self._rows = np.ascontiguousarray(self._rows)
        return self._rows

    @vectors.setter
    def vectors(self, vectors: ArrayLike) -> None:
        rows = np.require(vectors, np.float32, ["C", "A", "E"])
        if rows.ndim != 2 or not rows.shape[1]:
            raise ValueError(f"vectors must have shape (n_keys, vector_size), not {rows.shape}")
        self._rows = rows

    @contextmanager
    def _training_rows(self) -> Iterator[Floats]:
        """Lend the rows out padded. An array that a user holds sees the result too."""
        rows = as_padded(self._rows)
        try:
            yield rows
        finally:
            if not self._rows.flags.writeable:
                self._rows = rows
            elif self._rows is not rows:
                self._rows[:] = rows

    def _assign(self, keys: list[Key], rows: Floats, counts: NDArray[np.int64] | None) -> None:
        """Replace the content. Attributes other than counts stay if the old keys come first."""
        if keys[: len(self)] != self.index_to_key:
            self.expandos, self.vectors_lockf = {}, np.ones(1, np.float32)
        elif len(self.vectors_lockf) == len(self) > 1:
            self.vectors_lockf = np.append(self.vectors_lockf, np.ones(len(keys) - len(self)))
        self.index_to_key, self._rows = keys, rows
        self.key_to_index = dict(zip(keys, range(len(keys)), strict=True))
        self._fit_attributes()
        if counts is not None:
            self.expandos["count"] = counts

    def _fit_attributes(self) -> None:
        """Cut each attribute to the number of keys, or extend it with zeros."""
        for name, values in self.expandos.items():
            if len(values) != len(self):
                zeros = np.zeros(max(0, len(self) - len(values)), values.dtype)
                self.expandos[name] = np.append(values[: len(self)], zeros)

    def _counts(self) -> NDArray[np.int64]:
        self._fit_attributes()
        counts = self.expandos.get("count")
        return np.zeros(len(self), np.int64) if counts is None else np.asarray(counts, np.int64)

    def _frozen_rows(self) -> NDArray[np.uint8] | None:
        """Return 1 for each row that training must leave alone, or None if there is none."""
        locks = np.asarray(self.vectors_lockf).ravel()
        if len(locks) not in (1, len(self)) or not ((locks == 0) | (locks == 1)).all():
            raise ValueError(
                f"vectors_lockf must hold 0 (frozen) or 1 for each of the {len(self):,} words"
            )
        return None if locks.all() else np.resize(locks == 0, len(self)).astype(np.uint8)

    def _check_aligned(self) -> None:
        """Scripts assign to the keys and the vectors separately, so the two can disagree."""
        if not len(self._rows) == len(self) == len(self.key_to_index):
            raise ValueError(
                f"index_to_key ({len(self):,}), key_to_index ({len(self.key_to_index):,}) and "
                f"vectors ({len(self._rows):,}) differ in length"
            )
        self._fit_attributes()

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __contains__(self, key: Any) -> bool:
        return self.has_index_for(key)

    def __getitem__(self, keys: Key | Iterable[Key]) -> Floats:
        """Return one key's vector, or a matrix with a row for each of several keys."""
        if isinstance(keys, KEY_TYPES):
            return self.get_vector(keys)
        return self._rows[[self.get_index(key) for key in keys]]

    def __setitem__(self, keys: Key | Sequence[Key], weights: ArrayLike) -> None:
        self.add_vectors(keys, weights, replace=True)

    def __getattr__(self, name: str) -> Any:
        hint = f"; use {GENSIM_3_ATTRIBUTES[name]}" if name in GENSIM_3_ATTRIBUTES else ""
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}{hint}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    def has_index_for(self, key: Any) -> bool:
        """Tell whether `key` has a vector."""
        return self.get_index(key, -1) >= 0

    def get_index(self, key: Any, default: int | None = None) -> int:
        """Return a key's row. Where the keys are words, an integer stands for a row itself."""
        index = self.key_to_index.get(key)
        if index is not None:
            return index
        is_row = isinstance(key, int | np.integer) and 0 <= key < len(self)
        if is_row and isinstance(self.index_to_key[int(key)], str):
            return int(key)
        if default is None:
            raise KeyError(f"Key {key!r} not present")
        return default

    def get_vector(self, key: Key, norm: bool = False) -> Floats:
        """Return a key's vector, read-only; with `norm`, scaled to length 1."""
        vector: Floats = self._rows[self.get_index(key)]
        if norm:
            vector = unit(vector)
        vector.setflags(write=False)
        return vector

    def get_normed_vectors(self) -> Floats:
        """Return a copy of all the vectors, each scaled to length 1."""
        return unit(self._rows)

    def get_vecattr(self, key: Key, attr: str) -> Any:
        """Return an attribute of a key, such as its "count"."""
        return self.expandos[attr][self.get_index(key)]

    def add_vectors(
        self,
        keys: Key | Sequence[Key],
        weights: ArrayLike,
        extras: Mapping[str, ArrayLike] | None = None,
        replace: bool = False,
    ) -> None:
        """Add keys with their vectors. A known key keeps its vector unless `replace` is set."""
        rows = np.asarray(weights, np.float32)
        if isinstance(keys, KEY_TYPES):
            keys, rows = [keys], rows.reshape(1, -1)
        if rows.shape != (len(keys), self.vector_size):
            raise ValueError(
                f"expected weights of shape {(len(keys), self.vector_size)}, not {rows.shape}"
            )
        keys = unpack_keys(*pack_keys(keys))  # checks them, and makes NumPy's types plain
        given: dict[Key, int] = {}
        for position, key in enumerate(keys):
            if replace or (key not in self.key_to_index and key not in given):
                given[key] = position
        new = [key for key in given if key not in self.key_to_index]
        if new or not self._rows.flags.writeable:
            self._rows = np.vstack([self._rows, np.zeros((len(new), self.vector_size), np.float32)])
        self.key_to_index.update(zip(new, range(len(self), len(self) + len(new)), strict=True))
        self.index_to_key.extend(new)
        self._fit_attributes()
        targets, positions = [self.key_to_index[key] for key in given], list(given.values())
        self._rows[targets] = rows[positions]

    def _state(self) -> State:
        self._check_aligned()
        text, ends = pack_keys(self.index_to_key)
        attributes = {f"attribute.{name}": values for name, values in self.expandos.items()}
        arrays: dict[str, NDArray[Any]] = {
            "key_text": text,
            "key_ends": ends,
            "vectors": self._rows,
            **attributes,
        }
        arrays["locks"] = np.asarray(self.vectors_lockf, np.float32).ravel()
        return State({"attributes": list(self.expandos)}, arrays)

    def _restore(self, state: State) -> None:
        keys = unpack_keys(
            state.array("key_text", np.uint8, None), state.array("key_ends", np.int64, None)
        )
        rows = state.array("vectors", np.float32, len(keys), None)
        VectorStore.__init__(self, rows.shape[1])
        self._assign(keys, rows, None)
        self.vectors_lockf = np.array(state.array("locks", np.float32, None))
        if len(self.key_to_index) < len(keys):
            raise ValueError("a key occurs twice")
        for name in state.parameters["attributes"]:
            stored = f"attribute.{name}"
            self.expandos[name] = np.array(
                state.array(stored, state.arrays[stored].dtype.type, len(keys))
            )
