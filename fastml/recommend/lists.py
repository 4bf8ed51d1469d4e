"""Ranked lists of items."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._top import TopK
from fastml._runtime.arrays import Doubles, require_memory
from fastml._runtime.files import PathLike
from fastml.recommend._sparse import has_short
from fastml.recommend.ids import keys_of
from fastml.recommend.sparse import Sparse

BYTES_PER_PLACE = 60  # in a list, and then in the table that is made of it


def require_room(n_users: int, n: int) -> None:
    """Refuse lists that cannot fit."""
    if n_users > 1:  # one list is no longer than the model's own arrays
        what = f"listing {n:,} items for {n_users:,} users"
        require_memory(n_users * n * BYTES_PER_PLACE, what, "ask for fewer at a time")


class Lists(NamedTuple):
    """A row of item codes for each user, best first and filled up with -1, and their scores."""

    items: NDArray[np.int64]
    scores: NDArray[Any]

    @classmethod
    def empty(cls, n_users: int, n: int) -> "Lists":
        """Return lists with room for `n`."""
        items = np.empty((n_users, n), np.int64)
        items.fill(-1)
        return cls(items, np.zeros((n_users, n)))

    @classmethod
    def best_of(cls, candidates: Sparse, n: int) -> "Lists":
        """Return each row's `n` columns with the highest float32 values."""
        is_filled = np.arange(max(1, candidates.counts.max(initial=0))) < candidates.counts[:, None]
        items, scores = np.full(is_filled.shape, -1), np.full(is_filled.shape, -np.inf, np.float32)
        items[is_filled], scores[is_filled] = candidates.columns, candidates.values
        top = TopK(len(candidates), n)
        top.offer(scores, 0)
        places, scores = top.finish()
        return cls(np.where(places < 0, -1, np.take_along_axis(items, places, 1)), scores)


@dataclass(frozen=True, eq=False, repr=False)
class Recommendations:
    """A long table, with a row for each item of each user's list. Ranks start at 1."""

    user: NDArray[Any]
    item: NDArray[Any]
    score: Doubles
    rank: NDArray[np.int64]

    @classmethod
    def _of(cls, users: NDArray[Any], lists: Lists, item_ids: NDArray[Any]) -> "Recommendations":
        n, items, scores = lists.items.shape[1], lists.items.ravel(), lists.scores.ravel()
        ranks = np.arange(1, n + 1)
        ranks = ranks if len(users) == 1 else np.tile(ranks, len(users))
        users = users.repeat(n)
        if has_short(lists.items):
            is_listed = items >= 0
            users, items, scores, ranks = (own[is_listed] for own in (users, items, scores, ranks))
        return cls(users, item_ids[items], scores, ranks)

    def __len__(self) -> int:
        return len(self.rank)

    def __iter__(self) -> Iterator[tuple[Any, Any, float, int]]:
        return zip(*map(keys_of, vars(self).values()), strict=True)

    def __repr__(self) -> str:
        head = Recommendations(*(column[:10] for column in vars(self).values()))
        lines = [f"{user!r}\t{item!r}\t{score:.4g}\t{rank}" for user, item, score, rank in head]
        return "\n".join(["\t".join(vars(self)), *lines, f"({len(self):,} rows)"])

    def to_pandas(self) -> Any:
        """Return a frame with these four columns."""
        import pandas

        return pandas.DataFrame(vars(self))

    def to_dict(self) -> dict[Any, list[Any]]:
        """Return each user's items, best first."""
        lists: dict[Any, list[Any]] = {}
        for user, item, _, rank in self:
            if rank == 1:
                lists[user] = []
            lists[user].append(item)
        return lists

    def write(self, path: PathLike) -> None:
        """Write CSV, or TSV or Parquet if the name ends so. This needs the `tables` extra."""
        from fastml._tables.writing import write_table

        write_table(path, vars(self))
