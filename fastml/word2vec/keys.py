"""The keys of a `KeyedVectors`, and their rows."""

from typing import Any

import numpy as np

from fastml.text._packed import PackedKeys
from fastml.text.corpus import Key

KEY_TYPES = (str, int, np.integer)


class KeyIndex:
    """A list and a dictionary. For a mapped file they are made only if someone asks for them."""

    def __init__(self) -> None:
        self._keys: list[Key] = []
        self._indices: dict[Key, int] = {}
        self._packed: PackedKeys | None = None

    def _set_keys(self, keys: list[Key]) -> None:
        self._keys, self._indices = keys, dict(zip(keys, range(len(keys)), strict=True))
        self._packed = None

    def _unpack(self) -> None:
        if (packed := self._packed) is not None:
            self._set_keys(packed.unpack())

    @property
    def index_to_key(self) -> list[Key]:
        """Each row's key."""
        self._unpack()
        return self._keys

    @index_to_key.setter
    def index_to_key(self, keys: list[Key]) -> None:
        self._unpack()
        self._keys = keys if isinstance(keys, list) else list(keys)

    @property
    def key_to_index(self) -> dict[Key, int]:
        """Each key's row."""
        self._unpack()
        return self._indices

    @key_to_index.setter
    def key_to_index(self, indices: dict[Key, int]) -> None:
        self._unpack()
        self._indices = indices

    def _key_at(self, index: int) -> Key:
        return (self._packed or self._keys)[index]

    def __len__(self) -> int:
        return len(self._packed or self._keys)

    def __contains__(self, key: Any) -> bool:
        return key in self._indices or self.get_index(key, -1) >= 0

    def has_index_for(self, key: Any) -> bool:
        """Tell whether `key` has a vector."""
        return key in self

    def get_index(self, key: Any, default: int | None = None) -> int:
        """Return a key's row. Where the keys are words, an integer stands for a row itself."""
        index = (self._packed or self._indices).get(key)
        if index is not None:
            return index
        is_row = isinstance(key, int | np.integer) and 0 <= key < len(self)
        if is_row and isinstance(self._key_at(int(key)), str):
            return int(key)
        if default is None:
            raise KeyError(f"Key {key!r} not present")
        return default
