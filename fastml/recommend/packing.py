"""Stores an array of ids or times in a model file, which holds only numbers."""

import datetime
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.model_file import State

# What JSON has no form for: each tag's type, and how to write and read one.
TAGS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, lambda parts: list(map(_tagged, parts)), tuple),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "uuid": (UUID, str, UUID),
    "decimal": (Decimal, str, Decimal),
    "datetime": (datetime.datetime, lambda time: time.isoformat(), datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "datetime64": (np.datetime64, str, np.datetime64),
}


def _tagged(value: Any) -> Any:
    if type(value) in (str, int, float, bool, type(None)):
        return value
    if isinstance(value, np.number | np.str_ | np.bool_):
        return _tagged(value.item())
    for tag, (kind, write, _) in TAGS.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise ValueError(
        f"the id {value!r:.60} is a {type(value).__name__}, "
        "and a model file holds no code; use pickle"
    )


def _untagged(tagged: dict[str, Any]) -> Any:
    ((tag, content),) = tagged.items()
    return TAGS[tag][2](content)


def pack(state: State, name: str, values: NDArray[Any]) -> None:
    """Add an array of any type to a state."""
    if values.dtype.kind in "OV":
        data = json.dumps(list(map(_tagged, values.tolist())), separators=(",", ":")).encode()
        state.arrays[name], kind = np.frombuffer(data, np.uint8), "json"
    else:
        state.arrays[name], kind = np.ascontiguousarray(values).view(np.uint8), values.dtype.str
    state.parameters[f"{name}_type"] = kind


def unpack(state: State, name: str) -> NDArray[Any]:
    """Undo `pack`."""
    data, kind = state.array(name, np.uint8, None), state.parameters[f"{name}_type"]
    if kind == "json":
        return np.fromiter(json.loads(data.tobytes(), object_hook=_untagged), object)
    if np.dtype(kind).kind not in "biufcSUMm":
        raise ValueError(f"its {name} have the type {kind}")
    return data.view(np.dtype(str(kind)))
