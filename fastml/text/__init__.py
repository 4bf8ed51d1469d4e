"""Reading text: files, sentences, the encoded corpus and its vocabulary."""

from fastml.text.sentences import LineSentence, PathLineSentences, Text8Corpus

__all__ = ["LineSentence", "PathLineSentences", "Text8Corpus"]
