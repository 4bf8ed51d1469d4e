"""Language models: n-grams, a feed-forward network, and mixtures of them."""

from typing import TYPE_CHECKING

from fastml._lazy import export

if TYPE_CHECKING:
    from fastml.lm.base import Perplexity as Perplexity
    from fastml.lm.mixture import MixtureLM as MixtureLM
    from fastml.lm.neural import NeuralLM as NeuralLM
    from fastml.lm.ngram import NgramModel as NgramModel
else:
    export(
        globals(),
        {
            "base": ["Perplexity"],
            "mixture": ["MixtureLM"],
            "neural": ["NeuralLM"],
            "ngram": ["NgramModel"],
        },
    )
