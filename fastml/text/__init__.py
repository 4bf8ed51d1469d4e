"""Reading text: files, sentences, the encoded corpus, its vocabulary and its phrases."""

from typing import TYPE_CHECKING

from fastml._lazy import finder

__all__ = [
    "ENGLISH_CONNECTOR_WORDS",
    "Corpus",
    "FrozenPhrases",
    "LineSentence",
    "PathLineSentences",
    "Phrases",
    "Text8Corpus",
]

_HOMES = {
    "fastml.text.corpus": ["Corpus"],
    "fastml.text.phrases": ["ENGLISH_CONNECTOR_WORDS", "FrozenPhrases", "Phrases"],
    "fastml.text.sentences": ["LineSentence", "PathLineSentences", "Text8Corpus"],
}

if TYPE_CHECKING:
    from fastml.text.corpus import Corpus
    from fastml.text.phrases import ENGLISH_CONNECTOR_WORDS, FrozenPhrases, Phrases
    from fastml.text.sentences import LineSentence, PathLineSentences, Text8Corpus
else:
    __getattr__ = finder(__name__, _HOMES)
