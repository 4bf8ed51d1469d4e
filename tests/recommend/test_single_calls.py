"""A call for one user or pair gives the bits that a batch does."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastml
from fastml import ItemKNN, Popularity, Ratings, UserKNN

from .data import named, stars
from .test_interface import DEFAULTS, OTHERS

RATINGS = named(stars(60, 300, 0.03, jitter=0.3))
USERS, ITEMS = [*RATINGS.user_ids.tolist(), "new"], [*RATINGS.item_ids[::15].tolist(), 999]
MODELS = [*DEFAULTS, *OTHERS, UserKNN("cosine", min_neighbours=2), ItemKNN(normalize="zscore")]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return copy.copy(request.param).fit(RATINGS)


def test_one_list(model, isa):
    for how in {}, {"n": 200, "exclude": ITEMS}, {"items": ITEMS, "exclude_seen": False}:
        singles = [row for user in USERS for row in model.recommend(user, **how)]
        assert singles == list(model.recommend(USERS, **how))


@pytest.mark.parametrize("clip", [True, False])
def test_one_prediction(model, clip, isa):
    if not model.predicts_ratings:
        pytest.skip("it only ranks")
    pairs = [(user, item) for user in USERS for item in ITEMS]
    singles = [model.predict(*pair, clip) for pair in pairs]
    assert singles == model.predict(*map(np.array, zip(*pairs, strict=True)), clip).tolist()
    assert set(map(type, singles)) == {float}
    assert model.predict(np.str_(USERS[0]), np.int32(100), clip) == singles[0]
    assert model.predict(USERS[0], 100.0, clip) == singles[0]


def test_one_id_is_checked_as_many_are():
    model = Popularity().fit(RATINGS)
    for user, item in (5, 100), ("u001", "100"), ("u001", np.str_("100")):
        with pytest.raises(TypeError, match=r"is of type \w+, and the known ones are \w+, such as"):
            model.predict(user, item)
    for blank in None, np.nan:
        with pytest.raises(ValueError, match="has no id"):
            model.predict("u001", blank)
    with pytest.raises(ValueError, match="clip must be"):
        model.predict("u001", 100, "yes")
    with pytest.raises(ValueError, match="must be within"):
        model.recommend_for({100: 1e16})


def test_a_history_is_read_in_any_order_and_type(model):
    wanted = list(model.recommend_for({100: 5.0, 130: 1.0, 160: 3.0}))
    assert list(model.recommend_for({160: 3, 999: 2, 100: 5, 101: np.nan, 130: 1})) == wanted
    assert list(model.recommend_for({130.0: True, 100: np.int8(5), 160: 3, 7: None})) == wanted
    assert list(model.recommend_for([130, 100, 130])) == list(model.recommend_for([100, 130]))


def test_repeats_in_a_history_of_purchases_add_up():
    model = fastml.ImplicitALS(4).fit(Ratings(RATINGS.users, RATINGS.items))
    assert model.fold_in([130, 100, 130]).tolist() == model.fold_in({100: 1, 130: 2}).tolist()


def test_threads_share_a_model(model):
    def answers(user):
        item = 100 + USERS.index(user)
        lists = model.recommend(user, exclude=item), model.recommend_for({item: 4, 101: 2})
        rating = model.predicts_ratings and model.predict(user, item)
        return *map(list, lists), model.similar_items(item), rating

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answers, USERS * 2)) == list(map(answers, USERS)) * 2


@pytest.mark.parametrize("measure", ["overlap", "cosine", "pearson", "euclidean", "msd"])
def test_a_similarity_is_a_float(measure):
    assert type(fastml.similarity([1, 2], [1, None], measure)) is float
