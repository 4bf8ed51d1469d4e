"""The largest singular values by block Lanczos on T.T @ T, with thick restarts.

A pair has converged when |T.T T v - s^2 v| <= tol * s^2, which puts s within tol / 2 of a true
singular value. See Wu and Simon, "Thick-Restart Lanczos Method", 2000.
"""

import numpy as np
from numpy.linalg import LinAlgError

from fastml._runtime.arrays import Doubles, aligned_empty
from fastml._runtime.blas import one_blas_thread, run_products, sum_products
from fastml._runtime.progress import Progress
from fastml._runtime.threads import spans
from fastml.decomposition._products import parts_along, subtract_parts
from fastml.decomposition.gram import Pairs
from fastml.decomposition.operands import Operand

FLOOR = 1e-14  # of the largest square: what rounding leaves of any residual
RESOLVED = 1e-7  # of it: smaller squares wait for a round without the larger
ZERO = 1e-28  # of the first round's: the square of rounding itself
SAME = 100  # tolerances, within which values count as one repeated value
TASK_ROWS = 4096


class NotConverged(LinAlgError):
    """An iterative solver has run out of steps."""


def basis_size(k: int, block: int) -> int:
    """Return the most vectors held. More need fewer products, and cost more in each step."""
    return block * max(6, -(-(5 * k // 2 + 32) // block))


class _Basis:
    """Orthonormal columns, on which threads work by rows."""

    def __init__(self, n: int, size: int, block: int, n_threads: int) -> None:
        self.columns, self.random = np.empty((n, size + block)), np.random.default_rng(0)
        self.latest = aligned_empty([n, block], np.float64)  # the last block again, contiguous
        self._tasks, self._n_threads = spans(n, TASK_ROWS), n_threads

    def _parts(self, own: Doubles, block: Doubles) -> Doubles:
        def measure(rows: slice) -> Doubles:
            return parts_along(own, block, rows.start, rows.stop)

        return sum_products(measure, self._tasks, self._n_threads)

    def _subtract(self, own: Doubles, parts: Doubles, block: Doubles, then: Doubles) -> Doubles:
        """Take parts from a block, and return what is left of it along other columns."""

        def work(rows: slice) -> Doubles:
            subtract_parts(own, parts, block, rows.start, rows.stop)
            return parts_along(then, block, rows.start, rows.stop)

        return sum_products(work, self._tasks, self._n_threads)

    def extend(self, block: Doubles, start: int, recent: int) -> tuple[Doubles, Doubles]:
        """Put a block's new directions at `start`. Return its parts along the old and the new.

        Its large parts lie along the columns from `recent`.
        """
        old, new = self.columns[:, :start], self.columns[:, start : start + block.shape[1]]
        large = self._parts(old[:, recent:], block)
        parts = self._subtract(old[:, recent:], large, block, old)
        squares, turn = np.linalg.eigh(self._subtract(old, parts, block, block))
        is_sound = squares[0] > max(1e-4 * squares[-1], 4 * (parts**2).sum(), 1e-280)
        parts[recent:] += large
        if is_sound:
            self._set_latest(block, turn / np.sqrt(squares), new)
            return parts, (turn * np.sqrt(squares)).T
        # Directions that are only rounding give way to random ones.
        fresh, sizes, _ = np.linalg.svd(block, full_matrices=False)
        is_lost = sizes <= 1e-15 * max(sizes[0], np.abs(parts).max(initial=0))
        fresh[:, is_lost] = self.random.standard_normal((len(fresh), np.count_nonzero(is_lost)))
        for _ in range(2):
            fresh = np.ascontiguousarray(fresh)
            self._subtract(old, self._parts(old, fresh), fresh, old[:, :0])
            fresh = np.linalg.qr(fresh).Q
        new[:] = self.latest[:] = fresh
        return parts, fresh.T @ block

    def _set_latest(self, block: Doubles, axes: Doubles, new: Doubles) -> None:
        def combine(rows: slice) -> None:
            new[rows] = np.matmul(block[rows], axes, out=self.latest[rows])

        run_products(combine, self._tasks, self._n_threads)

    def turn(self, span: slice, axes: Doubles) -> None:
        """Replace the first of some columns by combinations of them all."""

        def combine(rows: slice) -> None:
            own = self.columns[rows, span]
            own[:, : axes.shape[1]] = own @ axes

        run_products(combine, self._tasks, self._n_threads)


class Lanczos:
    """One search, of at most `max_steps` products with a block."""

    def __init__(self, operand: Operand, k: int, block: int, tol: float, max_steps: int) -> None:
        self._operand, self._k, self._block, self._tol = operand, k, block, tol
        self._size, self._steps_left = basis_size(k, block), max_steps
        self._basis = _Basis(operand.width, self._size, block, operand.n_threads)
        # Looking at the Ritz pairs costs about size^3, which small steps do not repay.
        self._looks_often = operand.n_values * block > 100 * self._size**3

    def _round(self, first: int, zero: float, progress: Progress) -> Doubles:
        """Converge the pairs after the first, whose vectors stay put. Return their squares."""
        basis, block, wanted = self._basis, self._block, self._k - first
        projected = np.zeros((self._size + block, self._size + block))
        basis.extend(basis.random.standard_normal((self._operand.width, block)), first, 0)
        start, recent = first, 0
        while True:
            stop = start + block
            product = np.ascontiguousarray(self._operand.twice(basis.latest))
            projected[:stop, start:stop], link = basis.extend(product, stop, 0 if first else recent)
            recent, start, is_full = start, stop, stop + block > self._size
            self._steps_left -= 1
            progress.advance(block)
            if stop < self._k or not (is_full or self._looks_often or self._steps_left <= 0):
                continue
            squares, axes = np.linalg.eigh(projected[first:stop, first:stop], "U")
            squares, axes = squares[::-1], axes[:, ::-1]
            residuals = np.linalg.norm(link @ axes[-block:, :wanted], axis=0)
            limits = np.maximum(self._tol * squares[:wanted], max(FLOOR * squares[0], zero))
            if (residuals <= limits).all():
                basis.turn(slice(first, stop), axes[:, :wanted].copy())
                return np.asarray(squares[:wanted])
            if self._steps_left <= 0:
                raise NotConverged(
                    f"{np.count_nonzero(residuals > limits)} of {self._k} singular values have not "
                    f"converged to tol={self._tol:g}, because many lie very close together; raise "
                    "tol, or ask for more or fewer of them"
                )
            if is_full:
                n_kept = min(wanted + (stop - self._k) // 4, stop - first - block)
                basis.turn(slice(first, stop), axes[:, :n_kept].copy())
                start, recent = first + n_kept, 0
                basis.columns[:, start : start + block] = basis.latest
                projected[:] = 0
                np.fill_diagonal(projected[first:start, first:start], squares[:n_kept])

    def run(self) -> Pairs:
        """Return the pairs. Values that the larger ones' rounding hides get rounds of their own."""
        squares = np.empty(0)
        with Progress("Lanczos", None, "products") as progress, one_blas_thread():
            while len(squares) < self._k:
                zero = ZERO * squares[0] if len(squares) else 0
                found = np.maximum(self._round(len(squares), zero, progress), 0)
                is_kept = (found >= RESOLVED * found[0]) | (found[0] <= zero)
                squares = np.append(squares, found[is_kept])
        return Pairs(np.sqrt(squares), self._basis.columns[:, : self._k].copy())


def may_lack_copies(values: Doubles, block: int, tol: float) -> bool:
    """A block finds only so many copies of a repeated value, and then goes on to lower ones."""
    if len(values) <= block:
        return False
    firsts, lasts = values[: 1 - block], values[block - 1 :]
    margins = SAME * tol * firsts + 1e-13 * values[0]
    return bool(((firsts - lasts <= margins) & (lasts - values[-1] > margins / SAME)).any())
