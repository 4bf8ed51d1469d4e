"""The estimate of a rating as mean + user bias + item bias."""

from typing import NamedTuple

import numpy as np

from fastml._runtime.arrays import Doubles
from fastml._runtime.threads import run_spans
from fastml.recommend._estimates import Estimator
from fastml.recommend.sparse import Codes, Sparse

# A bias is shrunk as if it had this many more ratings, all at the mean. These are Surprise's.
USER_DAMPING, ITEM_DAMPING, N_ROUNDS = 15, 10, 10


def estimates(estimator: Estimator, users: Codes, items: Codes, n_threads: int) -> Doubles:
    """Return each pair's estimate."""
    out = np.empty(len(users))

    def fill(start: int, stop: int) -> None:
        estimator.fill(users[start:stop], items[start:stop], out[start:stop])

    run_spans(fill, len(out), estimator.cost, n_threads)
    return out


class Baseline(NamedTuple):
    """The mean, and each user's and each item's bias."""

    mean: float
    users: Doubles
    items: Doubles

    @classmethod
    def of(cls, by_user: Sparse, by_item: Sparse, mean: float) -> "Baseline":
        """Fit the two sides in turn."""
        user_sums, item_sums = (side.sums() - mean * side.counts for side in (by_user, by_item))
        users = np.zeros(len(by_user))
        for _ in range(N_ROUNDS):
            items = (item_sums - by_item.picked_sums(users)) / (ITEM_DAMPING + by_item.counts)
            users = (user_sums - by_user.picked_sums(items)) / (USER_DAMPING + by_user.counts)
        return cls(mean, users, items)

    def for_users(self, histories: Sparse) -> "Baseline":
        """Return the baseline of new users."""
        sums = histories.sums() - self.mean * histories.counts - histories.picked_sums(self.items)
        return self._replace(users=sums / (USER_DAMPING + histories.counts))

    def residuals(self, rows: Sparse, role: str) -> Doubles:
        """Return what is left of the ratings of each user, or of each item."""
        own, other = (self.users, self.items) if role == "user" else (self.items, self.users)
        left = rows.values - other[rows.columns]
        left -= np.repeat(own + self.mean, rows.counts)
        return left  # type: ignore[no-any-return]
