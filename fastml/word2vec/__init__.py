"""Word vectors: training them, querying them and exchanging them with other programs."""

from fastml.text import LineSentence, PathLineSentences, Text8Corpus
from fastml.word2vec.callbacks import CallbackAny2Vec
from fastml.word2vec.keyedvectors import KeyedVectors
from fastml.word2vec.model import Word2Vec
from fastml.word2vec.selection import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP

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
