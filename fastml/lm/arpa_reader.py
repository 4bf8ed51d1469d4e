"""Reads an ARPA file into a trie."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats, require_memory
from fastml._runtime.files import PathLike, local
from fastml._runtime.model_file import is_model_file
from fastml._runtime.progress import Progress
from fastml._runtime.threads import run_in_order, run_tasks
from fastml.lm._arpa import Malformed, parse_lines
from fastml.lm._trie import MAX_ORDER, Trie
from fastml.lm.levels import (
    FIRST_CHILD,
    MAX_ENTRIES,
    NONE,
    OWN,
    WEIGHT,
    WORD,
    Level,
    floats,
    indexes_of,
    shape_of,
    size_of,
)
from fastml.lm.lexicon import MARKERS, Lexicon, spread
from fastml.text._table import WordTable
from fastml.text.files import LINES, Encoding, read_pieces

DATA = re.compile(rb"^[ \t]*\\data\\[ \t]*\r?$", re.MULTILINE)
TOKENIZER = re.compile(rb"# fastml tokenizer: (words|chars)\b")
SIZE = re.compile(rb"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})")
HEADING = re.compile(rb"[\r\n][ \t]*\\")
MISSING_SCORES = (-100, -99, -100)  # of the markers. The first is KenLM's
BYTES_PER_NGRAM = 40  # while the largest order is sorted
PIECE_BYTES = 1 << 20
MIN_PILE = 1 << 14  # keys that repay a task


class Rows(NamedTuple):
    """Some lines of one order. `orphans` has the words of those whose context is not listed."""

    keys: Any
    scores: Floats
    lines: NDArray[np.int64]
    orphans: NDArray[np.uint32]


def _keys(parents: NDArray[Any], words: NDArray[np.uint32]) -> NDArray[np.uint64]:
    return parents.astype(np.uint64) << np.uint64(32) | words


def _sorted(
    keys: NDArray[np.uint64], scores: Floats, n_parents: int, n_threads: int
) -> tuple[NDArray[np.intp], NDArray[np.uint64], Floats]:
    """Sort by key, in piles that stay in the cache. Return the order too."""
    n_bits = min(8, (len(keys) // MIN_PILE).bit_length())
    piles = (keys >> np.uint64(32 + max(0, n_parents.bit_length() - n_bits))).astype(np.uint8)
    order, starts = np.argsort(piles, kind="stable"), np.append(0, np.bincount(piles).cumsum())
    result = order, np.empty_like(keys), np.empty_like(scores)

    def sort(pile: int) -> None:
        own = slice(starts[pile], starts[pile + 1])
        places = np.argsort(picked := keys[order[own]])
        result[1][own], result[2][own] = picked[places], scores.take(order[own], 0).take(places, 0)
        order[own] = order[own][places]

    run_tasks(sort, range(len(starts) - 1), n_threads)
    return result


class Reader:
    """Goes through the file once. `_n_lines` have been used up, and `_text` comes next."""

    def __init__(self, path: PathLike, encoding: Encoding, n_threads: int) -> None:
        self._name, self._n_threads = local(path), n_threads
        if is_model_file(self._name):
            raise ValueError(f"{self._name} is a model file; open it with fastml.load")
        self._pieces = read_pieces(path, LINES, encoding, PIECE_BYTES)
        self._text, self._n_lines = b"", 0
        self._table = WordTable()
        self.levels: list[Level] = []
        self.indexes: list[Level] = []

    def _fail(self, line: int, fault: str) -> NoReturn:
        raise ValueError(f"{self._name}, line {line}: {fault}")

    def _has_text(self) -> bool:
        self._text = self._text or next(self._pieces, b"")
        return bool(self._text)

    def _line(self) -> bytes:
        """Use up the next line that is not blank, and return it, or nothing at the end."""
        while self._has_text():
            line, _, self._text = self._text.partition(b"\n")
            self._n_lines += 1
            if line.strip():
                return line.strip()
        return b""

    def _expect(self, line: bytes, wanted: str) -> None:
        if not line:
            raise ValueError(
                f"{self._name} is cut short: it ends before {wanted}, at line {self._n_lines - 1}"
            )
        if line != wanted.encode():
            self._fail(
                self._n_lines,
                f"{line[:60].decode(errors='replace')!r} stands where {wanted} should",
            )

    def _sizes(self) -> list[int]:
        named = self._has_text() and TOKENIZER.match(self._text)
        self._tokenizer = named[1].decode() if named else None
        while self._has_text() and not (found := DATA.search(self._text)):
            if self._text.startswith(b"mmap lm "):
                raise ValueError(f"{self._name} is in KenLM's binary format; give the ARPA file")
            self._text, self._n_lines = b"", self._n_lines + self._text.count(b"\n")
        if not self._text:
            raise ValueError(f"{self._name} is not an ARPA file: it has no \\data\\ line")
        assert found
        self._n_lines += self._text.count(b"\n", 0, found.start())
        self._text, sizes = self._text[found.start() :], list[int]()
        self._line()
        while size := SIZE.fullmatch(line := self._line()):
            if (
                int(size[1]) != len(sizes) + 1
                or len(sizes) == MAX_ORDER
                or int(size[2]) > MAX_ENTRIES
            ):
                self._fail(
                    self._n_lines,
                    f"it is out of turn, or past {MAX_ORDER} orders or {MAX_ENTRIES:,} n-grams",
                )
            sizes.append(int(size[2]))
        if not sizes:
            self._fail(self._n_lines, "\\data\\ is not followed by ngram 1=COUNT")
        self._expect(line, "\\1-grams:")
        return sizes

    def _section(self) -> Iterator[bytes]:
        """Use up the text before the next heading."""
        while self._has_text():
            found = HEADING.search(b"\n" + self._text) if b"\\" in self._text else None
            end = found.start() if found else len(self._text)
            piece, self._text = self._text[:end], self._text[end:]
            if piece:
                yield piece
            if found:
                return

    def _trie(self) -> Trie:
        return Trie(self.levels, self.indexes, "backoff", 0, self._table)

    def _find(self, trie: Trie, words: NDArray[np.uint32]) -> NDArray[np.uint32]:
        entries = np.ascontiguousarray(words[:, 0])
        for k in range(1, words.shape[1]):
            entries = trie.children(k, entries, words[:, k])
        return entries

    def _rows(self, order: int, size: int) -> list[Rows]:
        trie, parts = self._trie(), list[Rows]()

        def parse(piece: bytes) -> tuple[Rows, int] | Malformed:
            try:
                words, scores, lines, n_lines = parse_lines(piece, order, self._table)
            except Malformed as fault:
                return fault
            if order == 1:
                return Rows(words, scores, lines, lines[:0]), n_lines
            parents = self._find(trie, words[:, :-1])
            return Rows(
                _keys(parents, words[:, -1]), scores, lines, words[parents == NONE]
            ), n_lines

        def add(parsed: tuple[Rows, int] | Malformed) -> None:
            if isinstance(parsed, Malformed):
                self._fail(self._n_lines + parsed.args[0] + 1, parsed.args[1])
            parts.append(parsed[0]._replace(lines=parsed[0].lines + np.int64(self._n_lines + 1)))
            self._n_lines += parsed[1]
            progress.advance(len(parsed[0].lines))

        with Progress(f"reading {order}-grams", size, "n-grams") as progress:
            run_in_order(parse, itertools.chain([b""], self._section()), add, self._n_threads)
        if (n := sum(len(part.lines) for part in parts)) != size:
            fault = f"the header promises {size:,} {order}-grams, and there are {n:,}"
            self._fail(
                self._n_lines - (not self._has_text()),
                fault + "; the file is cut short" * (not self._text),
            )
        return parts

    def _take_unigrams(self, parts: list[Rows], is_last: bool) -> None:
        places: dict[str, int] = {}
        lines = np.concatenate([part.lines for part in parts])
        for place, word in enumerate(word for part in parts for word in part.keys):
            try:
                if places.setdefault(word.decode(), place) != place:
                    self._fail(lines[place], f"the word {word.decode()!r} is listed twice")
            except UnicodeError:
                self._fail(lines[place], "the word is not UTF-8; name the file's encoding")
        spelt = [
            marker.upper() if marker not in places and marker.upper() in places else marker
            for marker in MARKERS
        ]
        marked = [places.pop(marker, len(lines) + i) for i, marker in enumerate(spelt)]
        missing = np.array([[score, 0] for score in MISSING_SCORES], np.float32)
        scores = np.concatenate([*(part.scores for part in parts), missing])
        words, rows = list(places), np.fromiter(places.values(), np.intp, len(places))
        order = np.argsort(-scores[rows, 0], kind="stable")[spread(len(rows))]
        words = [words[i] for i in order.tolist()]
        self.lexicon = Lexicon([*MARKERS, *words], self._tokenizer)
        self._table = self.lexicon.table if tuple(spelt) == MARKERS else WordTable([*spelt, *words])
        self._set_level(
            0,
            np.arange(len(words) + 3, dtype=np.uint64),
            scores[np.append(marked, rows[order])],
            is_last,
        )

    def _set_level(self, k: int, keys: NDArray[np.uint64], scores: Floats, is_last: bool) -> None:
        """Make a level of sorted keys, and point the level below at it."""
        level = np.zeros(shape_of(len(keys), is_last), np.uint32)
        level[: len(keys), WORD], floats(level, OWN)[:] = keys.astype(np.uint32), scores[:, 0]
        if not is_last:
            floats(level, WEIGHT)[:] = scores[:, 1]
        if k:
            parents = (keys >> np.uint64(32)).view(np.int64)
            below = self.levels[k - 1]
            below[1:, FIRST_CHILD] = np.cumsum(np.bincount(parents, minlength=size_of(below)))
        self.levels[k : k + 1] = [level]

    def _add_contexts(self, words: NDArray[np.uint32]) -> NDArray[np.intp]:
        """List the n-grams that a pruned file lacks although it has longer ones.

        Return the new number of each entry of the last level.
        """
        for k in range(1, words.shape[1]):
            trie, level, below = self._trie(), self.levels[k], self.levels[k - 1]
            absent = words[self._find(trie, words[:, : k + 1]) == NONE, : k + 1]
            new = np.unique(_keys(self._find(trie, absent[:, :-1]), absent[:, -1]))
            parents = np.repeat(np.arange(size_of(below)), np.diff(below[:, FIRST_CHILD]))
            old = _keys(parents, level[:-1, WORD])
            places = old.searchsorted(new)
            scores = np.insert(level.view(np.float32)[:-1, OWN:FIRST_CHILD], places, [np.nan, 0], 0)
            self._set_level(k, np.insert(old, places, new), scores, False)
            self.levels[k][:, FIRST_CHILD] = np.insert(
                level[:, FIRST_CHILD], places, level[places, FIRST_CHILD]
            )
            self.indexes[k - 1 :] = indexes_of(self.levels, self._n_threads, k)
        return np.arange(len(old)) + new.searchsorted(old)

    def _take_ngrams(self, parts: list[Rows], is_last: bool) -> None:
        keys, scores, lines, orphans = map(np.concatenate, zip(*parts, strict=True))
        parts.clear()
        if len(orphans):
            parents = (keys >> np.uint64(32)).astype(np.uint32)
            is_orphan, numbers = parents == NONE, self._add_contexts(orphans[:, :-1])
            parents[~is_orphan] = numbers[parents[~is_orphan]]
            parents[is_orphan] = self._find(self._trie(), orphans[:, :-1])
            keys = _keys(parents, keys.astype(np.uint32))
        order, keys, scores = _sorted(keys, scores, size_of(self.levels[-1]), self._n_threads)
        if len(twice := np.flatnonzero(keys[1:] == keys[:-1])):
            first, second = sorted(lines[order[twice[0] : twice[0] + 2]].tolist())
            self._fail(second, f"its n-gram is also on line {first}")
        del order, lines
        self._set_level(len(self.levels), keys, scores, is_last)
        self.indexes += indexes_of(self.levels, 1, len(self.levels) - 1)

    def read(self) -> None:
        """Set `lexicon`, `levels` and `indexes`."""
        try:
            sizes = self._sizes()
            require_memory(
                16 * sum(sizes) + BYTES_PER_NGRAM * max(sizes), self._name, "prune the model"
            )
            for order, size in enumerate(sizes, 1):
                take = self._take_ngrams if order > 1 else self._take_unigrams
                take(self._rows(order, size), order == len(sizes))
                self._expect(
                    self._line(), f"\\{order + 1}-grams:" if order < len(sizes) else "\\end\\"
                )
        finally:
            self._pieces.close()
