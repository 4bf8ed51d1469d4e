"""The scoring interface that every language model has."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._runtime.checks import check_float, check_int
from fastml._runtime.fitted import Fitted
from fastml._runtime.progress import Progress
from fastml._runtime.threads import run_in_order
from fastml.lm.lexicon import BOS, EOS, HEAD, UNK, Lexicon, Sentence, Stream
from fastml.text.corpus import Key
from fastml.text.files import UTF_8, Encoding

Scores = tuple[Doubles, NDArray[np.uint16]]
Result = TypeVar("Result")


class Perplexity(float):
    """A perplexity, with what it was measured on.

    `n_tokens` is the words and one </s> for each sentence, and `log10` their total score.
    `known_only` is the perplexity without the `n_unknown` words, and `unknown_rate` their share of
    the words.
    """

    log10: float
    known_only: float
    n_tokens: int
    n_sentences: int
    n_unknown: int

    @property
    def unknown_rate(self) -> float:
        return self.n_unknown / (self.n_tokens - self.n_sentences)


def _perplexity(log10: float, count: float) -> float:
    return 10 ** (-log10 / count) if -log10 < 300 * count else math.inf


def without_empty(stream: Stream) -> Stream:
    """Leave out the sentences that are only </s>."""
    is_empty = (
        (stream[:-1] < 0) & (stream[1:] == EOS) & np.append(stream[2:] < 0, True)[: len(stream)]
    )
    if not is_empty.any():
        return stream
    return np.asarray(stream[~(np.append(is_empty, False) | np.append(False, is_empty))])


def sentence_totals(stream: Stream, scores: Doubles) -> Doubles:
    """Return each sentence's sum of scores."""
    return np.add.reduceat(scores, np.flatnonzero(stream < 0))


