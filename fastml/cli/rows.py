"""Refuses a table's rows that may be no data: a header of numbers, and sums."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastml._runtime.arrays import Doubles
from fastml.cli.columns import is_number

if TYPE_CHECKING:
    from fastml._tables.table import Table

DECIMAL = re.compile(r"-?[0-9]{1,15}([.,][0-9]{1,15})?")
MIN_EVEN, MIN_SORTED, N_COMPARED = 3, 8, 20
SUM = re.compile(
    r"(.* )?((sub-?)?totals?|sum|summe|gesamt)\b.*|.*(合计|总计|小计|总和|总数|汇总).?", re.I
)
MEAN = re.compile(r"(average|avg|mean|平均值?|均值)[.:]?", re.I)
N_FOOTERS, MIN_SUMMED = 5, 5
# What the numbers that name columns look like: 0, 1, 2 from pandas; years; wavelengths.
SIGNS: tuple[Callable[[Doubles, Doubles], bool | np.bool], ...] = (
    lambda own, steps: len(own) > 1 and own[0] == 0 and (steps == 1).all(),
    lambda own, steps: len(own) > 0 and np.isin(own, np.arange(1900, 2101)).all(),
    lambda own, steps: len(own) >= MIN_EVEN and steps[0] and np.allclose(steps, steps[0], atol=0),
    lambda own, steps: len(own) >= MIN_SORTED and ((steps > 0).all() or (steps < 0).all()),
)


def _shows(sign: Callable[[Doubles, Doubles], bool | np.bool], row: Sequence[str]) -> bool:
    own = np.array([cell.replace(",", ".") for cell in row if DECIMAL.fullmatch(cell)], float)
    return bool(sign(own, np.diff(own)))


def _are_names(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row's numbers look like names, as those of most other rows do not."""
    below = below[:N_COMPARED]
    return any(
        _shows(sign, first) and 2 * sum(_shows(sign, row) for row in below) < len(below)
        for sign in SIGNS
    )


def require_sure_header(table: "Table") -> None:
    """Raise if the first row may as well be the other thing."""
    first, last = table.names or table.sample[0], table.sample[-1]
    if table.names is None:
        n_own, n_usual = (sum(map(is_number, row)) for row in (first, last))
        is_wordy = all(first) and 2 * n_own < min(len(first), 2 * n_usual)
        is_unsure = is_wordy or _are_names(first, table.sample[1:])
    else:
        is_unsure = not first[0] and all(map(is_number, [last[0], *first[1:]]))
        is_unsure = is_unsure and not (_are_names(first, table.sample) or table.counts_up(0))
    if is_unsure:
        raise ValueError(f"{first!s:.80} may be a header or a row; pass header=True or False")


def require_sure_width(table: "Table") -> None:
    """Raise if two columns may be one of decimal commas, whose name was taken for a title."""
    if table.delimiter == "," and not table.names and (table.n_titles or table.decimal == ","):
        lines = [",".join(row) for row in table.sample]
        if all(re.fullmatch(r"-?[0-9.]+,[0-9]+", line) for line in lines):
            raise ValueError(
                f"{lines[0]!r} may be one number or two; pass delimiter=';' for one, or ',' for two"
            )


def _agree(row: Doubles, expected: Doubles, share: float) -> bool:
    """Tell whether this share of a row's numbers are the expected ones, after rounding."""
    is_filled = ~np.isnan(row) & (expected != 0)
    is_close = np.isclose(row, expected, rtol=0.01, atol=0)[is_filled]
    return bool(is_close.any() and is_close.mean() >= share)


def require_no_totals(table: "Table", numbers: Doubles, features: Sequence[int]) -> None:
    """Raise for a spreadsheet's row of sums, which would be a far outlier, or of means."""
    n, others = len(numbers), sorted(set(range(len(table.types))) - set(features))
    footers = {row: table.row(row) for row in range(max(n - N_FOOTERS, 0), n)}
    seen = dict(enumerate(table.sample[:n])) | footers
    texts = [(row, i, own[i]) for row, own in seen.items() for i in others if i < len(own)]
    named = {row: (i, cell) for row, i, cell in texts if SUM.fullmatch(cell)}
    means = {row: (i, cell) for row, i, cell in texts if MEAN.fullmatch(cell)}
    if len(means) == 1 and means.keys() <= footers.keys():  # more are a rating's values
        named |= means
    with np.errstate(all="ignore"):
        if named:
            rest = np.delete(numbers, list(named), axis=0)
            sums, counts = np.nansum(rest, axis=0), (rest == rest).sum(axis=0)
        for row, (column, cell) in named.items():
            # A grand total is half the sum, where the rest has subtotals.
            groups = [sums, sums / 2] * (len(rest) > 1)
            groups += [np.nansum(numbers[:row], axis=0)] * (1 < row < len(table.sample))
            if any(_agree(numbers[row], own, 0.5) for own in groups) or (
                row in means and _agree(numbers[row], sums / counts, 1)
            ):
                table.fail(column, row, f"{cell!r} sums up other rows; remove this row")
        # Without a name, only a row that dwarfs the others is suspect.
        for row in (row for row in footers if row >= MIN_SUMMED):
            near = np.fmax.reduce(abs(numbers[max(row - N_COMPARED, 0) : row]))
            is_far = abs(numbers[row]) > 2 * near
            if is_far.any() and _agree(numbers[row], np.nansum(numbers[:row], axis=0), 1):
                fault = "it is the sum of the rows above; remove this row"
                table.fail(features[is_far.argmax()], row, fault)
