"""Learns which neighbouring words are phrases, such as new_york."""

import itertools
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from operator import methodcaller
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.checks import check_float, check_int, refuse_unknown
from fastml._runtime.files import PathLike
from fastml._runtime.model_file import State
from fastml._runtime.progress import Progress
from fastml._runtime.threads import count_threads, run_tasks
from fastml.text._counts import AllCounts, Batch
from fastml.text._phrases import Grammar, Lister
from fastml.text.corpus import Corpus, Sentences, as_corpus
from fastml.text.joining import Joiner, Rules, parts_of

logger = logging.getLogger("fastml")

ENGLISH_CONNECTOR_WORDS = frozenset(
    {"a", "an", "and", "at", "by", "for", "from", "in", "of", "on", "or", "the", "to"}
    | {"with", "without"}
)
PASSAGES_PER_ROUND = 32  # more keep more threads busy, at about 8 MB each


def _passing_rules(
    model: "Phrases | FrozenPhrases",
    text: NDArray[np.uint8],
    lengths: NDArray[np.int64],
    scores: NDArray[np.float64],
    passes: NDArray[np.bool],
) -> Rules:
    """Keep the packed rules that `passes` marks."""
    text, ends = text[np.repeat(passes, lengths)], np.cumsum(lengths[passes])
    return Rules(
        text, ends, scores[passes], Grammar(model.delimiter, model.connector_words, text, ends)
    )


class _Counts(Mapping[str, int]):
    """A read-only view of the counts."""

    def __init__(self, counts: AllCounts) -> None:
        self._counts = counts

    def __len__(self) -> int:
        return sum(map(len, self._counts.counters))

    def __getitem__(self, key: str) -> int:
        if isinstance(key, str) and (count := self._counts.get(key)):
            return count
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (str(key) for counter in self._counts.counters for key in counter.result(1)[0])


