"""K-means on a Dask array: each block gives sums, and the client moves the centres."""

import operator
import threading
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from fastml._distributed.blocks import Block, Blocks, merged, travelling
from fastml._neighbors._points import Points
from fastml._neighbors.centres import Assignment, nearest_in
from fastml._neighbors.points import (
    Summary,
    Units,
    choose_units,
    own_squares,
    require_resolved,
    summarize,
)
from fastml._runtime.arrays import Doubles
from fastml._runtime.inputs import float_type
from fastml._runtime.threads import count_jobs
from fastml.cluster._sums import average
from fastml.cluster.lloyd import Means, Problem, fill_empty, iterate
from fastml.cluster.plain_kmeans import KMeans

N_ROUNDS, OVERSAMPLING = 5, 2  # k-means|| draws 2 k candidates in each of five rounds
CANDIDATE_STARTS = 3  # on the few rows that it has drawn


class Picked(NamedTuple):
    """The rows with the `limit` lowest keys, lowest first, with their weights and labels."""

    limit: int
    keys: Doubles
    rows: Doubles
    weights: Doubles
    labels: NDArray[np.int32]

    @classmethod
    def of(
        cls, limit: int, keys: Doubles, block: Block, points: Points, labels: NDArray[np.int32]
    ) -> "Picked":
        """Pick from one block. Ties go to the first row, and infinity is never picked."""
        last = min(limit, len(keys)) - 1
        places = np.flatnonzero(keys <= np.partition(keys, last)[last])
        places = places[np.argsort(keys[places], kind="stable")[:limit]]
        places = places[keys[places] < np.inf]
        weights = np.ones(len(places)) if block.weights is None else block.weights[places]
        rows = points.take(places) if len(places) else np.empty((0, points.dim))
        return cls(limit, keys[places], rows, weights, labels[places])

    def _lowest(self) -> "Picked":
        order = np.argsort(self.keys, kind="stable")[: self.limit]
        return Picked._make([self.limit, *(part[order] for part in self[1:])])

    def merged(self, other: "Picked") -> "Picked":
        """Pick from both."""
        parts = (np.concatenate([a, b]) for a, b in zip(self[1:], other[1:], strict=True))
        return Picked._make([self.limit, *parts])._lowest()


class Seen(NamedTuple):
    """How each task looks at its block."""

    units: Units
    n_jobs: int

    def labelled(self, block: Block, centres: Doubles) -> tuple[Points, NDArray[np.int32]]:
        """Return the points, and their nearest centres."""
        points = self.units.points(block.rows)
        return points, nearest_in(points, centres, count_jobs(self.n_jobs))

    def measured(self, block: Block, centres: Doubles) -> tuple[Points, NDArray[np.int32], Doubles]:
        """Return their squared distances too."""
        points, labels = self.labelled(block, centres)
        return points, labels, own_squares(points, centres, labels, count_jobs(self.n_jobs))


def _summary(block: Block, scale: float) -> tuple[int, Summary]:
    require_resolved(block.rows, scale, 2)
    return block.rows.shape[0], summarize(block.rows, 1, scale)


def _joined(a: tuple[int, Summary], b: tuple[int, Summary]) -> tuple[int, Summary]:
    return a[0] + b[0], a[1].merged(b[1], b[0] / (a[0] + b[0]))


class Tracker:
    """A block's bounds and sums, which let an iteration skip most of its points.

    It is right for any centres, so a task may run twice, and a copy on another worker starts
    afresh.
    """

    def __init__(self, *_: object) -> None:
        self._lock = threading.Lock()
        self._state: tuple[Assignment, Means] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Tracker, ()

    def totals(self, block: Block, seen: Seen, centres: Doubles, extent: float | None) -> Doubles:
        """Return each cluster's sum, and last its weight. Without an extent, it serves once."""
        with self._lock:
            if self._state is None:
                points, n_threads = seen.units.points(block.rows), count_jobs(seen.n_jobs)
                assignment = Assignment(points, centres, n_threads, extent)
                problem = Problem(points, block.weights, 0, 0, 1, None, n_threads, False)
                self._state = assignment, Means(problem, assignment.labels, len(centres))
            moved = self._state[0].update(centres)
            moved = np.arange(block.rows.shape[0]) if extent is None else moved
            return np.column_stack(self._state[1].totals(moved))


def _totals(
    block: Block, seen: Seen, centres: Doubles, extent: float, tracker: Tracker | None = None
) -> Doubles:
    return (tracker or Tracker()).totals(block, seen, centres, extent if tracker else None)


def _furthest(block: Block, seen: Seen, centres: Doubles, count: int) -> Picked:
    points, labels, squares = seen.measured(block, centres)
    return Picked.of(count, -squares, block, points, labels)


def _inertia(block: Block, seen: Seen, centres: Doubles) -> Doubles:
    """Return each cluster's number of rows, and last the inertia."""
    _, labels, squares = seen.measured(block, centres)
    inertia = squares.sum() if block.weights is None else squares @ block.weights
    return np.append(np.bincount(labels, minlength=len(centres)), inertia)


# Each row's nearest candidate so far, and its squared distance.
Nearest = tuple[NDArray[np.int32], Doubles]


def _nearer(
    block: Block, seen: Seen, new: Doubles, first: int, before: Nearest | None = None
) -> Nearest:
    _, labels, squares = seen.measured(block, new)
    if before is None:
        return labels, squares
    return np.where(squares < before[1], labels + first, before[0]), np.minimum(squares, before[1])


