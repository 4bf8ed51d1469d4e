"""Tells a table's features from its ids, labels and text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml.cli.tables import folded

# It takes in $5 and 5%, so that such a column is refused by name, and not passed over as text.
NUMBER = re.compile(
    r"\(?[-+\u2212]?[$£€¥]?-?(\d+([.,' ]\d{3})*([.,]\d*)?|[.,]\d+)(e[-+]?\d+)? ?[%$£€¥]?\)?", re.I
)
PADDED = re.compile(r"0\d+")
NAMED = {
    "an id": re.compile(
        r"(.* )?(id|uuid|key|zip|zipcode|postcode|postal code|phone|sku)|id .*|(user|item|row)id"
        r"|index|idx|row|row (number|num|no)|no|nr|unnamed \d+|index level \d+|.*(编号|序号)"
    ),
    "a label": re.compile(r"cluster( \d+)?|label|class|target"),
    "a time": re.compile(r"(.* )?(date|datetime|timestamp)"),
}
MIN_COUNTED, MIN_DISTINCT, LONG_ID = 4, 20, 1_000_000
N_SCREENED = 1000


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def is_number(cell: str) -> bool:
    """Tell whether a cell is meant as a number."""
    return bool(NUMBER.fullmatch(folded(cell)))


def terms_of(given: Sequence[str], names: Sequence[str] = ()) -> list[str]:
    """Split the values of a flag at their commas, but for one that is a column's whole name."""
    parts = ([own] if own in names else own.split(",") for own in given)
    return [term.strip() for terms in parts for term in terms if term.strip()]


def positions_of(term: str) -> range | None:
    """Return the positions that `3` or `3-7` stands for."""
    match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", term)
    return range(int(match[1]), int(match[2] or match[1]) + 1) if match else None


def has_names(row: Sequence[str], terms: Sequence[str]) -> bool:
    """Tell whether a row has any of these names."""
    return not set(map(folded, terms)).isdisjoint(map(folded, row))


def find_columns(given: Sequence[str], names: Sequence[str], width: int) -> list[int]:
    """Return the columns that a flag lists. A name comes before a position."""
    found: list[int] = []
    for term in terms_of(given, names):
        named = [i for i, name in enumerate(names) if name == term]
        named = named or [i for i, name in enumerate(names) if folded(name) == folded(term)]
        if len(named) > 1:
            raise ValueError(f"the columns {named} are all called {term!r}; give a position")
        places = named or positions_of(term)
        if not places or places[-1] >= width:
            known = f"{list(names)!s:.300}, or " * bool(names)
            raise ValueError(f"it has no column {term!r}; it has {known}0 to {width - 1}")
        found += places
    return list(dict.fromkeys(found))


def fault_of_text(name: str | None, cells: Sequence[str], is_first: bool) -> str | None:
    """Return why a column is no feature, going by its name and its first filled cells.

    One with mostly numbers is a feature, so that a typo in it is an error.
    """
    if not cells:
        return "empty"
    if 2 * sum(map(is_number, cells)) < len(cells):
        return "not numbers"
    if name == "#" or (name == "" and is_first):
        return "an index"
    for fault, pattern in NAMED.items():
        if pattern.fullmatch(_words(name or "")):
            return fault
    return "leading zeros" if any(map(PADDED.fullmatch, cells)) else None


def _are_distinct_integers(values: NDArray[Any]) -> bool:
    return bool((values == np.rint(values)).all()) and len(np.unique(values)) == len(values)


def fault_of_numbers(values: NDArray[Any]) -> str | None:
    """Return why a column is no feature, if its numbers are those of rows or of things."""
    if len(values) < MIN_COUNTED or not _are_distinct_integers(values[:N_SCREENED]):
        return None
    values = values[values == values].astype(float)
    steps, low, high = np.diff(values), values.min(), values.max()
    if (steps == 1).all():
        return "row numbers"
    if len(values) < MIN_DISTINCT or low < 0 or not _are_distinct_integers(values):
        return None
    is_long = low >= LONG_ID and high < 10 * low
    return "like an id" if is_long or high - low < 2 * len(values) or (steps > 0).all() else None
