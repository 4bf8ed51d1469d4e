"""Recommenders: from ratings or purchases, with users' own ids, to predictions and top lists."""

from typing import TYPE_CHECKING

from fastml._lazy import finder

__all__ = [
    "Evaluation",
    "ImplicitALS",
    "ItemKNN",
    "LatentFactorModel",
    "Popularity",
    "Ratings",
    "Recommendations",
    "SVDRecommender",
    "UserKNN",
    "evaluate",
    "similarity",
]

_HOMES = {
    "fastml.recommend.als": ["ImplicitALS"],
    "fastml.recommend.evaluation": ["Evaluation", "evaluate"],
    "fastml.recommend.knn": ["ItemKNN", "UserKNN"],
    "fastml.recommend.latent": ["LatentFactorModel"],
    "fastml.recommend.lists": ["Recommendations"],
    "fastml.recommend.measures": ["similarity"],
    "fastml.recommend.popularity": ["Popularity"],
    "fastml.recommend.ratings": ["Ratings"],
    "fastml.recommend.svd": ["SVDRecommender"],
}

if TYPE_CHECKING:
    from fastml.recommend.als import ImplicitALS
    from fastml.recommend.evaluation import Evaluation, evaluate
    from fastml.recommend.knn import ItemKNN, UserKNN
    from fastml.recommend.latent import LatentFactorModel
    from fastml.recommend.lists import Recommendations
    from fastml.recommend.measures import similarity
    from fastml.recommend.popularity import Popularity
    from fastml.recommend.ratings import Ratings
    from fastml.recommend.svd import SVDRecommender
else:
    __getattr__ = finder(__name__, _HOMES)
