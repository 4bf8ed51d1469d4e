"""Follows MeanShift's seeds to their modes."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fastml._neighbors._gauge import distinct_rows
from fastml._neighbors.points import distinct
from fastml._neighbors.tree import build_tree
from fastml._runtime.arrays import Doubles
from fastml._runtime.progress import Progress
from fastml._runtime.threads import run_spans
from fastml.cluster._shift import Field, thin_out

STOP_SHARE = 1e-3  # of the bandwidth: a seed that moves no more has arrived
GAUSSIAN_REACH = 8.6  # bandwidths, past which a point's share is below float64's rounding


class Modes(NamedTuple):
    """Where seeds stopped, the weight around each, and the most steps that one took."""

    places: Doubles
    supports: Doubles
    n_iter: int


class Landscape:
    """The density of some points. Duplicates are folded into weights."""

    def __init__(self, rows: Doubles, bandwidth: float, is_gaussian: bool, n_threads: int) -> None:
        self.distinct, _, places = distinct(rows)
        n, dim = self.distinct.shape
        tree = build_tree(self.distinct, dim, n_threads)
        self._field = Field(tree, np.bincount(places)[tree.order])
        self._bandwidth, self._n_threads = bandwidth, n_threads
        self._limit, self._decay = bandwidth * bandwidth, 0.0
        self._cost = 300 + min(dim * n ** (1 - 1 / (dim + 1)), dim * n / 6)
        if is_gaussian and bandwidth:
            self._limit, self._decay = GAUSSIAN_REACH**2 * self._limit, -0.5 / self._limit
            self._cost = 300 + n * (2 + dim / 4)

    def _pull(self, seeds: Doubles) -> Doubles:
        totals = np.zeros((len(seeds), seeds.shape[1] + 1))
        pull = partial(self._field.pull, seeds, self._limit, self._decay, totals)
        run_spans(pull, len(seeds), self._cost, self._n_threads)
        return totals

    def climb(self, seeds: Doubles, max_iter: int) -> Modes:
        """Move all the seeds in step, so that those that meet share the rest of the way."""
        places, supports = [], []
        with Progress("MeanShift", None, "steps") as progress:
            for n_iter in range(max_iter + 1):
                seeds = distinct(seeds)[0]
                totals = self._pull(seeds)
                progress.advance(len(seeds), f"{len(seeds)} seeds moving")
                if not totals[:, -1].all():
                    seeds, totals = seeds[totals[:, -1] > 0], totals[totals[:, -1] > 0]
                means = totals[:, :-1] / totals[:, -1:] if self._bandwidth else seeds
                moves = means - seeds
                goes_on = (
                    np.sqrt(np.einsum("ij,ij->i", moves, moves)) > STOP_SHARE * self._bandwidth
                )
                goes_on &= n_iter < max_iter
                places.append(means[~goes_on])
                supports.append(totals[~goes_on, -1])
                if not len(seeds := means[goes_on]):
                    break
        return Modes(np.concatenate(places), np.concatenate(supports), n_iter)


def strongest(modes: Modes, bandwidth: float, n_threads: int) -> Doubles:
    """Return the modes by falling support, without those within a bandwidth of a stronger one."""
    firsts = distinct_rows(np.column_stack([modes.places, modes.supports]))[0]
    places, supports = modes.places[firsts], modes.supports[firsts]
    places = places[np.lexsort([*places.T[::-1], supports])[::-1]]
    (n, dim), is_kept = places.shape, np.ones(len(places), bool)
    tree = build_tree(places, dim, n_threads)
    thin = partial(thin_out, tree, places, bandwidth * bandwidth, is_kept.view(np.uint8))
    run_spans(thin, n, dim * math.sqrt(n) * dim, 1)
    return places[is_kept]
