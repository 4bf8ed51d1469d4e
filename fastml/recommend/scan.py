"""Runs comparisons of sparse rows on threads."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, Floats, require_memory
from fastml._runtime.progress import Progress
from fastml._runtime.threads import Result
from fastml.recommend._similar import TALLIES, Comparer, Poll
from fastml.recommend.lists import Lists
from fastml.recommend.sparse import Codes, Sparse, run_rows, starts_of

TINY = 1e-36
BYTES_PER_NEIGHBOUR = 20  # as it is found, and again as the parts are joined


class Rule(NamedTuple):
    """What is summed for two rows, and how their similarity is made of it. See `Comparison`."""

    tally: str = "products"
    min_support: float = 0
    significance: float = 1
    shrinkage: float = 0
    floor: float = TINY
    ceiling: float = np.inf
    unit: float = 1


def padded(scales: NDArray[np.generic]) -> Floats:
    """Return scales that a tile may read beyond."""
    return np.append(scales, np.zeros(32), axis=0).astype(np.float32)


@dataclass(slots=True)
class Scan:
    """Compares any of the rows of `queries` with every row of the transpose of `columns`.

    A product is multiplied by the query's scale, if any, and the row's. A query is like none of its
    `barred` rows. Without `columns`, the queries hold the similarities already.

    Making a comparer takes longer than one query, so such calls leave theirs in `idle`. Scans with
    the same columns and rule may share that list.
    """

    queries: Sparse
    columns: Sparse | None
    rule: Rule
    query_scales: Floats | None
    scales: Floats
    barred: Sparse
    idle: list[Comparer]
    # A comparer knows its scan by this: a cycle would keep the arrays until a collection.
    key: object = field(default_factory=object)

    @classmethod
    def of_stored(cls, stored: Sparse) -> "Scan":
        """Return a scan that only reads."""
        nothing = Sparse.empty(0, 0)
        return cls(stored, None, Rule(), None, nothing.values, nothing, [])

    @property
    def n_rows(self) -> int:
        """The rows that a query is compared with."""
        return (self.queries if self.columns is None else self.columns).n_columns

    def _costs(self, picked: Codes) -> Doubles:
        """Return each query's nanoseconds."""
        if self.columns is None:
            return np.asarray(2 * self.queries.counts[picked], float)
        met = self.queries.take(picked).picked_sums(self.columns.counts)
        each = 0.4 + TALLIES[self.rule.tally][1] / 32
        return (met + np.minimum(8 * met, self.n_rows)) * each + 100

    def _alone(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Return `work(comparer, *arguments)`, with a comparer that no other thread has."""
        try:
            comparer = self.idle.pop()
        except IndexError:
            comparer = Comparer(self)
        comparer.aim(self)
        result = work(comparer, *arguments)
        self.idle.append(comparer)
        return result

    def _run(
        self, work: Callable[[Comparer, int, int], Result], costs: Doubles, n_threads: int
    ) -> list[Result]:
        comparers: dict[int, Comparer] = {}

        def part(start: int, stop: int) -> Result:
            if (thread := threading.get_ident()) not in comparers:
                comparers[thread] = Comparer(self)
            result = work(comparers[thread], start, stop)
            progress.advance(stop - start)
            return result

        with Progress("comparing", len(costs), "rows") as progress:
            return run_rows(part, costs, n_threads)

    def neighbours(self, picked: Codes, k: int, n_threads: int = 1) -> Sparse:
        """Return the `k` most similar rows to each of some queries, in no order."""
        if len(picked) == 1:
            _, rows, values = self._alone(Comparer.neighbours, picked, k)
            return Sparse.of_row(rows, values, self.n_rows)
        sizes: list[int] = []

        def find(comparer: Comparer, start: int, stop: int) -> tuple[NDArray[Any], ...]:
            found = comparer.neighbours(picked[start:stop], k)
            sizes.append(len(found[1]))
            remedy = "lower k, raise min_similarity, or pass store_all=False"
            require_memory(sum(sizes) * BYTES_PER_NEIGHBOUR, "keeping the neighbours", remedy)
            return found

        parts = self._run(find, self._costs(picked), n_threads)
        counts, rows, values = map(np.concatenate, zip(*parts, strict=True))
        return Sparse(starts_of(counts), rows, values, self.n_rows)

    def lists(self, picked: Codes, n: int, n_threads: int = 1) -> Lists:
        """As `neighbours`, best first."""
        rows, scores = np.empty((len(picked), n), np.int64), np.empty((len(picked), n))
        if len(picked) == 1:
            self._alone(Comparer.rank, picked, rows, scores)
        else:
            costs = self._costs(picked) + 20 * n
            self._run(
                lambda own, a, b: own.rank(picked[a:b], rows[a:b], scores[a:b]), costs, n_threads
            )
        return Lists(rows, scores)

    def most_like(self, query: int, n: int) -> Lists:
        """Return one query's list."""
        return self.lists(np.array([query], np.int32), n)

    def vote_once(self, query: int, column: int, poll: Poll) -> float:
        """Return the weighted mean of `Comparer.vote_once`, or 0 without a quorum."""
        return self._alone(Comparer.vote_once, query, column, poll)

    def vote(
        self, picked: Codes, asked: Sparse, poll: Poll, n_threads: int
    ) -> tuple[Doubles, Codes]:
        """Return such means, and how many voted, for a row of columns for each of some queries.

        An entry's value is the place of its answer.
        """
        means, counts = np.empty(len(asked.values)), np.empty(len(asked.values), np.int32)

        def answer(comparer: Comparer, start: int, stop: int) -> None:
            own = asked.starts[start:], asked.columns, asked.values
            comparer.vote(picked[start:stop], *own, poll, means, counts)

        costs = self._costs(picked) + 2 * asked.picked_sums(poll.counts) + 200 * asked.counts
        self._run(answer, costs, n_threads)
        return means, counts
