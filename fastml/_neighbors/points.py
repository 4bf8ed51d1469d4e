"""Looks over a user's matrix, and chooses the units in which the kernels will see it.

A scale is a power of two and an origin is subtracted only where that is exact, so neither rounds.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._gauge import distinct_rows
from fastml._neighbors._points import DensePoints, Points, SparsePoints, inward
from fastml._runtime.arrays import Doubles, Matrix, require_finite
from fastml._runtime.threads import run_spans, run_tasks, spans

SUMMARY_VALUES = 1 << 20  # in one task
SAFE_EXPONENT = 200  # lengths within 2^-200 and 2^200 can be squared and summed as they are
MIN_LONG = 1000
GAP_SAMPLE = 64  # rows that tell the usual distance
DENSE_SHARE = 1 / 8  # a sparse matrix that is fuller than this is quicker as a dense one


class Summary(NamedTuple):
    """Each column's least and greatest value, mean and variance."""

    lows: Doubles
    highs: Doubles
    means: Doubles
    variances: Doubles

    @property
    def largest(self) -> float:
        """The greatest size of a value."""
        return float(max(-self.lows.min(), self.highs.max()))

    @property
    def spread(self) -> float:
        """Half the widest column's range, which cannot overflow."""
        return float((self.highs / 2 - self.lows / 2).max())

    def merged(self, other: "Summary", share: float) -> "Summary":
        """Describe these rows and others, which are that share of all."""
        with np.errstate(all="ignore"):
            gap = other.means - self.means
            variances = (1 - share) * (self.variances + share * gap**2) + share * other.variances
            ends = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
            return Summary(*ends, self.means + share * gap, variances)


class Units(NamedTuple):
    """The kernels see a value times `scale`, less its column's `origin`."""

    scale: float
    origin: Doubles

    def points(self, matrix: Matrix) -> Points:
        """Return a matrix in these units."""
        return (DensePoints if is_dense(matrix) else SparsePoints)(matrix, *self)

    def inward(self, rows: NDArray[Any]) -> Doubles:
        """Return dense rows of the user's as the kernels see them."""
        return inward(rows, *self)

    def outward(self, rows: Doubles) -> Doubles:
        """Undo `inward`."""
        return (rows + self.origin) / self.scale


def distinct(rows: Doubles) -> tuple[Doubles, NDArray[np.int32], NDArray[np.int32]]:
    """Return the distinct rows, where each first occurs, and each row's place among them."""
    firsts, places = distinct_rows(rows)
    return (rows if len(firsts) == len(rows) else rows.take(firsts, axis=0)), firsts, places


def is_dense(matrix: Matrix) -> bool:
    """Tell an array from a sparse matrix."""
    return isinstance(matrix, np.ndarray)


def dense_if_full(matrix: Matrix) -> Matrix:
    """Return a sparse matrix as an array if it has few zeros."""
    if is_dense(matrix) or matrix.nnz < DENSE_SHARE * math.prod(matrix.shape):
        return matrix
    return matrix.toarray()


def safe_scale(length: float, largest: float, most: int | None = None) -> float:
    """Return what brings a length within 2^-most and 2^most, short of making `largest` overflow."""
    exponent, most = math.frexp(min(length, 1e308))[1], most or SAFE_EXPONENT
    shift = min(min(max(exponent, -most), most) - exponent, 1020)
    return math.ldexp(1, min(shift, 1020 - math.frexp(largest)[1]))


