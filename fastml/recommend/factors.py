"""What the models that score by an inner product share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._inner import Catalog
from fastml._neighbors.cosine import nearest, unit
from fastml._neighbors.inner import highest_products
from fastml._runtime.arrays import (
    Doubles,
    Floats,
    as_padded,
    padded_zeros,
    read_only,
    require_memory,
    row_bytes,
)
from fastml._runtime.model_file import State
from fastml.recommend._estimates import Estimator
from fastml.recommend.base import Recommender
from fastml.recommend.baseline import Baseline
from fastml.recommend.lists import Lists
from fastml.recommend.requests import Allowed, Request
from fastml.recommend.sparse import Sparse

MAX_FACTORS = 10_000
MAX_UNALIGNED = 16  # rows, for which mapping memory takes longer than aligning them saves
ARRAYS = ("user_factors", "item_factors", "mean", "user_biases", "item_biases")


class Factors(NamedTuple):
    """A score is the baseline's estimate plus the product of a user's and an item's factors."""

    users: Floats
    items: Floats
    baseline: Baseline


@dataclass(eq=False)
class FactorModel(Recommender):
    """Rows of factors are in the order of `ratings_.user_ids` and `ratings_.item_ids`."""

    _fitted: ClassVar[tuple[str, ...]] = ("_ratings", "_factors")

    @abstractmethod
    def _fold(self, history: Sparse) -> tuple[NDArray[Any], float]:
        """Return the factors and the bias of a new user."""

    def _require_room(self, n_factors: int) -> None:
        size = 2 * (self._ratings.n_users + self._ratings.n_items) * row_bytes(n_factors)
        require_memory(size, f"a model of {n_factors:,} factors", "use fewer")

    def _keep(self, users: Floats, items: Floats, baseline: Baseline | None = None) -> None:
        baseline = baseline or Baseline(0, np.zeros(len(users)), np.zeros(len(items)))
        self._factors = Factors(users, items, baseline)
        for name in "_padded", "_estimator":
            vars(self).pop(name, None)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        users, items, (mean, user_biases, item_biases) = self._factors
        return dict(
            zip(
                ARRAYS,
                [users, items, np.array([mean], float), user_biases, item_biases],
                strict=True,
            )
        )

    def _adopt_arrays(self, state: State) -> None:
        n_users, n_items = self._ratings.n_users, self._ratings.n_items
        users = state.array("user_factors", np.float32, n_users, None)
        items = state.array("item_factors", np.float32, n_items, users.shape[1])
        sizes = zip(ARRAYS[2:], (1, n_users, n_items), strict=True)
        mean, *biases = (state.array(name, np.float64, size) for name, size in sizes)
        if not (users.shape[1] and all(np.isfinite(state.arrays[name]).all() for name in ARRAYS)):
            raise ValueError("its factors are not finite")
        self._keep(users, items, Baseline(float(mean[0]), *biases))

    def _own(self) -> Factors:
        self._require_fitted()
        return self._factors

    @property
    def user_factors_(self) -> Floats:
        return read_only(self._own().users)

    @property
    def item_factors_(self) -> Floats:
        return read_only(self._own().items)

    @cached_property
    def _balance(self) -> float:
        """Item biases are one more factor, shared out so as to lengthen neither side much."""
        return float(np.sqrt(np.abs(self._factors.baseline.items).mean()))

    def _extended(self, rows: NDArray[Any], last: Any) -> Floats:
        dim = rows.shape[1] + (self._balance > 0)
        if len(rows) > MAX_UNALIGNED:
            padded = padded_zeros(len(rows), dim)
        else:
            padded = np.zeros((len(rows), row_bytes(dim) // 4), np.float32)[:, :dim]
        padded[:, : rows.shape[1]] = rows
        if self._balance:
            padded[:, -1] = last
        return padded

    @cached_property
    def _item_rows(self) -> Floats:
        return self._extended(
            self._factors.items, self._factors.baseline.items / (self._balance or 1)
        )

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self._item_rows, np.arange(self._ratings.n_items, dtype=np.int32))

    @cached_property
    def _padded(self) -> tuple[Floats, Floats]:
        return as_padded(self._factors.users), as_padded(self._factors.items)

    @property
    def _fallback(self) -> float | None:
        """The rating of a pair with an unknown side, if it is not the baseline's."""
        return None

    @cached_property
    def _estimator(self) -> Estimator:
        return Estimator(self._factors.baseline, self._padded, self._fallback)

    def _catalog_of(self, allowed: Allowed) -> Catalog:
        if 2 * allowed.count >= len(allowed.mask):
            return self._catalog
        return Catalog(self._item_rows, np.flatnonzero(allowed.mask).astype(np.int32))

    def _rank(self, request: Request) -> Lists:
        own, codes, skipped = self._factors, request.codes, request.skipped
        offsets: np.float64 | Doubles
        if codes is None:
            row, bias = self._fold(request.histories)
            rows, offsets = row[np.newaxis], own.baseline.mean + np.float64(bias)
        elif len(codes) == 1:
            code = codes.item()
            rows, offsets = own.users[code : code + 1], own.baseline.mean + own.baseline.users[code]
        else:
            rows, offsets = own.users[codes], own.baseline.mean + own.baseline.users[codes, None]
        items, scores = highest_products(
            self._catalog_of(request.allowed),
            self._extended(rows, self._balance),
            request.n,
            (skipped.starts, skipped.columns),
            request.allowed.mask,
            request.n_threads,
        )
        return Lists(items, scores.astype(float) + offsets)

    def _similar(self, role: str, code: int, n: int) -> Lists:
        rows = self._padded[role == "item"]
        codes, scores = nearest(rows, unit(rows[code]), n + 1)
        return Lists(codes[np.newaxis], scores[np.newaxis])

    def fold_in(self, ratings: Any) -> Floats:
        """Return the factors of a new user, who is given as to `recommend_for`."""
        history = self._history(ratings)
        if not len(history.columns):
            return np.zeros(self._factors.users.shape[1], np.float32)
        return self._fold(history)[0].astype(np.float32)
