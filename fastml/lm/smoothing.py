"""Estimates probabilities from counts, and lays them out as a trie."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._runtime.progress import Progress
from fastml._runtime.spill import write_at
from fastml._runtime.threads import run_tasks
from fastml.lm._smooth import smooth
from fastml.lm.counting import Counts
from fastml.lm.levels import FIRST_CHILD, MAX_ENTRIES, OWN, WEIGHT, Level, shape_of
from fastml.lm.lexicon import BOS

FALLBACK_DISCOUNTS = (0, 0.5, 1, 1.5)
MODEL_SHARE = 0.6  # of the budget

logger = logging.getLogger("fastml")


def discounts_of(counts_of_counts: NDArray[np.int64], order: int) -> Doubles:
    """Return the discounts of the counts 0 to 3, from how many n-grams have the counts 1 to 4."""
    n = counts_of_counts.astype(float)
    if n[:3].all():
        counts = np.arange(1, 4)
        discounts = counts - (counts + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:3]
        if (discounts > 0).all():
            return np.append(0, discounts)
    logger.debug("the counts of order %d give no discounts; using 0.5, 1 and 1.5", order)
    return np.array(FALLBACK_DISCOUNTS)


class Shelves:
    """The levels above the unigrams: in memory, or in a temporary file that is then mapped."""

    def __init__(self, shapes: list[tuple[int, int]], budget: int) -> None:
        self._shapes = shapes
        self._starts = np.cumsum([0] + [4 * rows * width for rows, width in shapes]).tolist()
        fits = self._starts[-1] <= MODEL_SHARE * budget
        self._arrays = [np.empty(shape, np.uint32) for shape in shapes] if fits else []
        self._file = None if fits else tempfile.TemporaryFile(prefix="fastml-", buffering=0)  # noqa: SIM115

    @contextmanager
    def rows(self, starts: list[int], counts: list[int]) -> Iterator[list[Level]]:
        """Yield some rows of each level, to be filled."""
        spans = list(zip(starts, counts, strict=True))
        if self._file is None:
            yield [array[at : at + n] for array, (at, n) in zip(self._arrays, spans, strict=True)]
            return
        parts = [
            np.empty((n, shape[1]), np.uint32)
            for n, shape in zip(counts, self._shapes, strict=True)
        ]
        yield parts
        for part, origin, at in zip(parts, self._starts, starts, strict=False):
            write_at(self._file, part.reshape(-1), origin + 4 * at * part.shape[1])

    def close(self) -> list[Level]:
        """Return the levels."""
        if self._file is None:
            return self._arrays
        with self._file as file:
            whole = (
                np.asarray(np.memmap(file, np.uint32, "r"))
                if os.fstat(file.fileno()).st_size
                else None
            )
        return [
            whole[start // 4 :][: rows * width].reshape(rows, width)
            if whole is not None
            else np.empty((0, width), np.uint32)
            for start, (rows, width) in zip(self._starts, self._shapes, strict=False)
        ]


class Estimate(NamedTuple):
    """A trie's levels, and each order's discounts of the counts 1, 2 and more."""

    levels: list[Level]
    discounts: Doubles


def _unigrams(counts: NDArray[np.int64], discounts: Doubles, extra: float, is_last: bool) -> Level:
    """Spread what the discounts free over every word but <s>."""
    taken = discounts[np.minimum(counts, 3)]
    own = (counts - taken + (taken.sum() + extra) / (len(counts) - 1)) / (counts.sum() + extra)
    own[BOS] = 0
    level = np.zeros(shape_of(len(counts), is_last), np.uint32)
    level[: len(counts), 0], level.view(np.float32)[: len(counts), OWN] = (
        np.arange(len(counts)),
        own,
    )
    return level


def estimate(
    word_counts: NDArray[np.int64],
    counts: Counts | None,
    added: float | None,
    budget: int,
    n_threads: int,
) -> Estimate:
    """Smooth by Kneser-Ney, or else with a count `added` to every word. `counts` is used up."""
    extra = (added or 0) * (len(word_counts) - 1)
    first = counts.n_before if counts and added is None else word_counts
    facts = (
        np.array([bucket.facts for bucket in counts.buckets])
        if counts
        else np.zeros((1, 1, 6), int)
    )
    few = facts[:, :, 2:].sum(axis=0)
    few[0] = np.bincount(np.minimum(first, 5), minlength=6)[1:5]
    discounts = np.array([discounts_of(row, k + 1) * (added is None) for k, row in enumerate(few)])
    unigrams = _unigrams(first, discounts[0], extra, counts is None)
    if counts is None:
        return Estimate([unigrams], discounts[:, 1:])
    kept = facts[:, 1:, 1]
    starts, totals = (np.cumsum(kept, axis=0) - kept).tolist(), kept.sum(axis=0).tolist()
    if max(totals) > MAX_ENTRIES:
        raise ValueError(
            f"an order has {max(totals):,} n-grams, and the limit is {MAX_ENTRIES:,}; pass prune"
        )
    unigrams.view(np.float32)[:, WEIGHT] = 1
    unigrams[1:, FIRST_CHILD] = np.cumsum(counts.tallies[:, 2:].sum(axis=1))
    shelves = Shelves([shape_of(n, k + 1 == len(totals)) for k, n in enumerate(totals)], budget)

    def finish(number: int) -> None:
        nodes, counts.buckets[number] = counts.buckets[number].levels(), None  # type: ignore[call-overload]
        with shelves.rows(starts[number], kept[number].tolist()) as parts:
            for k, contexts in enumerate([unigrams, *parts[:-1]]):
                tallies = None if k else counts.tallies
                own = discounts[k + 1], extra, contexts, parts[k], starts[number][k]
                smooth(nodes[k], nodes[k + 1], tallies, *own)
        progress.advance(int(kept[number].sum()))

    with Progress("smoothing", sum(totals), "n-grams") as progress:
        run_tasks(finish, range(len(facts)), n_threads)
    with shelves.rows(totals, [1] * (len(totals) - 1) + [0]) as ends:
        for end, total in zip(ends, totals[1:], strict=False):
            end[0] = 0, 0, 0, total
    return Estimate([unigrams, *shelves.close()], discounts[:, 1:])
