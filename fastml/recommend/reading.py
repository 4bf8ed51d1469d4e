"""Finds the ratings in a table file."""

import re
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from fastml._runtime.files import PathLike
from fastml._tables.layout import Row, is_blank, is_numeric
from fastml._tables.reading import open_table
from fastml._tables.table import Table
from fastml.recommend.columns import MAX_VALUE, MIN_UNIX_TIME
from fastml.recommend.frames import grid_columns
from fastml.recommend.ids import Numbered, as_column
from fastml.recommend.roles import (
    ROLES,
    Choice,
    Roles,
    candidates,
    chosen_columns,
    plain,
    roles_by_name,
    tier,
)

# Amazon's 2018 files have no header, and the product comes before the reviewer.
PRODUCT, REVIEWER = re.compile(r"B0[0-9A-Z]{8}|\d{9}[\dX]"), re.compile(r"A[0-9A-Z]{5,}")
TOTALS = ("total", "totals", "grandtotal", "sum", "mean", "average", "合计", "总计", "平均")
MAX_LONG_COLUMNS = 25  # a wider table with gaps is a grid, whatever its columns are called


def _cells(table: Table, column: int) -> list[str]:
    return [row[column] for row in table.sample if column < len(row) and not is_blank(row[column])]


def _are_numbers(table: Table, column: int) -> bool:
    cells = _cells(table, column)
    return bool(cells) and all(map(is_numeric, cells))


def _are_times(table: Table, column: int) -> bool:
    def is_time(cell: str) -> bool:
        if re.fullmatch(r"\d+(\.\d*)?", cell):
            return float(cell) >= MIN_UNIX_TIME or bool(
                re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", cell)
            )
        return bool(re.search(r"\w[-/.]\w+[-/.]\d|\d:\d\d|\b(19|20)\d\d\b", cell))

    cells = _cells(table, column)
    return 2 * sum(map(is_time, cells)) > len(cells)


def _roles_by_place(table: Table, choices: Sequence[Choice]) -> Roles:
    found = chosen_columns(range(len(table.types)), choices)
    free = [i for i in range(len(table.types)) if i not in found.values()]
    free = [i for i in free if any(row[i : i + 1] not in ([], [""]) for row in table.sample)]
    sides = [role for role in ("user", "item") if role not in found]
    if len(free) < len(sides):
        raise ValueError("it has one column, and needs a user and an item; pass its delimiter")
    if len(sides) == 2 and all(map(PRODUCT.fullmatch, _cells(table, free[0]))):
        cells = _cells(table, free[1])
        sides = sides[
            :: -1 if 2 * sum(map(bool, map(REVIEWER.fullmatch, cells))) > len(cells) else 1
        ]
    found.update(zip(sides, free, strict=False))
    times = [i for i in free[len(sides) :] if _are_times(table, i)]
    others = [i for i in free[len(sides) :] if i not in times]
    if len(others) == 2 == len(free) - len(sides) and not {"rating", "time"} & set(found):
        others, times = others[:1], others[1:]
    for role, fitting in ("rating", others), ("time", times):
        if role not in found and len(fitting) > 1:
            raise ValueError(
                f"it has no header, and any of the columns {fitting!s:.80} may be the {role}; "
                "pass user=, item=, rating= and time= as positions from 0, or wide=True for a grid"
            )
        found.setdefault(role, fitting[0] if fitting else None)
    return Roles(*(found[role] for role in ROLES), None)  # type: ignore[arg-type, call-arg]


def _corner(names: Row) -> int | None:
    """Return the column that would hold a grid's row labels."""
    named = candidates("user", names) + candidates("item", names[:1])
    return 0 if not plain(names[0]) or 0 in named else named[0] if len(named) == 1 else None


