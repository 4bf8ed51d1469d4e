"""The interface that every recommender has."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._runtime.checks import check_choice, check_flag, check_int
from fastml._runtime.fitted import Fitted
from fastml._runtime.model_file import State
from fastml._runtime.pool import keeping_threads
from fastml.recommend._sparse import fill_lists
from fastml.recommend.columns import as_values
from fastml.recommend.events import Events, merge
from fastml.recommend.ids import Ids, as_column
from fastml.recommend.lists import Lists, Recommendations
from fastml.recommend.ratings import Ratings
from fastml.recommend.sparse import Codes, Counts, Sparse

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Request:
    """A call for lists of `n` allowed items. `codes` is None for users who are not in the model."""

    codes: Codes | None
    histories: Sparse
    skipped: Sparse
    is_allowed: Mask
    n: int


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
        """Return one list, of the other users or items that are most like one."""

    def _estimate(self, users: Codes, items: Codes) -> Doubles:
        """Return ratings, unclipped. A code of -1 is unknown."""
        raise NotImplementedError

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
        return self._ratings.values.min(), self._ratings.values.max()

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
        sides = (self._ratings._users, users), (self._ratings._items, items)
        codes = [ids.find(ids.column(given), self._n_threads) for ids, given in sides]
        are_single = [ids.is_one(given) for ids, given in sides]
        if any(are_single):
            codes = [side.copy() for side in np.broadcast_arrays(*codes)]
        if len(codes[0]) != len(codes[1]):
            raise ValueError(f"there are {len(codes[0]):,} users and {len(codes[1]):,} items")
        ratings = self._estimate(*codes)
        ratings = ratings.clip(*self._range) if check_flag("clip", clip) else ratings
        return float(ratings[0]) if all(are_single) else ratings

    def _allowed(self, items: Any, exclude: Any) -> Mask:
        ids = self._ratings._items
        is_allowed = np.full(len(ids) + 1, items is None)  # the last place takes unknown items
        for given, verdict in (items, True), (exclude, False):
            if given is not None:
                is_allowed[ids.find(ids.column(given))] = verdict
        return is_allowed[:-1]

    def _fill(self, lists: Lists, skipped: Sparse, is_allowed: Mask, counts: bool) -> Lists:
        """Fill short lists with popular items, which score their number of users or else 0."""
        if lists.items.size and lists.items[:, -1].min() < 0:
            order = self._popular[is_allowed[self._popular]]
            scores = self._item_counts[order].astype(float) * counts
            marks = np.zeros(len(is_allowed), np.int64)
            fill_lists(order, scores, skipped.starts, skipped.columns, marks, *lists)
        return lists

    def _lists(
        self, codes: Codes | None, histories: Sparse, n: int, is_allowed: Mask, exclude_seen: bool
    ) -> Lists:
        skipped = histories if exclude_seen else Sparse.empty(len(histories), len(is_allowed))
        if not (n and len(histories)):
            return Lists.empty(len(histories), n)
        with keeping_threads():
            items, scores = self._rank(Request(codes, histories, skipped, is_allowed, n))
        return self._fill(Lists(items, scores.astype(float)), skipped, is_allowed, False)

    def _lists_by_code(self, codes: Codes, n: int, is_allowed: Mask, exclude_seen: bool) -> Lists:
        n = min(check_int("n", n, 0), int(np.count_nonzero(is_allowed)))
        lists, is_known = Lists.empty(len(codes), n), codes >= 0
        histories = self._ratings._by_user.take(codes[is_known])
        found = self._lists(codes[is_known], histories, n, is_allowed, exclude_seen)
        if is_known.all():
            return found
        popular = self._fill(Lists.empty(1, n), Sparse.empty(1, 1), is_allowed, True)
        for whole, known, other in zip(lists, found, popular, strict=True):
            whole[is_known], whole[~is_known] = known, other
        return lists

    def _table(self, users: NDArray[Any], lists: Lists) -> Recommendations:
        rows, places = np.nonzero(is_listed := lists.items >= 0)
        items = self._ratings.item_ids[lists.items[is_listed]]
        return Recommendations(users[rows], items, lists.scores[is_listed], places + 1)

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
        seen = bool(check_flag("exclude_seen", exclude_seen))
        return self._table(
            column, self._lists_by_code(codes, n, self._allowed(items, exclude), seen)
        )

    def _history(self, given: Any) -> Sparse:
        """Return a new user's ratings of known items, as one row."""
        self._require_fitted()
        ids, policy = self._ratings._items, "last"
        if hasattr(given, "columns"):
            raise TypeError("a new user's ratings are a mapping or a list of items, not a table")
        if (
            hasattr(given, "keys") and hasattr(given, "dtype") and given.dtype.kind in "biuf"
        ):  # a pandas Series
            if given.index.name is None and given.index.dtype.kind == "i":
                raise TypeError(
                    "a Series of numbers may be items or ratings; pass its tolist() or to_dict()"
                )
            given = given.to_dict()
        if isinstance(given, Mapping):
            pairs = list(given.items())
            items = ids.find(as_column([item for item, _ in pairs], "items"))
            values = as_values([value for _, value in pairs], "the ratings")
        else:
            items, policy = ids.find(ids.column(given)), "sum"
            values = np.ones(len(items))
            if self._ratings._policy != "sum":  # to name an item is to like it
                values, policy = values * self._range[1], "last"
        is_kept = (items >= 0) & (values == values)
        if not is_kept.any():
            return Sparse.empty(1, len(ids))
        own = np.zeros(is_kept.sum(), np.int32), items[is_kept], values[is_kept], None, None
        return merge(Events(Ids("user", np.zeros(1)), ids, *own), policy, 1).by_user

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
        history, is_allowed = self._history(ratings), self._allowed(items, exclude)
        if len(history.columns):
            n = min(check_int("n", n, 0), int(np.count_nonzero(is_allowed)))
            seen = bool(check_flag("exclude_seen", exclude_seen))
            lists = self._lists(None, history, n, is_allowed, seen)
        else:
            lists = self._lists_by_code(np.array([-1], np.int32), n, is_allowed, False)
        return self._table(np.array([None]), lists)

    def _most_like(self, ids: Ids, given: Any, n: int) -> list[tuple[Any, float]]:
        code, n = ids.code(given), min(check_int("n", n, 0), len(ids) - 1)
        codes, scores = self._similar(ids.role, code, n) if n else Lists.empty(1, 0)
        return list(zip(ids.listed(codes[codes >= 0]), scores[codes >= 0].tolist(), strict=True))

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
            self._adopt_arrays(State({}, pickled[1][1]))


def require_ratings(given: Any, call: str) -> None:
    """Raise for anything but a `Ratings`."""
    if not isinstance(given, Ratings):
        raise TypeError(
            f"{call} takes Ratings, not {type(given).__name__}; make them with Ratings(users, "
            "items, "
            "values), Ratings.from_frame, Ratings.from_matrix or Ratings.read"
        )
