import datetime
import pickle
from collections import defaultdict
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fastml
from fastml import Popularity, Ratings

from .data import named, stars, triples

IDS = [
    [3, -7, 10**12],
    [2**63, -1, 10**30],
    np.array([2**64 - 1, 2**63, 5], np.uint64),
    np.array([-128, 127, 0], np.int8),
    ["0195153448", "195153448", "书\0"],
    np.array(["b", "a", "ab"]),
    np.array([b"b", b"a", b"\xff"]),
    [1, "1", b"1"],
    [0.5, 1.0, -2.0],
    [("shop", 1), ("shop", 2), ("web", (1, None))],
    [UUID(int=i) for i in (9, 4, 7)],
    [Decimal("1.10"), Decimal(2), Decimal("-0.1")],
    [datetime.date(2024, 1, day) for day in (3, 1, 2)],
    np.array(["2024-01-03", "2024-01-01", "1900-01-01"], "M8[ns]"),
]


@pytest.mark.parametrize("ids", IDS, ids=lambda ids: repr(ids[0]))
def test_ids_come_out_as_they_went_in(ids, tmp_path):
    def pick(*places):
        return ids[list(places)] if isinstance(ids, np.ndarray) else [ids[i] for i in places]

    Popularity().fit(Ratings(pick(0, 1, 1, 2), pick(0, 0, 1, 2))).save(tmp_path / "model")
    top = fastml.load(tmp_path / "model").recommend(ids[2], n=2)
    assert (list(top.user), list(top.item)) == ([ids[2]] * 2, [ids[0], ids[1]])
    if isinstance(ids, np.ndarray):
        assert top.item.dtype == ids.dtype
    else:
        assert list(map(type, top.item.tolist())) == [type(ids[0]), type(ids[1])]


def test_other_ids_pickle_and_say_so(tmp_path):
    model = Popularity().fit(Ratings([frozenset("a"), frozenset("b")], [1, 2]))
    assert pickle.loads(pickle.dumps(model)).recommend(frozenset("a")).item.tolist() == [2]
    with pytest.raises(ValueError, match=r"frozenset.*use pickle"):
        model.save(tmp_path / "model")


rows = st.lists(
    st.tuples(st.integers(0, 5), st.integers(-2, 2), st.integers(0, 5), st.integers(0, 3)),
    min_size=1,
)


@given(rows, st.sampled_from(["last", "mean", "sum"]), st.booleans(), st.sampled_from([1, 10**9]))
def test_repeats_follow_the_policy(rows, policy, has_times, spread):
    rows = [(user * spread, *rest) for user, *rest in rows]
    pairs = defaultdict(list)
    for user, item, value, _ in sorted(rows, key=lambda row: row[3] * has_times):
        pairs[user, item].append(value)
    merge = {"last": lambda values: values[-1], "mean": np.mean, "sum": sum}[policy]
    ratings = Ratings(*list(zip(*rows, strict=True))[: 3 + has_times], duplicates=policy)
    assert triples(ratings) == [(*pair, merge(values)) for pair, values in sorted(pairs.items())]
    assert ratings.n_repeats == len(rows) - len(pairs)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_many_rows_on_many_threads(is_sorted):
    users, items, values = np.random.default_rng(0).integers(1, [[3000], [700], [6]], (3, 700_000))
    order = np.lexsort([items, users]) if is_sorted else np.arange(len(users))
    with fastml.thread_limit(5):
        ratings = Ratings(users[order], items[order], values[order], duplicates="sum")
    assert (ratings.to_sparse() != sparse.csr_array((values, (users - 1, items - 1)))).nnz == 0


def test_zero_is_a_rating_and_a_blank_is_none():
    ratings = Ratings([1, 2, 3, 4], [1, 1, 2, 3], [0, None, np.nan, 5])
    assert (triples(ratings), ratings.n_blank, ratings.n_users) == ([(1, 1, 0), (4, 3, 5)], 2, 2)
    assert "2 blank rows" in repr(ratings)


def test_rows_without_values_are_counted():
    assert Ratings(["a", "a", "b"], ["x", "x", "x"]).values.tolist() == [2, 1]


