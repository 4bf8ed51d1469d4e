"""Recommenders: from ratings or purchases, with users' own ids, to predictions and top lists."""

from typing import TYPE_CHECKING

from fastml._lazy import export

if TYPE_CHECKING:
    from fastml.recommend.als import ImplicitALS as ImplicitALS
    from fastml.recommend.evaluation import Evaluation as Evaluation
    from fastml.recommend.evaluation import evaluate as evaluate
    from fastml.recommend.knn import ItemKNN as ItemKNN
    from fastml.recommend.knn import UserKNN as UserKNN
    from fastml.recommend.latent import LatentFactorModel as LatentFactorModel
    from fastml.recommend.lists import Recommendations as Recommendations
    from fastml.recommend.measures import similarity as similarity
    from fastml.recommend.popularity import Popularity as Popularity
    from fastml.recommend.ratings import Ratings as Ratings
    from fastml.recommend.svd import SVDRecommender as SVDRecommender
else:
    export(
        globals(),
        {
            "als": ["ImplicitALS"],
            "evaluation": ["Evaluation", "evaluate"],
            "knn": ["ItemKNN", "UserKNN"],
            "latent": ["LatentFactorModel"],
            "lists": ["Recommendations"],
            "measures": ["similarity"],
            "popularity": ["Popularity"],
            "ratings": ["Ratings"],
            "svd": ["SVDRecommender"],
        },
    )
