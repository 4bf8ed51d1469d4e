"""Refuses a table's rows that may be no data: a header of numbers, and sums."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml.cli.columns import is_number

if TYPE_CHECKING:
    from fastml._tables.table import Table

DECIMAL = re.compile(r"-?[0-9]{1,15}([.,][0-9]{1,15})?")
YEARS = np.arange(1900, 2101)
MIN_SHORT, MIN_LONG, N_COMPARED = 3, 8, 20
TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|all|summe|gesamt|[合总小]计|总[和数]|汇总)[:\uff1a]?", re.I
)
PART_TOTAL = re.compile(r".*(\b((sub-?)?totals?|sum|summe)\b|[合总小]计).*", re.I)
MEAN = re.compile(r"(average|avg|mean|平均值?|均值)[.:]?", re.I)
N_FOOTERS, MIN_SUMMED, ROUNDING = 5, 5, 0.005

Flags = NDArray[np.bool]


def _numbers(row: Sequence[str]) -> Doubles:
    cells = [cell.replace(",", ".") if DECIMAL.fullmatch(cell) else "nan" for cell in row]
    return np.array(cells, float)


def _is_even(own: Doubles) -> bool:
    return bool(own[1] != own[0] and np.allclose(np.diff(own), own[1] - own[0], atol=0))


def _is_sorted(own: Doubles) -> bool:
    return bool((np.diff(own) > 0).all() or (np.diff(own) < 0).all())


def _are_names(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row's numbers look like names: 0, 1, 2 from pandas, years or wavelengths."""
    rows = [_numbers(row) for row in below[:N_COMPARED] if len(row) == len(first)]
    is_filled = ~np.isnan(own := _numbers(first))
    if not (rows and is_filled.any()):
        return False
    own, others = own[is_filled], np.array(rows)[:, is_filled]

    def stands_out(has_sign: Callable[[Doubles], Any], share: float) -> bool:
        return bool(has_sign(own) and sum(map(has_sign, others)) < share * len(others))

    is_outside = (own < np.fmin.reduce(others)) | (own > np.fmax.reduce(others))
    if len(own) == 1:
        is_lone_zero = list(first) == ["0"] and not any(row[0].isdecimal() for row in below)
        return is_lone_zero or (is_outside[0] and stands_out(lambda row: row[0] in YEARS, 0.5))
    is_long, is_short = len(own) >= MIN_LONG, len(own) >= MIN_SHORT
    return (
        stands_out(lambda row: (row == np.arange(len(row))).all(), 0.5)
        or stands_out(lambda row: np.isin(row, YEARS).all(), 0.5)
        or ((is_long or (is_short and is_outside.any())) and stands_out(_is_even, 0.1))
        or (is_long and stands_out(_is_sorted, 0.1))
        or (is_short and is_outside.all() and stands_out(_is_sorted, 0.5))
    )


def require_header_first(table: "Table") -> None:
    """Raise if a title or the names of groups stand for the header, and the header for a row."""
    first, *below = table.sample
    pairs = zip(table.names or [], first, strict=False)
    if sum(bool(cell and not name) for name, cell in pairs) > 1 and _are_names(first, below):
        raise ValueError(f"{table.place(0)} may be the header; remove the line above, or fill it")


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
        if all(re.fullmatch(r"-?\d+(\.\d{3})*,\d+", line) for line in lines):
            raise ValueError(
                f"{lines[0]!r} may be one number or two; pass delimiter=';' for one, or ',' for two"
            )


def _sums_and_means(group: Doubles) -> tuple[Doubles, Doubles]:
    sums = np.nansum(group, axis=0)
    return sums, sums / (group == group).sum(axis=0)


def _matches(row: Doubles, group: Doubles, times: float = 1) -> tuple[Flags, Flags]:
    """Tell which of a row's numbers are a group's sums, and which are its means or blank."""
    sums, means = _sums_and_means(group)
    is_sum, is_mean = (np.isclose(row, own, ROUNDING, 0) for own in (sums * times, means))
    return is_sum & (sums != 0), is_mean | np.isnan(row)


def _sums_up(row: Doubles, group: Doubles, is_named: bool = False, times: float = 1) -> bool:
    """Tell whether a row has a group's sum in some column, and if not named, a mean in the rest."""
    is_sum, is_mean = _matches(row, group, times)
    return len(group) > 1 and bool(is_sum.any() and (is_named or (is_sum | is_mean).all()))


def _has_means(row: Doubles, group: Doubles) -> bool:
    """Tell whether each of a row's numbers is a group's mean, rounded to any places, or blank."""
    means = _sums_and_means(group)[1]
    is_rounded = np.any([np.isclose(row, means.round(places)) for places in range(4)], axis=0)
    return bool((_matches(row, group)[1] | is_rounded).all())


def _find_summary(table: "Table", numbers: Doubles, texts: list[int]) -> int | None:
    n = len(numbers)
    footers = {row: table.row(row) for row in range(max(n - N_FOOTERS, 0), n)}
    seen = (dict(enumerate(table.sample[:n])) | footers).items()
    totals, parts, means = (
        {row for row, own in seen for i in texts if i < len(own) and name.fullmatch(own[i])}
        for name in (TOTAL, PART_TOTAL, MEAN)
    )
    means = means & footers.keys() if len(means) == 1 else set()  # more are a rating's values
    named = sorted(totals | parts | means)
    rest = np.delete(numbers, named, axis=0) if named else numbers
    for row in named[:N_COMPARED] + named[N_COMPARED:][-N_FOOTERS:]:  # each reads every row
        own, is_total = numbers[row], row in totals and (row in footers or row == 0)
        if (
            _sums_up(own, rest, is_total)
            or _sums_up(own, rest, times=0.5)  # where the rest has subtotals
            or _sums_up(own, numbers[:row], is_total)
            or (row in means and _has_means(own, rest))
        ):
            return row

    def dwarfs(row: int, start: int) -> Flags:
        is_far: Flags = abs(numbers[row]) > 2 * np.fmax.reduce(abs(numbers[start:row]))
        return is_far

    # A footer that dwarfs the rows above needs less of a name, and may have ratios beside its sums.
    for row in (row for row in footers if row >= MIN_SUMMED):
        if dwarfs(row, row - MIN_SUMMED).any() and (is_far := dwarfs(row, 0)).any():
            n_sums = (_matches(numbers[row], numbers[:row])[0] & is_far).sum()
            if n_sums >= (1 if row in parts else 2) or _sums_up(numbers[row], numbers[:row]):
                return row
    return None


def require_no_totals(table: "Table", numbers: Doubles, features: Sequence[int]) -> None:
    """Raise for a spreadsheet's row of sums, which would be a far outlier, or of means."""
    texts = sorted(set(range(len(table.types))) - set(features))
    with np.errstate(all="ignore"):
        row = _find_summary(table, numbers, texts)
    if row is not None:
        raise ValueError(
            f"{table.place(row)} has the sums or means of other rows: {table.row(row)!s:.80}; "
            "remove it, or use -check-totals 0"
        )
