"""Rows of (user, item, value, time) as they were given, and how they become one for each pair."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._runtime.threads import run_spans
from fastml.recommend.ids import Ids
from fastml.recommend.sparse import Codes, Sparse, starts_of

POLICIES = ("last", "mean", "sum", "error")
MAX_RATINGS = 2**32 - 1


class Events(NamedTuple):
    """Arrays with a place for each row. `turns` orders the rows that have the same time."""

    user_ids: Ids
    item_ids: Ids
    users: Codes
    items: Codes
    values: Doubles
    times: NDArray[Any] | None
    turns: NDArray[np.uint32] | None

    def where(self, is_kept: NDArray[np.bool_], n_threads: int) -> Self:
        """Return some rows, which know only their own ids."""
        user_ids, users = self.user_ids.only(self.users[is_kept], n_threads)
        item_ids, items = self.item_ids.only(self.items[is_kept], n_threads)
        rest = (None if array is None else array[is_kept] for array in self[4:])
        return type(self)(user_ids, item_ids, users, items, *rest)  # type: ignore[arg-type]

    def by_pair(self, load: NDArray[Any], n_threads: int) -> Sparse:
        """Sort a load by user and then by item. The rows of one pair keep their order."""
        users, items = self.users, self.items
        shape = len(self.user_ids), len(self.item_ids)

        def is_sorted(start: int, stop: int) -> bool:
            pairs = users[start : stop + 1].astype(np.int64) << 32 | items[start : stop + 1]
            return bool((pairs[1:] >= pairs[:-1]).all())

        if is_sorted(0, 1000) and all(run_spans(is_sorted, len(users), 20, n_threads)):
            starts = users.searchsorted(np.arange(shape[0] + 1, dtype=np.int32))
            return Sparse(starts, items, load.copy(), shape[1])
        return Sparse.grouped(items, users, load, shape[::-1], n_threads).transposed(n_threads)


class Merged(NamedTuple):
    """One rating for each pair, with the time and turn of its last row."""

    by_user: Sparse
    times: NDArray[Any] | None
    turns: NDArray[np.uint32] | None


def merge(events: Events, policy: str, n_threads: int) -> Merged:
    """Sort the rows by user and item, and merge those of one pair."""
    times, turns = events.times, events.turns
    if times is None or turns is None:
        rows = events.by_pair(events.values, n_threads)
    else:
        rows = events.by_pair(np.arange(len(times), dtype=np.uint32), n_threads)
        times, turns = times[rows.values], turns[rows.values]
        rows = rows.holding(events.values[rows.values])
    is_first = np.empty(len(rows.columns), bool)
    np.not_equal(rows.columns[1:], rows.columns[:-1], out=is_first[1:])
    is_first[rows.starts[:-1]] = True
    if is_first.all():
        return Merged(rows, times, turns)
    if policy == "error":
        place = int(is_first.argmin())
        user, item = rows.starts.searchsorted(place, "right") - 1, rows.columns[place]
        first, second = np.flatnonzero((events.users == user) & (events.items == item))[:2]
        raise ValueError(
            f"user {events.user_ids.listed(np.array([user]))[0]!r} has item "
            f"{events.item_ids.listed(np.array([item]))[0]!r} twice, in rows {first} and {second}; "
            "pass duplicates='last', 'mean' or 'sum'"
        )
    firsts = np.flatnonzero(is_first)
    sizes = np.diff(firsts, append=len(is_first))
    lasts = firsts + sizes - 1
    if times is not None and turns is not None:
        is_latest = times == np.repeat(np.maximum.reduceat(times, firsts), sizes)
        lasts = np.maximum.reduceat(np.where(is_latest, np.arange(len(times)), 0), firsts)
        times, turns = times[lasts], turns[lasts]
    values = rows.values[lasts] if policy == "last" else np.add.reduceat(rows.values, firsts)
    values = values / sizes if policy == "mean" else values
    starts = starts_of(rows.sums(is_first).astype(np.int64))
    return Merged(Sparse(starts, rows.columns[firsts], values, rows.n_columns), times, turns)
