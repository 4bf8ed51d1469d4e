"""Counts a corpus's words exactly, in parallel and within a fixed amount of memory."""

import itertools
from collections.abc import Iterator
from operator import methodcaller
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.threads import run_tasks, spans
from fastml.text._counts import SHARDS, Batch, Counter
from fastml.text.corpus import Corpus, Key

# Past this many bytes of tables, some shards wait for another pass over the dictionaries.
COUNTING_BUDGET = 256 << 20
BLOCKS_PER_BATCH = 32  # more of them start threads less often, and hold more in memory


class Vocabulary(NamedTuple):
    """Words and their counts."""

    keys: list[Key]
    counts: NDArray[np.int64]

    def take(self, indices: NDArray[np.intp]) -> Self:
        """Return the words at `indices`."""
        return type(self)([self.keys[index] for index in indices.tolist()], self.counts[indices])

    def by_frequency(self) -> Self:
        """Put the most frequent first. Ties keep their order."""
        return self.take(np.argsort(-self.counts, kind="stable"))


def _batches(corpus: Corpus) -> Iterator[Batch]:
    dictionaries = corpus.dictionaries()
    for first in range(0, corpus.n_blocks, BLOCKS_PER_BATCH):
        yield Batch(list(itertools.islice(dictionaries, BLOCKS_PER_BATCH)), first)


def count_words(corpus: Corpus, min_count: int, n_threads: int) -> Vocabulary:
    """Return the words that occur at least `min_count` times, in order of first appearance."""
    waiting = spans(SHARDS, max(1, SHARDS // max(1, corpus.n_blocks)))
    n_at_once = len(waiting)
    parts = []
    while waiting:
        counters = [Counter(shards.start, shards.stop) for shards in waiting[:n_at_once]]
        for batch in _batches(corpus):
            run_tasks(methodcaller("add", batch), counters, n_threads)
            while len(counters) > 1 and sum(c.n_bytes for c in counters) > COUNTING_BUDGET:
                counters.pop()
                n_at_once = len(counters)
        del waiting[: len(counters)]
        while counters:
            parts.append(counters.pop().result(min_count))
    keys, counts, arrivals = zip(*parts, strict=True)
    found = Vocabulary(list(itertools.chain.from_iterable(keys)), np.concatenate(counts))
    return found.take(np.argsort(np.concatenate(arrivals)))
