"""The best-sellers: the baseline that a model must beat, and the fallback for unknown users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastml.recommend._estimates import Estimator
from fastml.recommend.baseline import ITEM_DAMPING, Baseline
from fastml.recommend.comparing import Comparing
from fastml.recommend.lists import Lists
from fastml.recommend.requests import Request


@dataclass(eq=False)
class Popularity(Comparing):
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
        return self._fill(lists, request.skipped, request.allowed, True)

    @cached_property
    def _estimator(self) -> Estimator:
        rows = self._ratings._by_user
        sums = np.bincount(rows.columns, rows.values - self._mean, rows.n_columns)
        biases = sums / (ITEM_DAMPING + self._item_counts)
        return Estimator(Baseline(self._mean, np.zeros(len(rows)), biases))
