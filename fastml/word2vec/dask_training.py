"""Trains on Dask's workers, in rounds. Each starts from the client's model, and returns changes.

A row's changes are summed, and scaled by min(1, the sum of their squares / the square of their
sum). So changes that agree are averaged, and those that are independent add up.
"""

import logging
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._distributed.workers import FAN_IN, sent_to
from fastml._runtime.arrays import Floats, padded_zeros, realigned
from fastml._runtime.progress import Progress
from fastml.text._table import WordTable, pack_keys, unpack_keys
from fastml.text.corpus import Key
from fastml.text.encoded import EncodedCorpus
from fastml.word2vec._merge import add_changes, changes_of
from fastml.word2vec.dask_corpus import RemoteCorpus, Shard
from fastml.word2vec.sampling import Sampling
from fastml.word2vec.settings import Settings
from fastml.word2vec.training import Position, Totals, Training

# A worker trains on this many tokens for each word of the vocabulary between merges, which makes
# the model's journey a small part of a round. More workers need more merges than that, for quality.
TOKENS_PER_WORD, ROUNDS_PER_WORKER = 1000, 2
MAX_ROUNDS = 16  # in an epoch, but for what the first rule asks
MIN_TOKENS = 20_000_000  # in a worker's round under the first rule
MAX_BOOST = 2  # the rate rises with the root of the workers, up to this

logger = logging.getLogger("fastml")


class Changes(NamedTuple):
    """Some rows of one matrix: the sums of their changes, and of those changes' squared lengths."""

    rows: NDArray[np.int32]
    sums: Floats
    squares: Floats


class Report(NamedTuple):
    """What one or more workers did in a round, and the bytes that they sent."""

    totals: Totals
    changes: list[Changes]
    n_bytes: int


def _summed(parts: Sequence[Changes]) -> Changes:
    rows = np.flatnonzero(np.bincount(np.concatenate([part.rows for part in parts]))).astype(
        np.int32
    )
    total = Changes(
        rows, np.zeros((len(rows), parts[0].sums.shape[1]), "f"), np.zeros(len(rows), "f")
    )
    for part in parts:
        places = rows.searchsorted(part.rows).astype(np.int32)
        add_changes(total.sums, places, realigned(part.sums))
        total.squares[places] += part.squares
    return total


def _combined(reports: Sequence[Report]) -> Report:
    totals, changes, sizes = zip(*reports, strict=True)
    return Report(
        Totals(*map(sum, zip(*totals, strict=True))),
        list(map(_summed, zip(*changes, strict=True))),
        sum(sizes),
    )


class Plan(NamedTuple):
    """What a worker must know of the model, besides its matrices."""

    packed_keys: tuple[NDArray[np.uint8], NDArray[np.int64]]
    counts: NDArray[np.int64]
    tree: NDArray[np.int32]
    settings: Settings


