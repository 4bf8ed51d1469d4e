"""The classic workhorses of machine learning, several times sooner.

Each name loads its subpackage on first use, so importing fastml itself costs almost nothing.
"""

from typing import TYPE_CHECKING

from fastml._lazy import finder

__version__ = "0.3.0"

_HOMES = {
    "fastml._runtime.config": ["show_config"],
    "fastml._runtime.persistence": ["load"],
    "fastml._runtime.threads": ["thread_limit"],
    "fastml.cluster": [
        "DBSCAN",
        "KMeans",
        "MeanShift",
        "estimate_bandwidth",
        "k_distances",
        "kmeans_plusplus",
        "scan_eps",
    ],
    "fastml.decomposition": [
        "PCA",
        "CompressedImage",
        "TruncatedSVD",
        "compress_image",
        "truncated_svd",
    ],
    "fastml.lm": ["MixtureLM", "NeuralLM", "NgramModel", "Perplexity"],
    "fastml.plot": [],
    "fastml.recommend": [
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
    ],
    "fastml.text": [
        "ENGLISH_CONNECTOR_WORDS",
        "Corpus",
        "FrozenPhrases",
        "LineSentence",
        "PathLineSentences",
        "Phrases",
        "Text8Corpus",
    ],
    "fastml.word2vec": ["CallbackAny2Vec", "KeyedVectors", "Word2Vec"],
}

if TYPE_CHECKING:
    from fastml import plot as plot
    from fastml._runtime.config import show_config as show_config
    from fastml._runtime.persistence import load as load
    from fastml._runtime.threads import thread_limit as thread_limit
    from fastml.cluster import *  # noqa: F403
    from fastml.decomposition import *  # noqa: F403
    from fastml.lm import *  # noqa: F403
    from fastml.recommend import *  # noqa: F403
    from fastml.text import *  # noqa: F403
    from fastml.word2vec import *  # noqa: F403
else:
    __all__ = sorted(name for names in _HOMES.values() for name in names)
    __getattr__ = finder(__name__, _HOMES, {"Phraser": "it is now called FrozenPhrases"})

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