class LanguageModel(Fitted):
    """Scores are log10 probabilities.

    A sentence is a string or a list of words. A text is a path, a `Corpus`, or a list of sentences.
    A word that the model does not know is scored as <unk>.
    """

    _lexicon: Lexicon

    @abstractmethod
    def _scores(self, stream: Stream, n_threads: int) -> Scores:
        """Return each cell's score, which is 0 for a head, and the length of its n-gram."""

    @abstractmethod
    def _distribution(self, stream: Stream) -> Doubles:
        """Return each word's probability after the start of one sentence."""

    @property
    def _words(self) -> Lexicon:
        self._require_fitted()
        return self._lexicon

    @property
    def _scores_in_threads(self) -> bool:
        """Whether a stream is so much work that it is shared out, and not given to one thread."""
        return False

    @property
    def vocabulary(self) -> list[Key]:
        """The words, after <unk>, <s> and </s>, in no useful order."""
        return list(self._words.keys)

    def __contains__(self, word: Key) -> bool:
        return self._words.ids.get(word, UNK) != UNK

    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        """Return a sentence's score: after <s> if `bos`, and with that of </s> if `eos`."""
        stream = self._words.encode(sentence, bos, eos)
        return float(self._scores(stream, self._n_threads)[0].sum())

    def full_scores(
        self, sentence: Sentence, bos: bool = True, eos: bool = True
    ) -> list[tuple[float, int, bool]]:
        """Return (score, length of the n-gram used, is unknown) for each word, and for </s>."""
        stream = self._words.encode(sentence, bos, eos)
        columns = *self._scores(stream, self._n_threads), stream == UNK
        return list(zip(*(column[1:].tolist() for column in columns), strict=True))

    def _each_stream(
        self,
        streams: Iterator[Callable[[], Stream]],
        summarize: Callable[[Stream, Scores], Result],
        consume: Callable[[Result], object],
    ) -> None:
        """Score streams side by side, and consume their summaries in order."""
        inner, outer = (self._n_threads, 1) if self._scores_in_threads else (1, self._n_threads)

        def work(read: Callable[[], Stream]) -> Result:
            result = summarize(stream := read(), self._scores(stream, inner))
            progress.advance(len(stream))
            return result

        with Progress("scoring", None, "words") as progress:
            firsts = list(islice(streams, 2))  # one stream does not repay starting a thread
            run_in_order(work, chain(firsts, streams), consume, outer if firsts[1:] else 1)

    def score_batch(
        self, text: Any, bos: bool = True, eos: bool = True, *, encoding: str = "utf-8"
    ) -> Doubles:
        """Return a score for each line of a file, each item of a list, or each of a corpus's."""
        totals = [np.empty(0)]
        streams = self._words.streams(
            text, self._n_threads, bos, eos, Encoding.checked(encoding, "strict")
        )
        self._each_stream(streams, lambda own, found: sentence_totals(own, found[0]), totals.append)
        return np.concatenate(totals)

    def _filled_streams(
        self, text: Any, encoding: Encoding = UTF_8
    ) -> Iterator[Callable[[], Stream]]:
        def filled(read: Callable[[], Stream]) -> Callable[[], Stream]:
            return lambda: without_empty(read())

        return map(filled, self._lexicon.streams(text, self._n_threads, encoding=encoding))

    def perplexity(self, text: Any, *, encoding: str = "utf-8") -> Perplexity:
        """Return 10 to the minus mean score of the words and each </s>. Empty lines do not count.

        The result is a float that also has `unknown_rate`, `known_only` and more.
        """

        def summarize(stream: Stream, found: Scores) -> list[float]:
            is_unknown = stream == UNK
            known, unknown = found[0][~is_unknown].sum(), found[0][is_unknown].sum()
            return [
                known,
                unknown,
                len(stream),
                int(np.count_nonzero(stream < 0)),
                int(np.count_nonzero(is_unknown)),
            ]

        self._require_fitted()
        parts: list[list[float]] = [[0] * 5]
        self._each_stream(
            self._filled_streams(text, Encoding.checked(encoding, "strict")),
            summarize,
            parts.append,
        )
        known, unknown, n_cells, n_sentences, n_unknown = np.sum(parts, axis=0).tolist()
        if not (n_tokens := int(n_cells - n_sentences)):
            raise ValueError("the text is empty: it has no words")
        result = Perplexity(_perplexity(known + unknown, n_tokens))
        result.log10, result.known_only = known + unknown, _perplexity(known, n_tokens - n_unknown)
        result.n_tokens, result.n_sentences, result.n_unknown = (
            n_tokens,
            int(n_sentences),
            int(n_unknown),
        )
        return result

    def prob(self, word: Key, context: Sentence = ()) -> float:
        """Return the probability, not its log, of a word after others. "<s>" may be the first."""
        if isinstance(word, str) and len(own := str(self._words.words_of(word)).split()) == 1:
            (word,) = own  # as the tokenizer spells it
        stream = np.append(
            self._words.encode(context, False, False), np.int32(self._lexicon.ids.get(word, UNK))
        )
        return float(10 ** self._scores(stream, 1)[0][-1])

    def next_words(self, context: Sentence = (), k: int | None = 10) -> list[tuple[Key, float]]:
        """Return the `k` most likely words after a context, or all, with their probabilities.

        </s> and <unk> are among them. For a sentence's first word, the context is "<s>".
        """
        chances = self._distribution(self._words.encode(context, False, False))
        chances[BOS], last = -1, len(chances) - 1
        k = last if k is None else min(check_int("k", k, 0), last)
        best = np.flatnonzero(chances >= np.partition(chances, last - k)[last - k])
        best = best[np.argsort(-chances[best], kind="stable")[:k]]
        return [
            (self._lexicon.keys[i], p)
            for i, p in zip(best.tolist(), chances[best].tolist(), strict=True)
        ]

    def generate(
        self,
        max_words: int = 100,
        context: Sentence = (),
        temperature: float = 1.0,
        random_state: "int | np.random.Generator | None" = None,
    ) -> list[Key]:
        """Sample the rest of a sentence that starts with `context`, up to its end or `max_words`.

        Each word's chance is in proportion to its probability to the power 1 / `temperature`. At 0,
        the most likely is taken. <unk> is never drawn.
        """
        max_words, temperature = (
            check_int("max_words", max_words, 0),
            check_float("temperature", temperature, 0),
        )
        cells = self._words.encode(context, True, False).tolist()
        random, n_given = np.random.default_rng(random_state), len(cells)
        while len(cells) - n_given < max_words:
            recent = cells[max(1, len(cells) - self._reach) :]
            chances = self._distribution(np.array([HEAD, *recent], np.int32))
            chances[[UNK, BOS]] = 0
            if not chances[word := int(chances.argmax())] > 0:
                break
            if temperature:
                weights = (
                    chances if temperature == 1 else (chances / chances[word]) ** (1 / temperature)
                )
                ends = np.cumsum(weights)
                word = int(ends.searchsorted(random.random() * ends[-1], "right"))
            if word == EOS:
                break
            cells.append(word)
        return [self._lexicon.keys[word] for word in cells[n_given:]]

    @property
    @abstractmethod
    def _reach(self) -> int:
        """A number of words that is at least the longest context."""
