"""Users' own ids, of any type, and the numbers that the kernels know them by."""

import datetime
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import realigned
from fastml._runtime.threads import run_spans
from fastml.recommend import _ids
from fastml.recommend.sparse import Codes

MAX_IDS = 2**31 - 64
# Such an id is one id, is never blank, and equals its key among the known ones as it is.
PLAIN_TYPES = int, str, np.int32, np.int64, np.str_
MAX_LOOKED_UP = 1 << 15  # ids, one by one. More are numbered first, as most are repeats
DIGITS = re.compile(r"\d+(\.0)?")
FAMILIES: dict[Any, str] = {
    str: "text",
    bytes: "bytes",
    Number | np.bool_: "numbers",
    datetime.date | np.datetime64: "dates",
    tuple: "tuples",
}


class Numbered(NamedTuple):
    """A column as its distinct values, each of which occurs, and each row's place among them."""

    distinct: NDArray[Any]
    codes: Codes


def _list_as_column(listed: list[Any]) -> NDArray[Any]:
    kinds = set(map(type, listed))
    if len(kinds) == 1 and ((kind := kinds.pop()) in (int, float) or issubclass(kind, np.number)):
        try:
            return np.array(listed, kind)
        except OverflowError:
            pass
    return np.fromiter(listed, object, len(listed))


def as_column(given: Any, name: str) -> NDArray[Any]:
    """Return a one-dimensional array, in which no value has changed its type."""
    if type(given) is list:
        return _list_as_column(given)
    if np.ma.is_masked(given):
        given = given.tolist()
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a list or an array, not {type(given).__name__}")
    if hasattr(given, "__array__"):
        column = np.asarray(given)
        if column.ndim != 1:
            raise ValueError(f"{name} must have one dimension, not the shape {column.shape}")
        return column.astype(object) if column.dtype.kind == "T" else column
    return _list_as_column(list(given))


def _number_range(column: NDArray[Any], n_threads: int) -> Numbered | None:
    """Number integers that lie close together, through a table."""
    low, high = int(column.min()), int(column.max())
    if high - low > min(4 * len(column), MAX_IDS) or high >= 2**63:
        return None
    whole: NDArray[Any] = np.ascontiguousarray(
        realigned(column), np.int32 if column.dtype == np.int32 else np.int64
    )
    table, codes = np.zeros(high - low + 1, np.int32), np.empty(len(column), np.int32)
    run_spans(lambda a, b: _ids.mark_present(whole[a:b], low, table), len(whole), 0.5, n_threads)
    present = np.flatnonzero(table)
    table[present] = np.arange(len(present))
    run_spans(
        lambda a, b: _ids.look_up(whole[a:b], low, table, codes[a:b]), len(whole), 1, n_threads
    )
    return Numbered((present + low).astype(column.dtype), codes)


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN or the like."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA
        return True


def number(given: Any, name: str, n_threads: int) -> Numbered:
    """Number a column of ids, in any order. None and NaN are refused."""
    if isinstance(given, Numbered):
        return given
    column = as_column(given, name)
    codes = np.empty(len(column), np.int32)
    if not len(column):
        return Numbered(column, codes)
    if column.dtype.kind in "iu" and (numbered := _number_range(column, n_threads)):
        return numbered
    if column.dtype.kind in "OV" or not column.itemsize:
        try:
            firsts = _ids.number_objects(column.tolist(), codes)
        except TypeError as error:
            raise TypeError(f"{name} cannot be ids: {error}") from None
    else:
        plain = np.ascontiguousarray(column + 0 if column.dtype.kind == "f" else column)  # -0 is 0
        if column.dtype.kind in "fc" and column.itemsize > 8:  # whose padding differs
            return number(column.astype(object), name, n_threads)
        firsts = _ids.number_bytes(plain.view(np.uint8).reshape(len(column), -1), codes)
    distinct = column[firsts]
    is_blank = distinct != distinct if distinct.dtype != object else list(map(is_missing, distinct))
    if np.any(is_blank):
        row = firsts[np.argmax(is_blank)]
        raise ValueError(f"{name} has no id in row {row}, only {column[row]}")
    return Numbered(distinct, codes)


def _order(distinct: NDArray[Any]) -> NDArray[np.intp]:
    """Return the order that ids are kept in, so that no result depends on that of the rows."""
    if distinct.dtype.kind not in "OUV":
        return np.argsort(distinct, kind="stable")
    keys = distinct.tolist()
    if all(isinstance(key, str) and DIGITS.fullmatch(key) for key in keys):
        keys = [(len(key), key) for key in keys]
    try:
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)
    except TypeError:
        return np.arange(len(keys))


def number_in_order(given: Any, name: str, n_threads: int) -> Numbered:
    """As `number`, with the distinct ids in order."""
    distinct, codes = number(given, name, n_threads)
    order = _order(distinct)
    if (np.diff(order) < 0).any():
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order))
        codes = ranks[codes]
    return Numbered(distinct[order], codes)


