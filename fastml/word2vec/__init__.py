"""Word vectors: training them, querying them and exchanging them with other programs."""

from typing import TYPE_CHECKING

from fastml._lazy import export

if TYPE_CHECKING:
    from fastml.text import LineSentence as LineSentence
    from fastml.text import PathLineSentences as PathLineSentences
    from fastml.text import Text8Corpus as Text8Corpus
    from fastml.word2vec.callbacks import CallbackAny2Vec as CallbackAny2Vec
    from fastml.word2vec.keyedvectors import KeyedVectors as KeyedVectors
    from fastml.word2vec.model import Word2Vec as Word2Vec
    from fastml.word2vec.selection import RULE_DEFAULT as RULE_DEFAULT
    from fastml.word2vec.selection import RULE_DISCARD as RULE_DISCARD
    from fastml.word2vec.selection import RULE_KEEP as RULE_KEEP
else:
    export(
        globals(),
        {
            ".text": ["LineSentence", "PathLineSentences", "Text8Corpus"],
            "callbacks": ["CallbackAny2Vec"],
            "keyedvectors": ["KeyedVectors"],
            "model": ["Word2Vec"],
            "selection": ["RULE_DEFAULT", "RULE_DISCARD", "RULE_KEEP"],
        },
    )
