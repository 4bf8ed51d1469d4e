"""How alike two users, or two items, are."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastml._runtime.arrays import Doubles, Floats
from fastml._runtime.checks import check_choice
from fastml.recommend.columns import as_values
from fastml.recommend.scan import Rule, Scan, padded
from fastml.recommend.sparse import Sparse

MEASURES = {
    "pearson": "pearsons",
    "pearson_baseline": "cosines",
    "cosine": "counted products",
    "overlap": "counted products",
    "corated_cosine": "cosines",
    "euclidean": "distances",
    "msd": "mean distances",
}


def similarity(x: Any, y: Any, measure: str = "pearson") -> float:
    """Return how alike two lists of ratings are.

    Parameters
    ----------
    x, y : mappings from ids to ratings, or lists of one length with None or NaN for no rating
    measure : str
        "cosine" divides by the lengths of the whole vectors, and "overlap" is that with 1 for each
        rating. The others see only what both have rated: "pearson", "corated_cosine", "euclidean",
        which is 1 / (1 + distance), and "msd", which is 1 / (1 + the mean squared difference).
        Where a measure is undefined, it is 0.

    Examples
    --------
    >>> from fastml import similarity
    >>> similarity({"tea": 5, "jam": 1, "ink": 2}, {"tea": 2, "jam": 5}, "euclidean")  # 1 / (1 + 5)
    0.16666666666666666
    """
    check_choice("measure", measure, [name for name in MEASURES if name != "pearson_baseline"])
    if hasattr(x, "keys") != hasattr(y, "keys"):
        raise TypeError("x and y must both be mappings, or both be lists")
    if hasattr(x, "keys"):
        both: Mapping[Any, Any] = dict(x) | dict(y)
        x, y = ([side.get(key) for key in both] for side in (x, y))
    x, y = as_values(x, "x"), as_values(y, "y")
    if len(x) != len(y):
        raise ValueError(f"x has {len(x):,} ratings and y has {len(y):,}")
    is_shared = (x == x) & (y == y)
    if measure == "overlap":
        return int(is_shared.sum()) / (math.sqrt(np.sum(x == x) * np.sum(y == y)) or 1)
    a, b = np.nan_to_num([x, y]) if measure == "cosine" else (x[is_shared], y[is_shared])
    if not is_shared.any():
        return 0.0
    if measure in ("euclidean", "msd"):
        distance = math.hypot(*(a - b))
        return 1 / (1 + (distance if measure == "euclidean" else distance**2 / len(a)))
    if measure == "pearson":
        a, b = (side - side[0] - (side - side[0]).mean() for side in (a, b))
    a, b = (side / (np.abs(side).max() or 1) for side in (a, b))
    return float(np.clip(a @ b / (math.sqrt((a @ a) * (b @ b)) or 1), -1, 1))


@dataclass
class Space:
    """All the users, or all the items, ready to be compared.

    For "pearson_baseline", the values of `rows` are residuals. `rule` has the weighting.
    """

    rows: Sparse
    measure: str
    rule: Rule
    n_threads: int

    def __post_init__(self) -> None:
        # A shift by one of the values and a scale by a power of two leave stars exact.
        values, self._shift = self.rows.values, 0.0
        if self.measure in ("pearson", "euclidean", "msd"):
            sample = np.sort(values[:: max(1, len(values) // 1000)])
            self._shift = sample[len(sample) // 2]
        largest = max(values.max() - self._shift, self._shift - values.min())
        self._unit = 2.0 ** math.frexp(largest)[1]
        self.rows = self._narrowed(self.rows)
        self._columns = self.rows.transposed(self.n_threads)
        self._scales = padded(self._scales_of(self.rows))

    def _narrowed(self, rows: Sparse) -> Sparse:
        if self.measure == "overlap":
            return rows.holding(np.ones(len(rows.values), np.float32))
        values = rows.values - self._shift if self._shift else rows.values
        return rows.holding(np.multiply(values, 1 / self._unit, np.empty(len(values), np.float32)))

    def _scales_of(self, rows: Sparse) -> Floats:
        if self.measure not in ("cosine", "overlap"):
            return np.ones(len(rows), np.float32)
        lengths: Doubles = np.sqrt(rows.sums(np.square(rows.values)))
        return (1 / np.where(lengths > 0, lengths, 1)).astype(np.float32)

    def _are_whole(self, rows: Sparse) -> bool:
        """Tell whether float32 sums the squares and products of such rows exactly."""
        steps = 2.0 ** ((24 - int(rows.counts.max(initial=0)).bit_length()) // 2)
        scaled = rows.values * np.float32(steps)
        return bool(np.abs(scaled).max(initial=0) <= steps and (scaled == np.rint(scaled)).all())

    @cached_property
    def _is_whole(self) -> bool:
        return self._are_whole(self.rows)

    def _rule(self, rows: Sparse) -> Rule:
        tally, rule = MEASURES[self.measure], self.rule
        if tally == "pearsons" and self._is_whole and (rows is self.rows or self._are_whole(rows)):
            tally = "whole pearsons"
        if tally == "counted products" and not rule.shrinkage:
            tally = tally if max(rule.min_support, rule.significance) > 1 else "products"
        return rule._replace(tally=tally, ceiling=1, unit=self._unit)

    @cached_property
    def scan(self) -> Scan:
        """Compares the rows with each other."""
        rows, n = self.rows, len(self.rows)
        selves = Sparse(np.arange(n + 1), np.arange(n, dtype=np.int32), np.empty(0), n)
        return Scan(rows, self._columns, self._rule(rows), self._scales, self._scales, selves, [])

    def scan_new(self, rows: Sparse) -> Scan:
        """Compare new rows with all."""
        rows, nobody = self._narrowed(rows), Sparse.empty(len(rows), len(self.rows))
        rule = self._rule(rows)
        idle = self.scan.idle if rule == self.scan.rule else []
        return Scan(rows, self._columns, rule, self._scales_of(rows), self._scales, nobody, idle)
