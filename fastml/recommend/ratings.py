"""Who rated or bought what."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, read_only, realigned
from fastml._runtime.checks import check_choice, check_float, check_int
from fastml._runtime.files import PathLike
from fastml._runtime.model_file import State
from fastml._runtime.persistence import Persistent
from fastml._runtime.pool import keeping_threads
from fastml._runtime.threads import count_threads
from fastml.recommend.columns import as_times, as_values, is_from
from fastml.recommend.events import MAX_RATINGS, POLICIES, Events, merge
from fastml.recommend.ids import Ids
from fastml.recommend.packing import pack, unpack
from fastml.recommend.roles import Choice, Found
from fastml.recommend.sparse import Codes, Sparse


class Ratings(Persistent):
    """One value for each (user, item) pair that has one, in order of user and then item.

    Parameters
    ----------
    users, items : lists or arrays of ids
        Ids may be of any type that can be hashed, and come out as they went in.
    values : list or array of numbers, optional
        0 is a rating. A row with None or NaN has none, and is left out. Without values, each row
        counts 1.
    times : list or array of numbers, dates or ISO 8601 text, optional
    duplicates : {"last", "mean", "sum", "error"}, optional
        What a pair with several rows gets. By default the last value, by time if there are times;
        without values, the number of rows.

    Attributes
    ----------
    users, items, values, times : read-only arrays with a place for each rating
    user_ids, item_ids : the distinct ids
    n_blank, n_repeats : int
        The rows that were left out for having no value, and those merged into another.
    columns : dict
        The name of the table's column that each role was taken from.

    Examples
    --------
    >>> from fastml import Ratings
    >>> ratings = Ratings(["ann", "bo", "ann"], ["tea", "tea", "tea"], [2, 4, 5])
    >>> ratings.users.tolist(), ratings.values.tolist(), ratings.n_repeats
    (['ann', 'bo'], [5.0, 4.0], 1)
    """

    def __init__(
        self,
        users: Any,
        items: Any,
        values: Any = None,
        times: Any = None,
        *,
        duplicates: str | None = None,
    ) -> None:
        policy = duplicates or ("sum" if values is None else "last")
        check_choice("duplicates", policy, POLICIES)
        n_threads = count_threads()
        with keeping_threads():
            user_ids, users = Ids.of("user", users, n_threads)
            item_ids, items = Ids.of("item", items, n_threads)
            n = check_int("the number of ratings", len(users), 0, MAX_RATINGS)
            values = np.ones(n) if values is None else as_values(values)
            times = None if times is None else as_times(times)
            for name, column in {"items": items, "values": values, "times": times}.items():
                if column is not None and len(column) != n:
                    raise ValueError(f"there are {n:,} users and {len(column):,} {name}")
            is_rated = values == values
            if not (n_rated := int(np.count_nonzero(is_rated))):
                raise ValueError(f"there are no ratings{': every value is blank' * bool(n)}")
            if times is not None and (has_no_time := is_rated & (times != times)).any():
                raise ValueError(f"times has no time in row {has_no_time.argmax()}")
            turns = None if times is None else np.arange(n, dtype=np.uint32)
            events = Events(user_ids, item_ids, users, items, values, times, turns)
            self._hold(events.where(is_rated, n_threads) if n_rated < n else events, policy)
        self.n_blank = n - n_rated

    def _hold(self, events: Events, policy: str) -> Self:
        self._users, self._items, self._policy = events.user_ids, events.item_ids, policy
        self._by_user, self._times, self._turns = merge(events, policy, count_threads())
        self.n_blank, self.n_repeats = 0, len(events.users) - len(self)
        self.columns: dict[str, str] = {}
        # A split at a time must part the rows of one pair, or its training side sees the future.
        self._unmerged: Events | None = None
        if self.n_repeats and events.times is not None:
            self._unmerged = events._replace(values=events.values.copy(), times=events.times.copy())
        return self

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        user: Choice = None,
        item: Choice = None,
        rating: Choice = None,
        time: Choice = None,
        *,
        duplicates: str | None = None,
    ) -> Self:
        """Take the rows of a pandas, Polars or Arrow table.

        Each column is given by name or by position from 0, or is found by its name, such as
        `userId` or `quantity`. `rating=False` and `time=False` ignore such a column. By default,
        the repeats of a quantity are summed.
        """
        from fastml.recommend.frames import frame_columns

        return cls._of(frame_columns(frame, (user, item, rating, time)), duplicates)

    @classmethod
    def _of(cls, found: Found, duplicates: str | None) -> Self:
        ratings = cls(*found[:4], duplicates=duplicates or found.policy)
        ratings.columns = found.names or {}
        return ratings

    @classmethod
    def from_matrix(
        cls, matrix: Any, users: Any = None, items: Any = None, *, missing: float | None = None
    ) -> Self:
        """Take a matrix with a row for each user, or a mapping `{user: {item: rating}}`.

        In a sparse matrix, each stored entry is a rating. In an array or a wide frame, each cell is
        that is not blank and not `missing`: pass `missing=0` if 0 means unrated. `users` and
        `items` are the ids of the rows and columns: by default a frame's labels, or 0, 1, 2...
        """
        from fastml.recommend.frames import matrix_columns

        return cls(*matrix_columns(matrix, users, items, missing))

    @classmethod
    def read(
        cls,
        path: PathLike,
        user: Choice = None,
        item: Choice = None,
        rating: Choice = None,
        time: Choice = None,
        *,
        duplicates: str | None = None,
        wide: bool | None = None,
        missing: float | None = None,
        skip_blank_ids: bool = False,
        **how: Any,
    ) -> Self:
        """Read a text table or a Parquet file. This needs the `tables` extra.

        Columns are chosen as in `from_frame`; without a header, they are user, item, rating and
        time. The ids of a text file are text.

        Parameters
        ----------
        wide : bool, optional
            Whether the file is a grid with a row for each user. By default, its header tells.
        missing : float, optional
            A value that means unrated, such as 0.
        skip_blank_ids : bool
            Leave out the rows that have no user or no item, and count them in `n_blank`.
        encoding : str
            By default UTF-8.
        delimiter, header, decimal, dayfirst : str, bool, str, bool; optional
            Found from the file. Where it is ambiguous, an error says which of them to pass.
        """
        from fastml.recommend.reading import file_columns

        choices = user, item, rating, time
        return cls._of(file_columns(path, choices, wide, missing, skip_blank_ids, how), duplicates)

    def __len__(self) -> int:
        return len(self._by_user.columns)

    def __repr__(self) -> str:
        notes = {"blank rows left out": self.n_blank, "repeated rows merged": self.n_repeats}
        more = "".join(f"; {count:,} {note}" for note, count in notes.items() if count)
        return f"<{len(self):,} ratings of {self.n_items:,} items by {self.n_users:,} users{more}>"

    @property
    def n_users(self) -> int:
        return len(self._users)

    @property
    def n_items(self) -> int:
        return len(self._items)

    @property
    def user_ids(self) -> NDArray[Any]:
        return self._users.values

    @property
    def item_ids(self) -> NDArray[Any]:
        return self._items.values

    @property
    def users(self) -> NDArray[Any]:
        return np.repeat(self.user_ids, self._by_user.counts)

    @property
    def items(self) -> NDArray[Any]:
        return self.item_ids[self._by_user.columns]

    @property
    def values(self) -> Doubles:
        return read_only(self._by_user.values)

    @property
    def times(self) -> NDArray[Any] | None:
        return None if self._times is None else read_only(self._times)

    def to_pandas(self) -> Any:
        """Return a frame with the columns user, item, rating and, if there are times, time."""
        import pandas

        columns = {"user": self.users, "item": self.items, "rating": self.values}
        return pandas.DataFrame(columns | ({} if self._times is None else {"time": self._times}))

    def to_sparse(self) -> Any:
        """Return a SciPy `csr_array`, with the rows `user_ids` and the columns `item_ids`."""
        return self._by_user.to_scipy().copy()

    def _codes_of(self, other: "Ratings") -> tuple[Codes, Codes]:
        """Return the codes here, or -1, of the user and the item of each of other ratings."""
        users = np.repeat(self._users.find(other.user_ids), other._by_user.counts)
        return users, self._items.find(other.item_ids)[other._by_user.columns]

    def _events(self) -> Events:
        rows = self._by_user
        own = rows.row_numbers(), rows.columns, rows.values, self._times, self._turns
        return Events(self._users, self._items, *own)

    def _parts(self, events: Events, is_test: NDArray[np.bool_], why: str) -> tuple[Self, Self]:
        if is_test.all() or not is_test.any():
            raise ValueError(f"the {'training' if is_test.any() else 'test'} part is empty: {why}")
        train, test = (
            object.__new__(type(self))._hold(events.where(side, count_threads()), self._policy)
            for side in (~is_test, is_test)
        )
        return train, test

    def split(
        self,
        fraction: float | None = None,
        *,
        last: int | None = None,
        at: Any = None,
        random_state: int | None = 0,
    ) -> tuple[Self, Self]:
        """Return `(train, test)`. Give one way to choose the test part; the default is a fifth.

        Parameters
        ----------
        fraction : float
            That share of the ratings, at random.
        last : int
            Each user's latest so many. A user who has no more than that stays in training.
        at : number, date or ISO 8601 text
            The rows from that time on.
        """
        if sum(way is not None for way in (fraction, last, at)) > 1:
            raise ValueError("give only one of fraction, last and at")
        if last is None and at is None:
            share = check_float("fraction", 0.2 if fraction is None else fraction, 0, 1)
            is_test = np.arange(len(self)) < round(share * len(self))
            np.random.default_rng(random_state).shuffle(is_test)
            return self._parts(self._events(), is_test, f"it is {share:g} of {len(self):,} ratings")
        if self._times is None or self._turns is None:
            raise ValueError("a split by time needs times, and these ratings have none")
        if last is None:
            events = self._unmerged or self._events()
            assert events.times is not None
            why = f"at is {at!r}, and times go from {events.times.min()} to {events.times.max()}"
            return self._parts(events, is_from(events.times, at), why)
        last, events, rows = check_int("last", last, 1, MAX_RATINGS), self._events(), self._by_user
        by_turn = np.argsort(self._turns)
        order = by_turn[np.argsort(self._times[by_turn], kind="stable")].astype(np.uint32)
        shape = self.n_users, 1
        order = Sparse.grouped(
            events.users[order], rows.columns, order, shape, count_threads()
        ).values
        is_test = np.zeros(len(self), bool)
        ends = rows.starts[1:][rows.counts > last]
        if len(ends):
            is_test[order[ends[:, None] - 1 - np.arange(last)]] = True
        return self._parts(events, is_test, f"no user has more than {last} ratings")

    def folds(self, k: int = 5, random_state: int | None = 0) -> Iterator[tuple[Self, Self]]:
        """Return `k` random splits, whose test parts hold each rating once."""
        k = check_int("k", k, 2, max(2, len(self)))
        fold = np.random.default_rng(random_state).permutation(len(self)) % k
        return (self._parts(self._events(), fold == i, "there is one rating") for i in range(k))

    @staticmethod
    def _blank() -> "Ratings":
        return Ratings([0], [0])

    def _matrix_state(self) -> State:
        """Return the part of the state that a model needs."""
        state = State({"duplicates": self._policy}, self._by_user.arrays("ratings"))
        pack(state, "users", self.user_ids)
        pack(state, "items", self.item_ids)
        return state

    def _state(self) -> State:
        state, events = self._matrix_state(), self._unmerged
        state.parameters.update(
            n_blank=self.n_blank, n_repeats=self.n_repeats, columns=self.columns
        )
        if events:
            state.arrays.update(
                row_users=events.users, row_items=events.items, row_values=events.values
            )
        times, turns = (events.times, events.turns) if events else (self._times, self._turns)
        if times is not None and turns is not None:
            pack(state, "times", times)
            state.arrays["turns"] = turns
        return state

    def _restore(self, state: State) -> None:
        self._users, self._items = (
            Ids(role, unpack(state, f"{role}s")) for role in ("user", "item")
        )
        self._by_user = rows = Sparse.restored(
            state, "ratings", np.float64, self.n_users, self.n_items
        )
        self._policy = check_choice("duplicates", state.parameters["duplicates"], POLICIES)
        is_rising = np.empty(len(rows.columns), bool)
        np.greater(rows.columns[1:], rows.columns[:-1], out=is_rising[1:])
        is_rising[rows.starts[:-1]] = True
        if not (rows.counts.all() and is_rising.all() and np.isfinite(rows.values).all()):
            raise ValueError("its ratings are not one number for each pair, in order")
        self._times = self._turns = self._unmerged = None
        if "times" in state.arrays:
            self._times = unpack(state, "times")
            n = len(self._times)
            self._turns = state.array(
                "turns", np.uint32, n if "row_users" in state.arrays else len(self)
            )
            if "row_users" in state.arrays:
                users, items = (
                    state.array(f"row_{side}", np.int32, n) for side in ("users", "items")
                )
                if (users.view("u4") >= self.n_users).any() or (
                    items.view("u4") >= self.n_items
                ).any():
                    raise ValueError("its rows point outside the ratings")
                own = (
                    users,
                    items,
                    state.array("row_values", np.float64, n),
                    self._times,
                    self._turns,
                )
                self._hold(Events(self._users, self._items, *own), self._policy)
        self.columns = state.parameters.get("columns", {})
        self.n_blank, self.n_repeats = (
            state.parameters.get(n, 0) for n in ("n_blank", "n_repeats")
        )

    def __getstate__(self) -> Any:
        return vars(self)  # which also holds ids that a model file cannot

    def __setstate__(self, pickled: Any) -> None:
        vars(self).update(realigned(pickled))
