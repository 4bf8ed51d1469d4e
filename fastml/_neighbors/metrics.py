"""scikit-learn's metric names, and rows made ready for those that have compiled kernels."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastml._neighbors._gauge import HAVERSINE, LARGEST, POWERS, SIZES, SQUARES, Gauge
from fastml._neighbors.points import Summary, require_resolved, safe_scale, summarize
from fastml._runtime.arrays import Doubles, Matrix
from fastml._runtime.checks import check_choice

MAX_ROWS = 2**31 - 128
MAX_POWER = 16  # higher powers of a distance overflow too soon for the compiled kernel
ROUND_UP = 1 + 1e-14
ALIASES = {
    "l2": "euclidean",
    "nan_euclidean": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
    "sokalmichener": "rogerstanimoto",
}
KINDS = {
    **dict.fromkeys(["euclidean", "sqeuclidean", "seuclidean", "mahalanobis", "cosine"], SQUARES),
    **{"manhattan": SIZES, "chebyshev": LARGEST, "minkowski": POWERS, "haversine": HAVERSINE},
}
BOOLEAN = ("dice", "jaccard", "matching", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
OTHERS = ("braycurtis", "canberra", "correlation", "hamming", "precomputed")
NAMES = dict.fromkeys(sorted([*KINDS, *ALIASES, *BOOLEAN, *OTHERS]))
OPTIONS = {"minkowski": {"p", "w"}, "seuclidean": {"V"}, "mahalanobis": {"V", "VI"}}


class Metric(NamedTuple):
    """A distance under its plainest name, or a user's function."""

    name: str | Callable[..., float]
    p: float
    options: Mapping[str, Any]

    @classmethod
    def checked(cls, name: Any, p: float | None, options: Mapping[str, Any] | None) -> "Metric":
        """Take the parameters `metric`, `p` and `metric_params`."""
        if not isinstance(options, Mapping | None):
            raise TypeError(f"metric_params must be a dict, not {options!r:.60}")
        options = dict(options or {})
        if callable(name):
            return cls(name, 2, options)
        name = check_choice("metric", name, NAMES)
        name, p = ALIASES.get(name, name), options.pop("p", 2 if p is None else p)
        if not p > 0:
            raise ValueError(f"p must be above 0, not {p!r}")
        if name in KINDS and (unknown := options.keys() - OPTIONS.get(name, set())):
            raise ValueError(f"the {name} metric has no parameter {min(unknown)!r}")
        if name in ("seuclidean", "mahalanobis") and not options:
            raise ValueError(f"the {name} metric needs metric_params, with {max(OPTIONS[name])}")
        if name == "minkowski":
            name = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}.get(p, name)
        return cls(name, p, {key: value for key, value in options.items() if value is not None})

    @property
    def kind(self) -> int | None:
        """The compiled kernel's name for it, if there is one."""
        if callable(self.name) or (self.name == "minkowski" and self.p > MAX_POWER):
            return None
        return KINDS.get(self.name)

    def reduce(self, distance: float, scale: float) -> float:
        """Return a distance as `Gauge` measures it, between rows that have been scaled."""
        if self.name == "haversine":
            return math.sin(distance / 2) ** 2 if distance < math.pi else 2
        if self.name in ("cosine", "sqeuclidean"):
            return distance * scale * scale * (2 if self.name == "cosine" else 1)
        distance *= scale
        if self.kind == POWERS:
            return float(distance**self.p)
        return distance * distance if self.kind == SQUARES else distance

    def restore(self, reduced: Doubles, scale: float) -> Doubles:
        """Undo `reduce`. It is rounded so that reducing it again never gives less."""
        if self.name == "haversine":
            return np.asarray(2 * np.arcsin(np.sqrt(np.minimum(reduced, 1))) * ROUND_UP)
        if self.name in ("cosine", "sqeuclidean"):
            return reduced / scale / scale / (2 if self.name == "cosine" else 1)
        if self.kind == SQUARES:
            roots = np.sqrt(reduced)
            return np.where(roots * roots < reduced, np.nextafter(roots, np.inf), roots) / scale
        return np.asarray(
            (reduced ** (1 / self.p) * ROUND_UP if self.kind == POWERS else reduced) / scale
        )

    def scale_for(self, distance: float | None, spread: float, largest: float) -> float:
        """Return the scale at which a distance, or else the spread, can be raised to a power."""
        if self.name in ("cosine", "haversine"):
            return 1
        length = (
            spread if distance is None else distance ** (0.5 if self.name == "sqeuclidean" else 1)
        )
        scale = safe_scale(length, largest, 1 if self.kind == POWERS else None)
        if distance is not None and self.reduce(distance, scale) < 1e-290:
            raise ValueError(
                f"the distance {distance:g} is too small beside a value of {largest:g}"
            )
        return scale

    def stretch(self, X: Doubles) -> Doubles:
        """Return rows between which the plain form of the metric measures this one."""
        for name, given in self.options.items():
            values = np.asarray(given, np.float64)
            shape = (X.shape[1],) * (1 + (self.name == "mahalanobis"))
            if values.shape != shape or not np.isfinite(values).all():
                raise ValueError(f"{name} must be finite and of shape {shape}, not {values.shape}")
            if self.name == "mahalanobis":
                # In the columns' own units, the smaller would be lost in the larger's rounding.
                sizes = np.sqrt(np.where(values.diagonal() > 0, values.diagonal(), 1))
                values, X = (
                    values / sizes / sizes[:, np.newaxis],
                    X * sizes ** (1 if name == "VI" else -1),
                )
                inverse = values if name == "VI" else np.linalg.inv(values)
                values, axes = np.linalg.eigh((inverse + inverse.T) / 2)
                X, values = X @ axes, np.where(abs(values) < 1e-14 * values.max(), 0, values)
            if values.min() < 0 or (self.name == "seuclidean" and not values.all()):
                raise ValueError(f"{name} must be positive")
            power = {"seuclidean": -0.5, "mahalanobis": 0.5}.get(str(self.name), 1 / self.p)
            return np.asarray(X * np.where(values > 0, values**power, 0))
        return X


