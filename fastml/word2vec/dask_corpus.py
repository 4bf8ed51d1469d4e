"""A corpus whose files are read and kept by Dask's workers."""

import collections
import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from distributed import get_worker

from fastml._distributed.workers import FAN_IN, checked_workers, naming_the_worker
from fastml._runtime.files import local
from fastml.text.corpus import Corpus, files_of
from fastml.text.files import find_files
from fastml.text.sentences import LineSentence
from fastml.text.vocabulary import Vocabulary, count_words

READING_SHARE = 0.02  # of training: what it costs a worker to read every file


def _names_of(source: Any) -> list[str]:
    """Return a source's paths and globs, as they are spelt from any folder."""
    if isinstance(source, LineSentence) and files_of(source) is None:
        raise TypeError(
            "with a client, LineSentence takes a path, and no limit or max_sentence_length"
        )
    names = files_of(source) if isinstance(source, LineSentence) else source
    names = [names] if isinstance(names, str | os.PathLike) else names
    if not (
        isinstance(names, list | tuple)
        and names
        and all(isinstance(n, str | os.PathLike) for n in names)
    ):
        raise TypeError(
            "with a client, the corpus is files that the workers read: pass corpus_file, "
            f"a path, folder or glob, and not {type(source).__name__}"
        )
    return [name if "://" in name else os.path.abspath(name) for name in map(local, names)]


def _files(names: list[str]) -> dict[str, int]:
    """Return each file's size. That of a URL is not known."""
    with naming_the_worker():
        return {path: 1 if "://" in path else os.path.getsize(path) for path in find_files(names)}


class Shard:
    """Some files, of whose chunks one worker trains on every `n_parts`-th.

    It pickles as its description, and reads the files again wherever it lands.
    """

    def __init__(self, paths: list[str], part: int, n_parts: int, workers: int | None) -> None:
        self.paths, self.part, self.n_parts, self._workers = paths, part, n_parts, workers

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.paths, self.part, self.n_parts, self._workers)

    @property
    def n_threads(self) -> int:
        """The threads that were asked for, or else the Dask worker's."""
        return self._workers or int(get_worker().state.nthreads)

    @cached_property
    def corpus(self) -> Corpus:
        with naming_the_worker():
            return Corpus(self.paths, workers=self.n_threads)

    def sizes(self) -> tuple[int, int]:
        """Return the words and sentences, which only the first part of the files counts."""
        return self.corpus.n_words * (not self.part), self.corpus.n_sentences * (not self.part)

    def counts(self) -> Vocabulary:
        """Count every word."""
        return count_words(self.corpus, 1, self.n_threads)


def _added(parts: Sequence[Vocabulary], min_count: int = 1) -> Vocabulary:
    totals = collections.Counter[Any]()
    for keys, counts in parts:
        totals.update(dict(zip(keys, counts.tolist(), strict=True)))
    found = Vocabulary(list(totals), np.fromiter(totals.values(), np.int64, len(totals)))
    return found.take(np.flatnonzero(found.counts >= min_count))


class RemoteCorpus:
    """Files in shards, one for each worker. Files that do not share out evenly are read by all."""

    def __init__(self, client: Any, source: Any, workers: int | None, n_shards: int | None) -> None:
        self.client, addresses = client, sorted(checked_workers(client))
        sizes = client.submit(_files, _names_of(source), pure=False).result()
        paths, n = list(sizes), n_shards or len(addresses)
        self.name = ", ".join(paths[:3]) + ", ..." * (len(paths) > 3)
        weights = np.fromiter(sizes.values(), float) + 1
        groups = ((np.cumsum(weights) - weights / 2) / weights.sum() * n).astype(int)
        loads = np.bincount(groups, weights, n)
        self._is_split = bool(
            loads.all() and loads.max() <= loads.mean() + READING_SHARE * loads.sum()
        )
        own = [
            [path for path, group in zip(paths, groups, strict=True) if group == i]
            for i in range(n)
        ]
        shares = [(own[i], 0, 1) if self._is_split else (paths, i, n) for i in range(n)]
        self.homes = [addresses[i % len(addresses)] for i in range(n)]
        self.shards = [self.submit(i, Shard, *share, workers) for i, share in enumerate(shares)]
        sizes = client.gather(
            [self.submit(i, Shard.sizes, own) for i, own in enumerate(self.shards)]
        )
        self.n_words, self.n_sentences = np.sum(sizes, axis=0).tolist()

    def submit(self, shard: int, work: Any, *arguments: Any) -> Any:
        """Start a task on a shard's worker, or on another if that is gone."""
        home = {"workers": [self.homes[shard]], "allow_other_workers": True}
        return self.client.submit(work, *arguments, pure=False, **home)

    def rehouse(self) -> None:
        """Give each shard whose worker is gone to the worker that has fewest."""
        if not (alive := list(self.client.nthreads())):
            alive = list(checked_workers(self.client))
        for shard, home in enumerate(self.homes):
            if home not in alive:
                self.homes[shard] = min(alive, key=self.homes.count)

    def count(self, min_count: int) -> Vocabulary:
        """Return what `count_words` would on one machine."""
        shards = self.shards if self._is_split else self.shards[:1]
        parts = [self.submit(i, Shard.counts, shard) for i, shard in enumerate(shards)]
        while len(parts) > FAN_IN:
            parts = [
                self.client.submit(_added, parts[i : i + FAN_IN])
                for i in range(0, len(parts), FAN_IN)
            ]
        return self.client.submit(_added, parts, min_count).result()  # type: ignore[no-any-return]
