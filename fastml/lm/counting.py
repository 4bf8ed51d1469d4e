"""Counts a corpus's n-grams in buckets, within a budget of memory."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.machine import return_free_memory
from fastml._runtime.progress import Progress
from fastml._runtime.spill import ArrayStore, Handle, fetch
from fastml._runtime.threads import poll, run_in_order, run_tasks, spans
from fastml.lm._count import BucketCounter, deal_records
from fastml.lm._smooth import tally_contexts
from fastml.lm.lexicon import BOS, EOS, Lexicon, Stream, require_plain_sentences
from fastml.text.corpus import Corpus

# Records in a bucket. Fewer stay in the cache as they are sorted, and make more slices to fetch.
MIN_BUCKET, USUAL_BUCKET, MAX_BUCKETS = 1 << 10, 1 << 16, 1024
MAX_RECORDS = 2**32 - 1  # in a bucket
STORE_SHARE, WORK_SHARE = 0.35, 0.25  # of the budget: for each of two stores, and for all threads
PRUNED = 0x40000000  # as in _nodes.pxd

Nodes = NDArray[np.uint32]


class Bucket(NamedTuple):
    """Its nodes, and a row for each level: nodes, survivors, and the counts of counts 1 to 4."""

    nodes: Handle
    facts: NDArray[np.int64]

    def levels(self) -> list[Nodes]:
        """Return each level's nodes."""
        return np.split(fetch(self.nodes).reshape(-1, 3), np.cumsum(self.facts[:-1, 0]))


class Counts(NamedTuple):
    """The buckets; and for each word, how many words precede it, and the tally of those after."""

    buckets: list[Bucket]
    n_before: NDArray[np.int64]
    tallies: NDArray[np.int64]


def _routes(counts: NDArray[np.int64], size: int) -> NDArray[np.int32]:
    """Return each word's first bucket and its number of them. A frequent word has its own."""
    loads = counts.copy()
    loads[BOS], loads[EOS] = loads[EOS], 0
    is_heavy = loads > size
    n_own = np.where(is_heavy, -(-loads // size), 0)
    shared = np.cumsum(np.where(is_heavy, 0, loads)) // size + np.cumsum(n_own + is_heavy)
    return np.stack([shared - n_own, np.maximum(n_own, 1)], axis=1).astype(np.int32)


def count_ngrams(
    corpus: Corpus,
    lexicon: Lexicon,
    word_counts: NDArray[np.int64],
    thresholds: NDArray[np.int64],
    adjusts: bool,
    budget: int,
    n_threads: int,
) -> Counts:
    """Count an order for each threshold. If it `adjusts`, the counts are Kneser-Ney's."""
    depth, width = len(thresholds), len(thresholds) + 1
    room = max(MIN_BUCKET, int(WORK_SHARE * budget / n_threads / (32 * width)))
    routes = _routes(word_counts, min(room, max(USUAL_BUCKET, corpus.length // MAX_BUCKETS)))
    n_buckets = int(routes[-1].sum())
    records, nodes = ArrayStore(int(STORE_SHARE * budget)), ArrayStore(int(STORE_SHARE * budget))

    def deal(read: Callable[[], Stream]) -> list[tuple[Handle, NDArray[np.int64]]]:
        require_plain_sentences(stream := read(), lexicon.keys, corpus.name)
        dealt = []
        for part in spans(len(stream), min(max(4 * room, n_buckets), 1 << 21)):
            poll()
            own, starts = deal_records(stream, part.start, part.stop, depth, routes, n_buckets)
            dealt.append((records.put(own), starts * width))
            progress.advance(part.stop - part.start)
        return dealt

    with Progress("sorting", corpus.length + corpus.n_sentences, "words") as progress:
        chunks = [
            own
            for dealt in run_tasks(deal, lexicon.streams(corpus, n_threads), n_threads)
            for own in dealt
        ]
    sizes = np.diff(np.sum([starts for _, starts in chunks], axis=0)) // width
    if np.max(sizes) > MAX_RECORDS:
        raise ValueError(f"a pair of words occurs over {MAX_RECORDS:,} times")
    counters: dict[int, BucketCounter] = {}
    found = Counts([], np.zeros(len(lexicon), np.int64), np.zeros((len(lexicon), 5), np.int64))

    def count(number: int) -> tuple[Bucket, Nodes, Nodes, NDArray[np.int64]]:
        if (thread := threading.get_ident()) not in counters:
            counters[thread] = BucketCounter(thresholds, len(lexicon), adjusts)
        slices = [
            fetch(own, at[number], at[number + 1])
            for own, at in chunks
            if at[number] < at[number + 1]
        ]
        own, facts = counters[thread].count(np.concatenate(slices))
        firsts, seconds = Bucket(own, facts).levels()[:2]
        progress.advance(int(sizes[number]))
        kept = Bucket(nodes.put(own), facts)
        return (
            kept,
            firsts[:, 0],
            seconds[:, 0] & np.uint32(PRUNED - 1),
            tally_contexts(firsts, seconds),
        )

    def add(counted: tuple[Bucket, Nodes, Nodes, NDArray[np.int64]]) -> None:
        bucket, firsts, seconds, tallies = counted
        found.buckets.append(bucket)
        found.tallies[firsts] += tallies
        np.add.at(found.n_before, seconds, 1)

    with Progress("counting", corpus.length, "words") as progress:
        run_in_order(count, np.flatnonzero(sizes).tolist(), add, n_threads)
    chunks.clear()
    counters.clear()
    return_free_memory()
    return found
