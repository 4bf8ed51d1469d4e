"""Small sets of ratings, and NumPy references."""

from functools import cache

import numpy as np

from fastml import Ratings


@cache
def stars(n_users=120, n_items=90, density=0.2, jitter=0.0, seed=0):
    """A matrix with NaN for no rating. Users have one of four tastes, in what they rate and how."""
    random = np.random.default_rng(seed)
    likes = random.integers(4, size=(n_users, 1)) == np.arange(n_items) % 4
    chances = density * np.where(likes, 2.8, 0.4) * np.linspace(1.4, 0.6, n_items)
    values = (
        2.5 + 1.5 * likes + random.normal(0, 0.5, (n_users, 1)) + random.normal(0, 0.5, n_items)
    )
    values = np.rint(values + random.normal(0, 0.5, likes.shape)).clip(1, 5)
    is_rated = random.random(likes.shape) < chances
    is_rated[np.arange(n_users), random.integers(n_items, size=n_users)] = True
    is_rated[random.integers(n_users, size=n_items), np.arange(n_items)] = True
    return np.where(is_rated, values + jitter * random.random(likes.shape), np.nan)


def named(matrix):
    """Ratings whose users are u000... and whose items are 100..."""
    users = [f"u{i:03}" for i in range(len(matrix))]
    return Ratings.from_matrix(matrix, users, 100 + np.arange(matrix.shape[1]))


def triples(ratings):
    return list(
        zip(ratings.users.tolist(), ratings.items.tolist(), ratings.values.tolist(), strict=True)
    )


def score_matrix(model, **how):
    """Every user's score of every item, from `recommend`."""
    ratings = model.ratings_
    top = model.recommend(n=ratings.n_items, exclude_seen=False, **how)
    scores = np.full((ratings.n_users, ratings.n_items), np.nan)
    scores[ratings.user_ids.searchsorted(top.user), ratings.item_ids.searchsorted(top.item)] = (
        top.score
    )
    return scores