class Phrases(Joiner):
    """Counts words and pairs of words, and joins the pairs that score above a threshold.

    Parameters
    ----------
    sentences : Corpus, path or iterable of lists of str, optional
    min_count : int
        Rarer pairs are never phrases.
    threshold : float
    max_vocab_size : int
        When more words and pairs than this have been counted, the rarest are dropped with a
        warning. Each takes about 80 bytes.
    delimiter : str
        What joins a phrase's words. It may be empty.
    scoring : "default", "npmi" or callable
        With counts a, b and ab, "default" is `(ab - min_count) / (a * b) * len(vocab)`, and
        "npmi" is the normalised pointwise mutual information, from -1 to 1. A function gets
        `worda_count`, `wordb_count`, `bigram_count`, `len_vocab`, `min_count` and
        `corpus_word_count` as keywords.
    connector_words : set of str
        Words that may lie inside a phrase but not at its ends, such as `ENGLISH_CONNECTOR_WORDS`.
    progress_per
        Accepted for gensim scripts. Progress is logged by time.

    References
    ----------
    Mikolov et al., "Distributed Representations of Words and Phrases and their Compositionality",
    2013. Bouma, "Normalized (Pointwise) Mutual Information in Collocation Extraction", 2009.

    Examples
    --------
    >>> from fastml import Phrases
    >>> phrases = Phrases([["new", "york", word] for word in "abcde"], min_count=2, threshold=1)
    >>> phrases[["in", "new", "york"]]
    ['in', 'new_york']
    """

    def __init__(
        self,
        sentences: Sentences | PathLike | None = None,
        min_count: int = 5,
        threshold: float = 10.0,
        max_vocab_size: int = 40_000_000,
        delimiter: str = "_",
        progress_per: int = 10_000,
        scoring: str | Callable[..., float] = "default",
        connector_words: Iterable[str] = frozenset(),
        **unknown: Any,
    ) -> None:
        refuse_unknown("Phrases", unknown, {"common_terms": "connector_words"})
        if not isinstance(delimiter, str):
            raise TypeError(f"delimiter must be a str, not {delimiter!r}")
        connectors = frozenset(connector_words)
        if isinstance(connector_words, str) or not all(isinstance(w, str) for w in connectors):
            raise TypeError("connector_words must be a set of strings")
        self._delimiter, self._connectors = delimiter, connectors
        self.min_count, self.threshold, self.scoring = min_count, threshold, scoring
        self.min_count, self.threshold, _ = self._criteria()
        self.max_vocab_size = check_int("max_vocab_size", max_vocab_size, 1)
        self.corpus_word_count, self.min_reduce = 0, 1
        self._counts = AllCounts()
        self._found: tuple[object, Rules] | None = None
        if sentences is not None:
            self.add_vocab(sentences)

    @property
    def delimiter(self) -> str:
        """What joins a phrase's words."""
        return self._delimiter

    @property
    def connector_words(self) -> frozenset[str]:
        """The words that may lie inside a phrase but not at its ends."""
        return self._connectors

    @property
    def vocab(self) -> Mapping[str, int]:
        """The count of each word but the connectors, and of each candidate phrase."""
        return _Counts(self._counts)

    def _criteria(self) -> tuple[int, float, object]:
        """Check what scripts assign to between calls."""
        if not callable(self.scoring) and self.scoring not in ("default", "npmi"):
            raise ValueError(f"scoring must be 'default', 'npmi' or a function: {self.scoring!r}")
        bounds = {"default": (0.0, math.inf), "npmi": (-1.0, 1.0)}.get(str(self.scoring))
        threshold = check_float("threshold", self.threshold, *bounds or (-math.inf, math.inf))
        return check_int("min_count", self.min_count, 1, 1 << 62), threshold, self.scoring

    def add_vocab(self, sentences: Sentences | PathLike) -> None:
        """Add the counts of more sentences."""
        corpus = as_corpus(sentences, None)
        n_threads = min(count_threads(), corpus.n_blocks)
        count = partial(self._dictionaries, Grammar(self.delimiter, self.connector_words), corpus)
        self._found, passages, was_exact = None, corpus.passages(), self.min_reduce == 1
        with Progress("counting pairs", corpus.length, "tokens") as progress:
            while some := list(itertools.islice(passages, PASSAGES_PER_ROUND)):
                batch = Batch(list(itertools.chain(*run_tasks(count, some, n_threads))), 0)
                run_tasks(methodcaller("add", batch), self._counts.counters, n_threads)
                while len(self.vocab) > self.max_vocab_size:
                    self.min_reduce += 1
                    prune = methodcaller("prune", self.min_reduce)
                    run_tasks(prune, self._counts.counters, n_threads)
                progress.advance(some[-1][1] - some[0][0])
        self.corpus_word_count += corpus.n_words
        if was_exact and self.min_reduce > 1:
            logger.warning(
                "over max_vocab_size=%d words and pairs were seen, so those counted fewer than %d "
                "times were dropped; raise it for exact counts",
                self.max_vocab_size,
                self.min_reduce,
            )

    @staticmethod
    def _dictionaries(
        grammar: Grammar, corpus: Corpus, passage: tuple[int, int]
    ) -> list[NDArray[np.uint8]]:
        return Lister(grammar).walk_blocks(parts_of(corpus, passage))

    def _score(self, counts: NDArray[np.int64]) -> NDArray[np.float64]:
        """Score rows of (first word's count, last word's count, phrase's count)."""
        n_entries, n_words = len(self.vocab), self.corpus_word_count
        if callable(self.scoring):
            score = partial(
                self.scoring,
                len_vocab=n_entries,
                min_count=self.min_count,
                corpus_word_count=n_words,
            )
            rows = counts.tolist()
            return np.array(
                [score(worda_count=a, wordb_count=b, bigram_count=c) for a, b, c in rows]
            )
        a, b, both = counts.T.astype(np.float64)
        if self.scoring == "default":
            return np.asarray((both - self.min_count) / (a * b) * n_entries)
        share = both / n_words
        return np.asarray(np.log(share / ((a / n_words) * (b / n_words))) / -np.log(share))

    def _rules(self) -> Rules:
        criteria = self.min_count, self.threshold, self.scoring
        if self._found is None or self._found[0] != criteria:
            min_count, threshold, _ = self._criteria()
            # A function may favour a pair of any count.
            find = partial(
                Grammar(self.delimiter, self.connector_words).candidates,
                self._counts,
                min_count=1 if callable(self.scoring) else min_count,
            )
            texts, rows = zip(*run_tasks(find, self._counts.counters, count_threads()), strict=True)
            found = np.concatenate(rows)
            scores = self._score(found[:, 1:]).astype(np.float64)
            passes = scores > threshold
            rules = _passing_rules(self, np.concatenate(texts), found[:, 0], scores, passes)
            self._found = criteria, rules
        return self._found[1]

    def freeze(self) -> "FrozenPhrases":
        """Return a small model that joins the same phrases and cannot learn more."""
        return FrozenPhrases(self)

    def __repr__(self) -> str:
        return f"Phrases<{len(self.vocab)} vocab, threshold={self.threshold}>"

    def save(self, fname: PathLike, **unknown: Any) -> None:
        if callable(self.scoring):
            raise ValueError("a model file holds no code, so save freeze() instead, or use pickle")
        super().save(fname, **unknown)

    def _state(self) -> State:
        min_count, threshold, scoring = self._criteria()
        settings = {"min_count": min_count, "threshold": threshold, "scoring": scoring}
        settings |= {"delimiter": self.delimiter, "connector_words": sorted(self.connector_words)}
        settings["max_vocab_size"] = int(self.max_vocab_size)
        records = {"corpus_word_count": self.corpus_word_count, "min_reduce": self.min_reduce}
        text, ends, counts = self._counts.packed()
        arrays: dict[str, NDArray[Any]] = {"key_text": text, "key_ends": ends, "counts": counts}
        return State({"settings": settings, **records}, arrays)

    def _restore(self, state: State) -> None:
        Phrases.__init__(self, None, **state.parameters["settings"])
        self.corpus_word_count = int(state.parameters["corpus_word_count"])
        self.min_reduce = int(state.parameters["min_reduce"])
        ends = state.array("key_ends", np.int64, None)
        counts = state.array("counts", np.int64, len(ends))
        self._counts.add_packed(state.array("key_text", np.uint8, None), ends, counts)

    @staticmethod
    def _blank() -> "Phrases":
        return Phrases()


