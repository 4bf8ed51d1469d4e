"""Rows of (column, value) entries, as the kernels take them."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._runtime.model_file import State
from fastml._runtime.threads import MIN_TASK, Result, run_spans, run_tasks, spans
from fastml.recommend import _sparse

Codes = NDArray[np.int32]
Counts = NDArray[np.int64]

MIN_PART = 1 << 17  # entries that repay a thread


def starts_of(counts: NDArray[Any]) -> Counts:
    """Return where each of some consecutive runs starts, and then where the last ends."""
    starts = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=starts[1:])
    return starts


def run_rows(work: Callable[[int, int], Result], costs: Doubles, n_threads: int) -> list[Result]:
    """As `run_spans`, for rows that take unequal nanoseconds."""
    ends = np.cumsum(np.ceil(costs) + 1)
    if not len(ends) or ends[-1] < MIN_TASK:
        return [work(0, len(ends))]

    def part(start: int, stop: int) -> list[Result]:
        first, last = ends.searchsorted([start, stop], "right").tolist()
        return [work(first, last)] if first < last else []

    return list(itertools.chain.from_iterable(run_spans(part, int(ends[-1]), 1, n_threads)))


@dataclass(eq=False)
class Sparse:
    """A CSR matrix. Values take four or eight bytes."""

    starts: Counts
    columns: Codes
    values: NDArray[Any]
    n_columns: int

    @classmethod
    def grouped(
        cls,
        rows: Codes,
        columns: Codes,
        values: NDArray[Any],
        shape: tuple[int, int],
        n_threads: int,
    ) -> Self:
        """Sort entries by row, and keep their order within it."""
        n_parts = max(1, min(n_threads, len(rows) // max(MIN_PART, shape[0])))
        parts = list(enumerate(spans(len(rows), max(1, -(-len(rows) // n_parts)))))
        places = np.zeros((n_parts, shape[0]), np.int64)
        run_tasks(lambda part: _sparse.count_keys(rows[part[1]], places[part[0]]), parts, n_threads)
        starts = starts_of(places.sum(axis=0))
        places = starts[:-1] + places.cumsum(axis=0) - places
        dealt = cls(starts, np.empty_like(columns), np.empty_like(values), shape[1])
        loads, dealt_loads = (array.view(f"u{values.itemsize}") for array in (values, dealt.values))

        def deal(part: tuple[int, slice]) -> None:
            own = rows[part[1]], columns[part[1]], loads[part[1]]
            _sparse.deal(*own, places[part[0]], dealt.columns, dealt_loads)

        run_tasks(deal, parts, n_threads)
        return dealt

    @classmethod
    def empty(cls, n_rows: int, n_columns: int) -> Self:
        """Return rows without entries."""
        return cls(
            np.zeros(n_rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, "f"), n_columns
        )

    @classmethod
    def of_row(cls, columns: Codes, values: NDArray[Any], n_columns: int) -> Self:
        """Return a single row."""
        return cls(np.array([0, len(columns)]), columns, values, n_columns)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> Counts:
        """The entries in each row."""
        return self.starts[1:] - self.starts[:-1]

    def column_counts(self) -> Counts:
        """Return the entries in each column."""
        counts = np.zeros(self.n_columns, np.int64)
        _sparse.count_keys(self.columns, counts)
        return counts

    def row_numbers(self, n_threads: int = 1) -> Codes:
        """Return each entry's row."""
        rows = np.empty(len(self.columns), np.int32)
        cost = len(rows) / max(1, len(self))
        run_spans(
            lambda a, b: _sparse.fill_row_numbers(self.starts, a, b, rows),
            len(self),
            cost,
            n_threads,
        )
        return rows

    def holding(self, values: NDArray[Any]) -> Self:
        """Return the same entries with other values."""
        return type(self)(self.starts, self.columns, values, self.n_columns)

    def transposed(self, n_threads: int) -> Self:
        """Return the columns as rows, each in order."""
        shape = self.n_columns, len(self)
        return self.grouped(
            self.columns, self.row_numbers(n_threads), self.values, shape, n_threads
        )

    def at(self, columns: Codes) -> Doubles:
        """Return the values of a single row in some columns, and 0 where it has none."""
        return np.bincount(self.columns, self.values, self.n_columns)[columns].astype(float)

    def take(self, rows: Codes) -> Self:
        """Return some rows."""
        if len(rows) == 1:
            own = slice(self.starts.item(row := rows.item()), self.starts.item(row + 1))
            return self.of_row(self.columns[own], self.values[own], self.n_columns)
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
            starts = self.starts[rows[0] : rows[-1] + 2]
            places: Any = slice(starts[0], starts[-1])
            starts = starts - starts[0]
        else:
            starts = starts_of(counts := self.counts[rows])
            places = np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])
        return type(self)(starts, self.columns[places], self.values[places], self.n_columns)

    def sums(self, values: NDArray[Any] | None = None) -> Doubles:
        """Return each row's sum of its values, or of others that are laid out like them."""
        totals, is_filled = np.zeros(len(self)), self.counts > 0
        values = self.values if values is None else values
        totals[is_filled] = np.add.reduceat(values, self.starts[:-1][is_filled], dtype=float)
        return totals

    def picked_sums(self, vector: NDArray[Any]) -> Doubles:
        """Return each row's sum of `vector[column]` over its entries."""
        totals = np.empty(len(self))
        _sparse.sum_picked(self.starts, self.columns, np.asarray(vector, float), totals)
        return totals

    def to_scipy(self) -> Any:
        """Return a `csr_array` that shares these values."""
        from scipy.sparse import csr_array

        return csr_array((self.values, self.columns, self.starts), (len(self), self.n_columns))

    def arrays(self, name: str) -> dict[str, NDArray[Any]]:
        """Return what `restored` reads."""
        return {f"{name}.{part}": getattr(self, part) for part in ("starts", "columns", "values")}

    @classmethod
    def restored(cls, state: State, name: str, dtype: type[np.generic], *shape: int) -> Self:
        """Return the matrix in a model's state, after checking it."""
        starts = state.array(f"{name}.starts", np.int64, shape[0] + 1)
        columns = state.array(f"{name}.columns", np.int32, int(starts[-1]))
        rows = cls(starts, columns, state.array(f"{name}.values", dtype, len(columns)), shape[1])
        is_sound = (
            starts[0] == 0 <= starts.min()
            and 0 <= rows.counts.min() <= rows.counts.max() <= shape[1]
        )
        if not (is_sound and columns.view(np.uint32).max(initial=0) < shape[1]):
            raise ValueError(f"its {name} point outside the model")
        return rows