def test_ratings_do_not_share_the_callers_arrays():
    columns = [
        np.array([0, 1], np.int32),
        np.array([0, 1], np.int32),
        np.array([1.0, 2]),
        np.array([5, 6]),
    ]
    ratings = Ratings(*columns[:3]), Ratings(*columns)
    for column in columns:
        column[:] = 0
    assert [triples(own) for own in ratings] == [[(0, 0, 1), (1, 1, 2)]] * 2
    assert ratings[1].times.tolist() == [5, 6]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([], []), "no ratings"),
        (([1], [1], [None]), "every value is blank"),
        (([1, 2], [1]), "2 users and 1 items"),
        (([1, 2], [1, 2], [1]), "2 users and 1 values"),
        (([1, 2], [1, 2], [1, "five"]), "row 1 has 'five'"),
        (([1, 2], [1, 2], [1, np.inf]), "row 1 has inf"),
        (([1, None], [1, 2]), "users has no id in row 1"),
        (([1, 2], np.array([1, np.nan])), "items has no id in row 1"),
        (([1, [2]], [1, 2]), "row 1 cannot be hashed"),
        ((np.ones((2, 2)), [1, 2]), "one dimension"),
        (("ratings.csv", [1]), "list or an array"),
        (([1, 2], [1, 2], None, [1, None]), "no time in row 1"),
        (([1, 2], [1, 2], None, ["2024-01-01", "1/2/24"]), "row 1 has '1/2/24'"),
    ],
)
def test_bad_columns(columns, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Ratings(*columns)


def test_a_repeat_can_be_an_error():
    with pytest.raises(ValueError, match="user 'a' has item 7 twice, in rows 0 and 2"):
        Ratings(["a", "b", "a"], [7, 7, 7], duplicates="error")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_frames(frame):
    columns = {"Movie ID": ["x", "y", "x"], "title": ["X", "Y", "X"], "userId": [2, 1, 2]}
    when = [datetime.datetime(2024, 1, day, tzinfo=datetime.UTC) for day in (3, 2, 1)]
    rated = frame(columns | {"Rating": [1, 2, 4], "rated_at": when})
    assert triples(Ratings.from_frame(rated)) == [(1, "y", 2), (2, "x", 1)]
    assert triples(Ratings.from_frame(rated, item="title", time=False)) == [
        (1, "Y", 2),
        (2, "X", 4),
    ]
    assert Ratings.from_frame(frame(columns | {"qty": [1, 2, 4]})).values.tolist() == [2, 5]
    with pytest.raises(ValueError, match="whether the column 'Bewertung' is the rating"):
        Ratings.from_frame(frame(columns | {"Bewertung": [1, 2, 4]}))
    with pytest.raises(
        ValueError, match=r"which of the columns \['Movie ID', 'item_id'\] is the item"
    ):
        Ratings.from_frame(frame(columns | {"item_id": [1, 2, 4]}))
    with pytest.raises(ValueError, match="no column is called 'stars'"):
        Ratings.from_frame(rated, rating="stars")


def test_matrices():
    grid, wanted = [[0, None, 3], [None, None, 5]], [("a", "x", 0), ("a", "z", 3), ("b", "z", 5)]
    columns = dict(zip("xyz", zip(*grid, strict=True), strict=True))
    stored = sparse.coo_array(([0, 3, 5], ([0, 0, 1], [0, 2, 2])))
    for matrix in grid, np.ma.masked_invalid(np.array(grid, float)), stored, stored.tocsc():
        assert triples(Ratings.from_matrix(matrix, ["a", "b"], list("xyz"))) == wanted
    frames = pd.DataFrame(columns, ["a", "b"]), pl.DataFrame({"who": ["a", "b"]} | columns)
    for matrix in *frames, {"a": {"x": 0, "z": 3}, "b": {"z": 5}}:
        assert triples(Ratings.from_matrix(matrix)) == wanted
    assert triples(Ratings.from_matrix([[0, 2]], missing=0)) == [(0, 1, 2)]
    assert triples(Ratings.from_matrix(pd.DataFrame({"Player": [5]}, ["a"]))) == [
        ("a", "Player", 5)
    ]
    assert triples(Ratings.from_matrix(pd.DataFrame({"movieId": [7], "a": [5]}))) == [("a", 7, 5)]
    assert (
        Ratings.from_matrix(sparse.coo_array((np.int8([100, 100]), ([0, 0], [0, 0])))).values == 200
    )
    with pytest.raises(ValueError, match="'x' stands twice"):
        Ratings.from_matrix(grid, items=list("xyx"))


def test_random_splits_and_folds_part_the_ratings():
    ratings = named(stars())
    train, test = ratings.split(0.25, random_state=1)
    assert len(test) == round(len(ratings) / 4)
    assert sorted(triples(train) + triples(test)) == triples(ratings)
    assert (
        triples(test)
        == triples(ratings.split(0.25, random_state=1)[1])
        != triples(ratings.split(0.25)[1])
    )
    folds = list(ratings.folds(3))
    assert sorted(row for _, test in folds for row in triples(test)) == triples(ratings)
    assert all(sorted(triples(a) + triples(b)) == triples(ratings) for a, b in folds)


def test_the_last_ratings_go_by_time_and_then_by_row():
    ratings = Ratings([1, 1, 1, 1, 2, 2], list("dcbaxy"), times=[9, 5, 5, 1, 1, 2])
    train, test = ratings.split(last=2)
    assert (train.items.tolist(), test.items.tolist()) == (list("acxy"), list("bd"))
    assert train.item_ids.tolist() == list("acxy")


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns", None])
@pytest.mark.parametrize(
    "at", ["2024-02-01", 20240201, datetime.date(2024, 2, 1), np.datetime64("2024-02")]
)
def test_a_split_at_a_time_leaks_no_later_purchase(unit, at, tmp_path):
    times = np.array(["2024-01-01", "2024-03-01", "2024-02-01", "2024-01-05"], f"M8[{unit or 'D'}]")
    Ratings([1, 1, 1, 2], list("aaab"), times=times.astype(int) if unit else times).save(
        tmp_path / "r"
    )
    train, test = Ratings.load(tmp_path / "r").split(at=at)
    assert (triples(train), triples(test)) == ([(1, "a", 1), (2, "b", 1)], [(1, "a", 2)])


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"at": 9}, "test part is empty: at is 9, and times go from 1 to 3"),
        ({"at": "2024-01-01"}, "cannot be compared"),
        ({"last": 5}, "no user has more than 5"),
        ({"fraction": 1}, "training part is empty"),
        ({"fraction": 0.5, "last": 1}, "only one"),
    ],
)
def test_bad_splits(how, message):
    with pytest.raises(ValueError, match=message):
        Ratings([1, 1, 2], [1, 2, 3], times=[1, 2, 3]).split(**how)
