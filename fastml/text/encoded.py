"""A corpus as rows of one vocabulary."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.spill import ArrayStore, Handle, fetch
from fastml._runtime.threads import run_tasks, spans
from fastml.text._blocks import find_rows, translate
from fastml.text._table import WordTable
from fastml.text.corpus import Corpus, Key

SENTENCE_END = -1  # as in _blocks.pxd
ROWS_BUDGET = 16 << 20  # bytes of the blocks' rows that stay in memory; the rest spills
CHECKSUM_TOKENS = 1 << 20


class EncodedCorpus:
    """Each word is its row; -1 ends a sentence and -2 is an unknown word."""

    def __init__(
        self,
        corpus: Corpus,
        keys: Sequence[Key],
        rows: Mapping[Key, int] | WordTable,
        n_threads: int,
    ) -> None:
        self.corpus, self.length = corpus, corpus.length
        store = ArrayStore(ROWS_BUDGET)
        # A compiled table is not worth building for a corpus much smaller than the vocabulary.
        is_enough = isinstance(rows, WordTable) or 2 * corpus.n_words < len(rows)
        vocabulary = rows if is_enough else WordTable(keys)

        def find(number: int) -> Handle:
            found = find_rows(corpus.dictionary(number), vocabulary)
            if found.max() >= len(keys):
                raise ValueError(f"key_to_index names row {found.max()} of {len(keys)}")
            return store.put(found)

        self._rows = run_tasks(find, range(corpus.n_blocks), n_threads)

    def read(self, start: int, stop: int) -> NDArray[np.int32]:
        """Return positions `start` to `stop`, both within `0..length`."""
        out = np.empty(stop - start, np.int32)
        filled = 0
        for number, tokens in self.corpus.tokens(start, stop):
            translate(tokens, fetch(self._rows[number]), out[filled:])
            filled += len(tokens)
        return out

    def checksums(self, n_threads: int) -> list[int]:
        """Return checksums of the rows, which do not depend on how the text was stored."""
        parts = spans(self.length, CHECKSUM_TOKENS)
        return run_tasks(lambda p: zlib.crc32(self.read(p.start, p.stop).data), parts, n_threads)
