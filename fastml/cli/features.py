"""Reads the features of a table or an array, for `fastml cluster` and `fastml pca`."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import row_batches
from fastml._runtime.files import local
from fastml.cli import columns, rows
from fastml.cli.tables import in_flags, table_options

if TYPE_CHECKING:
    from fastml._tables.table import Table

N_CELLS = 50  # that show what a column holds
NUMBER_TYPES = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)")


@dataclass
class Features:
    """`numbers` has a column for each of `used`. `unused` says why each other one is left out."""

    source: "Table | NDArray[Any]"
    header: Sequence[str]
    width: int
    used: list[int] = field(default_factory=list)
    unused: dict[int, str] = field(default_factory=dict)
    numbers: NDArray[Any] = field(default_factory=lambda: np.empty((0, 0)))
    is_blank: NDArray[np.bool] = field(default_factory=lambda: np.empty(0, bool))  # of each row

    def name(self, column: int) -> str:
        """Return a column's name, or one made of its position."""
        return (self.header[column] if self.header else "") or f"column_{column}"

    @property
    def names(self) -> list[str]:
        """The features' names."""
        return list(map(self.name, self.used))

    def choose(self, flags: Mapping[str, Any]) -> None:
        """Sort the columns by the flags alone."""
        chosen, ignored = (
            columns.find_columns(flags[name], self.header, self.width)
            for name in ("columns", "ignore")
        )
        self.used = [i for i in chosen or range(self.width) if i not in ignored]
        self.unused = dict.fromkeys(set(range(self.width)) - set(self.used), "not chosen")

    def leave_out(self, faults: Sequence[str | None]) -> list[int]:
        """Drop the features that have a fault, and return the places that the others had."""
        self.unused |= {i: fault for i, fault in zip(self.used, faults, strict=True) if fault}
        places = [place for place, fault in enumerate(faults) if not fault]
        self.used = [self.used[place] for place in places]
        if not places:
            listed = ", ".join(f"{self.name(i)}: {why}" for i, why in sorted(self.unused.items()))
            raise ValueError(f"no column is a feature ({listed:.300}); name some with -columns")
        return places

    def take(self, numbers: NDArray[Any], flags: Mapping[str, Any]) -> tuple[int, int] | None:
        """Keep the features' numbers. Return the row and column of a blank that is not allowed."""
        faults = [
            None if flags["columns"] else columns.fault_of_numbers(self.name(i), i, own)
            for i, own in zip(self.used, numbers.T, strict=True)
        ]
        places = self.leave_out(faults)
        self.numbers = numbers = numbers.take(places, axis=1) if any(faults) else numbers
        self.is_blank = np.zeros(len(numbers), bool)
        for part in row_batches(numbers) if numbers.dtype.kind == "f" else ():
            if np.isfinite(batch := numbers[part]).all():
                continue
            self.is_blank[part] = np.isnan(batch).any(axis=1)
            is_bad = ~np.isfinite(batch) if flags["blanks"] == "error" else np.isinf(batch)
            for row, place in np.argwhere(is_bad)[:1].tolist():
                return part.start + row, self.used[place]
        return None


def _blank_fault(value: str) -> str:
    return (
        f"{value} is not a number; correct it, or use -blanks skip, -blanks mean or -ignore COLUMN"
    )


def _is_array(path: str) -> bool:
    if not os.path.isfile(local(path)):
        return False
    with open(local(path), "rb") as file:
        return file.read(6) == b"\x93NUMPY" or path.lower().endswith((".npy", ".npz"))


def _mapped(path: str) -> NDArray[Any]:
    try:
        with open(local(path), "rb") as file:
            np.lib.format.read_magic(file)  # `load` would open an archive, or advise unpickling
        array: NDArray[Any] = np.load(local(path), mmap_mode="r", allow_pickle=False)
    except OSError:
        raise
    except Exception as error:  # a damaged header raises whatever its parser does
        raise ValueError(f"it is not a whole .npy file of plain numbers ({error})") from None
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"it holds {array.dtype} of shape {array.shape}, and not numbers in rows and columns"
        )
    if array.itemsize > 8:
        with np.errstate(over="ignore"):
            array = array.astype(float)
    return array[:, None] if array.ndim == 1 else array


def _read_array(path: str, flags: Mapping[str, Any]) -> Features:
    array = _mapped(path)
    found = Features(array, [], array.shape[1])
    found.choose(flags)
    is_whole = found.used == list(range(found.width))  # and so stays mapped
    if bad := found.take(array if is_whole else array[:, found.used], flags):
        fault = _blank_fault("NaN") if np.isnan(array[bad]) else "it is infinite"
        raise ValueError(f"row {bad[0]}, column {bad[1]} (from 0): {fault}")
    return found


def _fault_of(table: "Table", column: int) -> str | None:
    if table.types[column] != "VARCHAR" and not NUMBER_TYPES.fullmatch(table.types[column]):
        return "not numbers"
    cells = table.cells(column)[:N_CELLS] or table.first_filled(column, N_CELLS)
    return columns.fault_of_text(table.names[column] if table.names else None, cells, not column)


def _read_table(table: "Table", flags: Mapping[str, Any]) -> Features:
    if len(table.sample) == 1 and not any(map(columns.is_number, table.sample[0])):
        raise ValueError("it has no row of numbers")
    if flags["delimiter"] is None:
        rows.require_sure_width(table)
    if flags["header"] is None:
        rows.require_sure_header(table)
    rows.require_header_first(table)
    found = Features(table, table.names or [], len(table.types))
    found.choose(flags)
    found.leave_out([None if flags["columns"] else _fault_of(table, i) for i in found.used])
    bad = found.take(table.numbers(found.used), flags)
    if flags["check_totals"]:
        rows.require_no_totals(table, found.numbers, found.used)
    if bad:
        cell = table.row(bad[0])[bad[1]]
        table.fail(bad[1], bad[0], _blank_fault(repr(cell) if cell else "an empty cell"))
    return found


@contextmanager
def open_features(path: str, flags: Mapping[str, Any]) -> Iterator[Features]:
    """Yield a file's features. Its other columns can be written until the block ends."""
    if _is_array(path):
        try:
            found = _read_array(path, flags)
        except ValueError as error:
            raise ValueError(f"cannot read {path}: {error}") from None
        yield found
        return
    from fastml._tables.database import database
    from fastml._tables.reading import open_table

    terms = columns.terms_of([*flags["columns"], *flags["ignore"]])
    names = [term for term in terms if columns.positions_of(term) is None]

    def is_known(row: Sequence[str]) -> bool:
        return columns.has_names(row, names)

    with database() as own:
        with in_flags(), open_table(path, is_known, within=own, **table_options(flags)) as table:
            found = _read_table(table, flags)
        yield found
