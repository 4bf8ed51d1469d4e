"""The interface that every recommender has."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, realigned
from fastml._runtime.checks import check_choice, check_flag, check_int
from fastml._runtime.fitted import Fitted
from fastml._runtime.model_file import State
from fastml._runtime.pool import keeping_threads
from fastml.recommend._estimates import Estimator
from fastml.recommend._sparse import fill_lists, has_short
from fastml.recommend.baseline import estimates
from fastml.recommend.history import history_of
from fastml.recommend.ids import Ids
from fastml.recommend.lists import Lists, Recommendations, require_room
from fastml.recommend.ratings import Ratings
from fastml.recommend.requests import Allowed, Request
from fastml.recommend.sparse import Codes, Counts, Sparse

NOBODY = np.array([None])


@dataclass(eq=False)
class Recommender(Fitted):
    """Raw ids go in and come out. A subclass's fields are its parameters."""

    _fitted: ClassVar[tuple[str, ...]] = ("_ratings",)

    def _learn(self, ratings: Ratings, *more: Any) -> None:
        require_ratings(ratings, "fit")
        self._ratings = ratings
        self._train(*more)

    @abstractmethod
    def _train(self) -> None:
        """Set the fitted attributes from `_ratings`."""

    @abstractmethod
    def _rank(self, request: Request) -> Lists:
        """Return lists, which are filled up with popular items where they are short."""

    @abstractmethod
    def _similar(self, role: str, code: int, n: int) -> Lists:
        """Return one list of the `n` others that are most like one, which may be there too."""

    @cached_property
    def _estimator(self) -> Estimator:
        raise NotImplementedError

    def _estimate(self, users: Codes, items: Codes) -> Doubles:
        """Return ratings, unclipped. A code of -1 is unknown."""
        return estimates(self._estimator, users, items, self._threads_for(len(users)))

    def _estimate_one(self, user: int, item: int) -> float:
        """As `_estimate`, without the cost of arrays."""
        return self._estimator.one(user, item)

    def _threads_for(self, n_rows: int) -> int:
        return self._n_threads if n_rows > 1 else 1  # counting the cores takes a system call

    def _arrays(self) -> dict[str, NDArray[Any]]:
        """Return what `_train` has found."""
        return {}

    def _adopt_arrays(self, state: State) -> None:
        """Set the fitted attributes from those arrays, after checking them."""

    @property
    def predicts_ratings(self) -> bool:
        """Whether `predict` has a meaning. Other models only rank."""
        return True

    @property
    def ratings_(self) -> Ratings:
        """The training ratings."""
        self._require_fitted()
        return self._ratings

    def fit(self, ratings: Ratings) -> Self:
        """Learn from a `Ratings`."""
        return self._fit(ratings)

    @cached_property
    def _range(self) -> tuple[float, float]:
        return float(self._ratings.values.min()), float(self._ratings.values.max())

    @cached_property
    def _mean(self) -> float:
        return float(self._ratings.values.mean())

    @cached_property
    def _by_item(self) -> Sparse:
        return self._ratings._by_user.transposed(self._n_threads)

    def _rows_of(self, role: str) -> Sparse:
        return self._ratings._by_user if role == "user" else self._by_item

    @cached_property
    def _item_counts(self) -> Counts:
        return self._ratings._by_user.column_counts()

    @cached_property
    def _popular(self) -> Codes:
        return np.argsort(-self._item_counts, kind="stable").astype(np.int32)

    def predict(self, users: Any, items: Any, clip: bool = True) -> Any:
        """Return the rating that each user would give each item, pair by pair.

        Either may be one id, and two single ids give one number. An unknown user or item gets the
        model's fallback, which rests on the mean rating. `clip` keeps to the training range.
        """
        self._require_fitted()
        if not self.predicts_ratings:
            raise ValueError(f"{self!r} ranks items and predicts no ratings; call recommend")
        user = self._ratings._users.plain_code(users)
        item = self._ratings._items.plain_code(items)
        if user is not None and item is not None:
            rating, (low, high) = self._estimate_one(user, item), self._range
            if check_flag("clip", clip) and not low <= rating <= high:
                return min(max(rating, low), high)
            return rating
        sides = (self._ratings._users, users), (self._ratings._items, items)
        codes = [ids.codes(given, self._n_threads) for ids, given in sides]
        are_single = [ids.is_one(given) for ids, given in sides]
        if any(are_single):
            codes = [side.copy() for side in np.broadcast_arrays(*codes)]
        if len(codes[0]) != len(codes[1]):
            raise ValueError(f"there are {len(codes[0]):,} users and {len(codes[1]):,} items")
        ratings = self._estimate(*codes)
        ratings = ratings.clip(*self._range) if check_flag("clip", clip) else ratings
        return float(ratings[0]) if all(are_single) else ratings

    @cached_property
    def _everything(self) -> Allowed:
        return Allowed(np.ones(self._ratings.n_items, bool), self._popular)

    def _allowed(self, items: Any, exclude: Any) -> Allowed:
        if items is None and exclude is None:
            return self._everything
        ids = self._ratings._items
        is_allowed = np.full(len(ids) + 1, items is None)  # the last place takes unknown items
        for given, verdict in (items, True), (exclude, False):
            if given is not None:
                is_allowed[ids.codes(given)] = verdict
        return Allowed(is_allowed[:-1], self._popular)

    def _fill(self, lists: Lists, skipped: Sparse, allowed: Allowed, counts: bool) -> Lists:
        """Fill short lists with popular items, which score their number of users or else 0."""
        if has_short(lists.items):
            seen = skipped.starts, skipped.columns
            fill_lists(allowed.popular, self._item_counts, counts, *seen, *lists)
        return lists

    def _best_sellers(self, n: int, allowed: Allowed) -> Lists:
        return self._fill(Lists.empty(1, n), Sparse.empty(1, 1), allowed, True)

    def _lists(
        self, codes: Codes | None, histories: Sparse, n: int, allowed: Allowed, exclude_seen: bool
    ) -> Lists:
        n_users = len(histories)
        if not (n and n_users):
            return Lists.empty(n_users, n)
        skipped = histories if exclude_seen else Sparse.empty(n_users, histories.n_columns)
        request = Request(codes, histories, skipped, allowed, n, self._threads_for(n_users))
        if request.n_threads == 1:
            return self._fill(self._rank(request), skipped, allowed, False)
        with keeping_threads():
            return self._fill(self._rank(request), skipped, allowed, False)

    def _lists_by_code(self, codes: Codes, n: int, allowed: Allowed, exclude_seen: bool) -> Lists:
        require_room(len(codes), n)
        are_known = codes.item() >= 0 if len(codes) == 1 else codes.min(initial=0) >= 0
        known = codes if are_known else codes[codes >= 0]
        found = self._lists(known, self._ratings._by_user.take(known), n, allowed, exclude_seen)
        if are_known:
            return found
        lists, is_known = Lists.empty(len(codes), n), codes >= 0
        for whole, own, other in zip(lists, found, self._best_sellers(n, allowed), strict=True):
            whole[is_known], whole[~is_known] = own, other
        return lists

    def _terms(
        self, n: int, items: Any, exclude: Any, exclude_seen: bool
    ) -> tuple[int, Allowed, bool]:
        """Check what lists are asked for, and return it as `_lists` takes it."""
        allowed = self._allowed(items, exclude)
        n = min(check_int("n", n, 0), allowed.count)
        return n, allowed, bool(check_flag("exclude_seen", exclude_seen))

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        items: Any = None,
        exclude: Any = None,
        exclude_seen: bool = True,
        unknown: str = "popular",
    ) -> Recommendations:
        """Return each user's best `n` items. A list is shorter only if no more may be on it.

        Parameters
        ----------
        users : one id or a list of them, optional
            By default, every user in the training ratings.
        items, exclude : lists of ids, optional
            Choose only among these, and never these. Unknown items are never recommended.
        exclude_seen : bool
            Leave out what the user has in the training ratings.
        unknown : {"popular", "skip", "error"}
            What an unknown user gets. Popular items score their number of users.
        """
        self._require_fitted()
        check_choice("unknown", unknown, ("popular", "skip", "error"))
        ids = self._ratings._users
        column = ids.values if users is None else ids.column(users)
        codes = np.arange(len(ids), dtype=np.int32) if users is None else ids.find(column)
        if unknown == "error" and (codes < 0).any():
            ids.code(column[codes < 0][:1].tolist()[0])
        if unknown == "skip":
            column, codes = column[codes >= 0], codes[codes >= 0]
        lists = self._lists_by_code(codes, *self._terms(n, items, exclude, exclude_seen))
        return Recommendations._of(column, lists, self._ratings._items.values)

    def _history(self, given: Any) -> Sparse:
        self._require_fitted()
        liking = None if self._ratings._policy == "sum" else self._range[1]
        return history_of(given, self._ratings._items, liking)

    def recommend_for(
        self,
        ratings: Any,
        n: int = 10,
        items: Any = None,
        exclude: Any = None,
        exclude_seen: bool = True,
    ) -> Recommendations:
        """As `recommend`, for a new user, without refitting. The table's `user` is None.

        `ratings` is a mapping from items to values, or a list of items that were bought or liked.
        Unknown items say nothing, so a user who has only those gets the popular ones.
        """
        history = self._history(ratings)
        n, allowed, exclude_seen = self._terms(n, items, exclude, exclude_seen)
        if len(history.columns):
            lists = self._lists(None, history, n, allowed, exclude_seen)
        else:
            lists = self._best_sellers(n, allowed)
        return Recommendations._of(NOBODY, lists, self._ratings._items.values)

    def _most_like(self, ids: Ids, given: Any, n: int) -> list[tuple[Any, float]]:
        code, keys = ids.code(given), ids.keys
        if not (n := min(check_int("n", n, 0), len(keys) - 1)):
            return []
        codes, scores = self._similar(ids.role, code, n)
        found = zip(codes.tolist()[0], scores.tolist()[0], strict=True)
        return [(keys[other], score) for other, score in found if 0 <= other != code][:n]

    def similar_items(self, item: Any, n: int = 10) -> list[tuple[Any, float]]:
        """Return up to `n` other items and their similarities, highest first."""
        return self._most_like(self.ratings_._items, item, n)

    def similar_users(self, user: Any, n: int = 10) -> list[tuple[Any, float]]:
        """Return up to `n` other users and their similarities, highest first."""
        return self._most_like(self.ratings_._users, user, n)

    def _fitted_state(self) -> State:
        parameters, arrays = self._ratings._matrix_state()
        return State(parameters, arrays | self._arrays())

    def _adopt(self, state: State) -> None:
        self._ratings = object.__new__(Ratings)
        self._ratings._restore(state)
        self._adopt_arrays(state)

    def __getstate__(self) -> Any:
        """Pickle the ratings themselves, which may hold ids that a model file cannot."""
        is_fitted = "_fitted_with" in vars(self)
        return self._unfitted(), (self.ratings_, self._arrays()) if is_fitted else None

    def __setstate__(self, pickled: Any) -> None:
        vars(self).update(pickled[0])
        if pickled[1]:
            self._mark_fitted()
            self._ratings = pickled[1][0]
            self._adopt_arrays(State({}, realigned(pickled[1][1])))


def require_ratings(given: Any, call: str) -> None:
    """Raise for anything but a `Ratings`."""
    if not isinstance(given, Ratings):
        raise TypeError(
            f"{call} takes Ratings, not {type(given).__name__}; make them with "
            "Ratings(users, items, values), Ratings.from_frame, Ratings.from_matrix or Ratings.read"
        )
