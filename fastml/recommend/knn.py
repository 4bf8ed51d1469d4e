"""User and item filtering."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._runtime.checks import check_flag
from fastml._runtime.model_file import State
from fastml.recommend._similar import Poll
from fastml.recommend.ids import MAX_IDS
from fastml.recommend.lists import Lists
from fastml.recommend.neighbourhood import Neighbourhood
from fastml.recommend.norms import Norm
from fastml.recommend.requests import Request
from fastml.recommend.scan import Scan
from fastml.recommend.sparse import Codes, Sparse

MAX_STORED_ITEMS = 6000  # whose similarities take 288 MB at most


@dataclass(eq=False)
class UserKNN(Neighbourhood):
    """Predicts from the most similar users who have rated the item (Resnick et al., 1994).

    A prediction is the user's usual rating plus the weighted mean of the neighbours' deviations
    from theirs. Similarities are worked out when they are needed, so memory grows with the ratings
    alone.

    Parameters
    ----------
    similarity : str, optional
        A measure of `fastml.similarity`, or "pearson_baseline": the co-rated cosine of what is left
        after mean + user bias + item bias. By default, lists go by "overlap", and predictions
        by "pearson_baseline", or for counts by "cosine".
    k : int or None
        The most neighbours. None takes all that reach `min_similarity`.
    min_similarity : float
        The least that a neighbour has, before weighting. It must also be above 0.
    normalize : {"baseline", "mean", "zscore", None}
        What the usual rating is.
    shrinkage : float, optional
        With n co-rated entries, a similarity is multiplied by (n - 1) / (n - 1 + shrinkage). The
        default is 100, and for "cosine" and "overlap" 0, which turns it off.
    significance : int
        It is also multiplied by min(n, significance) / significance.
    min_support, min_neighbours : int
        The fewest co-rated entries for a similarity, and the fewest neighbours for a prediction
        other than the usual rating.
    rank_by : {"similarity", "rating"}
        `recommend` sums the neighbours' similarities, each weighted by how high its rating is among
        all ratings; or it predicts every rating, which is slow and ranks poorly.
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Examples
    --------
    >>> from fastml import Ratings, UserKNN
    >>> ratings = Ratings.from_matrix({"ann": {"a": 1, "b": 3}, "bo": {"a": 2, "b": 3, "c": 4}})
    >>> model = UserKNN("pearson", normalize="mean").fit(ratings)
    >>> round(model.predict("ann", "c"), 4)  # ann's mean of 2, and bo's 4 - 3
    3.0
    """

    _role: ClassVar = "user"

    def _train(self) -> None:
        self._space("user", self._measure)

    def _scan_new(self, history: Sparse, measure: str) -> Scan:
        if measure == "pearson_baseline":
            history = history.holding(self._baseline.for_users(history).residuals(history, "user"))
        return self._space("user", measure).scan_new(history)

    def _polled(self, history: Sparse, norm: Norm) -> tuple[Scan, Poll]:
        return self._scan_new(history, self._measure), self._poll

    @cached_property
    def _likings(self) -> Sparse:
        return self._strengths(self._ratings._by_user)

    def _nearest(self, codes: Codes, n_threads: int = 1) -> Sparse:
        return self._space("user", self._list_measure).scan.neighbours(codes, self._k, n_threads)

    def _evidence(self, request: Request) -> tuple[Sparse, Sparse]:
        if request.codes is not None:
            return self._nearest(request.codes, request.n_threads), self._likings
        scan = self._scan_new(request.histories, self._list_measure)
        return scan.neighbours(np.zeros(1, np.int32), self._k), self._likings

    def _links(self, user: Codes, item: Codes, raters: Codes) -> Doubles:
        return self._nearest(user).at(raters)


@dataclass(eq=False)
class ItemKNN(Neighbourhood):
    """Predicts from the most similar items that the user has rated (Sarwar et al., 2001).

    It has `UserKNN`'s parameters, and one more. Each item's neighbours are found by `fit`, and
    saved with the model.

    Parameters
    ----------
    store_all : bool, optional
        Keep every similarity above `min_similarity`, at eight bytes each. Otherwise each item keeps
        its best `k`, which is all that `recommend` needs, and `predict` works out the others again.
        Results are the same. The default is True for up to 6,000 items.

    Examples
    --------
    >>> from fastml import ItemKNN, Ratings
    >>> bought = Ratings([1, 1, 2, 2, 3, 4], ["tea", "jam", "tea", "jam", "tea", "ink"])
    >>> ItemKNN().fit(bought).recommend_for(["jam"], n=1).item.tolist()
    ['tea']
    """

    store_all: bool | None = field(default=None, kw_only=True)

    _role: ClassVar = "item"
    _fitted: ClassVar = ("_ratings", "_nearest", "_stored")

    def _check(self) -> None:
        super()._check()
        if self.store_all is not None:
            self.store_all = bool(check_flag("store_all", self.store_all))

    def _train(self) -> None:
        every, measure = np.arange(self._ratings.n_items, dtype=np.int32), self._measure
        self._stored: Sparse | None = None
        if len(every) <= MAX_STORED_ITEMS if self.store_all is None else self.store_all:
            scan = self._space("item", measure).scan
            self._stored = scan.neighbours(every, MAX_IDS, self._n_threads)
        if self._stored is not None and measure == self._list_measure:
            scan = self._scan
        else:
            scan = self._space("item", self._list_measure).scan
        self._nearest = scan.neighbours(every, self._k, self._n_threads)
        self._spaces.clear()

    @cached_property
    def _scan(self) -> Scan:
        return super()._scan if self._stored is None else Scan.of_stored(self._stored)

    @cached_property
    def _nearest_scan(self) -> Scan:
        return Scan.of_stored(self._nearest)

    def _similar(self, role: str, code: int, n: int) -> Lists:
        if role == "item" and n <= self._k:
            return self._nearest_scan.most_like(code, n)
        return super()._similar(role, code, n)

    def _polled(self, history: Sparse, norm: Norm) -> tuple[Scan, Poll]:
        return self._scan, Poll(norm.deviations(history), self._k, self.min_neighbours)

    def _evidence(self, request: Request) -> tuple[Sparse, Sparse]:
        return self._strengths(request.histories), self._nearest

    def _links(self, user: Codes, item: Codes, raters: Codes) -> Doubles:
        nearest = self._nearest.take(raters)
        return nearest.sums(nearest.values * (nearest.columns == item))

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return self._nearest.arrays("nearest") | (
            self._stored.arrays("all") if self._stored else {}
        )

    def _adopt_arrays(self, state: State) -> None:
        def restored(name: str) -> Sparse:
            rows = Sparse.restored(state, name, np.float32, *[self._ratings.n_items] * 2)
            if not (rows.values.min(initial=1) > 0 and rows.values.max(initial=1) <= 1):
                raise ValueError("its similarities are not from 0 to 1")
            return rows

        self._nearest = restored("nearest")
        self._stored = restored("all") if "all.starts" in state.arrays else None
