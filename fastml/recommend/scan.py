"""Runs comparisons of sparse rows on threads."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, Floats, require_memory
from fastml._runtime.progress import Progress
from fastml._runtime.threads import Result
from fastml.recommend._similar import TALLIES, Comparer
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


@dataclass
class Scan:
    """Compares the `picked` rows of `queries` with every row of the transpose of `columns`.

    A product is multiplied by the query's and the row's scale. A query is like none of its `barred`
    rows. Without `columns`, the queries hold the similarities already.
    """

    queries: Sparse
    picked: Codes
    columns: Sparse | None
    rule: Rule
    query_scales: Floats
    scales: Floats
    barred: Sparse
    n_threads: int

    @classmethod
    def of_stored(cls, stored: Sparse, picked: Codes, n_threads: int) -> "Scan":
        """Return a scan that only reads."""
        nothing = Sparse.empty(0, 0)
        return cls(stored, picked, None, Rule(), nothing.values, nothing.values, nothing, n_threads)

    @property
    def n_rows(self) -> int:
        """The rows that a query is compared with."""
        return (self.queries if self.columns is None else self.columns).n_columns

    @cached_property
    def _costs(self) -> Doubles:
        """Each query's nanoseconds."""
        if self.columns is None:
            return np.asarray(2 * self.queries.counts[self.picked], float)
        met = self.queries.take(self.picked).picked_sums(self.columns.counts)
        each = 0.4 + TALLIES[self.rule.tally][1] / 32
        return (met + np.minimum(8 * met, self.n_rows)) * each + 100

    def _run(self, work: Callable[[Comparer, int, int], Result], costs: Doubles) -> list[Result]:
        comparers: dict[int, Comparer] = {}

        def part(start: int, stop: int) -> Result:
            if (thread := threading.get_ident()) not in comparers:
                comparers[thread] = Comparer(self)
            result = work(comparers[thread], start, stop)
            progress.advance(stop - start)
            return result

        with Progress("comparing", len(costs), "rows") as progress:
            return run_rows(part, costs, self.n_threads)

    def neighbours(self, k: int) -> Sparse:
        """Return the `k` most similar rows to each query, in no order."""
        sizes: list[int] = []

        def find(comparer: Comparer, start: int, stop: int) -> tuple[NDArray[Any], ...]:
            found = comparer.neighbours(start, stop, k)
            sizes.append(len(found[1]))
            remedy = "lower k, raise min_similarity, or pass store_all=False"
            require_memory(sum(sizes) * BYTES_PER_NEIGHBOUR, "keeping the neighbours", remedy)
            return found

        counts, rows, values = map(np.concatenate, zip(*self._run(find, self._costs), strict=True))
        return Sparse(starts_of(counts), rows, values, self.n_rows)

    def vote(self, asked: Sparse, voters: Sparse, k: int) -> tuple[Doubles, Codes]:
        """Return the weighted means of `Comparer.vote`, and how many voted for each."""
        means, counts = np.empty(len(asked.values)), np.empty(len(asked.values), np.int32)
        costs = self._costs + 2 * asked.picked_sums(voters.counts) + 200 * asked.counts
        self._run(lambda own, a, b: own.vote(a, b, asked, voters, k, means, counts), costs)
        return means, counts
