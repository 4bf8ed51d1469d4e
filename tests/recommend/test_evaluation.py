from math import log2

import pytest

from fastml import ImplicitALS, Popularity, Ratings, evaluate

# The best-sellers are a, b, c, d, e, and user 0 has only e.
TRAIN = Ratings(
    [*[1, 2, 3, 4, 5], *[1, 2, 3, 4], 1, 2, 3, 1, 2, 0], list("aaaaabbbbcccdde"), [3] * 15
)


def test_figures_by_hand():
    test = Ratings([0, 0, 0, 0, 9], ["a", "c", "d", "new", "b"], [5, 4, 3, 3, 1])
    result = evaluate(Popularity().fit(TRAIN), test, n=3)
    wanted = {
        "rmse": (9 / 5) ** 0.5,
        "mae": 1,
        "precision": (2 / 3 + 1 / 3) / 2,
        "recall": (2 / 4 + 1) / 2,
        "ndcg": (1.5 / (1.5 + 1 / log2(3)) + 1 / log2(3)) / 2,
        "map": ((1 + 2 / 3) / 3 + 1 / 2) / 2,
        "coverage": 3 / 5,
    }
    assert result.to_dict() == result.popularity.to_dict() == pytest.approx(wanted)
    assert (result.n_users, result.n_new_users, result["recall"]) == (2, 1, 0.75)
    assert evaluate(Popularity().fit(TRAIN), test, n=1, min_rating=4).recall == 0.5


def test_a_dislike_is_not_to_be_found():
    assert evaluate(Popularity().fit(TRAIN), Ratings([0, 0], ["a", "d"], [-1, 1]), n=1).recall == 0


def test_a_short_list_does_not_raise_precision():
    result = evaluate(Popularity().fit(TRAIN), Ratings([1], ["e"]), n=100)
    assert (result.precision, result.recall, result.ndcg) == (0.01, 1, 1)


def test_what_a_user_already_has_is_not_to_be_found():
    model = Popularity().fit(TRAIN)
    assert evaluate(model, Ratings([5, 5], ["a", "b"]), n=1).recall == 1
    assert evaluate(model, Ratings([5, 5], ["a", "b"]), n=1, exclude_seen=False).recall == 0.5
    with pytest.raises(ValueError, match="nothing to find"):
        evaluate(model, TRAIN)


def test_a_model_that_only_ranks_has_no_errors():
    result = evaluate(ImplicitALS().fit(TRAIN), Ratings([0], ["a"]))
    assert result.rmse is None
    assert "RMSE" not in repr(result)
    assert "recall@10" in repr(result)
