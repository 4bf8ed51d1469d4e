"""Finds the ratings in a data frame or a matrix."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml.recommend.columns import as_values
from fastml.recommend.ids import Numbered, as_column, number
from fastml.recommend.roles import Choice, Found, fit_of, plain, roles_by_name

SAMPLE_ROWS = 300


def _as_frame(given: Any) -> Any:
    import narwhals

    frame = narwhals.from_native(given, pass_through=True)
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    return frame if isinstance(frame, narwhals.DataFrame) else None


def frame_columns(given: Any, choices: Sequence[Choice]) -> Found:
    """Take the columns of a long table."""
    if (frame := _as_frame(given)) is None:
        raise TypeError(
            f"from_frame takes a pandas, Polars or Arrow table, not {type(given).__name__}"
        )
    columns = list(frame.iter_columns())

    def cells(i: int) -> list[str]:
        return [str(cell) for cell in columns[i].head(SAMPLE_ROWS).drop_nulls().to_list()]

    roles = roles_by_name(frame.columns, choices, cells)
    users, items, values, times = (None if i is None else columns[i].to_numpy() for i in roles[:4])
    return Found(users, items, values, times, roles.policy, roles.names(frame.columns))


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


def _wide_frame(frame: Any, users: Any, items: Any, missing: float | None) -> tuple[Any, ...]:
    import narwhals

    columns, labels = list(frame.iter_columns()), narwhals.maybe_get_index(frame)
    name = getattr(labels, "name", None)
    if columns and (labels is None or (name is None and labels.dtype.kind == "i")):
        first = columns[0]
        is_text = first.dtype in (narwhals.String, narwhals.Categorical, narwhals.Enum)
        if (
            is_text
            or plain(first.name) in ("id", "user")
            or any(
                fit and not fit.rank
                for fit in (fit_of(role, first.name) for role in ("user", "item"))
            )
        ):
            labels, name = columns.pop(0).to_numpy(), first.name
    values = [as_values(column.to_numpy(), f"the column {column.name!r}") for column in columns]
    grid, sides = (
        np.reshape(values, (len(columns), len(frame))).T,
        [labels, [c.name for c in columns]],
    )
    if name is not None and fit_of("item", name) and users is None and items is None:
        grid, sides = grid.T, sides[::-1]
    return grid_columns(
        grid, sides[0] if users is None else users, sides[1] if items is None else items, missing
    )


def matrix_columns(matrix: Any, users: Any, items: Any, missing: float | None) -> tuple[Any, ...]:
    """Return the users, items and values."""
    if hasattr(matrix, "tocoo"):
        if matrix.ndim != 2:
            raise ValueError(f"the matrix must have two dimensions, not the shape {matrix.shape}")
        entries = matrix.tocoo(copy=True)
        entries.data = as_values(entries.data)
        if not getattr(matrix, "has_canonical_format", False):
            entries.sum_duplicates()  # which is what SciPy means by them
        is_kept = _is_rating(values := entries.data, missing)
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
        if hasattr(matrix, "sparse") and missing is None:  # pandas fills its gaps with this
            missing = matrix.dtypes.iloc[0].fill_value
        return _wide_frame(frame, users, items, missing)
    matrix = matrix.tolist() if np.ma.is_masked(matrix) else matrix
    grid = np.asarray(matrix, None if hasattr(matrix, "dtype") else object)
    if grid.ndim != 2:
        raise ValueError(f"the matrix must have rows of one length, not the shape {grid.shape}")
    grid = np.reshape(
        [as_values(grid[:, i], f"column {i}") for i in range(grid.shape[1])], grid.shape[::-1]
    ).T
    return grid_columns(grid, users, items, missing)
