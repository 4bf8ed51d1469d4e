"""DBSCAN in up to three dimensions: lays out the grid, and runs its passes."""

import itertools
import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._gauge import LARGEST, SIZES, SQUARES
from fastml._neighbors.metrics import Space
from fastml._neighbors.points import summarize
from fastml._runtime.threads import run_spans, run_tasks
from fastml.cluster._clusters import number_trees
from fastml.cluster._grid import Grid, Overworked, cell_keys, find_cells
from fastml.cluster.density import Clustering, Density

# Along one axis there are at most MAX_CELLS, so that rounding moves a point by far less than this
# share of a cell.
MAX_CELLS, ROUNDING = 2**30, 1e-5
ORDERS = {SQUARES: 2, SIZES: 1, LARGEST: math.inf}
MAX_REACH = 3.9  # cells within eps along an axis, which makes 81 rows of them
MIN_SORTED = 1 << 15  # keys that one thread sorts
WORK_PER_POINT, WORK_PER_NEIGHBOUR = 1000, 50  # distances, past which a tree is quicker


def _sort(keys: NDArray[np.int64], n_threads: int) -> None:
    def halve(part: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        part.partition(len(part) // 2)
        return [part[: len(part) // 2], part[len(part) // 2 :]]

    parts = [keys]
    while len(parts) < n_threads and len(parts[0]) > 2 * MIN_SORTED:
        parts = list(itertools.chain.from_iterable(run_tasks(halve, parts, n_threads)))
    run_tasks(np.ndarray.sort, parts, n_threads)


def _rows_around(steps: list[int], order: float, reach: float) -> NDArray[np.int64]:
    """Return the keys' offsets for each row of cells within `reach` sides, the nearest first."""
    most, rows = math.ceil(reach), []
    for across in itertools.product(range(-most, most + 1), repeat=len(steps) - 1):
        gaps = [max(0, abs(offset) - 1) for offset in across]
        rest = reach if order == math.inf else reach**order - sum(gap**order for gap in gaps)
        if rest >= 0:
            along = math.ceil(rest ** (0.5 if order == 2 else 1))
            middle = sum(offset * step for offset, step in zip(across, steps[1:], strict=True))
            rows.append((math.hypot(*across), middle - along, middle + along))
    return np.array([row[1:] for row in sorted(rows)])


def _lay_out(space: Space, budget: int, n_threads: int) -> Grid | None:
    points, (inner, outer) = space.coordinates(space.rows), space.radii()
    (n, dim), order = points.shape, ORDERS[space.norm]
    lows, highs = space.box if points is space.rows else summarize(points, n_threads)[:2]
    side = inner / dim ** (1 / order) * (1 - ROUNDING)
    extents = [high - low for low, high in zip(lows.tolist(), highs.tolist(), strict=True)]
    if not (max(extents) < MAX_CELLS * side and outer < MAX_REACH * side):
        return None
    reach = outer / side + ROUNDING
    sizes = [int(extent / side) + 2 + 2 * math.ceil(reach) for extent in extents]
    *steps, n_cells = itertools.accumulate(sizes, int.__mul__, initial=1)
    if n_cells >= 2**62:
        return None
    bits = n.bit_length() if n_cells << n.bit_length() < 2**63 else 0
    keys, offset = np.empty(n, np.int64), math.ceil(reach) * sum(steps)
    place = partial(cell_keys, points, lows, 1 / side, np.array(steps), offset, bits, keys)
    run_spans(place, n, 3, n_threads)
    if bits:
        _sort(keys, n_threads)
        listed, mask = keys, (1 << bits) - 1
    else:
        listed, mask = keys.argsort(), -1
        keys = keys[listed]
    power = 2 if space.norm == SQUARES else 1
    sure, limit = (space.limit,) * 2 if space.kind == space.norm else (inner**power, outer**power)
    rows, gauge = _rows_around(steps, order, reach), space.gauge(space.rows, space.rows)
    limits = sure, limit, space.limit
    grid = Grid(*find_cells(keys, bits), rows, dim, gauge, space.norm, limits, budget)
    run_spans(partial(grid.fill, points, listed, mask), n, 5, n_threads)
    return grid


def cluster_on_grid(
    space: Space, density: Density, min_samples: int, n_threads: int
) -> Clustering | None:
    """Return None if a grid does not suit the points."""
    n, dim = space.rows.shape
    if dim > 3 or density.debt:
        return None
    budget = n * (WORK_PER_POINT + WORK_PER_NEIGHBOUR * min(min_samples, 10_000))
    if (grid := _lay_out(space, budget, n_threads)) is None:
        return None
    grid.weigh(*density)
    parents, first_cores = grid.forest()
    n_cells, labels, is_core = len(parents), np.empty(n, np.int64), np.empty(n, bool)
    cost = 100 * dim + 20 * n / n_cells
    try:
        run_spans(grid.count, n_cells, cost, n_threads)
        run_spans(grid.link, n_cells, cost, n_threads)
        label = partial(
            grid.label, number_trees(parents, first_cores), labels, is_core.view(np.uint8)
        )
        run_spans(label, n_cells, cost, n_threads)
    except Overworked:
        return None
    return Clustering(labels, is_core)
