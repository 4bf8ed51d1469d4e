"""Recommenders, against LIBMF, Surprise, similaripy and implicit. Times start from raw arrays."""

import itertools
import time
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

import fastml
from fastml import ImplicitALS, ItemKNN, LatentFactorModel, Ratings, UserKNN

from .datasets import OWN, generated_ratings, movielens, own_ratings
from .peers import peer

pytestmark = pytest.mark.filterwarnings("ignore")

DATA = {
    "MovieLens 100K": lambda: movielens()[:3],
    "1M": lambda: generated_ratings(1_000_000, 6000, 3700),
    "20M": lambda: generated_ratings(20_000_000, 138_000, 27_000),
    "3M, thin": lambda: generated_ratings(3_000_000, 300_000, 100_000),
}
if OWN["ratings"]:
    DATA["own ratings"] = own_ratings
ROUNDS = {"MovieLens 100K": 9, "1M": 3}


def parts(case):
    """The (users, items, ratings) to train on and to test on: the first fifth of the rows."""
    columns = DATA[case]()
    cut = len(columns[0]) // 5
    return [column[cut:] for column in columns], [column[:cut] for column in columns]


def rmse(found, test):
    return float(np.sqrt(np.mean((found - test[2]) ** 2)))


def as_csr(users, items, values):
    return sparse.csr_matrix((values.astype(np.float32), (users, items)))


def fit_libmf(train, threads, penalty, n_epochs):
    mf = peer("libmf.mf")
    penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": penalty, "lambda_q2": penalty}
    model = mf.MF(k=100, nr_threads=threads, nr_iters=n_epochs, quiet=True, **penalties)
    model.fit(np.stack(train, axis=1, dtype=np.float32))
    return model


def libmf_rmse(model, train, test):
    p, q = (np.vstack([side, np.nan * side[:1]]) for side in (model.p_factors(), model.q_factors()))
    users, items = test[0].clip(max=len(p) - 1), test[1].clip(max=len(q) - 1)
    found = sum(a[users] * b[items] for a, b in zip(p.T.copy(), q.T.copy(), strict=True))
    found = np.nan_to_num(found, nan=train[2].mean())
    return rmse(found.clip(train[2].min(), train[2].max()), test)


@cache
def tuned_libmf(case, threads):
    """LIBMF's best RMSE over a grid, and its quickest settings that come within 0.002 of that.

    Without LIBMF, the goal is what fastml's defaults reach.
    """
    train, test = parts(case)
    if not find_spec("libmf"):
        return rmse(LatentFactorModel().fit(Ratings(*train)).predict(*test[:2]), test), (0, 0)
    penalties = {"1M": (0.04, 0.05, 0.065, 0.08), "20M": (0.035, 0.05)}.get(
        case, (0.06, 0.08, 0.1, 0.12, 0.15, 0.2)
    )
    scores = {
        settings: libmf_rmse(fit_libmf(train, threads, *settings), train, test)
        for settings in itertools.product(penalties, (10, 20) if case == "20M" else (5, 10, 15, 20))
    }
    best = min(scores.values())
    return best, min(
        (s for s in scores if scores[s] < best + 0.002), key=lambda s: (s[1], scores[s])
    )


@pytest.mark.chart("latent factors, SGD")
@pytest.mark.parametrize("contender", ["fastml", "fastml, defaults", "libmf"])
@pytest.mark.parametrize("case", DATA)
def test_sgd(race, contender, case, threads):
    train, test = parts(case)
    goal, settings = tuned_libmf(case, threads)
    name, rounds = f"SGD, {case}, to an RMSE of {goal:.4f}", ROUNDS.get(case, 1)
    if contender == "libmf":
        judge = lambda model: {"RMSE": libmf_rmse(model, train, test), "epochs": settings[1]}  # noqa: E731
        return race(name, lambda: fit_libmf(train, threads, *settings), judge, rounds)

    def judge(model):
        return {"RMSE": rmse(model.predict(*test[:2]), test), "epochs": model.n_epochs}

    model = LatentFactorModel()
    if contender == "fastml":
        for model.n_epochs in *range(2, 21), 30, 50, 100:
            if (reached := judge(model.fit(Ratings(*train)))["RMSE"]) <= goal:
                break
        else:
            pytest.fail(f"a loss: its RMSE is {reached:.4f} after {model.n_epochs} epochs")
    race(name, lambda: model.fit(Ratings(*train)), judge, rounds)


@pytest.mark.chart("Pearson kNN")
@pytest.mark.parametrize("contender", ["fastml", "fastml, defaults", "surprise"])
@pytest.mark.parametrize(
    ("case", "measure", "side"),
    [
        *itertools.product(["MovieLens 100K"], ["pearson", "pearson_baseline"], ["item", "user"]),
        ("1M", "pearson", "item"),
    ],
)
def test_pearson_knn(race, contender, case, measure, side):
    train, test = parts(case)
    rules = {"normalize": "mean", "shrinkage": 0} if measure == "pearson" else {}
    kind = ItemKNN if side == "item" else UserKNN
    model = kind(measure, **rules) if contender == "fastml" else kind()

    def run():
        return model.fit(Ratings(*train)).predict(*test[:2])

    def run_surprise():
        kind = surprise.KNNWithMeans if measure == "pearson" else surprise.KNNBaseline
        model = kind(sim_options={"name": measure, "user_based": side == "user"}, verbose=False)
        rows = list(zip(*(column.tolist() for column in train), itertools.repeat(None)))
        reader = surprise.Reader(rating_scale=(train[2].min(), train[2].max()))
        model.fit(surprise.Dataset(reader).construct_trainset(rows))
        pairs = zip(test[0].tolist(), test[1].tolist(), strict=True)
        return np.array([model.predict(*pair).est for pair in pairs])

    surprise = peer("surprise") if contender == "surprise" else None
    call, rounds = (run_surprise, 1) if surprise else (run, ROUNDS[case])
    race(f"{side} kNN, {measure}, {case}", call, lambda found: {"RMSE": rmse(found, test)}, rounds)


