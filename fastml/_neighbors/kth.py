"""Each point's distance to its k-th nearest, itself included."""

from functools import partial

import numpy as np

from fastml._neighbors._gauge import SQUARES
from fastml._neighbors._kth import KthWalk, kth_squares
from fastml._neighbors._points import EXACT_PANEL, as_panels
from fastml._neighbors._tree import BLOCK_SIZE
from fastml._neighbors.metrics import Space
from fastml._neighbors.points import distinct
from fastml._neighbors.tree import Frame
from fastml._runtime.arrays import Doubles
from fastml._runtime.progress import run_watched

TREE_SHARE = 1 / 200  # of the points: for more neighbours, a heap costs more than measuring all


def kth_distances(space: Space, k: int, n_threads: int) -> Doubles:
    """Return a distance for each of the space's rows."""
    (n, dim), (rows, _, places) = space.rows.shape, distinct(space.rows)
    repeats, out = np.bincount(places), np.empty(len(rows))
    if space.kind == SQUARES and k > 32 and k * len(rows) > TREE_SHARE * n * n:
        # In no particular order, so that any stride through the distances is a fair sample.
        panels = as_panels(space.rows[np.random.default_rng(0).permutation(n)], EXACT_PANEL)
        select = partial(kth_squares, rows, panels, n, k, out)
        run_watched("distances", select, len(rows), n * (1.5 + dim / 16), n_threads)
        return space.metric.restore(out, space.scale)[places]
    coordinates, gauge = space.coordinates(rows), space.gauge(rows, rows)
    tree = Frame(coordinates, space.norm, None, n_threads).tree(coordinates, n_threads)

    def walk(start: int, stop: int) -> None:
        KthWalk(tree, gauge, repeats, k).run(out, start, stop)

    run_watched("distances", walk, tree.n_blocks, BLOCK_SIZE * 50 * k * dim, n_threads, BLOCK_SIZE)
    return space.metric.restore(out, space.scale)[places]
