"""Builds trees, in coordinates that make their boxes tight and their arithmetic cheap."""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._codes import MAX_CODE, MAX_CODED_DIM, CodedPoints, has_fast_bytes
from fastml._neighbors._gauge import LARGEST, SIZES, SQUARES
from fastml._neighbors._tree import LEAF_SIZE, Tree
from fastml._runtime.arrays import Doubles
from fastml._runtime.blas import one_blas_thread
from fastml._runtime.threads import run_spans, run_tasks, spans

BOX_COLUMNS = 16  # more prune a little better, and cost as much as a leaf
TASK_LEAVES = 1024  # a subtree that one task builds
SAMPLE_ROWS = 2048  # enough to find the axes of greatest spread
MAX_TURNED_COLUMNS = 2048
MAX_SLACK = 2e-3  # of the radius: pairs in a band this wide are measured a second time
# Codes pay from this many columns, if rounding moves a point by under this share of the radius.
MIN_CODED_DIM, MAX_CODE_ERROR = 24, 0.03
NEAREST_SHARE = 1e-3  # of the rows' usual spread: what stands in for a radius that is not known
BATCH_VALUES = 1 << 17
FAR = 1e15  # radii: a query beyond this is near nothing, and would overflow float32


def build_tree(
    coordinates: NDArray[Any], box_dim: int, n_threads: int, norm: int = SQUARES, *units: float
) -> Tree:
    """Return the tree of contiguous float32 or float64 rows. `units` are as for `Tree`."""
    tree = Tree(coordinates, box_dim, norm, *units)

    def divide(leaves: tuple[int, int]) -> list[tuple[int, int]]:
        is_small = leaves[1] - leaves[0] <= TASK_LEAVES
        children = tree.divide(coordinates, *leaves, is_small)
        return [] if is_small else children

    level = [(0, tree.n_leaves)]
    while level:
        level = list(itertools.chain.from_iterable(run_tasks(divide, level, n_threads)))
    run_spans(partial(tree.fill, coordinates), tree.n_leaves, LEAF_SIZE * (4 + tree.dim), n_threads)
    tree.finish()
    return tree


class Frame:
    """Coordinates with the widest columns first, in float32 where that is fine enough for `radius`.

    For Euclidean distances the columns are principal axes. Without a radius they are float64.
    """

    def __init__(self, points: Doubles, norm: int, radius: float | None, n_threads: int) -> None:
        n, dim = points.shape
        self._norm, self._radius = norm, radius
        self._dtype: np.dtype[Any] = np.dtype(np.float64)
        self._axes: Doubles | None = None
        self._columns: slice | NDArray[np.intp] = slice(None)
        self._middle, self._factor, self._slack = np.zeros(dim), 1.0, 0.0
        sample = points[:: -(-n // max(SAMPLE_ROWS, 2 * dim))]
        middle = np.median(sample[:: -(-len(sample) // 63)], axis=0)
        reach = max(
            run_tasks(partial(self._reach, points, middle), self._batches(points), n_threads)
        )
        # Centring and turning round in float64, and a true distance d can show as d +- this.
        slack = (reach + (radius or 0)) * (dim + 8) ** 1.5 * 2.0**-51
        with np.errstate(over="ignore"):
            usual = radius or NEAREST_SHARE * np.median(np.abs(sample - middle).max(axis=1))
        if not slack < MAX_SLACK * usual or (radius is None and dim <= 3):
            return
        self._middle, self._slack = middle, slack
        if radius is not None:
            self._factor = math.ldexp(1, -math.frexp(radius)[1])
            if slack + (reach + radius) * 2.0**-23 < MAX_SLACK * radius:
                self._dtype, self._slack = np.dtype(np.float32), slack + (reach + radius) * 2.0**-23
        if dim <= 3 or n < max(SAMPLE_ROWS // 2, 4 * dim):
            return
        sample = (sample - middle) / (reach or 1)
        sample -= sample.mean(axis=0)
        if norm == SQUARES and dim <= MAX_TURNED_COLUMNS:
            with one_blas_thread():
                self._axes = np.linalg.eigh(sample.T @ sample).eigenvectors[:, ::-1].copy()
        else:
            self._columns = np.argsort(-sample.var(axis=0))

    @staticmethod
    def _batches(points: Doubles) -> list[slice]:
        return spans(len(points), max(64, BATCH_VALUES // points.shape[1]))

    def _reach(self, points: Doubles, middle: Doubles, batch: slice) -> float:
        with np.errstate(over="ignore"):
            offsets = points[batch] - middle
            if self._norm == SQUARES:
                return math.sqrt(np.einsum("ij,ij->i", offsets, offsets).max())
            return float(np.linalg.norm(offsets, {SIZES: 1, LARGEST: np.inf}[self._norm], 1).max())

    def tree(self, points: Doubles, n_threads: int) -> Tree:
        """Return the tree of the frame's own points, or of queries."""
        coordinates = points
        if self._slack:
            coordinates = np.empty(points.shape, self._dtype)
            far = FAR / self._factor if self._dtype == np.float32 else 1e200

            def place(batch: slice) -> None:
                offsets = (points[batch] - self._middle)[:, self._columns]
                np.clip(offsets, -far, far, out=offsets)
                turned = offsets if self._axes is None else offsets @ self._axes
                np.multiply(turned, self._factor, out=coordinates[batch])

            with one_blas_thread():
                run_tasks(place, self._batches(points), n_threads)
        units = self._norm, self._factor, self._slack * self._factor
        return build_tree(coordinates, min(points.shape[1], BOX_COLUMNS), n_threads, *units)

    def add_codes(self, tree: Tree) -> None:
        """Give the frame's own tree a byte for each value, where that is fine enough to help."""
        is_suited = self._norm == SQUARES and self._dtype == np.float32 and tree.n >= SAMPLE_ROWS
        if not (is_suited and MIN_CODED_DIM <= tree.dim <= MAX_CODED_DIM and has_fast_bytes()):
            return
        assert self._radius is not None
        sample = tree.panels[:: -(-tree.n // SAMPLE_ROWS)]
        middle = sample.mean(axis=(0, 2))
        step = float(np.quantile(abs(sample - middle[:, np.newaxis]).max(axis=1), 0.9)) / MAX_CODE
        if 1e-9 < step * math.sqrt(tree.dim / 12) < MAX_CODE_ERROR * self._radius * self._factor:
            rows = np.empty((tree.n_leaves, LEAF_SIZE, tree.dim), np.float32)
            np.subtract(tree.panels.transpose(0, 2, 1), middle, out=rows)
            rows /= step
            tree.use_codes(CodedPoints(rows.reshape(-1, tree.dim)), step)
