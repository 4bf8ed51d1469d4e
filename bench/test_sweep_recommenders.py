"""Every call of the recommenders, on tiny, usual and ten-times inputs."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

import fastml
from fastml import Ratings

from .peers import peer
from .sweep import dump, every_size, stars, undump, write_ratings

pytestmark = [pytest.mark.filterwarnings("ignore"), every_size]

LINES = {"plain": "u{},i{},{}\n", "quoted": '"u{}","item {}, the",{}\n'}


def as_matrix(users, items, values):
    return sparse.csr_matrix((values.astype(np.float32), (users, items)))


def as_row(rated, n_items):
    values, items = np.fromiter(rated.values(), np.float32), np.fromiter(rated, np.int32)
    return sparse.csr_matrix((values, items, np.array([0, len(items)], np.int32)), (1, n_items))


@pytest.mark.parametrize("contender", ["fastml", "pandas"])
@pytest.mark.parametrize("kind", LINES)
def test_reading_ratings(race, contender, kind, size, tmp_path):
    """From a CSV file with text ids to a sparse matrix."""
    path, pandas = write_ratings(tmp_path / "ratings.csv", size, LINES[kind]), peer("pandas")

    def call():
        if contender == "fastml":
            return len(Ratings.read(path))
        frame = pandas.read_csv(path)
        users, items = (frame[name].factorize()[0] for name in ("user", "item"))
        return as_matrix(users, items, frame["rating"].to_numpy()).nnz

    race(f"Ratings.read, {kind}, {size}", call, lambda n: {"ratings": n}, None)


def fit(contender, kind, size):
    users, items, values = stars(size)
    if contender == "fastml":
        model = (
            fastml.ImplicitALS() if kind == "ALS" else fastml.ItemKNN("cosine", 20, store_all=False)
        )
        return model.fit(Ratings(users, items, values))
    with threadpool_limits(1, "blas"):
        model = (
            peer("implicit.cpu.als").AlternatingLeastSquares(64)
            if kind == "ALS"
            else peer("implicit.nearest_neighbours").CosineRecommender(21)
        )
        model.fit(as_matrix(users, items, values), show_progress=False)
    return model


fitted = cache(fit)
CALLS = [
    "fit",
    "recommend one",
    "recommend all",
    "recommend_for",
    "recommend_for, row made",
    "similar_items",
    "save",
    "load",
]


@pytest.mark.parametrize("contender", ["fastml", "implicit"])
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("kind", ["ALS", "item cosine"])
def test_top_lists(race, contender, kind, call, size, tmp_path):
    """implicit's files hold no ratings, so its saves and loads include their matrix.

    A new user arrives as a mapping, of which implicit needs a sparse row. "recommend_for, row made"
    leaves making that out of its time, while fastml still reads the mapping.
    """
    model, seen, path = fitted(contender, kind, size), as_matrix(*stars(size)), tmp_path / "model"
    users, items = (itertools.cycle(ids[:100].tolist()) for ids in stars(size)[:2])
    row = seen[next(users)]
    liked = dict(zip(row.indices.tolist(), row.data.tolist(), strict=True))
    if contender == "fastml":
        calls = [
            lambda: model.recommend(next(users)),
            model.recommend,
            lambda: model.recommend_for(liked),
            lambda: model.recommend_for(liked),
            lambda: model.similar_items(next(items)),
            lambda: model.save(path),
            lambda: fastml.load(path),
        ]
    else:
        calls = [
            lambda: model.recommend(user := next(users), seen[user]),
            lambda: model.recommend(np.arange(seen.shape[0]), seen),
            lambda: model.recommend(0, as_row(liked, seen.shape[1]), recalculate_user=True),
            lambda: model.recommend(0, row, recalculate_user=True),
            lambda: model.similar_items(next(items), 11),
            lambda: dump((model, seen), path),
            lambda: undump(path),
        ]
    named = dict(zip(CALLS, [lambda: fit(contender, kind, size), *calls], strict=True))
    named["save"]()
    race(f"{kind}, {call}, {size}", named[call], rounds=None)


@cache
def predictor(contender, kind, size):
    columns = stars(size)
    if contender == "fastml":
        return getattr(fastml, kind)().fit(Ratings(*columns))
    surprise = peer("surprise")
    options = {"name": "pearson_baseline", "user_based": False}
    model = surprise.KNNBaseline(sim_options=options) if kind == "ItemKNN" else surprise.SVD()
    rows = list(zip(*(column.tolist() for column in columns), itertools.repeat(None)))
    return model.fit(
        surprise.Dataset(surprise.Reader(rating_scale=(0.5, 5))).construct_trainset(rows)
    )


@pytest.mark.parametrize("contender", ["fastml", "surprise"])
@pytest.mark.parametrize("n_pairs", [1, 10_000])
@pytest.mark.parametrize("kind", ["LatentFactorModel", "ItemKNN"])
def test_predictions(race, contender, kind, n_pairs, size):
    if (contender, kind, size) == ("surprise", "ItemKNN", "ten times"):
        pytest.skip("its fit takes minutes")
    model, random = predictor(contender, kind, size), np.random.default_rng(0)
    users, items = (random.choice(ids, n_pairs).tolist() for ids in stars(size)[:2])

    def call():
        if n_pairs == 1:
            return model.predict(users[0], items[0])
        return (
            model.predict(users, items)
            if contender == "fastml"
            else list(map(model.predict, users, items))
        )

    race(f"{kind}.predict, {n_pairs:,}, {size}", call, rounds=None)