def _directions(X: Doubles, side: int) -> Doubles:
    """Rows of zeros, which are near nothing, are put far apart on one side of the sphere."""
    sizes = np.maximum(X.max(axis=1), -X.min(axis=1))
    zeros = np.flatnonzero(sizes == 0)
    rows = np.ldexp(X, -np.frexp(sizes)[1][:, np.newaxis])
    rows[zeros, 0] = 1
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, np.newaxis]
    rows[zeros, 0] = side * 4 * np.arange(1, len(zeros) + 1)
    return np.asarray(rows)


def _require_radians(X: Doubles, lows: Doubles, highs: Doubles) -> None:
    if X.shape[1] != 2:
        raise ValueError(f"haversine takes 2 columns, latitude and longitude, not {X.shape[1]}")
    for column, (name, bound) in enumerate(
        {"latitude": math.pi / 2, "longitude": 2 * math.pi}.items()
    ):
        if max(-lows[column], highs[column]) > bound * (1 + 1e-6):
            row = np.abs(X[:, column]).argmax()
            raise ValueError(
                f"haversine takes (latitude, longitude) in radians, and row {row} has the {name} "
                f"{X[row, column]:g}. For degrees, pass np.radians(X), and eps = kilometres / 6371"
            )


class Space:
    """Dense rows in float64, scaled to suit a distance `eps` or else their spread.

    A tree or a grid indexes their `coordinates`, by `norm`. `limit` is eps as `Gauge` measures it.
    """

    def __init__(self, metric: Metric, X: Matrix, eps: float | None, n_threads: int) -> None:
        assert metric.kind is not None
        if len(X) > MAX_ROWS:
            raise ValueError(f"X has {len(X):,} rows, and the most is {MAX_ROWS:,}")
        self.metric, self.kind = metric, metric.kind
        self.norm = self.kind if self.kind <= LARGEST else SQUARES
        if self.kind == POWERS and metric.p > 2:
            self.norm = LARGEST
        rows, summary = self._prepare(X, 1, n_threads)
        self.scale = metric.scale_for(eps, summary.spread, summary.largest)
        if eps is None:
            require_resolved(rows, self.scale, max(2, metric.p if self.kind == POWERS else 2))
        self.rows = rows if self.scale == 1 else rows * self.scale
        self.box = summary.lows * self.scale, summary.highs * self.scale
        self.limit = math.inf if eps is None else metric.reduce(eps, self.scale)

    def _prepare(self, X: Matrix, side: int, n_threads: int) -> tuple[Doubles, Summary]:
        given = np.ascontiguousarray(X, np.float64)
        summary = summarize(given, n_threads)
        if self.kind == HAVERSINE:
            _require_radians(given, summary.lows, summary.highs)
        rows = (
            _directions(given, side) if self.metric.name == "cosine" else self.metric.stretch(given)
        )
        return rows, summary if rows is given else summarize(rows, n_threads)

    def admit(self, X: Matrix, n_threads: int) -> Doubles:
        """Return other rows as `rows` are, to be queries."""
        with np.errstate(over="ignore"):
            return np.asarray(
                np.clip(self._prepare(X, -1, n_threads)[0] * self.scale, -4e307, 4e307)
            )

    def coordinates(self, rows: Doubles) -> Doubles:
        """Return where rows are indexed: for haversine on the sphere, and otherwise as they are."""
        if self.kind != HAVERSINE:
            return rows
        (north, east), ring = rows.T, np.cos(rows[:, 0])
        return np.column_stack([ring * np.cos(east), ring * np.sin(east), np.sin(north)])

    def gauge(self, queries: Doubles, rows: Doubles) -> Gauge:
        """Return what measures exactly between two sets of rows."""
        return Gauge(self.kind, self.metric.p, queries, rows)

    def radii(self) -> tuple[float, float]:
        """Return distances between coordinates: those within eps surely, and at most."""
        outer = self.gauge(self.rows, self.rows).radius(self.limit)
        if self.kind == POWERS:
            power = 1 / self.metric.p - (0.5 if self.norm == SQUARES else 0)
            return outer * self.rows.shape[1] ** -power * (1 - 1e-12), outer * (1 + 1e-12)
        return max(0, outer - 8e-15) if self.kind == HAVERSINE else outer, outer
