"""Finds the ratings in a table file."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastml._runtime.files import PathLike
from fastml._runtime.pool import keeping_threads
from fastml._tables.layout import Row, is_blank, is_numeric
from fastml._tables.reading import open_table
from fastml._tables.table import Table
from fastml.recommend.columns import MAX_VALUE
from fastml.recommend.grids import is_grid, read_grid
from fastml.recommend.ids import Numbered, as_column
from fastml.recommend.roles import (
    ROLES,
    Choice,
    Found,
    Roles,
    are_times,
    candidates,
    chosen_columns,
    fit_of,
    plain,
    roles_by_name,
)

# Amazon's 2018 files have no header, and the product comes before the reviewer.
PRODUCT, REVIEWER = re.compile(r"B0[0-9A-Z]{8}|\d{9}[\dX]"), re.compile(r"A[0-9A-Z]{5,}")
MIN_COUNTED_ROWS = 20  # before a first column of 0, 1, 2... looks like an index
BY_PLACE = "pass user=, item=, rating= and time= as positions from 0"


def _roles_by_place(table: Table, choices: Sequence[Choice]) -> Roles:
    found = chosen_columns(range(len(table.types)), choices)
    free = [i for i in range(len(table.types)) if i not in found.values()]
    free = [i for i in free if any(row[i : i + 1] not in ([], [""]) for row in table.sample)]
    sides = [role for role in ("user", "item") if role not in found]
    if len(free) < len(sides):
        raise ValueError("it has one column, and needs a user and an item; pass its delimiter")
    if (
        len(sides) == 2 < len(free)
        and table.counts_up(0)
        and len(table.sample) >= MIN_COUNTED_ROWS
        and len(set(table.cells(1))) < len(table.sample)
    ):
        raise ValueError(f"it has no header, and its first column may be an index; {BY_PLACE}")
    if len(sides) == 2 and all(map(PRODUCT.fullmatch, table.cells(free[0]))):
        cells = table.cells(free[1])
        if 2 * sum(bool(REVIEWER.fullmatch(cell)) for cell in cells) > len(cells):
            sides.reverse()
    found.update(zip(sides, free, strict=False))
    times = [i for i in free[len(sides) :] if are_times(table.cells(i))]
    others = [i for i in free[len(sides) :] if i not in times]
    if len(others) == 2 == len(free) - len(sides) and not {"rating", "time"} & set(found):
        others, times = others[:1], others[1:]
    for role, fitting in ("rating", others), ("time", times):
        if role not in found and len(fitting) > 1:
            raise ValueError(
                f"it has no header, and any of the columns {fitting!s:.80} may be the {role}; "
                f"{BY_PLACE}, or wide=True for a grid"
            )
        found.setdefault(role, fitting[0] if fitting else None)
    return Roles.of(found, "sum" if found["rating"] is None else None)


def _require_sure_header(table: Table, choices: Sequence[Choice]) -> None:
    """Raise if the first row may as well be the other thing."""
    if table.names is None:
        first, others = table.sample[0], table.cells(0)[1:]
        is_unsure = first == [str(i) for i in range(len(first))] and len(others) >= MIN_COUNTED_ROWS
        is_unsure &= "0" not in others
    else:
        first, is_unsure = table.names, any(choice is not None for choice in choices[:2])
        is_unsure &= not any(fit_of(role, name) for role in ROLES for name in first) and all(first)
    if is_unsure:
        raise ValueError(f"{first!s:.80} may be a header or a rating; pass header=True or False")


def _read_long(table: Table, roles: Roles, skip_blank_ids: bool) -> Found:
    sides = table.ids([roles.user, roles.item], skip_blank_ids)
    values = (
        np.ones(len(sides[0][1])) if roles.rating is None else table.numbers([roles.rating])[:, 0]
    )
    for _, codes in sides if skip_blank_ids else ():
        values[codes < 0] = np.nan
        np.maximum(codes, 0, out=codes)
    if np.isnan(largest := max(np.fmax.reduce(values), -np.fmin.reduce(values))):
        raise ValueError("there are no ratings: every row has a blank")
    if roles.rating is not None and largest > MAX_VALUE:
        is_large = np.abs(values) > MAX_VALUE
        table.fail(roles.rating, int(is_large.argmax()), f"it is beyond {MAX_VALUE:g}")
    times = None
    if roles.time is not None:
        times = table.times(roles.time, "; pass time=False to ignore this column")
        if (times != times).all():
            times = None
        elif (has_no_time := (times != times) & (values == values)).any():
            table.fail(
                roles.time, int(has_no_time.argmax()), "it has no time; fill it, or pass time=False"
            )
    users, items = (Numbered(as_column(ids, "ids"), codes) for ids, codes in sides)
    return Found(
        users,
        items,
        values,
        times,
        roles.policy,
        roles.names(table.names or range(len(table.types))),
    )


def _is_header(row: Row) -> bool:
    """Tell a header by a name for the users or the items."""
    fits = [
        (i, fit) for role in ROLES[:2] for i, cell in enumerate(row) if (fit := fit_of(role, cell))
    ]
    sure = [(i, fit) for i, fit in fits if not fit.is_vague]
    n_filled, has_numbers = sum(not is_blank(cell) for cell in row), any(map(is_numeric, row))
    is_long = bool(candidates("user", row) and candidates("item", row))
    is_long |= n_filled > 1 and any(not fit.rank or fit.stem in ROLES for _, fit in sure)
    return (is_long and not has_numbers) or (
        n_filled > 2 and any(i in (0, len(row) - 1) for i, _ in sure)
    )


def file_columns(
    path: PathLike,
    choices: Sequence[Choice],
    wide: bool | None,
    missing: float | None,
    skip_blank_ids: bool,
    how: Mapping[str, Any],
) -> Found:
    """Read a file. `how` is for `open_table`."""
    named = {plain(own) for own in choices if isinstance(own, str) and not own.isdecimal()}

    def is_known(row: Row) -> bool:
        return len(row) > 1 and named <= set(map(plain, row)) if named else _is_header(row)

    options: dict[str, Any] = ({"header": True} if wide or named else {}) | dict(how)
    with keeping_threads(), open_table(path, is_known, **options) as table:
        if wide or (wide is None and all(own is None for own in choices) and is_grid(table)):
            return read_grid(table, choices, missing)
        if options.get("header") is None:
            _require_sure_header(table, choices)
        if table.names is None:
            roles = _roles_by_place(table, choices)
        else:
            try:
                roles = roles_by_name(table.names, choices, table.cells)
            except ValueError as error:
                is_sure = options.get("header") or _is_header(table.names)
                raise ValueError(
                    f"{error}{'' if is_sure else ', header=False or wide=True'}"
                ) from None
        found = _read_long(table, roles, skip_blank_ids)
        if missing is not None:
            found.values[found.values == missing] = np.nan
        return found
