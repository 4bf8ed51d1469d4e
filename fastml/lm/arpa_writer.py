"""Writes a model as an ARPA file, which lists each n-gram's whole probability."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats
from fastml._runtime.files import PathLike, exporting
from fastml._runtime.progress import Progress
from fastml._runtime.threads import run_in_order, spans
from fastml.lm._arpa import format_lines
from fastml.lm._trie import Trie
from fastml.lm.levels import FIRST_CHILD, OWN, WEIGHT, WORD, Level, check_values, floats, size_of
from fastml.lm.lexicon import BOS
from fastml.text.corpus import Key

LOG_ZERO = -99  # as SRILM writes it
WORDS_AT_ONCE = 1 << 17
SEPARATOR = re.compile(r"[ \t\n\r\0]")


class Source(NamedTuple):
    """A model's parts. See `Trie` for the forms."""

    keys: list[Key]
    levels: list[Level]
    trie: Trie
    form: str
    base: float
    tokenizer: str | None


def _spellings(keys: list[Key]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return the words, each with a space after it, and where each starts."""
    words = list(map(str, keys))
    if SEPARATOR.search("".join(words)) or not all(words):
        word = next(word for word in words if not word or SEPARATOR.search(word))
        raise ValueError(f"an ARPA file cannot hold the word {word!r}; join its parts with _")
    if not all(isinstance(key, str) for key in keys) and len(set(words)) < len(words):
        raise ValueError("an ARPA file cannot tell a number from the same one as a string")
    text = np.frombuffer((" ".join(words) + " " + "\0" * 16).encode(), np.uint8)
    return text, np.append(0, np.flatnonzero(text == ord(" ")) + 1)


def _log10(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.maximum(np.log10(values), np.float32(LOG_ZERO))


def _lineage(levels: list[Level], k: int, part: slice) -> Iterator[NDArray[np.intp]]:
    """Yield some n-grams of level k, then their contexts' entries, and so on down to unigrams."""
    entries = np.arange(part.start, part.stop)
    yield entries
    for level in reversed(levels[:k]):
        firsts = level[:, FIRST_CHILD]
        low, high = (bisect_right(firsts, entry) - 1 for entry in (entries[0], entries[-1]))
        bounds = firsts[low : high + 2].astype(np.intp).clip(entries[0], entries[-1] + 1)
        entries = np.repeat(np.arange(low, high + 1), np.diff(bounds))[entries - entries[0]]
        yield entries


class _Order:
    """Works out one order's lines. An interpolated model needs the order below for that."""

    suffixes: NDArray[np.uint32]  # each n-gram's entry without its first word
    chances: Floats

    def __init__(self, source: Source, k: int, below: "_Order | None") -> None:
        self._source, self._k, self._level = source, k, source.levels[k]
        self._is_last = k + 1 == len(source.levels)
        self._below = below and (below.suffixes, below.chances)
        n = size_of(self._level) * (source.form == "interpolated" and not self._is_last)
        self.suffixes, self.chances = np.empty(n, np.uint32), np.empty(n, np.float32)

    def _chances(self, part: slice, parents: NDArray[np.intp], words: NDArray[np.uint32]) -> Floats:
        source, k, own = self._source, self._k, floats(self._level, OWN)[part]
        suffixes = words[-1]
        if k and self._below:
            weights = floats(source.levels[k - 1], WEIGHT)[parents]
            if source.form == "direct":
                return own + weights * np.float32(source.base)
            if k > 1:
                suffixes = source.trie.children(k - 1, self._below[0][parents], words[-1])
            own = own + weights * self._below[1][suffixes]
        if len(self.chances):
            self.suffixes[part], self.chances[part] = suffixes, own
        return own

    def values(self, part: slice) -> tuple[NDArray[np.uint32], Floats, Floats]:
        """Return some n-grams' words, with a column for each, their scores and their backoffs."""
        source, k = self._source, self._k
        lineage = list(_lineage(source.levels, k, part))[::-1]
        words = np.array(
            [level[:, WORD][own] for level, own in zip(source.levels, lineage, strict=False)]
        )
        weights = (
            np.zeros(words.shape[1], np.float32)
            if self._is_last
            else floats(self._level, WEIGHT)[part]
        )
        if source.form == "backoff":
            return words, floats(self._level, OWN)[part].copy(), weights.copy()
        chances = self._chances(part, lineage[k - 1], words)
        backoffs = weights if self._is_last else _log10(weights)
        if source.form == "direct" and not self._is_last:
            # After <s>, a shorter context is never used. So each unlisted n-gram comes down to
            # base.
            is_whole = words[0] == BOS
            chances = np.where(is_whole & (k > 0), chances, np.float32(source.base))
            backoffs = np.where(is_whole | (k + 2 == len(source.levels)), backoffs, 0)
        return words, np.minimum(_log10(chances), 0), backoffs


def write_arpa(path: PathLike, source: Source, n_threads: int) -> None:
    """Write the file, compressed as its name says."""
    check_values(source.levels)
    text, starts = _spellings(source.keys)
    sizes = listed = [size_of(level) for level in source.levels]
    if source.form == "backoff":
        listed = [int(np.count_nonzero(~np.isnan(floats(level, OWN)))) for level in source.levels]
    header = "".join(f"ngram {k + 1}={n}\n" for k, n in enumerate(listed))
    order = None
    with exporting(path) as file, Progress("writing", sum(sizes), "n-grams") as progress:
        if source.tokenizer:
            file.write(f"# fastml tokenizer: {source.tokenizer}\n".encode())
        file.write(f"\\data\\\n{header}".encode())
        for k, size in enumerate(sizes):
            order = _Order(source, k, order)

            def lines(part: slice, order: _Order = order) -> memoryview:
                progress.advance(part.stop - part.start)
                return format_lines(text, starts, *order.values(part)).data

            file.write(f"\n\\{k + 1}-grams:\n".encode())
            run_in_order(
                lines, spans(size, max(256, WORDS_AT_ONCE // (k + 1))), file.write, n_threads
            )
        file.write(b"\n\\end\\\n")
