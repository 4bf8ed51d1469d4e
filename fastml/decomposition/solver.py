"""The leading singular vectors of a matrix, centred or not, by the route that suits it."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import numpy as np

from fastml._neighbors.points import is_dense, safe_scale, summarize
from fastml._runtime.arrays import Doubles, Matrix, require_finite
from fastml._runtime.blas import one_blas_thread
from fastml._runtime.inputs import float_type
from fastml._runtime.pool import keeping_threads
from fastml.decomposition.gram import (
    NARROW_RESOLVED,
    Pairs,
    about_mean,
    gram_of,
    is_resolved,
    live_pairs,
    refined,
)
from fastml.decomposition.lanczos import Lanczos, NotConverged, basis_size, may_lack_copies
from fastml.decomposition.operands import Operand, operand_of

# Given every value or the leading ones, and the sum of all their squares: how many are wanted.
Rule = Callable[[Doubles, float], int]

TOLERANCE = 1e-6
SHIFT_SAMPLE = 64  # rows whose mean stands in for the true one during the single pass
MIN_NARROW_WIDTH = 128  # below it, a pass waits on memory whatever its type
NARROW_REST, LEAST_REST = 1e-3, 1e-8  # of the total: less is lost in float32's or float64's sums
MIN_REMEASURED_WIDTH = 1024
SPARSE_BLOCK, MAX_STEPS = 16, 5000
TRIAL_SHARE = 0.5  # of the Gram route's work, that Lanczos may spend on a dense matrix
FIRST_GUESS = 32  # values to try first, where a rule decides


class Solution(NamedTuple):
    """Of `X * scale` less its mean, `shift + offset`.

    Vectors are columns; `scatter` is the columns' Gram matrix, if made.
    """

    values: Doubles
    left: Doubles | None
    right: Doubles
    scale: float
    shift: Doubles
    offset: Doubles
    total: float  # the sum of all the squares
    rest: float  # and of those that were left out
    scatter: Doubles | None


@contextmanager
def solving(n_threads: int) -> Iterator[None]:
    """Share threads among a solver's steps, and keep LAPACK to one if that is all there is."""
    with keeping_threads(), one_blas_thread() if n_threads == 1 else nullcontext():
        yield


def serves(
    values: Doubles, scatter: Doubles, total: float, has_rest: bool, least: float, dtype: type
) -> bool:
    """Tell whether a Gram matrix gives these values, and what PCA leaves over, well enough."""
    if has_rest and total - (values**2).sum() < (NARROW_REST if least else LEAST_REST) * total:
        return False
    is_large = bool((values[-1:] ** 2 >= least * scatter.diagonal().max()).all())
    return is_large and is_resolved(values, dtype)


class Scatter(NamedTuple):
    """The Gram matrix of `n` rows about the mean `origin + offset`. `least` is as for `serves`."""

    n: int
    origin: Doubles
    offset: Doubles
    matrix: Doubles
    least: float


def _long_side(operand: Operand, pairs: Pairs) -> tuple[Pairs, Doubles]:
    """Return the pairs, made as good as their span allows, and orthonormal vectors for T's rows."""
    images = operand.times(np.ascontiguousarray(pairs.vectors))
    gram = images.T @ images
    sizes = np.sqrt(gram.diagonal())
    if sizes.all() and np.abs(gram := gram / sizes / sizes[:, np.newaxis]).sum(axis=0).max() < 1.5:
        root = np.linalg.cholesky(gram).T
        turn, values, back = np.linalg.svd(root * sizes)
        images = images @ (np.linalg.solve(root, turn) / sizes[:, np.newaxis])
    else:
        images, values, back = np.linalg.svd(images, full_matrices=False)
    return Pairs(values, pairs.vectors @ back.T), images


