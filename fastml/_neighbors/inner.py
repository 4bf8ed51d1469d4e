"""The rows that have the highest inner products with each of many queries."""

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._inner import Catalog, InnerSearch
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
    rows, scores = np.empty((len(queries), k), np.int64), np.empty((len(queries), k), np.float32)

    def search(start: int, stop: int) -> None:
        own = slice(start * GROUP, stop * GROUP)
        starts = skipped[0][own.start : own.stop + 1]
        places, scores[own] = InnerSearch(
            catalog, queries[own], starts, skipped[1], is_allowed
        ).best(k)
        rows[own] = np.where(places < 0, -1, catalog.listed[places])

    cost = GROUP * (len(catalog.listed) * queries.shape[1] / PRODUCTS_PER_NANOSECOND + 500 * k)
    run_watched("ranking", search, -(-len(queries) // GROUP), cost, n_threads, GROUP)
    return rows, scores
