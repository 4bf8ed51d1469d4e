"""Text that has been read and split once, to be counted and trained on many times."""

import bisect
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.files import PathLike
from fastml._runtime.progress import Progress
from fastml._runtime.spill import ArrayStore, Handle
from fastml._runtime.threads import run_tasks
from fastml.text._blocks import blocks_of_sentences, find_rows, translate
from fastml.text._table import WordTable
from fastml.text.files import split_files
from fastml.text.sentences import LineSentence

SENTENCE_END = -1  # as in _blocks.pxd

Key = str | int
Sentences = Iterable[Iterable[Key]]

# Bytes of a corpus, and of its rows in one vocabulary, that stay in memory. The rest spills.
CORPUS_BUDGET = 96 << 20
ROWS_BUDGET = 16 << 20


class _Block(NamedTuple):
    tokens: Handle
    dictionary: Handle
    n_words: int
    starts_with_end: bool
    ends_with_end: bool


def files_of(source: PathLike | Sentences) -> list[PathLike] | None:
    """Return the files whose lines are the source's sentences, or None if it must be iterated."""
    if isinstance(source, str | os.PathLike):
        return [source]
    # A subclass may iterate differently.
    if isinstance(source, LineSentence) and type(source).__module__ == LineSentence.__module__:
        return source.whole_files()
    return None


class Corpus:
    """A stream of words and sentence ends, in blocks that each carry their own dictionary.

    Empty sentences are left out. The stream depends only on the sentences, not on how they were
    stored or where the blocks were cut.
    """

    def __init__(self, source: PathLike | Sentences, n_threads: int) -> None:
        self._store = ArrayStore(CORPUS_BUDGET)
        paths = files_of(source)
        if paths is not None:
            self.name = ", ".join(os.fspath(path) for path in paths[:3]) + ", ..." * (
                len(paths) > 3
            )
            blocks = split_files(paths, self._keep, n_threads)
        else:
            assert not isinstance(source, str | os.PathLike)
            self.name = "the corpus"
            blocks = []
            with Progress("reading", None, "words") as progress:
                for block in blocks_of_sentences(source):
                    blocks.append(self._keep(*block))
                    progress.advance(blocks[-1].n_words)
        self._blocks = blocks
        # A block cannot know whether the sentence that it ends first has any words.
        closed = [True, *(block.ends_with_end for block in blocks)]
        self._skips = [int(b.starts_with_end and closed[i]) for i, b in enumerate(blocks)]
        lengths = (b.tokens.size - skip for b, skip in zip(blocks, self._skips, strict=True))
        self._starts = [0, *itertools.accumulate(lengths)]
        self.n_blocks = len(blocks)
        self.n_words = sum(block.n_words for block in blocks)
        self.n_sentences = self._starts[-1] - self.n_words

    def _keep(
        self, tokens: NDArray[np.uint16], dictionary: NDArray[np.uint8], n_words: int
    ) -> _Block:
        put = self._store.put
        return _Block(put(tokens), put(dictionary), n_words, not tokens[0], not tokens[-1])

    def dictionaries(self) -> Iterator[NDArray[np.uint8]]:
        """Yield each block's dictionary, in order."""
        return (self._store.get(block.dictionary) for block in self._blocks)

    def tokens(self, start: int, stop: int) -> Iterator[tuple[int, NDArray[np.uint16]]]:
        """Yield `(block number, tokens)` for a stretch of the stream."""
        number = bisect.bisect_right(self._starts, start) - 1
        while start < stop:
            origin = self._starts[number] - self._skips[number]
            tokens = self._store.get(self._blocks[number].tokens, start - origin, stop - origin)
            yield number, tokens
            start, number = start + len(tokens), number + 1


class EncodedCorpus:
    """A corpus as rows of one vocabulary; -1 ends a sentence and -2 is an unknown word."""

    def __init__(
        self, corpus: Corpus, keys: Sequence[Key], rows: Mapping[Key, int], n_threads: int
    ) -> None:
        self.corpus = corpus
        self.length = corpus.n_words + corpus.n_sentences
        self._store = ArrayStore(ROWS_BUDGET)
        # A compiled table is not worth building for a corpus much smaller than the vocabulary.
        vocabulary = rows if 2 * corpus.n_words < len(rows) else WordTable(keys)

        def find(dictionary: NDArray[np.uint8]) -> Handle:
            found = find_rows(dictionary, vocabulary)
            if found.max() >= len(keys):
                raise ValueError(f"key_to_index names row {found.max()} of {len(keys)}")
            return self._store.put(found)

        self._rows = run_tasks(find, corpus.dictionaries(), min(n_threads, corpus.n_blocks))

    def read(self, start: int, stop: int) -> NDArray[np.int32]:
        """Return positions `start` to `stop`, both within `0..length`."""
        out = np.empty(stop - start, np.int32)
        filled = 0
        for number, tokens in self.corpus.tokens(start, stop):
            translate(tokens, self._store.get(self._rows[number]), out[filled:])
            filled += len(tokens)
        return out
