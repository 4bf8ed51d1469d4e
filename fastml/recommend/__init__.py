"""Recommenders: from ratings or purchases, with users' own ids, to predictions and top lists."""

from fastml.recommend.als import ImplicitALS
from fastml.recommend.evaluation import Evaluation, evaluate
from fastml.recommend.knn import ItemKNN, UserKNN
from fastml.recommend.latent import LatentFactorModel
from fastml.recommend.lists import Recommendations
from fastml.recommend.measures import similarity
from fastml.recommend.popularity import Popularity
from fastml.recommend.ratings import Ratings
from fastml.recommend.svd import SVDRecommender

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
