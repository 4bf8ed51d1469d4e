"""Word vectors: training them, querying them and exchanging them with other programs."""

from typing import TYPE_CHECKING

from fastml._lazy import finder

__all__ = [
    "RULE_DEFAULT",
    "RULE_DISCARD",
    "RULE_KEEP",
    "CallbackAny2Vec",
    "KeyedVectors",
    "LineSentence",
    "PathLineSentences",
    "Text8Corpus",
    "Word2Vec",
]

_HOMES = {
    "fastml.text": ["LineSentence", "PathLineSentences", "Text8Corpus"],
    "fastml.word2vec.callbacks": ["CallbackAny2Vec"],
    "fastml.word2vec.keyedvectors": ["KeyedVectors"],
    "fastml.word2vec.model": ["Word2Vec"],
    "fastml.word2vec.selection": ["RULE_DEFAULT", "RULE_DISCARD", "RULE_KEEP"],
}

if TYPE_CHECKING:
    from fastml.text import LineSentence, PathLineSentences, Text8Corpus
    from fastml.word2vec.callbacks import CallbackAny2Vec
    from fastml.word2vec.keyedvectors import KeyedVectors
    from fastml.word2vec.model import Word2Vec
    from fastml.word2vec.selection import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP
else:
    __getattr__ = finder(__name__, _HOMES)
