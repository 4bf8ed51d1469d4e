"""What every recommender does."""

import copy
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml import (
    ImplicitALS,
    ItemKNN,
    LatentFactorModel,
    Popularity,
    Ratings,
    SVDRecommender,
    UserKNN,
    evaluate,
)
from fastml._runtime.model_file import read_model, write_model

from .data import named, score_matrix, stars

DEFAULTS = [
    Popularity(),
    UserKNN(),
    ItemKNN(),
    LatentFactorModel(),
    SVDRecommender(),
    ImplicitALS(),
]
OTHERS = [
    UserKNN("pearson", None, 0.1, normalize="zscore", shrinkage=5, rank_by="rating"),
    ItemKNN("euclidean", 5, normalize=None, rank_by="rating", store_all=False),
    LatentFactorModel(7, biased=False),
    SVDRecommender(5, values="centered"),
]
RATINGS, SEEN = named(stars()), ~np.isnan(stars())


@pytest.fixture(params=DEFAULTS + OTHERS, ids=lambda model: type(model).__name__)
def blank(request):
    return copy.copy(request.param)


@pytest.fixture
def model(blank):
    return blank.fit(RATINGS)


@pytest.mark.parametrize("items", [None, range(100, 190, 7), range(110, 190)])
def test_lists_are_the_best_of_what_is_allowed(model, items, isa):
    scores, top = score_matrix(model), model.recommend(n=4, items=items, exclude=[100, 114, 999])
    is_allowed = np.isin(RATINGS.item_ids, items or RATINGS.item_ids) & ~SEEN
    is_allowed[:, [0, 14]] = False
    best = -np.sort(np.where(is_allowed, -scores, np.inf))[:, :4]
    users = RATINGS.user_ids.searchsorted(top.user)
    assert is_allowed[users, top.item - 100].all()
    assert top.score == pytest.approx(best[best > -np.inf])
    assert top.score == pytest.approx(scores[users, top.item - 100])
    assert top.rank.tolist() == (np.nonzero(best > -np.inf)[1] + 1).tolist()


def test_a_user_who_saw_everything_gets_a_shorter_list(blank):
    matrix = stars()[:20, :8].copy()
    matrix[0], matrix[1] = np.arange(8) % 5, [np.nan, 1, 2, 3, 4, 5, 4, 3]
    lists = blank.fit(named(matrix)).recommend(["u000", "u001"], n=10**12).to_dict()
    assert lists == {"u001": [100]}


def test_empty_requests(model):
    for how in {"users": []}, {"n": 0}, {"items": []}, {"users": ["new"], "unknown": "skip"}:
        assert len(model.recommend(**how)) == 0
    assert model.similar_items(100, 0) == []
    assert not model.predicts_ratings or model.predict([], []).shape == (0,)


def test_unknown_users_get_the_best_sellers(model):
    counts = SEEN.sum(axis=0)
    best = np.argsort(-counts, kind="stable")[1:4]
    exclude = 100 + counts.argmax()
    top = model.recommend(["u005", "new", "u002", "u005"], n=3, exclude=exclude)
    assert top.user.tolist() == np.repeat(["u005", "new", "u002", "u005"], 3).tolist()
    assert (top.item[3:6].tolist(), top.score[3:6].tolist()) == (
        list(best + 100),
        list(counts[best]),
    )
    assert top.item[6:9].tolist() == model.recommend("u002", 3, exclude=exclude).item.tolist()
    assert model.recommend_for({999: 5}, 3, exclude=exclude).item.tolist() == list(best + 100)
    with pytest.raises(KeyError, match="user 'new'"):
        model.recommend(["u005", "new"], unknown="error")
    with pytest.raises(KeyError, match="item 999"):
        model.similar_items(999)


def test_ids_of_the_wrong_type_are_refused(model):
    calls = [
        lambda: model.recommend([5]),
        lambda: model.recommend(exclude=["100"]),
        lambda: model.recommend_for({"100": 5}),
        lambda: model.similar_items("100"),
        lambda: evaluate(model, Ratings(["u001"], ["100"])),
        *[lambda: model.predict(["u001"], ["100"])] * model.predicts_ratings,
    ]
    for call in calls:
        with pytest.raises(TypeError, match=r"is of type (int|str), and the known ones are"):
            call()


def test_predictions(model):
    if not model.predicts_ratings:
        with pytest.raises(ValueError, match="predicts no ratings"):
            model.predict("u000", 100)
        return
    every = model.predict("u003", RATINGS.item_ids)
    assert 1 <= every.min() < every.max() <= 5
    assert model.predict("u003", 107) == every[7] == model.predict(["u001", "u003"], [100, 107])[1]
    assert model.predict("new", 999) == pytest.approx(np.nanmean(stars()))
    assert np.isfinite(model.predict(["new", "u001"], [100, 999])).all()
    with pytest.raises(ValueError, match="2 users and 1 items"):
        model.predict(["u001", "u002"], [100])


def test_a_new_user_is_served_like_their_twin(model):
    shared = []
    for user in range(10):
        history = {100 + item: stars()[user, item] for item in np.flatnonzero(SEEN[user])}
        new = model.recommend_for(history | {999: 5, 189 - user: None})
        assert not set(new.item) & set(history) - {189 - user}
        shared.append(len(set(new.item) & set(model.recommend(f"u{user:03}").item)))
    assert np.mean(shared) > 6.5
    assert len(model.recommend_for([100, 104])) == 10