class Trainer:
    """One shard's training. Like the shard, it pickles as its description."""

    def __init__(self, shard: Shard, plan: Plan) -> None:
        self._shard, self._plan = shard, realigned(plan)
        self._matrices: list[Floats] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Trainer, (self._shard, self._plan)

    @cached_property
    def _training(self) -> Training:
        shard, plan, keys = self._shard, self._plan, unpack_keys(*self._plan.packed_keys)
        settings = replace(plan.settings, workers=shard.n_threads)
        text = EncodedCorpus(shard.corpus, keys, WordTable(keys), shard.n_threads)
        sampling = Sampling(plan.counts, plan.tree, settings)
        return Training(text, sampling, settings, slice(shard.part, None, shard.n_parts))

    def checksums(self) -> list[int]:
        """Return the checksums of the text, if this is its first part."""
        return [] if self._shard.part else self._training.checksums(self._shard.n_threads)

    def run(
        self,
        model: list[Any],
        rates: tuple[float, float],
        epoch: int,
        stream: int,
        part: tuple[int, int],
    ) -> Report:
        """Train on `part` (i, n) of an epoch. `model` is the matrices and then the frozen rows."""
        training, (*before, frozen) = self._training, realigned(model)
        # Dask may run a task twice at once, so the room is taken and then given back.
        matrices = vars(self).pop("_matrices", None) or [padded_zeros(*own.shape) for own in before]
        for own, rows in zip(matrices, before, strict=True):
            own[:] = rows
        start, stop = (len(training.starts) * i // part[1] for i in (part[0], part[0] + 1))
        training.rates, position = rates, Position(epoch, start)
        if start < stop:
            position = training.advance(matrices, frozen, position, stream, bool, stop)
        changes = [Changes(*changes_of(*pair)) for pair in zip(before, matrices, strict=True)]
        self._matrices = matrices
        return Report(
            position.totals, changes, sum(array.nbytes for own in changes for array in own)
        )


class RemoteTraining:
    """One `train` call, as `Training` is, with a round for each chunk."""

    def __init__(
        self,
        corpus: RemoteCorpus,
        keys: list[Key],
        counts: NDArray[np.int64],
        tree: NDArray[np.int32],
        settings: Settings,
    ) -> None:
        self._corpus, self.settings, self.rates = (
            corpus,
            settings,
            (settings.alpha, settings.min_alpha),
        )
        self.n_shards = n = len(corpus.shards)
        length = corpus.n_words + corpus.n_sentences
        n_rounds = length // n // max(MIN_TOKENS, TOKENS_PER_WORD * len(keys))
        self.starts = np.arange(max(1, n_rounds, min(ROUNDS_PER_WORKER * (n - 1) - 1, MAX_ROUNDS)))
        self._round = length // len(self.starts)
        self.progress = Progress(
            "training", settings.epochs * self._round * len(self.starts), "tokens"
        )
        plan = Plan(pack_keys(keys), counts, tree, settings)
        sent = sent_to(corpus.client, plan)
        self._trainers = [
            corpus.submit(i, Trainer, shard, sent) for i, shard in enumerate(corpus.shards)
        ]

    def checksums(self, n_threads: int) -> list[int]:
        """Return checksums of the text."""
        parts = [
            self._corpus.submit(i, Trainer.checksums, own) for i, own in enumerate(self._trainers)
        ]
        return [checksum for part in self._corpus.client.gather(parts) for checksum in part]

    def skip_to(self, position: Position) -> None:
        """Count the work before a resumed position as done."""
        self.progress.skip((position.epoch * len(self.starts) + position.chunk) * self._round)

    def _run_round(self, model: list[Any], epoch: int, stream: int, number: int) -> Report:
        corpus, client, n = self._corpus, self._corpus.client, self.n_shards
        corpus.rehouse()
        sent = sent_to(client, model)
        boost = min(n**0.5, MAX_BOOST)
        rates, part = (boost * self.rates[0], boost * self.rates[1]), (number, len(self.starts))
        reports = [
            corpus.submit(i, Trainer.run, own, sent, rates, epoch, stream * n + i, part)
            for i, own in enumerate(self._trainers)
        ]
        while len(reports) > FAN_IN // 2:
            reports = [
                client.submit(_combined, reports[i : i + 4]) for i in range(0, len(reports), 4)
            ]
        return _combined(client.gather(reports, direct=True))

    def advance(
        self,
        matrices: list[Floats],
        frozen: NDArray[np.uint8] | None,
        position: Position,
        epochs_before: int,
        should_pause: Callable[[], bool],
    ) -> Position:
        """As `Training.advance`. A round changes the matrices only once it is whole."""
        for number in range(position.chunk, len(self.starts)):
            model = [*map(np.array, matrices), frozen]
            report = self._run_round(model, position.epoch, epochs_before, number)
            for matrix, changes in zip(matrices, report.changes, strict=True):
                add_changes(matrix, *changes)
            n_sent = self.n_shards * sum(own.nbytes for own in matrices)
            logger.debug(
                "round %d: %d bytes to the workers, %d from them", number, n_sent, report.n_bytes
            )
            totals = Totals(*map(operator.add, position.totals, report.totals))
            position = position._replace(chunk=number + 1, totals=totals)
            self.progress.advance(
                self._round, f"epoch {position.epoch + 1}, loss {report.totals.mean_loss:.3f}"
            )
            if should_pause():
                break
        return position