def require_resolved(
    matrix: Matrix, scale: float, power: float, others: Doubles | None = None
) -> None:
    """Refuse a value so large that, at its scale, the usual distances' powers would underflow."""
    if scale >= 1:
        return
    sample = matrix[:: -(-matrix.shape[0] // GAP_SAMPLE)]
    for rows in sample if is_dense(matrix) else sample.toarray(), others:
        if rows is None:
            continue
        gaps = np.sort(np.abs(np.diff(rows.astype(np.float64) / 2, axis=0)).max(axis=1))
        if len(gaps := gaps[gaps > 0]) and gaps[len(gaps) // 3] * scale < 2 ** (-960 / power):
            row = int(abs(matrix).argmax()) // matrix.shape[1]
            raise ValueError(
                f"row {row} of X has a value of size {abs(matrix).max():g}, too large to measure "
                f"distances of {2 * gaps[len(gaps) // 3]:g} beside; remove it"
            )


def exact_origin(lows: Doubles, highs: Doubles) -> Doubles:
    """Return what to subtract from each column. Numbers within a factor of two subtract exactly."""
    return np.where(highs / 2 - lows / 2 <= np.maximum(-lows, highs) / 4, lows, 0)


def summarize(matrix: Matrix, n_threads: int, scale: float = 1.0) -> Summary:
    """Describe `matrix * scale`, and raise if it is not finite. Variances may overflow."""
    n, dim = matrix.shape
    with np.errstate(all="ignore"):
        if is_dense(matrix):
            points = DensePoints(matrix, scale, np.zeros(dim))
            # A median, because an outlier as the shift would cost a long sum its digits.
            few = matrix[[0, n // 2, -1]] if n > MIN_LONG else matrix[:1]
            shift = points.inward(np.sort(few, axis=0)[len(few) // 2])
            facts, *rest = run_tasks(
                lambda part: points.summarize(shift, part.start, part.stop),
                spans(n, max(256, SUMMARY_VALUES // dim)),
                n_threads,
            )
            for part in rest:
                facts[0], facts[1] = np.minimum(facts[0], part[0]), np.maximum(facts[1], part[1])
                facts[2:] += part[2:]
        else:
            shift, facts = _sparse_facts(
                matrix.indices, matrix.data.astype(np.float64) * scale, n, dim
            )
        variances = facts[3] / n - (facts[2] / n) ** 2
        means = shift + facts[2] / n
        if not math.isfinite(variances.sum()):
            require_finite(matrix)
    return Summary(facts[0], facts[1], means, variances)


def _sparse_facts(
    columns: NDArray[Any], values: Doubles, n: int, dim: int
) -> tuple[Doubles, Doubles]:
    is_full = np.bincount(columns, minlength=dim) == n
    lows, highs = np.where(is_full, np.inf, 0), np.where(is_full, -np.inf, 0)
    np.minimum.at(lows, columns, values)
    np.maximum.at(highs, columns, values)
    offsets = values - (shift := np.where(is_full, lows, 0))[columns]
    sums = [np.bincount(columns, part, dim) for part in (offsets, offsets**2)]
    return shift, np.array([lows, highs, *sums])


def choose_units(
    summary_at: Callable[[float], Summary], others: Doubles | None
) -> tuple[Units, Summary]:
    """Return units that suit some rows and the `others`, and the rows' summary in them."""
    both = summary = summary_at(1.0)
    if others is not None:
        lows, highs = np.minimum(both.lows, others.min(0)), np.maximum(both.highs, others.max(0))
        both = summary._replace(lows=lows, highs=highs)
    largest = both.largest
    scale = safe_scale(both.spread or largest, largest)
    origin = exact_origin(both.lows, both.highs) * scale
    lows, highs, means, variances = summary if scale == 1 else summary_at(scale)
    return Units(scale, origin), Summary(lows - origin, highs - origin, means - origin, variances)


def survey(matrix: Matrix, n_threads: int, others: Doubles | None = None) -> tuple[Points, Summary]:
    """Return the points, in units that suit `others` as well, and their summary in those units."""
    matrix = dense_if_full(matrix)

    def summary_at(scale: float) -> Summary:
        require_resolved(matrix, scale, 2, others)
        return summarize(matrix, n_threads, scale)

    units, summary = choose_units(summary_at, others)
    return units.points(matrix), summary


def beside(matrix: Matrix, centres: NDArray[Any], n_threads: int) -> Points:
    """Return points to measure against centres. Dense ones are not yet known to be finite."""
    matrix = dense_if_full(matrix)
    if not is_dense(matrix):
        return survey(matrix, n_threads, centres)[0]
    largest = max(float(centres.max()), -float(centres.min()))
    if not 2.0**-SAFE_EXPONENT < largest < 2.0**SAFE_EXPONENT:
        return survey(matrix, n_threads, centres)[0]
    return DensePoints(matrix, 1.0, np.zeros(matrix.shape[1]))


def take_rows(matrix: Matrix, indices: NDArray[np.intp], n_threads: int) -> Matrix:
    """Return `matrix[indices]`."""
    if not (is_dense(matrix) and matrix.flags.c_contiguous):
        return matrix[indices]
    out = np.empty((len(indices), matrix.shape[1]), matrix.dtype)

    def take(start: int, stop: int) -> None:
        matrix.take(indices[start:stop], 0, out[start:stop], "clip")

    run_spans(take, len(indices), 4 + matrix.shape[1], n_threads)
    return out


def own_squares(
    points: Points, centres: Doubles, labels: NDArray[np.int32], n_threads: int
) -> Doubles:
    """Return each point's squared distance to its centre, all in the kernels' units."""
    out = np.empty(points.n)
    run_spans(
        lambda start, stop: points.own_squares(centres, labels, out, start, stop),
        points.n,
        2 + points.row_size / 2,
        n_threads,
    )
    return out