def test_a_series_is_not_taken_for_what_it_may_not_be(model):
    with pytest.raises(TypeError, match="may be items or ratings"):
        model.recommend_for(pd.Series([100, 104]))
    by_item = pd.Series({100: 5, 104: 1}).rename_axis("item")
    assert list(model.recommend_for(by_item)) == list(model.recommend_for({100: 5, 104: 1}))


def test_nobody_is_their_own_neighbour(model):
    for found, own in (
        (model.similar_items(104, 1000), 104),
        (model.similar_users("u004", 7), "u004"),
    ):
        ids, scores = zip(*found, strict=True)
        assert own not in ids
        assert len(set(ids)) == len(ids) >= 3
        assert list(scores) == sorted(scores, reverse=True)


@pytest.mark.parametrize("scale", [1e-3, 300])
def test_the_unit_of_the_ratings_does_not_matter(model, scale):
    if getattr(model, "similarity", None) == "euclidean":
        pytest.skip("a distance has a unit")
    other = copy.copy(model).fit(named(stars() * scale))
    assert np.mean(other.recommend().item == model.recommend().item) > 0.97
    if model.predicts_ratings:
        found, wanted = (own.predict("u001", RATINGS.item_ids) for own in (other, model))
        assert found == pytest.approx(scale * wanted, rel=1e-3)


def test_the_same_bits_on_any_number_of_threads(blank):
    ratings, results = named(stars(900, 300)), []
    for blank.n_jobs in 1, 2, 7:
        blank.fit(ratings)
        results.append(list(blank.recommend(ratings.user_ids[:300])))
        if blank.predicts_ratings:
            results[-1].append(blank.predict(ratings.users, ratings.items).tolist())
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("model", [UserKNN(), ItemKNN(), SVDRecommender(), ImplicitALS()])
def test_defaults_beat_the_best_sellers(model):
    train, test = named(stars(400, 200, 0.1)).split()
    result = evaluate(model.fit(train), test)
    assert result.recall > 1.5 * result.popularity.recall


@pytest.mark.parametrize("kind", DEFAULTS, ids=lambda model: type(model).__name__)
def test_memory_follows_the_ratings(kind):
    """A users x users or users x items array would take 10 GB."""
    random, n = np.random.default_rng(0), 50_000
    ratings = Ratings(*random.integers(n, size=(2, 3 * n)), random.integers(5, size=3 * n))
    model = type(kind)(**({"n_factors": 4} if hasattr(kind, "n_factors") else {}))
    tracemalloc.start()
    top = model.fit(ratings).recommend(ratings.user_ids[:20_000], n=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(top), peak < 200e6) == (60_000, True)


@pytest.mark.parametrize("shape", [(1, 2), (2, 1), (2, 2)])
def test_tiny_data(blank, shape):
    blank.fit(Ratings.from_matrix(np.arange(np.prod(shape)).reshape(shape) + 1))
    assert np.isfinite(score_matrix(blank)).all()
    assert np.isfinite(blank.recommend_for({0: 0}, exclude_seen=False).score).all()


def test_saving_and_pickling(model, tmp_path):
    model.note = "for March"
    model.save(tmp_path / "model")
    loaded = [fastml.load(tmp_path / "model", mmap) for mmap in (False, True)]
    for other in *loaded, pickle.loads(pickle.dumps(model)):
        assert (repr(other), other.note) == (repr(model), "for March")
        assert list(other.recommend()) == list(model.recommend())
        assert list(other.recommend_for({100: 5, 101: 1})) == list(
            model.recommend_for({100: 5, 101: 1})
        )
        assert other.similar_items(101) == model.similar_items(101)
        assert evaluate(other, RATINGS, exclude_seen=False) == evaluate(
            model, RATINGS, exclude_seen=False
        )


def test_a_file_with_wrong_arrays_is_refused(model, tmp_path):
    model.save(path := tmp_path / "model")
    kind, state = read_model(path, None)
    for name, array in dict(state.arrays).items():
        wrong = [array + 10**6, array - 10**6] if name.endswith(("starts", "columns")) else []
        for changed in wrong + [array[:-1]] * (not name.endswith("history_")):
            state.arrays[name] = changed
            write_model(path, kind, state)
            with pytest.raises(ValueError, match="cannot load"):
                fastml.load(path)
        state.arrays[name] = array


@pytest.mark.parametrize("kind", DEFAULTS, ids=lambda model: type(model).__name__)
def test_format_1_opens(kind):
    model = fastml.load(Path(__file__).parents[1] / f"saved/{type(kind).__name__}-format-1.fastml")
    assert model.recommend("cy", n=1).item.tolist() == ["jam"]
    assert model.recommend_for({"tea": 5}, n=1).item.tolist() == ["jam"]


def test_format_1_ratings_open():
    ratings = fastml.load(Path(__file__).parents[1] / "saved/Ratings-format-1.fastml")
    assert (len(ratings), ratings.n_repeats, ratings.split(at=8)[1].items.tolist()) == (
        8,
        1,
        ["tea"],
    )


def test_misuse(blank):
    with pytest.raises(ValueError, match="not fitted"):
        blank.recommend()
    with pytest.raises(TypeError, match="takes Ratings"):
        blank.fit(stars())


def test_a_failed_fit_or_a_changed_parameter_does_no_harm():
    model = LatentFactorModel().fit(RATINGS)
    before = list(model.recommend())
    with pytest.raises(ValueError, match=r"every rating is 1.*use ImplicitALS"):
        model.fit(Ratings([1, 2], [1, 2]))
    model.n_factors = 3
    with pytest.raises(ValueError, match="n_factors was 100"):
        model.recommend()
    model.n_factors = 100
    assert list(model.recommend()) == before
