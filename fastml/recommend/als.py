"""Alternating least squares for purchases, plays and clicks."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, Floats, padded_zeros, row_batches
from fastml._runtime.blas import one_blas_thread, sum_products
from fastml._runtime.checks import check_choice, check_int, check_positive, check_seed
from fastml._runtime.progress import Progress
from fastml._runtime.threads import spans
from fastml.recommend._factors import alternate
from fastml.recommend._ridge import solve_ridge
from fastml.recommend.factors import MAX_FACTORS, FactorModel
from fastml.recommend.sparse import Sparse, run_rows

N_STEPS = 3  # of conjugate gradients for each row: the last iteration's row is a good start
GRAM_ROWS = 4096
START = 0.1  # the deviation of the items' first factors
# The default penalty, as a share of the largest singular value that pure noise would have.
NOISE_SHARE = 0.35


@dataclass(eq=False)
class ImplicitALS(FactorModel):
    """Fits p . q to 1 for what a user has, and to 0 for all else (Hu, Koren and Volinsky, 2008).

    It minimises the sum over all pairs of confidence * error^2, plus regularization * the squares
    of the factors. Confidence is 1 for a pair without a value, and otherwise 1 + alpha *
    f(|value|). A negative value is a dislike, and is fitted to 0. It ranks, and predicts no
    ratings.

    Parameters
    ----------
    n_factors, n_iterations : int
    regularization : float, optional
        By default 0.35 (sqrt(ratings / users) + sqrt(ratings / items)) times the mean confidence.
    alpha : float
    confidence : {"log", "linear"}
        f is log2(1 + value / the median value), which does not depend on the unit; or the value.
    random_state : int or None
        The same seed gives the same bits on any number of threads.
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Attributes
    ----------
    user_factors_, item_factors_
        Rows are in the order of `ratings_.user_ids` and `ratings_.item_ids`.

    Examples
    --------
    >>> from fastml import ImplicitALS, Ratings
    >>> bought = Ratings([1, 1, 2, 2, 3, 4], ["tea", "jam", "tea", "jam", "tea", "ink"])
    >>> ImplicitALS(n_factors=2).fit(bought).recommend(3, n=1).item.tolist()
    ['jam']
    """

    n_factors: int = 64
    n_iterations: int = 15
    _: KW_ONLY
    regularization: float | None = None
    alpha: float = 3.0
    confidence: str = "log"
    random_state: int | None = 0

    def _check(self) -> None:
        super()._check()
        self.n_factors = check_int("n_factors", self.n_factors, 1, MAX_FACTORS)
        self.n_iterations = check_int("n_iterations", self.n_iterations, 1)
        if self.regularization is not None:
            self.regularization = check_positive("regularization", self.regularization)
        self.alpha = check_positive("alpha", self.alpha)
        check_choice("confidence", self.confidence, ("log", "linear"))
        self.random_state = check_seed(self.random_state)

    @property
    def predicts_ratings(self) -> bool:
        return False

    @cached_property
    def _penalty(self) -> float:
        if self.regularization is not None:
            return self.regularization
        ratings = self._ratings
        noise = sum(math.sqrt(len(ratings) / size) for size in (ratings.n_users, ratings.n_items))
        sizes = (
            np.abs(self._weights(ratings.values[b])).sum(dtype=float)
            for b in row_batches(ratings.values)
        )
        return NOISE_SHARE * noise * (1 + float(sum(sizes)) / len(ratings))

    @cached_property
    def _typical(self) -> float:
        sizes = np.abs(self._ratings.values)
        return float(np.median(sizes if sizes.all() else sizes[sizes > 0], overwrite_input=True))

    def _weights(self, values: Doubles) -> Floats:
        """Return confidence - 1, with the value's sign."""
        if self.confidence == "linear":
            return np.multiply(values, self.alpha, dtype=np.float32)
        shares = np.divide(values, self._typical, dtype=np.float32)
        return np.copysign(np.log1p(np.abs(shares)) * (self.alpha / math.log(2)), shares)

    @cached_property
    def _ridge(self) -> Doubles:
        return self._penalty * np.eye(self.n_factors)

    def _gram(self, rows: Floats, n_threads: int) -> Doubles:
        parts = spans(len(rows), GRAM_ROWS)
        return sum_products(lambda part: rows[part].T @ rows[part], parts, n_threads) + self._ridge

    def _half_step(self, rows: Floats, fixed: Floats, weights: Sparse) -> Callable[[], None]:
        """Return what moves `rows` towards their solution for the `fixed` ones of that time."""
        gram, n_threads = padded_zeros(self.n_factors + 16, self.n_factors), self._n_threads
        costs = (weights.counts + self.n_factors / 2) * self.n_factors / 4

        def work(start: int, stop: int) -> None:
            own = weights.starts[start : stop + 1], weights.columns, weights.values
            alternate(fixed, gram, *own, N_STEPS, rows[start:stop])

        def step() -> None:
            gram[: self.n_factors] = self._gram(fixed, n_threads)
            run_rows(work, costs, n_threads)

        return step

    def _train(self) -> None:
        if self._range[1] <= 0:
            raise ValueError("no value is above 0, so nobody has bought or liked anything")
        self._require_room(self.n_factors)
        by_user = self._ratings._by_user.holding(self._weights(self._ratings.values))
        by_item = by_user.transposed(self._n_threads)
        users, items = (padded_zeros(len(side), self.n_factors) for side in (by_user, by_item))
        items[:] = np.random.default_rng(self.random_state).standard_normal(items.shape, np.float32)
        items *= START
        move_users = self._half_step(users, items, by_user)
        move_items = self._half_step(items, users, by_item)
        with (
            one_blas_thread(),
            Progress("factors", self.n_iterations, "iterations") as progress,
            np.errstate(all="ignore"),
        ):
            for _ in range(self.n_iterations):
                move_users()
                move_items()
                progress.advance(1)
        if not (np.isfinite(users).all() and np.isfinite(items).all()):
            raise FloatingPointError(
                "the confidences overflow; lower alpha, or pass confidence='log'"
            )
        self._keep(users, items)

    @cached_property
    def _item_gram(self) -> Doubles:
        with one_blas_thread():
            return self._gram(self._factors.items, self._n_threads)

    def _fold(self, history: Sparse) -> tuple[NDArray[Any], float]:
        rows = self._factors.items[history.columns].astype(float)
        weights = self._weights(history.values)
        targets = ((weights + 1) * (weights > 0)).astype(float)
        return solve_ridge(self._item_gram, rows, np.abs(weights).astype(float), targets), 0