class FrozenPhrases(Joiner):
    """The phrases of a `Phrases` model, without its counts.

    Raising `threshold` afterwards joins fewer of them.
    """

    def __init__(self, phrases_model: Phrases) -> None:
        self.min_count, self.threshold, _ = phrases_model._criteria()
        self.delimiter = phrases_model.delimiter
        self.connector_words = phrases_model.connector_words
        self._all = self._passing = phrases_model._rules()
        self._made_for = self.threshold

    def _rules(self) -> Rules:
        if self._made_for != self.threshold:
            text, ends, scores, _ = self._all
            lengths = np.diff(ends, prepend=0)
            self._passing = _passing_rules(self, text, lengths, scores, scores > self.threshold)
            self._made_for = self.threshold
        return self._passing

    @property
    def phrasegrams(self) -> Mapping[str, float]:
        """A read-only view of `export_phrases()`."""
        return MappingProxyType(self.export_phrases())

    def __repr__(self) -> str:
        return f"FrozenPhrases<{len(self._rules().ends)} phrases, threshold={self.threshold}>"

    def _state(self) -> State:
        parameters = {"min_count": self.min_count, "threshold": float(self.threshold)}
        joining = {"delimiter": self.delimiter, "connector_words": sorted(self.connector_words)}
        text, ends, scores, _ = self._all
        return State(parameters | joining, {"rule_text": text, "rule_ends": ends, "scores": scores})

    def _restore(self, state: State) -> None:
        saved = state.parameters
        self.min_count, self.threshold = int(saved["min_count"]), float(saved["threshold"])
        self.delimiter = saved["delimiter"]
        self.connector_words = frozenset(saved["connector_words"])
        text, ends = (
            state.array("rule_text", np.uint8, None),
            state.array("rule_ends", np.int64, None),
        )
        grammar = Grammar(self.delimiter, self.connector_words, text, ends)
        scores = state.array("scores", np.float64, len(ends))
        self._all = self._passing = Rules(text, ends, scores, grammar)
        self._made_for = self.threshold if (scores > self.threshold).all() else -math.inf

    @staticmethod
    def _blank() -> "FrozenPhrases":
        return FrozenPhrases(Phrases())