@pytest.mark.chart("item cosine")
@pytest.mark.parametrize("contender", ["fastml", "similaripy"])
@pytest.mark.parametrize("case", DATA)
def test_item_cosine(race, contender, case, threads):
    (users, items, values), _ = parts(case)

    def run():
        if contender == "fastml":
            model = ItemKNN("cosine", k=100, store_all=False).fit(Ratings(users, items, values))
            return model._nearest.values
        # Each item is its own first neighbour there.
        found = similaripy.cosine(
            as_csr(items, users, values), k=101, verbose=False, num_threads=threads
        )
        return found

    def judge(found):
        values = found if contender == "fastml" else found.data[found.row != found.col]
        return {"sum of similarities": float(values.sum(dtype=float))}

    similaripy = None if contender == "fastml" else peer("similaripy")
    race(f"item cosine, top 100, {case}", run, judge, ROUNDS.get(case, 1))


def implicit_als(threads, **settings):
    als = peer("implicit.cpu.als")
    return als.AlternatingLeastSquares(64, num_threads=threads, random_state=0, **settings)


@pytest.mark.parametrize("contender", ["fastml", "implicit"])
@pytest.mark.parametrize("factors", ["fitted", "Gaussian"])
def test_top_ten(race, contender, factors, threads):
    ratings = Ratings(*generated_ratings(5_000_000, 50_000, 20_000)[:2])
    model, seen = ImplicitALS().fit(ratings), sparse.csr_matrix(ratings.to_sparse())
    if factors == "Gaussian":
        random = np.random.default_rng(0)
        model._keep(*(random.standard_normal((n, 64), np.float32) for n in seen.shape))

    def run():
        if contender == "fastml":
            vars(model).pop("_catalog", None)
            return model.recommend().score
        return other.recommend(np.arange(seen.shape[0]), seen)[1]

    if contender == "implicit":
        other = implicit_als(threads)
        other.user_factors, other.item_factors = (
            model.user_factors_.copy(),
            model.item_factors_.copy(),
        )
    name = f"top 10, {seen.shape[0]:,} x {seen.shape[1]:,}, {factors} factors"
    race(name, run, lambda scores: {"mean score": float(scores.mean(dtype=float))}, 3)


def recall(lists, users, test):
    """The mean share of each user's test items that are on their list."""
    wanted = as_csr(test[0], test[1], np.ones(len(test[0])))
    wanted.resize(max(users.max() + 1, wanted.shape[0]), max(lists.max() + 1, wanted.shape[1]))
    hits = np.asarray(wanted[np.repeat(users, 10), lists.ravel()]).reshape(-1, 10).sum(axis=1)
    totals = np.diff(wanted.indptr)[users]
    return {"recall@10": float(np.mean(hits[totals > 0] / totals[totals > 0]))}


@pytest.mark.chart("implicit ALS")
@pytest.mark.parametrize("contender", ["fastml", "implicit"])
@pytest.mark.parametrize("case", DATA)
def test_als(race, contender, case, threads):
    """Both fit one objective, fastml's default, with 64 factors and 15 iterations."""
    (users, items, _), test = parts(case)
    known, ones = np.unique(users), np.ones(len(users))
    penalty = ImplicitALS(1, 1).fit(Ratings(users, items))._penalty

    def run():
        if contender == "fastml":
            return ImplicitALS().fit(Ratings(users, items))
        with threadpool_limits(1, "blas"):
            model = implicit_als(threads, regularization=penalty, alpha=4)
            model.fit(as_csr(users, items, ones), show_progress=False)
        return model

    def judge(model):
        if contender == "fastml":
            return recall(model.recommend().item, known, test)
        return recall(model.recommend(known, as_csr(users, items, ones)[known])[0], known, test)

    race(f"ALS, {case}", run, judge, ROUNDS.get(case, 1))


@pytest.mark.parametrize("contender", ["fastml"])
@pytest.mark.parametrize(
    "name",
    ["Popularity", "ItemKNN", "UserKNN", "SVDRecommender", "ImplicitALS", "LatentFactorModel"],
)
@pytest.mark.parametrize("case", [case for case in DATA if case not in ("1M", "3M, thin")])
def test_defaults(race, contender, case, name):
    """Times the fit. The large case is judged on the test ratings of a twentieth of the users."""
    train, test = parts(case)
    test = Ratings(*(column[test[0] % (20 if case == "20M" else 1) == 0] for column in test))

    def judge(model):
        started = time.perf_counter()
        result = fastml.evaluate(model, test)
        figures = {"RMSE": result.rmse, "recall@10": result.recall}
        figures["seconds to evaluate"] = time.perf_counter() - started
        return {name: value for name, value in figures.items() if value is not None}

    race(f"defaults, {name}, {case}", lambda: getattr(fastml, name)().fit(Ratings(*train)), judge)
