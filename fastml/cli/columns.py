"""Tells a table's features from its ids, labels and text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml.cli.tables import folded

# It takes in $5 and 5%, so that such a column is refused by name, and not passed over as text.
NUMBER = re.compile(
    r"\(?[-+\u2212]?([$£€¥] ?)?-?(\d+([.,' ]\d{3})*([.,]\d*)?|[.,]\d+)(e[-+]?\d+)? ?[%$£€¥]?\)?",
    re.I,
)
PADDED = re.compile(r"0\d+")
NAMED = {
    "an id": re.compile(
        r"(.* )?(id|uuid|key|zip|zipcode|postcode|postal code|phone|sku)|id .*"
        r"|(.* )?(account|client|cust|customer|employee|invoice|item|member|movie|order|passenger"
        r"|patient|person|phone|product|record|row|sample|serial|session|store|student"
        r"|transaction|user|zip) ?(id|no|nr|number|code)"
        r"|index|idx|row|row num|no|nr|unnamed \d+|index level \d+"
        r"|.*([编序学工账帐单卡证机]号|[编代号]码|邮编|电话)"
    ),
    "a label": re.compile(r"cluster( \d+)?|label|class|target|标签|类别"),
    "a time": re.compile(
        r"(?!.*\b(to|since)\b)(.* )?(date|datetime|timestamp)"
        r"|.*(日期|时间戳)|(创建|更新|注册|下单|交易)?时间"
    ),
}
AMOUNT = re.compile(
    r"\b(age|amount|area|assets|balance|budget|cost|count|gdp|height|income|length|population|price"
    r"|profit|quantity|revenue|salary|sales|score|size|spend|total|value|views|volume|weight)s?"
    r"( (\d+|usd|eur|gbp|cny|k|m|kg|cm|(in|per) .*))*$"
    r"|([价额量]|价格|收入|利润|成本|人口|面积|年龄|工资|分数|成绩)( .{1,4})?$"
)
MIN_COUNTED, MIN_DISTINCT, LONG_ID = 4, 20, 1_000_000
N_SCREENED = 1000


def _words(name: str) -> str:
    """Return a name's words, which are parted by signs, capitals, digits or a change of script."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[\u3400-\u9fff])(?=[A-Za-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", folded(parted)))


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


def fault_of_numbers(name: str, column: int, values: NDArray[Any]) -> str | None:
    """Return why a column is no feature, if its numbers are those of rows or of things.

    Raise if they may as well be amounts.
    """
    if len(values) < MIN_COUNTED or not _are_distinct_integers(values[:N_SCREENED]):
        return None
    if AMOUNT.search(_words(name)):
        return None
    values = values[values == values].astype(float)
    steps, low, high = np.diff(values), values.min(), values.max()
    if (steps == 1).all():
        return "row numbers"
    if len(values) < MIN_DISTINCT or low < 0 or not _are_distinct_integers(values):
        return None
    if high - low < 2 * len(values) or (steps == steps[0]).all():
        return "like an id"
    if (steps > 0).all() and _words(name) in ("time", "year"):
        return "a time"
    is_long, is_round = low >= LONG_ID and high < 10 * low, not (values % 100).any()
    if (is_long or (steps > 0).all()) and not is_round:
        raise ValueError(
            f"{name} may hold ids or amounts; use -ignore {column}, or list the features with "
            "-columns"
        )
    return None