class Problem:
    """One matrix. Until `_survey`, the shift is a guess at the mean and X may not be finite."""

    def __init__(self, X: Matrix, centres: bool, n_threads: int, tol: float = TOLERANCE) -> None:
        self._X, self._centres, self._n_threads, self._tol = X, centres, n_threads, tol
        self._is_turned, self._is_surveyed = X.shape[0] < X.shape[1], False
        self._scatter: Doubles | None = None
        self.total = math.nan
        if self._is_turned or not is_dense(X):
            self._survey()
            return
        shift = np.zeros(X.shape[1])
        if centres:
            with np.errstate(all="ignore"):
                sample = X[:: -(-len(X) // SHIFT_SAMPLE)].astype(np.float64)
                shift = sample[0] + (sample - sample[0]).sum(axis=0) / len(sample)
                # Whole numbers stay whole, and small ones then multiply exactly in 16 bits.
                is_whole = X.shape[1] >= MIN_NARROW_WIDTH and (sample == sample.round()).all()
                shift = (
                    (shift.round() if is_whole else shift).astype(float_type(X)).astype(np.float64)
                )
        self._use(1.0, shift)

    def _use(self, scale: float, shift: Doubles) -> None:
        self._operand = operand_of(self._X, scale, shift, self._is_turned, self._n_threads)
        self._offset = np.zeros(len(shift))

    def _survey(self) -> None:
        X = self._X
        if not (self._centres or is_dense(X)):  # then the entries alone tell all that is needed
            require_finite(X)
            largest = max(float(X.data.max(initial=0)), -float(X.data.min(initial=0)))
            self._use(safe_scale(largest, largest, 40), np.zeros(X.shape[1]))
            entries = np.multiply(X.data, self._operand.scale, dtype=np.float64)
            self.total, self._is_surveyed = float(np.einsum("i,i", entries, entries)), True
            return
        summary = summarize(X, self._n_threads)
        spread = summary.spread if self._centres else summary.largest
        if (scale := safe_scale(spread, summary.largest, 40)) != 1:
            summary = summarize(X, self._n_threads, scale)
        self._use(scale, summary.means * self._centres)
        squares = summary.variances if self._centres else summary.variances + summary.means**2
        self.total, self._is_surveyed = float(np.maximum(squares, 0).sum()) * X.shape[0], True

    def _measure(self, dtype: type) -> Doubles:
        operand = self._operand
        gram = gram_of(operand, dtype)
        scatter, centres = gram[:-1], self._centres and not self._is_turned
        with np.errstate(all="ignore"):
            scatter = about_mean(gram, operand.length) if centres else scatter
            if not self._is_surveyed:
                # A shift far from the mean, or squares near the type's ends, would cost digits.
                raw, safe = gram.diagonal(), 1e25 if dtype is np.float32 else 1e100
                if not (1 / safe < raw.max() < safe and (raw <= 8 * scatter.diagonal()).all()):
                    self._survey()
                    return self._measure(dtype)
        self._offset = gram[-1] / operand.length if centres else self._offset
        is_known = self._is_surveyed and dtype is np.float32
        self.total = self.total if is_known else float(scatter.trace())
        return scatter

    def _least_narrow(self, k: int) -> float:
        """Return how large, beside the diagonal, a value must be for float32 products to serve."""
        X, width = self._X, self._operand.width
        if not is_dense(X) or width < max(MIN_NARROW_WIDTH, 4 * k) or self._tol < TOLERANCE:
            return math.inf
        if X.dtype == np.float32 or X.dtype.itemsize == 1:
            return NARROW_RESOLVED
        # A turned matrix's values are measured again in float64, along the vectors found.
        return 1 if self._is_turned and width >= MIN_REMEASURED_WIDTH else math.inf

    def _serves(self, values: Doubles, scatter: Doubles, least: float, is_exact: bool) -> bool:
        n_live = np.count_nonzero(scatter.diagonal()) - self._is_turned
        dtype = np.float64 if is_exact else float_type(self._X)
        return serves(
            values, scatter, self.total, self._centres and len(values) < n_live, least, dtype
        )

    def scatter(self, k: int) -> "Scatter | None":
        """Return the columns' Gram matrix, as precise as `k` components are likely to need."""
        if self._is_turned:
            return None
        least = self._least_narrow(k)
        matrix = self._measure(np.float32 if least < math.inf else np.float64)
        own = self._operand.shift, self._offset, matrix, least if least < math.inf else 0
        return Scatter(self._X.shape[0], *own) if self._operand.scale == 1 else None

    def _by_gram(self, k: int, rule: Rule | None, is_exact: bool) -> Pairs:
        width = self._operand.width
        least = math.inf if is_exact else self._least_narrow(k)
        for dtype in [np.float32] * (least < math.inf) + [np.float64]:
            scatter = self._measure(dtype)
            pairs, n_live = live_pairs(scatter, k)
            values = pairs.values[: min(n_live, rule(pairs.values, self.total) if rule else k)]
            if self._serves(values, scatter, least if dtype is np.float32 else 0, is_exact):
                self._scatter = None if self._is_turned else scatter
                return pairs
        axes = (pairs if k == width else live_pairs(scatter, width)[0]).vectors
        # The mean comes off the rows, since off the sums it would cancel where nothing varies.
        offset = 0 if self._is_turned else self._offset
        values, vectors = refined(axes, gram_of(self._operand, float, axes.copy(), offset)[:-1])
        self._scatter = None if self._is_turned else (vectors * values**2) @ vectors.T
        return Pairs(values, vectors)

    def _by_lanczos(self, k: int) -> Pairs | None:
        """Return None where the Gram matrix is the quicker way."""
        length, width = self._operand.length, self._operand.width
        block = k + 10 + -(k + 10) % 8 if is_dense(self._X) else SPARSE_BLOCK
        while 2 * basis_size(k, block) <= width:
            gram_work = (
                length * width**2 / (2 + 2 * (self._least_narrow(k) < math.inf)) + 2 * width**3
            )
            step_work = block * (2 * self._operand.n_values + 4 * width * k)
            step_work += 0 if is_dense(self._X) else 16 * block * self._operand.n_values
            n_steps = int(min(MAX_STEPS, TRIAL_SHARE * gram_work / step_work))
            if n_steps < (3 if is_dense(self._X) else 20 + 6 * k // block):
                return None
            if not self._is_surveyed:
                self._survey()
            try:
                pairs = Lanczos(self._operand, k, block, self._tol, n_steps).run()
            except NotConverged:
                if n_steps == MAX_STEPS:
                    raise
                return None
            if not may_lack_copies(pairs.values, block, self._tol):
                return pairs
            block = min(4 * block, k + -k % 8)
        return None

    def _enough_pairs(self, wanted: int | Rule, is_exact: bool) -> Pairs:
        rule, k = (wanted, FIRST_GUESS) if callable(wanted) else (None, max(1, wanted))
        while (rule is None or not is_dense(self._X)) and (pairs := self._by_lanczos(k)):
            if rule is None or rule(pairs.values, self.total) <= k:
                return pairs
            k *= 2
        return self._by_gram(self._operand.width if rule else k, rule, is_exact)

    def solve(
        self, wanted: int | Rule, needs_left: bool = False, is_exact: bool = False
    ) -> Solution:
        """Return a number of vectors, or as many as a rule picks.

        With `is_exact`, the accuracy is float64's whatever X's type.
        """
        width, pairs = self._operand.width, self._enough_pairs(wanted, is_exact)
        k = min(width, wanted(pairs.values, self.total) if callable(wanted) else wanted)
        squares = pairs.values**2
        rest = squares[k:].sum() if len(squares) == width else self.total - squares[:k].sum()
        pairs, long = Pairs(pairs.values[:k], pairs.vectors[:, :k]), None
        if self._is_turned or needs_left:
            pairs, long = (
                _long_side(self._operand, pairs)
                if k
                else (pairs, np.empty((self._operand.length, 0)))
            )
        left, right = (pairs.vectors, long) if self._is_turned else (long, pairs.vectors)
        assert right is not None
        signs = largest_signs(right)
        left = left * signs if needs_left and left is not None else None
        return Solution(
            pairs.values,
            left,
            right * signs,
            self._operand.scale,
            self._operand.shift,
            self._offset,
            self.total,
            max(0.0, rest),
            self._scatter,
        )


def largest_signs(vectors: Doubles) -> Doubles:
    """Return what makes each column's largest entry positive."""
    largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])]
    return np.where(largest < 0, -1.0, 1.0)
