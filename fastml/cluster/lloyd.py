"""Lloyd's iterations from one start, by scikit-learn's rules."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._points import Points
from fastml._neighbors.centres import Assignment, nearest_in
from fastml._neighbors.points import Units, own_squares
from fastml._runtime.arrays import Doubles
from fastml._runtime.progress import Progress
from fastml._runtime.threads import MAX_TASK, MIN_TASK, run_tasks, spans
from fastml.cluster._sums import Sums, average


class Problem(NamedTuple):
    """What every start of one fit shares. Lengths are in the points' units."""

    points: Points
    weights: Doubles | None
    extent: float
    tolerance: float
    max_iter: int
    dtype: Any
    n_threads: int
    verbose: bool


class Solution(NamedTuple):
    """`centres` are in the user's units, and `inertia` in the points'."""

    centres: NDArray[Any]
    labels: NDArray[np.int32]
    inertia: float
    n_iter: int


def inertia_of(
    points: Points,
    weights: Doubles | None,
    centres: Doubles,
    labels: NDArray[np.int32],
    n_threads: int,
) -> float:
    """Return the weighted sum of squared distances, in the points' units."""
    squares = own_squares(points, centres, labels, n_threads)
    return float((squares if weights is None else squares * weights).sum())


class Means:
    """Moves centres to the means of their points."""

    def __init__(self, problem: Problem, labels: NDArray[np.int32], k: int) -> None:
        self._problem, self._labels, self._k = problem, labels, k
        self._start()

    def _start(self) -> None:
        self._sums = Sums(self._problem.points, self._problem.weights, self._labels, self._k)
        self._totals = self._sums.totals()

    def _transfer(self, moved: NDArray[np.int64]) -> bool:
        cost = 10 + self._problem.points.row_size
        # Every thread goes through all the moves, which repays it only for long rows.
        n_threads = min(self._problem.n_threads, int(cost / 8), int(len(moved) * cost / MIN_TASK))
        if n_threads <= 1 and len(moved) * cost < MAX_TASK:
            self._sums.transfer(moved, 0, self._k)
            return self._sums.finish(moved)
        shares = spans(self._k, -(-self._k // max(1, n_threads)))
        for part in spans(len(moved), 1 + int(MAX_TASK * len(shares) / cost)):
            transfer = partial(self._sums.transfer, moved[part])
            run_tasks(lambda own: transfer(own.start, own.stop), shares, n_threads)  # noqa: B023
        return self._sums.finish(moved)

    def totals(self, moved: NDArray[np.int64]) -> tuple[Doubles, Doubles]:
        """Return views of each cluster's sum and weight, after these points have moved."""
        if not self._transfer(moved):
            self._start()
            self._transfer(np.arange(len(self._labels)))
        return self._totals

    def update(self, centres: Doubles, moved: NDArray[np.int64]) -> float:
        """Change `centres` in place, and return the sum of their squared shifts."""
        sums, weights = self.totals(moved)
        if np.count_nonzero(weights) < self._k:
            sums, weights = sums.copy(), weights.copy()
            self._fill_empty(centres, sums, weights)
        return average(sums, weights, centres)

    def _fill_empty(self, centres: Doubles, sums: Doubles, weights: Doubles) -> None:
        """Give each empty cluster one of the points that lie furthest from their centres."""
        points, own_weights = self._problem.points, self._problem.weights
        empty = np.flatnonzero(weights == 0)
        squares = own_squares(points, centres, self._labels, self._problem.n_threads)
        if not squares.any():
            return
        furthest = squares.argpartition(-len(empty))[: -len(empty) - 1 : -1]
        moved = np.ones(len(empty)) if own_weights is None else own_weights[furthest]
        fill_empty(sums, weights, points.take(furthest), moved, self._labels[furthest])


def fill_empty(
    sums: Doubles, weights: Doubles, rows: Doubles, row_weights: Doubles, labels: NDArray[np.int32]
) -> None:
    """Move one of the rows from its cluster to each empty one."""
    moves = zip(np.flatnonzero(weights == 0), rows, row_weights, labels, strict=True)
    for cluster, row, weight, label in moves:
        sums[cluster], weights[cluster] = weight * row, weight
        sums[label] -= weight * row
        weights[label] -= weight


def iterate(
    step: Callable[[], float], max_iter: int, tolerance: float, inertia: Callable[[], float] | None
) -> int:
    """Step until the centres shift no more than the tolerance, and return the number of steps."""
    with Progress("K-means", None, "iterations") as progress:
        for iteration in range(max_iter):
            if inertia:
                print(f"Iteration {iteration}, inertia {inertia()}.")
            shift = step()
            progress.advance(1, f"shift {shift:.3g}")
            if shift <= tolerance:
                break
    return iteration + 1


def run_lloyd(problem: Problem, start: Doubles) -> Solution:
    """Iterate until the labels repeat, or the centres shift no more than the tolerance."""
    points, centres = problem.points, start.copy()
    assignment = Assignment(points, centres, problem.n_threads, problem.extent)
    labels, means = assignment.labels, Means(problem, assignment.labels, len(centres))

    def step() -> float:
        moved = assignment.update(centres)
        return means.update(centres, moved) * bool(len(moved))

    def shown() -> float:
        found = nearest_in(points, centres, problem.n_threads)
        total = inertia_of(points, problem.weights, centres, found, problem.n_threads)
        return total / points.scale / points.scale

    n_iter = iterate(step, problem.max_iter, problem.tolerance, shown if problem.verbose else None)
    # The labels are those of the centres as the user gets them, rounding and all.
    result = Units(points.scale, points.origin).outward(centres).astype(problem.dtype)
    centres = points.inward(result)
    assignment.update(centres)
    return Solution(
        result,
        labels,
        inertia_of(points, problem.weights, centres, labels, problem.n_threads),
        n_iter,
    )
