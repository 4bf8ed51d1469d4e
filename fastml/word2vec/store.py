"""Keys' vectors and attributes: looking them up, changing them and saving them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastml._neighbors.cosine import unit
from fastml._runtime.arrays import Floats, row_batches
from fastml._runtime.checks import check_int, refuse_unknown
from fastml._runtime.model_file import State
from fastml._runtime.persistence import Persistent
from fastml.text._packed import PackedKeys, index_keys
from fastml.text._table import pack_keys, unpack_keys
from fastml.text.corpus import Key
from fastml.word2vec.absent import VECTORS, no_attribute
from fastml.word2vec.keys import KEY_TYPES, KeyIndex
from fastml.word2vec.matrix import Growing, Matrix


def require_float32(dtype: DTypeLike) -> None:
    """Refuse any other type for the vectors."""
    if np.dtype(dtype) != np.float32:
        raise ValueError(f"vectors are float32, not {np.dtype(dtype)}; use vectors.astype after")


class VectorStore(KeyIndex, Persistent):
    """The storage part of `KeyedVectors`."""

    def __init__(
        self, vector_size: int, count: int = 0, dtype: DTypeLike = np.float32, **unknown: Any
    ) -> None:
        refuse_unknown("KeyedVectors", unknown, {})
        require_float32(dtype)
        check_int("count", count, 0)
        KeyIndex.__init__(self)
        self.expandos: dict[str, NDArray[Any]] = {}
        self.vectors_lockf: NDArray[Any] = np.ones(1, np.float32)
        self._growing: dict[str, Growing] = defaultdict(Growing)
        self._matrix = Matrix(np.empty((0, check_int("vector_size", vector_size, 1)), np.float32))

    @property
    def _rows(self) -> Floats:
        """For reading. Training leaves them padded, so the whole may not be contiguous."""
        return self._matrix.rows

    @property
    def vector_size(self) -> int:
        """The length of each vector."""
        return int(self._rows.shape[1])

    @vector_size.setter
    def vector_size(self, size: int) -> None:
        if not len(self._rows):
            self._matrix = Matrix(np.empty((0, check_int("vector_size", size, 1)), np.float32))
        elif size != self.vector_size:
            raise ValueError("vector_size follows vectors; assign vectors of the new size first")

    @property
    def vectors(self) -> Floats:
        """The C-contiguous matrix of shape (n_keys, vector_size). Changes to it take effect."""
        return self._matrix.lend()

    @vectors.setter
    def vectors(self, vectors: ArrayLike) -> None:
        if vectors is not None and vectors is self._matrix.lent():  # as after `vectors *= 2`
            return
        rows = np.require(vectors, np.float32, ["C", "A", "E"])
        if rows.ndim != 2 or not rows.shape[1]:
            raise ValueError(f"vectors must have shape (n_keys, vector_size), not {rows.shape}")
        self._matrix = Matrix(rows, is_foreign=rows is vectors or rows.base is not None)

    @property
    def norms(self) -> Floats:
        """Each vector's length, as it is now."""
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", self._rows, self._rows)))

    @norms.setter
    def norms(self, value: None) -> None:
        if value is not None:  # scripts assign None to have them made again
            raise ValueError("norms follow the vectors, and cannot be set")

    def fill_norms(self, force: bool = False) -> None:
        """Accepted for gensim scripts: `norms` are always current."""

    def _assign(self, keys: list[Key], rows: Floats, counts: NDArray[np.int64] | None) -> None:
        """Replace the content. Attributes other than counts stay if the old keys come first."""
        if keys[: len(self)] != self.index_to_key:
            self.expandos, self.vectors_lockf = {}, np.ones(1, np.float32)
        self._set_keys(keys)
        if rows is not self._rows:
            self._matrix = Matrix(rows)
        self._fit_attributes()
        if counts is not None:
            self.expandos["count"] = counts

    def _fit_attributes(self) -> None:
        """Cut each attribute to the number of keys, or extend it with zeros. New keys may learn."""
        for name, values in self.expandos.items():
            if len(values) != len(self):
                self.expandos[name] = self._growing[name].resized(values, len(self))
        if 1 < (n_locks := np.size(self.vectors_lockf)) < len(self):
            self.vectors_lockf = np.append(self.vectors_lockf, np.ones(len(self) - n_locks))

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
        n_indices = len(self._packed or self._indices)
        if not len(self._rows) == len(self) == n_indices:
            raise ValueError(
                f"index_to_key ({len(self):,}), key_to_index ({n_indices:,}) and "
                f"vectors ({len(self._rows):,}) differ in length"
            )
        self._fit_attributes()

    def __getitem__(self, keys: Key | Iterable[Key]) -> Floats:
        """Return one key's vector, or a matrix with a row for each of several keys."""
        if isinstance(keys, KEY_TYPES):
            index = self._indices.get(keys)
            return self._matrix.frozen[self.get_index(keys) if index is None else index]  # type: ignore[no-any-return]
        return self._rows[np.fromiter(map(self.get_index, keys), np.intp)]

    def __setitem__(self, keys: Key | Sequence[Key], weights: ArrayLike) -> None:
        self.add_vectors(keys, weights, replace=True)

    def __iter__(self) -> Iterator[Floats]:
        """Yield the vectors in order, which is what `np.array(wv)` relies on."""
        return (row.copy() for row in self._rows)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise no_attribute(self, name, VECTORS)

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    def get_vector(self, key: Key, norm: bool = False) -> Floats:
        """Return a key's vector, read-only; with `norm`, scaled to length 1."""
        vector: Floats = self._matrix.frozen[self.get_index(key)]
        if norm:
            (vector := unit(vector)).setflags(write=False)
        return vector

    def get_normed_vectors(self) -> Floats:
        """Return a copy of all the vectors, each scaled to length 1."""
        return unit(self._rows)

    def unit_normalize_all(self) -> None:
        """Scale each vector to length 1, in place."""
        self._matrix.make_writable(len(self._rows))
        for batch in row_batches(self._rows):
            self._rows[batch] = unit(self._rows[batch])

    def get_vecattr(self, key: Key, attr: str) -> Any:
        """Return an attribute of a key, such as its "count"."""
        return self.expandos[attr][self.get_index(key)]

    def set_vecattr(self, key: Key, attr: str, val: Any) -> None:
        """Set an attribute of a key. For the other keys a new attribute is 0."""
        self._set_attribute(attr, [self.get_index(key)], [val])

    def _set_attribute(self, name: str, indices: list[int], values: Any) -> None:
        given = np.asarray(values) if np.ndim(values[0]) == 0 else np.empty(0, object)
        dtype = given.dtype if given.dtype.kind in "biuf" else np.dtype(object)
        old = self.expandos.get(name)
        old = np.zeros(len(self), dtype) if old is None else old
        self.expandos[name] = np.require(old, np.promote_types(old.dtype, dtype), "W")
        self._fit_attributes()
        for index, value in zip(indices, values, strict=True):
            self.expandos[name][index] = value

    def add_vector(self, key: Key, vector: ArrayLike) -> int:
        """Add one key, unless it is known, and return its row."""
        self.add_vectors(key, vector)
        return self.key_to_index[key]

    def add_vectors(
        self,
        keys: Key | Sequence[Key],
        weights: ArrayLike,
        extras: Mapping[str, ArrayLike] | None = None,
        replace: bool = False,
    ) -> None:
        """Add keys with their vectors, and with a value each of the attributes in `extras`.

        A known key keeps what it has unless `replace` is set.
        """
        self._check_aligned()
        rows = np.asarray(weights, np.float32)
        if isinstance(keys, KEY_TYPES):
            keys, rows = [keys], rows.reshape(1, -1)
        shape = len(keys), self.vector_size
        if rows.shape != shape and (len(keys) or rows.size):
            raise ValueError(f"expected weights of shape {shape}, not {rows.shape}")
        columns = {name: np.atleast_1d(values) for name, values in (extras or {}).items()}
        if any(len(values) != len(keys) for values in columns.values()):
            raise ValueError(f"each of the extras needs a value for each of the {len(keys)} keys")
        known, given = self.key_to_index, dict[Key, int]()
        # Packing checks the keys, and makes NumPy's types plain.
        for position, key in enumerate(unpack_keys(*pack_keys(keys))):
            if replace or (key not in known and key not in given):
                given[key] = position
        if not given:
            return
        new = [key for key in given if key not in known]
        self._matrix.make_writable(len(self) + len(new))
        known.update(zip(new, range(len(self), len(self) + len(new)), strict=True))
        self.index_to_key.extend(new)
        self._fit_attributes()
        targets, positions = [known[key] for key in given], list(given.values())
        self._rows[targets] = rows if positions == list(range(len(rows))) else rows[positions]
        for name, values in columns.items():
            self._set_attribute(name, targets, values[positions])

    def vectors_for_all(
        self, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> Self:
        """Return a new `KeyedVectors` with those of `keys` that are known, in their order."""
        self._check_aligned()
        subset = type(self)(self.vector_size)
        indices = list(dict.fromkeys(self.get_index(key) for key in keys if key in self))
        subset._assign([self._key_at(index) for index in indices], self._rows[indices], None)
        if copy_vecattrs:
            subset.expandos = {name: values[indices] for name, values in self.expandos.items()}
        return subset

    def _state(self) -> State:
        self._check_aligned()
        text, ends = pack_keys(self.index_to_key)
        arrays: dict[str, NDArray[Any]] = {"key_text": text, "key_ends": ends}
        arrays |= {"key_slots": index_keys(text, ends), "vectors": self._rows}
        arrays["locks"] = np.asarray(self.vectors_lockf, np.float32).ravel()
        # Attributes that are not numbers, such as tags, are rare and go as JSON.
        listed = {
            name: v.tolist() for name, v in self.expandos.items() if v.dtype.kind not in "biuf"
        }
        arrays |= {
            f"attribute.{name}": v for name, v in self.expandos.items() if name not in listed
        }
        return State({"attributes": list(self.expandos), "listed": listed}, arrays)

    def _restore(self, state: State) -> None:
        text, ends = (
            state.array("key_text", np.uint8, None),
            state.array("key_ends", np.int64, None),
        )
        rows = state.array("vectors", np.float32, len(ends), None)
        VectorStore.__init__(self, rows.shape[1])
        self._matrix = Matrix(rows)
        if "key_slots" in state.arrays and not text.flags.owndata:
            self._packed = PackedKeys(text, ends, state.array("key_slots", np.int32, None))
        else:
            self._set_keys(unpack_keys(text, ends))
            if len(self._indices) < len(ends):
                raise ValueError("a key occurs twice")
        self.vectors_lockf = np.array(state.array("locks", np.float32, None))
        for name in state.parameters["attributes"]:
            if name in state.parameters.get("listed", {}):
                values = np.fromiter(state.parameters["listed"][name], object, len(ends))
            else:
                stored = f"attribute.{name}"
                values = np.array(state.array(stored, state.arrays[stored].dtype.type, len(ends)))
            self.expandos[name] = values
