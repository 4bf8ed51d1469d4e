"""Latent factors fitted to ratings by stochastic gradient descent."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, padded_zeros, read_only, row_batches
from fastml._runtime.checks import check_flag, check_float, check_int, check_positive, check_seed
from fastml._runtime.model_file import State
from fastml._runtime.progress import Progress
from fastml.recommend._ridge import solve_ridge
from fastml.recommend.base import require_ratings
from fastml.recommend.baseline import Baseline
from fastml.recommend.descent import Descent
from fastml.recommend.factors import MAX_FACTORS, FactorModel
from fastml.recommend.ratings import Ratings
from fastml.recommend.sparse import Sparse

# The default penalty, as a share of the largest singular value that pure noise would have.
NOISE_SHARE = 0.33
BIAS_RATE, BIAS_PENALTY = 0.15, 0.4  # as shares of the factors'
# The default rate for ten epochs, the power of the epochs that it falls with, and its limit.
RATE, RATE_POWER, MAX_RATE = 0.16, 0.75, 0.35
MAX_LOSS = 4  # times that of predicting 0: an epoch with more has diverged
MAX_RESTARTS = 12  # each at a third of the rate


@dataclass(eq=False)
class LatentFactorModel(FactorModel):
    """Predicts a rating as mean + user bias + item bias + p . q (Koren, Bell and Volinsky, 2009).

    It minimises, over the ratings, error^2 + regularization * (|p|^2 + |q|^2 + 0.4 the biases^2).
    Ratings are scaled to a deviation of 1 first, so the fit does not depend on their unit. The same
    seed gives the same bits on any number of threads.

    It predicts stars well and ranks poorly: for top lists, use `ImplicitALS` or `ItemKNN`.

    Parameters
    ----------
    n_factors, n_epochs : int
    biased : bool
        Without biases, a rating is p . q alone.
    learning_rate : float, optional
        The first epoch's. It falls towards 0 over `n_epochs`. The default is 0.16 for ten epochs,
        less for more, and is lowered further if the fit diverges.
    regularization : float, optional
        By default 0.33 (sqrt(users) + sqrt(items)) / sqrt(ratings).
    patience : int
        With a validation set, stop after this many epochs without a better RMSE on it.
    random_state : int or None
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Attributes
    ----------
    user_factors_, item_factors_, user_biases_, item_biases_, mean_
        In the ratings' unit. Rows are in the order of `ratings_.user_ids` and `ratings_.item_ids`.
    loss_history_, validation_history_ : lists
        Each epoch's RMSE: on the training ratings as it met them, and on the validation set.

    Examples
    --------
    >>> from fastml import LatentFactorModel, Ratings
    >>> ratings = Ratings(["ann", "ann", "bo", "bo"], ["tea", "jam", "tea", "jam"], [5, 1, 4, 2])
    >>> model = LatentFactorModel(n_factors=2, n_epochs=100).fit(ratings)
    >>> model.predict("ann", "tea") > model.predict("ann", "jam")
    True
    """

    n_factors: int = 100
    n_epochs: int = 10
    biased: bool = True
    _: KW_ONLY
    learning_rate: float | None = None
    regularization: float | None = None
    patience: int = 5
    random_state: int | None = 0

    _fitted: ClassVar = ("_ratings", "_factors", "loss_history_", "validation_history_")

    def _check(self) -> None:
        super()._check()
        self.n_factors = check_int("n_factors", self.n_factors, 1, MAX_FACTORS)
        self.n_epochs = check_int("n_epochs", self.n_epochs, 1)
        self.biased = bool(check_flag("biased", self.biased))
        if self.learning_rate is not None:
            self.learning_rate = check_positive("learning_rate", self.learning_rate)
        if self.regularization is not None:
            self.regularization = check_float("regularization", self.regularization, 0)
        self.patience = check_int("patience", self.patience, 1)
        self.random_state = check_seed(self.random_state)

    def fit(self, ratings: Ratings, validation: Ratings | None = None) -> Self:
        """Learn from a `Ratings`. With a validation set, keep the epoch that is best on it."""
        if validation is not None:
            require_ratings(validation, "validation")
        return self._fit(ratings, validation)

    @cached_property
    def _units(self) -> tuple[float, float, float]:
        """What is taken off the ratings, what they are divided by, and the penalty after that."""
        ratings, values = self._ratings, self._ratings.values
        squares = (np.square(values[batch] - self._mean).sum() for batch in row_batches(values))
        deviation = math.sqrt(sum(squares) / len(values))
        noise = (math.sqrt(ratings.n_users) + math.sqrt(ratings.n_items)) / math.sqrt(len(ratings))
        penalty = NOISE_SHARE * noise if self.regularization is None else self.regularization
        if self.biased:
            return self._mean, deviation, penalty
        scale = math.hypot(deviation, self._mean / 3)
        return 0, scale, penalty * deviation / scale

    def _train(self, validation: Ratings | None = None) -> None:
        if self._range[0] == self._range[1]:
            raise ValueError(
                f"every rating is {self._range[0]:g}, so there is nothing to fit; "
                "for purchases or clicks, use ImplicitALS"
            )
        self._require_room(self.n_factors)
        ratings, (mean, scale, _) = self._ratings, self._units
        own = (mean, scale), self.n_factors, self.random_state, self._n_threads
        descent = Descent(ratings._by_user, self._item_counts, *own)
        rate = self.learning_rate or min(RATE * (10 / self.n_epochs) ** RATE_POWER, MAX_RATE)
        for attempt in range(1 if self.learning_rate else MAX_RESTARTS):
            if self._descend(descent, rate / 3**attempt, validation):
                return
        raise FloatingPointError("the fit diverged; pass a lower learning_rate or regularization")

    def _descend(self, descent: Descent, first_rate: float, validation: Ratings | None) -> bool:
        """Run the epochs from the start, and tell whether they stayed stable."""
        n, (mean, scale, penalty) = len(self._ratings), self._units
        descent.start((self._mean - mean) / scale)
        held_out = validation and self._ratings._codes_of(validation)
        self.loss_history_: list[float] = []
        self.validation_history_: list[float] = []
        best, limit = None, MAX_LOSS * (1 + ((self._mean - mean) / scale) ** 2)
        with Progress("factors", self.n_epochs * n, "ratings") as progress:
            for epoch in range(self.n_epochs):
                rate = first_rate * (1 - epoch / self.n_epochs)
                biases = BIAS_RATE * rate * self.biased, BIAS_PENALTY * penalty
                if not (loss := descent.run_epoch((rate, penalty, *biases)) / n) < limit:
                    return False
                self.loss_history_.append(scale * math.sqrt(loss))
                progress.advance(n, f"RMSE {self.loss_history_[-1]:.4g}")
                if validation and held_out:
                    self._publish(descent, True)
                    errors = self._estimate(*held_out).clip(*self._range) - validation.values
                    self.validation_history_.append(math.sqrt(np.square(errors).mean()))
                    since_best = epoch - int(np.argmin(self.validation_history_))
                    best = best if since_best else self._factors
                    if since_best == self.patience:
                        break
        if best:
            self._keep(*best)
        else:
            self._publish(descent, False)
        return True

    def _publish(self, descent: Descent, copies: bool) -> None:
        mean, scale, _ = self._units
        users = padded_zeros(*descent.users.shape) if copies else descent.users
        items = padded_zeros(*descent.items.shape)
        np.multiply(descent.users, math.sqrt(scale), out=users)
        np.multiply(descent.items[descent.item_rows], math.sqrt(scale), out=items)
        biases = descent.user_extras[:, 0], descent.item_extras[descent.item_rows, 0]
        self._keep(users, items, Baseline(mean, *(side.astype(float) * scale for side in biases)))

    @property
    def _fallback(self) -> float | None:
        return None if self.biased else self._mean

    def _fold(self, history: Sparse) -> tuple[NDArray[Any], float]:
        """Ridge regression, on the same objective."""
        own, (mean, scale, penalty) = self._factors, self._units
        rows = np.full((len(history.columns), self.n_factors + 1), float(self.biased))
        rows[:, :-1] = own.items[history.columns] / math.sqrt(scale)
        wanted = (history.values - mean - own.baseline.items[history.columns]) / scale
        ridge = np.append(np.ones(self.n_factors), BIAS_PENALTY) * max(penalty, 1e-9) * len(rows)
        solution = solve_ridge(np.diag(ridge), rows, np.ones(len(rows)), wanted)
        return solution[:-1] * math.sqrt(scale), solution[-1] * scale

    @property
    def user_biases_(self) -> Doubles:
        return read_only(self._own().baseline.users)

    @property
    def item_biases_(self) -> Doubles:
        return read_only(self._own().baseline.items)

    @property
    def mean_(self) -> float:
        return self._own().baseline.mean

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return super()._arrays() | {
            name: np.array(getattr(self, name), float) for name in self._fitted[2:]
        }

    def _adopt_arrays(self, state: State) -> None:
        super()._adopt_arrays(state)
        state.array("user_factors", np.float32, None, self.n_factors)
        for name in self._fitted[2:]:
            setattr(self, name, state.array(name, np.float64, None).tolist())