def _family(kind: type) -> str:
    return next((name for base, name in FAMILIES.items() if issubclass(kind, base)), kind.__name__)


def keys_of(values: NDArray[Any]) -> list[Any]:
    """Return ids as objects. NumPy's own `tolist` would make numbers of some dates."""
    return list(values) if values.dtype.kind in "Mm" else values.tolist()


class Ids:
    """The distinct ids of the users, or of the items. An id's code is its place in `values`."""

    def __init__(self, role: str, values: NDArray[Any]) -> None:
        self.role = role
        self.values: NDArray[Any] = realigned(values)
        self.values.flags.writeable = False

    @classmethod
    def of(cls, role: str, given: Any, n_threads: int) -> tuple["Ids", Codes]:
        """Return a column's ids, and each row's code."""
        distinct, codes = number_in_order(given, f"{role}s", n_threads)
        return cls(role, distinct), codes

    def only(self, codes: Codes, n_threads: int) -> tuple["Ids", Codes]:
        """Return just the ids that have these codes, and the codes among those."""
        used, codes = number_in_order(codes, "codes", n_threads)
        return Ids(self.role, self.values[used]), codes

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.role, self.values)  # without the tables that lookups have made

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def keys(self) -> list[Any]:
        """The ids as Python's own objects."""
        return keys_of(self.values)

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {key: code for code, key in enumerate(self.keys)}

    @cached_property
    def _families(self) -> set[str]:
        return set(map(_family, set(map(type, self._codes))))

    @cached_property
    def _plain(self) -> frozenset[type]:
        return frozenset(kind for kind in PLAIN_TYPES if _family(kind) in self._families)

    def plain_code(self, given: Any) -> int | None:
        """Return the code, or -1, of one id that needs no checks. Anything else gives None."""
        return self._codes.get(given, -1) if type(given) in self._plain else None

    def _plain_codes(self, given: Any) -> Codes | None:
        if type(given) is list and len(given) <= MAX_LOOKED_UP:
            return _ids.find_plain(self._codes, self._plain, given)
        return None

    def is_one(self, given: Any) -> bool:
        """Tell one id from a list of them."""
        if type(given) in PLAIN_TYPES:
            return True
        if isinstance(given, tuple):
            return "tuples" in self._families and not all(isinstance(part, tuple) for part in given)
        if isinstance(given, frozenset):
            return "frozenset" in self._families
        return isinstance(given, str | bytes) or not isinstance(given, Iterable)

    def column(self, given: Any) -> NDArray[Any]:
        """Return one id, or a list of them, as an array."""
        return as_column([given] if self.is_one(given) else given, f"{self.role}s")

    def find(self, column: NDArray[Any], n_threads: int = 1) -> Codes:
        """Return each id's code, or -1. An id of another type than the known ones is refused."""
        if (
            0 < len(column) <= MAX_LOOKED_UP // 32
            and column.dtype.kind in "iuUO"
            and (codes := self._plain_codes(column.tolist())) is not None
        ):
            return codes
        if (
            self.values.dtype.kind == "M"
            and len(column)
            and isinstance(column[0], datetime.date | np.datetime64)
        ):
            column = column.astype(np.promote_types(self.values.dtype, column.astype("M8").dtype))
        if len(column) == 1 and (code := self._codes.get(keys_of(column)[0])) is not None:
            return np.array([code], np.int32)
        distinct, places = number(column, f"{self.role}s", n_threads)
        keys, known = keys_of(distinct), self._codes
        codes = np.array([known.get(key, -1) for key in keys], np.int32)
        unknown = {type(keys[i]): keys[i] for i in np.flatnonzero(codes < 0).tolist()}
        for kind, key in unknown.items():
            if _family(kind) not in self._families:
                raise TypeError(
                    f"the {self.role} id {key!r:.60} is of type {kind.__name__}, "
                    f"and the known ones are {' or '.join(sorted(self._families))}, "
                    f"such as {self.keys[0]!r:.60}"
                )
        return codes[places]

    def codes(self, given: Any, n_threads: int = 1) -> Codes:
        """As `find`, for one id or a list of them."""
        codes = self._plain_codes([given] if type(given) in PLAIN_TYPES else given)
        return self.find(self.column(given), n_threads) if codes is None else codes

    def code(self, given: Any) -> int:
        """Return the code of an id that must be known."""
        if (code := self.plain_code(given)) is None:
            code = int(self.find(as_column([given], self.role))[0])
        if code < 0:
            raise KeyError(f"the {self.role} {given!r:.60} was not in the training ratings")
        return code

    def listed(self, codes: NDArray[Any]) -> list[Any]:
        """Return some ids as Python's own objects."""
        return keys_of(self.values[codes])
