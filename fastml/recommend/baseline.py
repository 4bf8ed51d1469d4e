"""The estimate of a rating as mean + user bias + item bias."""

from typing import NamedTuple

import numpy as np

from fastml._runtime.arrays import Doubles
from fastml.recommend.sparse import Codes, Sparse

# A bias is shrunk as if it had this many more ratings, all at the mean. These are Surprise's.
USER_DAMPING, ITEM_DAMPING, N_ROUNDS = 15, 10, 10


def picked(values: Doubles, codes: Codes) -> Doubles:
    """Return the value for each code, and 0 for -1."""
    return np.where(codes >= 0, values[codes], 0)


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

    def estimate(self, users: Codes, items: Codes) -> Doubles:
        """Return each pair's estimate. An unknown side, -1, has no bias."""
        return self.mean + picked(self.users, users) + picked(self.items, items)

    def residuals(self, rows: Sparse, role: str) -> Doubles:
        """Return what is left of the ratings of each user, or of each item."""
        own, other = (self.users, self.items) if role == "user" else (self.items, self.users)
        left = rows.values - other[rows.columns]
        left -= np.repeat(own + self.mean, rows.counts)
        return left  # type: ignore[no-any-return]
