"""Language models: n-grams, a feed-forward network, and mixtures of them."""

from fastml.lm.base import Perplexity
from fastml.lm.mixture import MixtureLM
from fastml.lm.neural import NeuralLM
from fastml.lm.ngram import NgramModel

__all__ = ["MixtureLM", "NeuralLM", "NgramModel", "Perplexity"]
