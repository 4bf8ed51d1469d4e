"""Each point's nearest centre: once, or again and again as the centres move."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._bounds import PANEL
from fastml._neighbors._points import Points
from fastml._neighbors.plans import plan
from fastml._neighbors.points import beside, survey
from fastml._runtime.arrays import Doubles, Matrix, require_finite
from fastml._runtime.threads import run_spans


class Assignment:
    """`labels` for centres in the points' units.

    With `extent`, the most that a point or a later centre lies from zero, it serves many rounds.
    """

    def __init__(
        self, points: Points, centres: Doubles, n_threads: int, extent: float | None = None
    ) -> None:
        padded = np.full(points.n + -points.n % PANEL, -1, np.int32)
        self.labels, self._points, self._n_threads = padded[: points.n], points, n_threads
        self._kernel, self._n_items, self._cost = plan(points, centres, padded, extent)

    def update(self, centres: Doubles) -> NDArray[np.int64]:
        """Relabel the points. If there is an extent, return those that moved."""
        self._kernel.move(centres)
        parts = run_spans(self._kernel.assign, self._n_items, self._cost, self._n_threads)
        moved = [part for part in parts if part is not None]
        if len(moved) < len(parts):
            require_finite(self._points.matrix)
            raise OverflowError("a squared distance is too large for float64")
        return moved[0] if len(moved) == 1 else np.concatenate(moved)


def nearest_in(points: Points, centres: Doubles, n_threads: int) -> NDArray[np.int32]:
    """Return the labels for centres in the points' units."""
    assignment = Assignment(points, centres, n_threads)
    assignment.update(centres)
    return assignment.labels


def nearest_centres(
    matrix: Matrix, centres: NDArray[Any], n_threads: int
) -> tuple[NDArray[np.int32], Points]:
    """Return the labels of a user's rows, and the points as they were measured."""

    def label(points: Points) -> tuple[NDArray[np.int32], Points]:
        return nearest_in(points, points.inward(centres), n_threads), points

    try:
        return label(beside(matrix, centres, n_threads))
    except OverflowError:  # the units suited the centres alone
        return label(survey(matrix, n_threads, centres)[0])


def distances_to(matrix: Matrix, centres: NDArray[Any], dtype: Any, n_threads: int) -> NDArray[Any]:
    """Return the distance from each of a user's rows to each centre."""
    out = np.empty((matrix.shape[0], len(centres)), dtype)

    def measure(points: Points) -> bool:
        packed = points.pack(points.inward(centres))

        def fill(start: int, stop: int) -> bool:
            points.distances(packed, out, start, stop)
            return bool(np.isfinite(out[start:stop, 0]).all())

        cost = (points.row_size / 8 + 2) * (len(centres) + 8)
        return all(run_spans(fill, points.n, cost, n_threads))

    if not measure(beside(matrix, centres, n_threads)):
        measure(survey(matrix, n_threads, centres)[0])
    return out