def _drawn(
    block: Block, seen: Seen, seed: int, count: int, nearest: Nearest | None = None
) -> Picked:
    """Draw by weight times squared distance. A row's random number does not depend on its block."""
    points = seen.units.points(block.rows)
    uniform = np.random.Generator(np.random.PCG64(seed).advance(block.first)).random(points.n)
    shares = (1 if nearest is None else nearest[1]) * (
        1 if block.weights is None else block.weights
    )
    with np.errstate(divide="ignore", over="ignore"):
        keys = -np.log(uniform) / shares
    return Picked.of(count, keys, block, points, np.zeros(points.n, np.int32))


def _weights(block: Block, count: int, nearest: Nearest) -> Doubles:
    return np.bincount(nearest[0], block.weights, count).astype(float)


class RemoteProblem:
    """One array. Centres are in the units that suit it and the `others`."""

    def __init__(self, blocks: Blocks, others: Doubles | None, n_jobs: int | None) -> None:
        self._blocks = blocks
        self.units, self.summary = choose_units(
            lambda scale: blocks.reduce(_summary, _joined, scale)[1], others
        )
        self._seen = Seen(self.units, n_jobs or 1)

    def _draw(
        self, count: int, random: np.random.RandomState, nearest: list[Any] | None = None
    ) -> Doubles:
        parts = self._blocks.each(_drawn, self._seen, random.randint(2**32), count, own=nearest)
        rows: Doubles = merged(parts, Picked.merged).rows
        if nearest is None and len(rows) < count:
            raise ValueError(
                f"the start needs {count} rows of weight above 0; there are {len(rows)}"
            )
        return rows

    def random_start(self, k: int, random: np.random.RandomState) -> Doubles:
        """Return distinct rows, drawn by weight."""
        return self._draw(k, random)

    def spread_start(self, k: int, random: np.random.RandomState) -> Doubles:
        """Return the centres of the rows that k-means|| draws."""
        rows, weights = self._candidates(k, random)
        if np.count_nonzero(weights) <= k:
            return np.resize(rows[weights > 0], (k, rows.shape[1]))
        few = KMeans(k, n_init=CANDIDATE_STARTS, random_state=random.randint(2**32))
        return few.fit(rows, sample_weight=weights).cluster_centers_

    def _candidates(self, k: int, random: np.random.RandomState) -> tuple[Doubles, Doubles]:
        """Return the rows that k-means|| draws (Bahmani et al., 2012), and the weight near each."""
        found, nearest, n_found = [self._draw(1, random)], None, 0
        while len(found[-1]):
            nearest = list(
                dask.persist(
                    *self._blocks.each(_nearer, self._seen, found[-1], n_found, own=nearest)
                )
            )
            n_found += len(found[-1])
            if len(found) > N_ROUNDS:
                break
            found.append(self._draw(OVERSAMPLING * k, random, nearest))
        return np.vstack(found), merged(
            self._blocks.each(_weights, n_found, own=nearest), operator.add
        )

    def inertia(self, centres: Doubles) -> tuple[float, int]:
        """Return the weighted sum of squared distances, and how many clusters have rows."""
        found = self._blocks.reduce(_inertia, operator.add, self._seen, centres)
        return float(found[-1]), int(np.count_nonzero(found[:-1]))

    def solve(
        self, start: Doubles, max_iter: int, tolerance: float, verbose: bool
    ) -> tuple[Doubles, int]:
        """Return the centres, and the number of iterations. Labels that repeat give no shift."""
        centres, blocks, extent = start.copy(), self._blocks, self.summary.largest
        # A tracker holds on to its block, which must then fit in memory.
        trackers = dask.persist(*blocks.each(Tracker)) if blocks.is_kept else None

        def step() -> float:
            parts = blocks.each(_totals, self._seen, centres.copy(), extent, own=trackers)
            totals = merged(parts, operator.add)
            sums, weights = np.ascontiguousarray(totals[:, :-1]), totals[:, -1].copy()
            if n_empty := np.count_nonzero(weights == 0):
                far = self._blocks.reduce(
                    _furthest, Picked.merged, self._seen, centres.copy(), n_empty
                )
                if far.keys.any():
                    fill_empty(sums, weights, far.rows, far.weights, far.labels)
            return average(sums, weights, centres)

        def inertia() -> float:
            return self.inertia(centres.copy())[0] / self.units.scale / self.units.scale

        return centres, iterate(step, max_iter, tolerance, inertia if verbose else None)


def best_start(
    model: KMeans,
    blocks: Blocks,
    given: list[Doubles] | None,
    n_starts: int,
    random: np.random.RandomState,
) -> tuple[float, int, NDArray[Any], int]:
    """Return the best start's inertia, number of clusters with rows, centres and iterations."""
    problem = RemoteProblem(blocks, None if given is None else np.vstack(given), model.n_jobs)
    units, tolerance = problem.units, model.tol * problem.summary.variances.mean()
    draw = (
        problem.random_start if given is None and model.init == "random" else problem.spread_start
    )

    def solve(number: int) -> tuple[float, int, NDArray[Any], int]:
        start = (
            draw(int(model.n_clusters), random) if given is None else units.inward(given[number])
        )
        centres, n_iter = problem.solve(start, int(model.max_iter), tolerance, bool(model.verbose))
        centres = units.outward(centres).astype(float_type(blocks.source))
        return *problem.inertia(units.inward(centres)), centres, n_iter

    best = min(map(solve, range(n_starts)), key=lambda found: found[0])
    return best[0] / units.scale / units.scale, *best[1:]


def _score(block: Block, model: KMeans) -> float:
    has_weight = block.weights is None or block.weights.any()
    return model.score(block.rows, sample_weight=block.weights) if has_weight else 0


def score(model: KMeans, blocks: Blocks) -> float:
    """Return the sum of the blocks' scores."""
    return float(blocks.reduce(_score, operator.add, travelling(model, "labels_")))