def _is_grid(table: Table) -> bool:
    """Tell whether the header lists items, or users, beside a corner cell."""
    names = table.names or []
    if len(names) < 3 or (corner := _corner(names)) is None:
        return False
    # Among many titles, one may be a word such as "Game".
    has_roles = any(candidates(role, names, [corner]) for role in ROLES)
    has_gaps = any(is_blank(cell) for row in table.sample for cell in row[: len(names)])
    if has_roles and not (len(names) > MAX_LONG_COLUMNS and has_gaps):
        return False
    labels, others = _cells(table, corner), set(range(len(names))) - {corner}
    is_roomy = len(names) > 4 or has_gaps or not plain(names[corner])
    is_numbers = 2 * sum(_are_numbers(table, i) or not _cells(table, i) for i in others) > len(
        others
    )
    return is_roomy and is_numbers and len(set(labels)) == len(labels)


def _read_grid(table: Table) -> tuple[Any, ...]:
    names = table.names or [str(i - 1) for i in range(len(table.types))]
    corner = _corner(names) or 0
    columns = [i for i, name in enumerate(names) if i != corner and (name or _cells(table, i))]
    labels = as_column([names[i] for i in columns], "items")
    if not len(labels) or not all(labels):
        raise ValueError("a column of the grid has no name")
    ids, codes = table.ids(corner)
    if plain(labels[-1]) in TOTALS:
        raise ValueError(f"the last column, {labels[-1]!r}, is a summary; delete it")
    if plain(ids[codes[-1]]) in TOTALS:
        table.fail(corner, len(codes) - 1, "this row is a summary; delete it")
    users, items, values = grid_columns(table.numbers(columns), ids[codes], labels, None)
    is_turned = candidates("item", [names[corner]])
    return (items, users, values, None, None) if is_turned else (users, items, values, None, None)


def file_columns(
    path: PathLike, choices: Sequence[Choice], wide: bool | None, how: Mapping[str, Any]
) -> tuple[Any, ...]:
    """Return the users, items, values and times, and the policy for repeats that they suggest."""
    named = {
        plain(choice) for choice in choices if isinstance(choice, str) and not choice.isdecimal()
    }

    def is_known(row: Row) -> bool:
        if named:
            return len(row) > 1 and named <= set(map(plain, row))
        is_long = candidates("user", row) and candidates("item", row)
        corners = ("user", row[0]), ("item", row[0]), ("user", row[-1])
        is_corner = any(own is not None and own < 1 for own in starmap(tier, corners))
        return bool(is_long and not any(map(is_numeric, row))) or (
            is_corner and sum(map(bool, row)) > 2
        )

    options: dict[str, Any] = {"header": True} if wide or named else {}
    with open_table(path, is_known, **options | dict(how)) as table:
        if wide or (wide is None and all(choice is None for choice in choices) and _is_grid(table)):
            return _read_grid(table)
        if table.names is None:
            roles = _roles_by_place(table, choices)
        else:
            roles = roles_by_name(table.names, choices, lambda column: _are_numbers(table, column))
        values = None if roles.rating is None else table.numbers([roles.rating])[:, 0]
        times = None if roles.time is None else table.times(roles.time)
        if roles.rating is not None and values is not None:
            if np.isnan(values).all():
                raise ValueError(f"there are no ratings: {table.name(roles.rating)} is blank")
            if (is_large := np.abs(values) > MAX_VALUE).any():
                table.fail(roles.rating, int(is_large.argmax()), f"it is beyond {MAX_VALUE:g}")
        times = times if times is not None and (times == times).any() else None
        if roles.time is not None and times is not None:
            has_no_time = (times != times) & (True if values is None else values == values)
            if has_no_time.any():
                table.fail(
                    roles.time,
                    int(has_no_time.argmax()),
                    "it has no time; fill it, or pass time=False",
                )
        sides = (table.ids(column) for column in (roles.user, roles.item))
        users, items = (Numbered(as_column(ids.tolist(), "ids"), codes) for ids, codes in sides)
        return users, items, values, times, roles.policy
