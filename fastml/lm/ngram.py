"""The n-gram model."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from fastml._runtime.arrays import Doubles, is_mapped
from fastml._runtime.checks import check_choice, check_float, check_int, check_positive
from fastml._runtime.files import PathLike
from fastml._runtime.machine import usable_memory
from fastml._runtime.model_file import State
from fastml._runtime.pool import keeping_threads
from fastml.lm._trie import FORMS, MAX_ORDER, Trie, index_size
from fastml.lm.base import LanguageModel, Scores
from fastml.lm.counting import count_ngrams
from fastml.lm.levels import (
    N_INDEXED,
    NONE,
    OWN,
    WEIGHT,
    WORD,
    Level,
    check_shapes,
    check_values,
    children_of,
    floats,
    indexes_of,
    size_of,
)
from fastml.lm.lexicon import BOS, HEAD, Lexicon, Sentence, Stream, require_plain_sentences
from fastml.lm.smoothing import estimate
from fastml.text.corpus import as_corpus
from fastml.text.files import Encoding

MAX_ADDED = 1e9


@dataclass(eq=False)
class NgramModel(LanguageModel):
    """Gives a word's probability after the `order` - 1 before it, from counts.

    Parameters
    ----------
    order : int
        From 1 to 1,000. Conditioning on two words is `order=3`.
    smoothing : {"kneser_ney", "add_k", "mle"}
        Interpolated modified Kneser-Ney (Chen and Goodman, 1998), as KenLM estimates it; or
        (count + k) / (the context's count + k * words), where "mle" has k = 0.
    k : float
    prune : list of int, optional
        For each order, drop the n-grams that occur at most so often, as lmplz's --prune. The last
        number serves the higher orders. They start at 0, and never fall.
    min_count : int
        Rarer words are counted as <unk>.
    memory_budget : int, optional
        The bytes that counts and the model may take before they go to a temporary file. By default,
        half of the memory. The result does not depend on it.
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Attributes
    ----------
    n_ngrams_ : list with a number for each order
    discounts_ : array with a row for each order: what counts of 1, 2 and more give up

    Examples
    --------
    >>> from fastml import NgramModel
    >>> lm = NgramModel(2, "mle").fit([["a", "b"], ["a", "c"], ["a", "b", "a"]])
    >>> lm.next_words(["a"], k=1), round(10 ** lm.score("a c"), 6)  # 1 * 1/4 * 1
    ([('b', 0.5)], 0.25)
    """

    order: int = 5
    smoothing: str = "kneser_ney"
    _: KW_ONLY
    k: float = 1.0
    prune: Sequence[int] | None = None
    min_count: int = 1
    memory_budget: int | None = None

    _fitted: ClassVar = ("_lexicon", "_levels", "_indexes", "_form", "_base", "_trie", "discounts_")
    _tuning: ClassVar = ("n_jobs", "memory_budget")

    def _check(self) -> None:
        super()._check()
        self.order = check_int("order", self.order, 1, MAX_ORDER)
        check_choice("smoothing", self.smoothing, ("kneser_ney", "add_k", "mle"))
        self.k = check_float("k", check_positive("k", self.k), 1 / MAX_ADDED**2, MAX_ADDED)
        self.min_count = check_int("min_count", self.min_count, 1)
        if self.memory_budget is not None:
            self.memory_budget = check_int("memory_budget", self.memory_budget, 0)
        if self.prune is not None:
            if isinstance(self.prune, str) or not isinstance(self.prune, Iterable):
                raise TypeError(f"prune must be a list such as [0, 0, 1], not {self.prune!r}")
            own = [check_int("a number of prune", n, 0, 2**62) for n in self.prune]
            self.prune = tuple(own)
            if not own or own[0] or own != sorted(own) or len(own) > self.order:
                raise ValueError(
                    f"prune must start at 0, never fall, and have at most {self.order} numbers, "
                    f"not {own}; to drop rare words, pass min_count"
                )
            if own[-1] and self.smoothing != "kneser_ney":
                raise ValueError(
                    "prune needs Kneser-Ney, which passes what it drops to shorter contexts"
                )

    def fit(self, corpus: Any) -> Self:
        """Count a path, a `Corpus` or an iterable of lists of words."""
        return self._fit(corpus)

    def _learn(self, source: Any) -> None:
        n_threads = self._n_threads
        budget = usable_memory() // 2 if self.memory_budget is None else self.memory_budget
        corpus = as_corpus(source, n_threads)
        lexicon, word_counts = Lexicon.of(corpus, self.min_count, n_threads)
        added = {"add_k": self.k, "mle": 0.0}.get(self.smoothing)
        prune, counts = list(self.prune or [0]), None
        thresholds = np.array(prune + prune[-1:] * (self.order - len(prune)), np.int64)
        if self.order > 1:
            own = thresholds, added is None, budget, n_threads
            counts = count_ngrams(corpus, lexicon, word_counts, *own)
        else:
            for read in lexicon.streams(corpus, n_threads):
                require_plain_sentences(read(), lexicon.keys, corpus.name)
        levels, self.discounts_ = estimate(word_counts, counts, added, budget, n_threads)
        self._keep(lexicon, levels, "interpolated" if added is None else "direct")

    def _keep(
        self, lexicon: Lexicon, levels: list[Level], form: str, indexes: list[Level] | None = None
    ) -> None:
        self._indexes = indexes_of(levels, self._n_threads) if indexes is None else indexes
        self._lexicon, self._levels, self._form = lexicon, levels, form
        self._base = (self.smoothing == "add_k") / (len(lexicon) - 1)
        self._trie = Trie(levels, self._indexes, form, self._base, lexicon.table)

    @classmethod
    def load_arpa(
        cls, path: PathLike, *, encoding: str = "utf-8", n_jobs: int | None = None
    ) -> Self:
        """Read an ARPA file, compressed or not, such as KenLM and SRILM write."""
        model = cls(n_jobs=n_jobs)
        from fastml.lm.arpa_reader import Reader

        reader = Reader(path, Encoding.checked(encoding, "strict"), model._n_threads)
        with keeping_threads():
            reader.read()
        model.order, model.discounts_ = len(reader.levels), np.empty((0, 3))
        model._keep(reader.lexicon, reader.levels, "backoff", reader.indexes)
        model._mark_fitted()
        return model

    def save_arpa(self, path: PathLike) -> None:
        """Write an ARPA file, compressed as its name says."""
        from fastml.lm.arpa_writer import Source, write_arpa

        source = Source(
            self._words.keys,
            self._levels,
            self._trie,
            self._form,
            self._base,
            self._lexicon.tokenizer,
        )
        with keeping_threads():
            write_arpa(path, source, self._n_threads)

    @property
    def n_ngrams_(self) -> list[int]:
        self._require_fitted()
        return list(map(size_of, self._levels))

    @property
    def _reach(self) -> int:
        return self.order

    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        """Return a sentence's score: after <s> if `bos`, and with that of </s> if `eos`."""
        if self._is_current and type(sentence) is str and not self._lexicon.tokenizer:
            total = self._trie.total(sentence, bos, eos)
            if total is not None:
                return total
        return super().score(sentence, bos, eos)

    def full_scores(
        self, sentence: Sentence, bos: bool = True, eos: bool = True
    ) -> list[tuple[float, int, bool]]:
        """Return (score, length of the n-gram used, is unknown) for each word, and for </s>."""
        is_plain = self._is_current and type(sentence) is str and not self._lexicon.tokenizer
        words = self._trie.listed(str(sentence), bos, eos) if is_plain else None
        return super().full_scores(sentence, bos, eos) if words is None else words

    def _scores(self, stream: Stream, n_threads: int) -> Scores:
        return self._trie.score(stream)

    def _distribution(self, stream: Stream) -> Doubles:
        words = np.append([BOS] * int(stream[0] == HEAD), stream[1:]).astype(np.uint32)
        words = words[max(0, len(words) - self.order + 1) :]
        # The entry of each context, from the shortest.
        entries = words[::-1].copy()
        for k in range(1, len(words)):
            entries[k:] = self._trie.children(k, entries[k:], words[: k - 1 : -1])
        is_log = self._form == "backoff"
        chances = floats(self._levels[0], OWN).astype(float)
        for k, entry in enumerate(entries.tolist()):
            if self._form == "direct":
                chances[:] = self._base
            if entry != NONE:
                rows = self._levels[k + 1][children_of(self._levels[k], entry)]
                own, weight = rows.view(np.float32)[:, OWN], floats(self._levels[k], WEIGHT)[entry]
                if is_log:
                    chances += weight
                    chances[rows[own == own, WORD]] = own[own == own]
                else:
                    chances *= weight
                    chances[rows[:, WORD]] += own
        return 10**chances if is_log else chances

    def _fitted_state(self) -> State:
        parameters, arrays = self._lexicon.state()
        arrays |= {f"ngrams.{k + 1}": level for k, level in enumerate(self._levels)}
        arrays |= {f"index.{k + 2}": index for k, index in enumerate(self._indexes)}
        return State(parameters | {"form": self._form}, arrays | {"discounts": self.discounts_})

    def _adopt(self, state: State) -> None:
        lexicon = Lexicon.restored(state)
        levels = [state.array(f"ngrams.{k + 1}", np.uint32, None, None) for k in range(self.order)]
        check_shapes(levels, len(lexicon))
        if not is_mapped(levels[0]):
            check_values(levels)
        self.discounts_ = state.array("discounts", np.float64, None, 3)
        sizes = enumerate(map(size_of, levels[1 : N_INDEXED + 1]), 2)
        indexes = [state.array(f"index.{k}", np.uint32, index_size(n)) for k, n in sizes]
        self._keep(lexicon, levels, check_choice("form", state.parameters["form"], FORMS), indexes)
