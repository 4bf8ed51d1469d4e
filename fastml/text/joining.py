"""Joins the phrases that a model has found: what `Phrases` and `FrozenPhrases` share."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.persistence import Persistent
from fastml._runtime.threads import count_threads, poll, run_tasks
from fastml.text._phrases import Grammar, Walker
from fastml.text.blocks import Block
from fastml.text.corpus import Corpus, files_of

_NOTHING = object()


class Rules(NamedTuple):
    """The phrases to join, packed as `Grammar` takes them, with their scores."""

    text: NDArray[np.uint8]
    ends: NDArray[np.int64]
    scores: NDArray[np.float64]
    grammar: Grammar


def parts_of(
    corpus: Corpus, passage: tuple[int, int]
) -> Iterator[tuple[NDArray[np.uint16], NDArray[np.uint8]]]:
    """Yield the tokens and dictionary of each block in a stretch of whole sentences."""
    for number, tokens in corpus.tokens(*passage):
        poll()
        yield tokens, corpus.dictionary(number)


def _as_words(sentence: Any) -> Any:
    if isinstance(sentence, str | bytes):
        raise TypeError(f"{sentence[:40]!r} is a plain string; split it into a list of words")
    return sentence


class JoinedSentences:
    """Sentences whose phrases are joined as they are read."""

    def __init__(self, model: "Joiner", sentences: Any) -> None:
        self._model, self._sentences = model, sentences

    def __iter__(self) -> Iterator[list[str]]:
        walker = Walker(self._model._rules().grammar)
        return (walker.walk_sentence(_as_words(sentence)) for sentence in self._sentences)

    def __len__(self) -> int:
        return len(self._sentences)

    def __getitem__(self, index: int | slice) -> Any:
        return self._model[self._sentences[index]]


class Joiner(Persistent):
    """A model that joins phrases greedily, from left to right."""

    @abstractmethod
    def _rules(self) -> Rules:
        """Return the phrases that pass the threshold."""

    def __getitem__(self, given: Any) -> Any:
        """Join the phrases of one list of words, or of many sentences.

        A `Corpus`, a path or a file reader gives a `Corpus`, made at once and in parallel. Other
        sentences are joined as the result is iterated.
        """
        if isinstance(given, list) and (not given or isinstance(given[0], str)):
            return Walker(self._rules().grammar).walk_sentence(given)
        if isinstance(given, Corpus):
            return self._join_corpus(given)
        if files_of(_as_words(given)) is not None:
            return self._join_corpus(Corpus(given))
        items = (item for item in given)
        first = next(items, _NOTHING)
        if first is _NOTHING:
            return []
        if isinstance(first, str):
            return self[[first, *items]]
        if isinstance(given, Iterator) and not isinstance(given, Sized):
            return iter(JoinedSentences(self, itertools.chain([first], items)))
        return JoinedSentences(self, given)

    def _join_corpus(self, corpus: Corpus) -> Corpus:
        grammar, joined = self._rules().grammar, Corpus(())

        def join(passage: tuple[int, int]) -> list[Block]:
            return list(map(joined._keep, Walker(grammar).walk_blocks(parts_of(corpus, passage))))

        parts = run_tasks(join, corpus.passages(), min(count_threads(), corpus.n_blocks))
        joined._adopt(list(itertools.chain.from_iterable(parts)))
        joined.name = corpus.name
        return joined

    def analyze_sentence(self, sentence: Iterable[str]) -> Iterator[tuple[str, float | None]]:
        """Yield each word with None, and each phrase with its score."""
        rules, found = self._rules(), list[tuple[int, int]]()
        words = Walker(rules.grammar).walk_sentence(_as_words(sentence), found)
        scores = {position: float(rules.scores[rule]) for position, rule in found}
        return ((word, scores.get(position)) for position, word in enumerate(words))

    def find_phrases(self, sentences: Iterable[Iterable[str]]) -> dict[str, float]:
        """Return the phrases that are joined in these sentences, with their scores."""
        rules, found = self._rules(), list[tuple[int, int]]()
        walker, seen = Walker(rules.grammar), dict[str, float]()
        for sentence in sentences:
            walker.walk_sentence(_as_words(sentence), found)
            for _, rule in found:
                seen[rules.grammar.phrases[rule]] = float(rules.scores[rule])
            found.clear()
        return seen

    def export_phrases(self) -> dict[str, float]:
        """Return every phrase that passes the threshold with its score, best first."""
        rules, best = self._rules(), dict[str, float]()
        for phrase, score in zip(rules.grammar.phrases, rules.scores.tolist(), strict=True):
            best[phrase] = max(score, best.get(phrase, score))
        return dict(sorted(best.items(), key=lambda item: (-item[1], item[0])))
