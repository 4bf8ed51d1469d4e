"""Reading text: files, sentences, the encoded corpus, its vocabulary and its phrases."""

from typing import TYPE_CHECKING

from fastml._lazy import export

if TYPE_CHECKING:
    from fastml.text.corpus import Corpus as Corpus
    from fastml.text.phrases import ENGLISH_CONNECTOR_WORDS as ENGLISH_CONNECTOR_WORDS
    from fastml.text.phrases import FrozenPhrases as FrozenPhrases
    from fastml.text.phrases import Phrases as Phrases
    from fastml.text.sentences import LineSentence as LineSentence
    from fastml.text.sentences import PathLineSentences as PathLineSentences
    from fastml.text.sentences import Text8Corpus as Text8Corpus
else:
    export(
        globals(),
        {
            "corpus": ["Corpus"],
            "phrases": ["ENGLISH_CONNECTOR_WORDS", "FrozenPhrases", "Phrases"],
            "sentences": ["LineSentence", "PathLineSentences", "Text8Corpus"],
        },
    )
