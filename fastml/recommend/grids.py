"""Finds the ratings in a table file that has a row for each user and a column for each item."""

from collections.abc import Sequence

import numpy as np

from fastml._tables.layout import Row, is_blank
from fastml._tables.table import Table
from fastml.recommend.frames import grid_columns
from fastml.recommend.ids import as_column
from fastml.recommend.roles import (
    ROLES,
    Choice,
    Found,
    are_numbers,
    candidates,
    chosen_columns,
    plain,
)

TOTALS = ("total", "totals", "grandtotal", "sum", "mean", "average", "合计", "总计", "平均")
MAX_LONG_COLUMNS = 25  # a wider table with gaps is a grid, whatever its columns are called


def _corner(names: Row) -> int | None:
    """Return the column that would hold the row labels."""
    named = candidates("user", names) + candidates("item", names[:1])
    return 0 if not plain(names[0]) or 0 in named else named[0] if len(named) == 1 else None


def is_grid(table: Table) -> bool:
    """Tell whether the header lists items, or users, beside a corner cell."""
    names = table.names or []
    if len(names) < 3 or (corner := _corner(names)) is None:
        return False
    is_narrow = len(names) <= MAX_LONG_COLUMNS

    def has_roles() -> bool:
        return any(candidates(role, names, [corner]) for role in ROLES)

    if is_narrow and has_roles():
        return False
    has_gaps = any(is_blank(cell) for row in table.sample for cell in row[: len(names)])
    # Among many titles, one may be a word such as "Game".
    if not has_gaps and has_roles():
        return False
    if not has_gaps and is_narrow and (len(names) <= 4 or table.counts_up(corner)):
        return False  # it may be a long table under other names, or beside an index
    labels, others = table.cells(corner), [table.cells(i) for i in range(len(names)) if i != corner]
    n_numeric = sum(are_numbers(cells) or not cells for cells in others)
    return 2 * n_numeric > len(others) and len(set(labels)) == len(labels)


def read_grid(table: Table, choices: Sequence[Choice], missing: float | None) -> Found:
    """Read the cells. A chosen user or item column holds the row labels."""
    names = table.names or [str(i - 1) for i in range(len(table.types))]
    chosen = chosen_columns(names, choices)
    if len(chosen) > 1 or set(chosen) - {"user", "item"}:
        raise ValueError("in a grid, only the column of the users, or of the items, can be chosen")
    corner = next(iter(chosen.values()), _corner(names)) or 0
    columns = [i for i, name in enumerate(names) if i != corner and (name or table.cells(i))]
    labels = as_column([names[i] for i in columns], "items")
    if not len(labels) or not all(labels):
        raise ValueError("a column of the grid has no name")
    ((ids, codes),) = table.ids([corner])
    if plain(labels[-1]) in TOTALS:
        raise ValueError(f"the last column, {labels[-1]!r}, is a summary; delete it")
    if plain(ids[codes[-1]]) in TOTALS:
        table.fail(corner, len(codes) - 1, "this row is a summary; delete it")
    grid = table.numbers(columns)
    if missing is None and not (grid.all() or np.isnan(grid).any()):
        raise ValueError(
            "the grid has zeros and no blanks; pass missing=0 if 0 means unrated, or else "
            "missing=nan"
        )
    users, items, values = grid_columns(grid, as_column(ids, "ids")[codes], labels, missing)
    is_turned = "item" in chosen or (not chosen and candidates("item", [names[corner]]))
    return Found(items, users, values) if is_turned else Found(users, items, values)
