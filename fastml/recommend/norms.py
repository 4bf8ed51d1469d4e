"""Takes what is usual for a user or an item out of ratings, and puts it back in a prediction."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastml._runtime.arrays import Doubles
from fastml.recommend._estimates import Estimator
from fastml.recommend.baseline import Baseline
from fastml.recommend.sparse import Sparse


def _moments(kind: str | None, rows: Sparse, mean: float, unit: float) -> tuple[Doubles, Doubles]:
    """Return each row's offset from the overall mean, and its spread."""
    spreads = np.full(len(rows), unit)
    if kind not in ("mean", "zscore"):
        return np.zeros(len(rows)), spreads
    # Measured from its first value, a row of equal values has no spread at all.
    firsts = rows.values[rows.starts[:-1]]
    steps = rows.values - np.repeat(firsts, rows.counts)
    means = rows.sums(steps) / rows.counts
    if kind == "zscore":
        variances = rows.sums(np.square(steps - np.repeat(means, rows.counts))) / rows.counts
        spreads = np.where(variances > 0, np.sqrt(variances), unit)
    return firsts - mean + means, spreads


@dataclass(frozen=True)
class Norm:
    """A rating is its baseline plus a deviation times the spread of its user or item."""

    kind: str | None
    role: str
    baseline: Baseline
    spreads: Doubles
    unit: float  # the deviation of all ratings

    @classmethod
    def of(
        cls, kind: str | None, role: str, rows: Sparse, mean: float, baseline: Baseline | None
    ) -> "Norm":
        """Measure the rows. The kind "baseline" comes with one."""
        unit = float(rows.values.std()) or 1
        offsets, spreads = _moments(kind, rows, mean, unit)
        sides = offsets, np.zeros(rows.n_columns)
        own = Baseline(mean, *(sides if role == "user" else sides[::-1]))
        return cls(kind, role, baseline or own, spreads, unit)

    def for_users(self, histories: Sparse) -> "Norm":
        """Return the norm of new users."""
        offsets, spreads = np.zeros(len(histories)), self.spreads
        if self.role == "user":
            offsets, spreads = _moments(self.kind, histories, self.baseline.mean, self.unit)
        if self.kind == "baseline":
            offsets = self.baseline.for_users(histories).users
        return replace(self, baseline=self.baseline._replace(users=offsets), spreads=spreads)

    def deviations(self, columns: Sparse) -> Sparse:
        """Return ratings by the other role as float32 deviations."""
        left = self.baseline.residuals(columns, "item" if self.role == "user" else "user")
        left /= self.spreads[columns.columns] if self.kind == "zscore" else self.unit
        return columns.holding(left.astype(np.float32))

    @cached_property
    def usual(self) -> Estimator:
        """What deviations are from. Without a baseline, an unknown side gives the mean."""
        fallback = None if self.kind == "baseline" else self.baseline.mean
        return Estimator(self.baseline, None, fallback)
