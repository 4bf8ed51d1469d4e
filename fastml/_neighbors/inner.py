"""The rows that have the highest inner products with each of many queries."""

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._inner import Catalog, InnerSearch
from fastml._neighbors._top import renumber
from fastml._neighbors.cosine import Neighbours
from fastml._runtime.arrays import Floats
from fastml._runtime.progress import run_watched

GROUP = 16  # queries that a screen takes together
PRODUCTS_PER_NANOSECOND = 100


def highest_products(
    catalog: Catalog,
    queries: Floats,
    k: int,
    skipped: tuple[NDArray[np.int64], NDArray[np.int32]],
    is_allowed: NDArray[np.bool_],
    n_threads: int,
) -> Neighbours:
    """Return the `k` best allowed rows for each padded query, or -1, and their products.

    `skipped` is the starts and sorted columns of a sparse matrix with a row for each query.
    """

    def search(start: int, stop: int) -> Neighbours:
        own, starts = queries[start * GROUP : stop * GROUP], skipped[0][start * GROUP :]
        rows, scores = InnerSearch(catalog, own, starts, skipped[1], is_allowed).best(k)
        renumber(rows, catalog.listed)
        return rows, scores

    cost = GROUP * (len(catalog.listed) * queries.shape[1] / PRODUCTS_PER_NANOSECOND + 500 * k)
    parts = run_watched("ranking", search, -(-len(queries) // GROUP), cost, n_threads, GROUP)
    if len(parts) == 1:
        return parts[0]
    rows, scores = map(np.concatenate, zip(*parts, strict=True))
    return rows, scores
