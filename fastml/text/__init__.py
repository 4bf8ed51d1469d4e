"""Reading text: files, sentences, the encoded corpus, its vocabulary and its phrases."""

from fastml.text.corpus import Corpus
from fastml.text.phrases import ENGLISH_CONNECTOR_WORDS, FrozenPhrases, Phrases
from fastml.text.sentences import LineSentence, PathLineSentences, Text8Corpus

__all__ = [
    "ENGLISH_CONNECTOR_WORDS",
    "Corpus",
    "FrozenPhrases",
    "LineSentence",
    "PathLineSentences",
    "Phrases",
    "Text8Corpus",
]
