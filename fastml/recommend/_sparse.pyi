from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml.recommend.sparse import Codes, Counts

def count_keys(keys: Codes, counts: Counts) -> None: ...
def deal(
    keys: Codes,
    tags: Codes,
    loads: NDArray[Any],
    places: Counts,
    dealt_tags: Codes,
    dealt_loads: NDArray[Any],
) -> None: ...
def fill_row_numbers(starts: Counts, start: int, stop: int, out: Codes) -> None: ...
def sum_picked(starts: Counts, columns: Codes, terms: Doubles, out: Doubles) -> None: ...
def sorted_row(columns: Codes, values: Doubles, adds: bool) -> tuple[Codes, Doubles]: ...
def has_short(lists: NDArray[np.int64]) -> bool: ...
def fill_lists(
    order: Codes,
    counts: Counts,
    weight: float,
    seen_starts: Counts,
    seen: Codes,
    lists: NDArray[np.int64],
    scores: Doubles,
) -> None: ...
