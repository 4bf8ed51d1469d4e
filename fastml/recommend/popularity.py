"""The best-sellers: the baseline that a model must beat, and the fallback for unknown users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastml._runtime.arrays import Doubles
from fastml.recommend.base import Recommender, Request
from fastml.recommend.baseline import ITEM_DAMPING, picked
from fastml.recommend.lists import Lists
from fastml.recommend.measures import Space
from fastml.recommend.scan import Rule
from fastml.recommend.sparse import Codes


@dataclass(eq=False)
class Popularity(Recommender):
    """Recommends the items that the most users have, whatever they rated them.

    It predicts an item's mean rating, damped by ten more ratings at the overall mean. Two items, or
    two users, are alike by the measure "overlap".

    Examples
    --------
    >>> from fastml import Popularity, Ratings
    >>> bought = Ratings([1, 2, 2, 3], ["tea", "tea", "jam", "ink"])
    >>> Popularity().fit(bought).recommend(3).item.tolist()
    ['tea', 'jam']
    """

    def _train(self) -> None:
        pass  # the counts are the base class's

    def _rank(self, request: Request) -> Lists:
        lists = Lists.empty(len(request.histories), request.n)
        return self._fill(lists, request.skipped, request.is_allowed, True)

    @cached_property
    def _biases(self) -> Doubles:
        rows = self._ratings._by_user
        sums = np.bincount(rows.columns, rows.values - self._mean, rows.n_columns)
        return sums / (ITEM_DAMPING + self._item_counts)

    def _estimate(self, users: Codes, items: Codes) -> Doubles:
        return self._mean + picked(self._biases, items)

    @cached_property
    def _spaces(self) -> dict[str, Space]:
        return {}

    def _similar(self, role: str, code: int, n: int) -> Lists:
        if role not in self._spaces:
            self._spaces[role] = Space(self._rows_of(role), "overlap", Rule(), self._n_threads)
        return self._spaces[role].most_like(code, n)
