"""Finds the ratings in a data frame or a matrix."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml.recommend.columns import as_values
from fastml.recommend.ids import Numbered, as_column, number
from fastml.recommend.roles import Choice, roles_by_name, tier


def _as_frame(given: Any) -> Any:
    import narwhals

    frame = narwhals.from_native(given, pass_through=True)
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    return frame if isinstance(frame, narwhals.DataFrame) else None


def frame_columns(given: Any, choices: Sequence[Choice]) -> tuple[Any, ...]:
    """Return the users, items, values and times, and the policy for repeats that they suggest."""
    if (frame := _as_frame(given)) is None:
        raise TypeError(
            f"from_frame takes a pandas, Polars or Arrow table, not {type(given).__name__}"
        )
    columns = list(frame.iter_columns())
    roles = roles_by_name(frame.columns, choices, lambda i: columns[i].dtype.is_numeric())
    return *(None if i is None else columns[i].to_numpy() for i in roles[:4]), roles.policy


def _labelled(labels: Any, size: int, name: str, codes: NDArray[Any]) -> Any:
    """Return the label of each code."""
    if labels is None:
        return codes
    distinct, places = number(labels, name, 1)
    if len(places) != size:
        raise ValueError(f"there are {len(places):,} {name} for the matrix's {size:,}")
    if len(distinct) < size:
        twice = distinct[np.bincount(places) > 1].tolist()[0]
        raise ValueError(f"{twice!r} stands twice among the matrix's {name}")
    used, codes = number(places[codes], name, 1)
    return Numbered(distinct[used], codes)


def _entries(
    rows: NDArray[Any],
    columns: NDArray[Any],
    values: Doubles,
    shape: Sequence[int],
    labels: tuple[Any, Any],
) -> tuple[Any, Any, Doubles]:
    users = _labelled(labels[0], shape[0], "users", rows)
    return users, _labelled(labels[1], shape[1], "items", columns), values


def _is_rating(values: Doubles, missing: float | None) -> NDArray[np.bool_]:
    return (values == values) & (True if missing is None else values != missing)  # type: ignore[no-any-return]


def grid_columns(
    grid: Doubles, users: Any, items: Any, missing: float | None
) -> tuple[Any, Any, Doubles]:
    """Return the users, items and values of the cells that are ratings."""
    rows, columns = np.nonzero(_is_rating(grid, missing))
    return _entries(rows, columns, grid[rows, columns], grid.shape, (users, items))


def _wide_frame(frame: Any) -> tuple[Doubles, Any, Any]:
    import narwhals

    columns, users = list(frame.iter_columns()), narwhals.maybe_get_index(frame)
    first = columns[0] if columns else None
    is_text = first is not None and first.dtype in (
        narwhals.String,
        narwhals.Categorical,
        narwhals.Enum,
    )
    if first is not None and (is_text or tier("user", first.name) is not None):
        users = columns.pop(0).to_numpy()
    grid = [as_values(column.to_numpy(), f"the column {column.name!r}") for column in columns]
    return (
        np.reshape(grid, (len(columns), len(frame))).T,
        users,
        [column.name for column in columns],
    )


def matrix_columns(matrix: Any, users: Any, items: Any, missing: float | None) -> tuple[Any, ...]:
    """Return the users, items and values."""
    if hasattr(matrix, "tocoo"):
        if matrix.ndim != 2:
            raise ValueError(f"the matrix must have two dimensions, not the shape {matrix.shape}")
        entries = matrix.tocoo(copy=True)
        if not getattr(matrix, "has_canonical_format", False):
            entries.sum_duplicates()  # which is what SciPy means by them
        is_kept = _is_rating(values := as_values(entries.data), missing)
        own = entries.row[is_kept], entries.col[is_kept], values[is_kept]
        return _entries(*own, matrix.shape, (users, items))
    if isinstance(matrix, Mapping):
        cells = [(user, item, value) for user, row in matrix.items() for item, value in row.items()]
        values = as_values([cell[2] for cell in cells])
        is_kept = _is_rating(values, missing)
        return *(as_column([cell[i] for cell in cells], "ids")[is_kept] for i in (0, 1)), values[
            is_kept
        ]
    if (frame := _as_frame(matrix)) is not None:
        grid, own_users, own_items = _wide_frame(frame)
        return grid_columns(
            grid,
            own_users if users is None else users,
            own_items if items is None else items,
            missing,
        )
    matrix = matrix.tolist() if np.ma.is_masked(matrix) else matrix
    grid = np.asarray(matrix, None if hasattr(matrix, "dtype") else object)
    if grid.ndim != 2:
        raise ValueError(f"the matrix must have rows of one length, not the shape {grid.shape}")
    grid = np.reshape(
        [as_values(grid[:, i], f"column {i}") for i in range(grid.shape[1])], grid.shape[::-1]
    ).T
    return grid_columns(grid, users, items, missing)
