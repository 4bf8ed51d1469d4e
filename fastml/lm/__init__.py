"""Language models: n-grams, a feed-forward network, and mixtures of them."""

from typing import TYPE_CHECKING

from fastml._lazy import finder

__all__ = ["MixtureLM", "NeuralLM", "NgramModel", "Perplexity"]

_HOMES = {
    "fastml.lm.base": ["Perplexity"],
    "fastml.lm.mixture": ["MixtureLM"],
    "fastml.lm.neural": ["NeuralLM"],
    "fastml.lm.ngram": ["NgramModel"],
}

if TYPE_CHECKING:
    from fastml.lm.base import Perplexity
    from fastml.lm.mixture import MixtureLM
    from fastml.lm.neural import NeuralLM
    from fastml.lm.ngram import NgramModel
else:
    __getattr__ = finder(__name__, _HOMES)
