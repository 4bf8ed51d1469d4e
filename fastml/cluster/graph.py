"""DBSCAN from distances that come a block at a time, or that are listed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors.metrics import KINDS, Metric
from fastml._neighbors.pairwise import Pairwise
from fastml._runtime.arrays import Matrix
from fastml.cluster._clusters import NO_CLUSTER, spread
from fastml.cluster._few import neighbour_lists
from fastml.cluster.density import Clustering, Counts, Density

# Neighbours are kept up to this many for each point. Beyond it they are measured a second time.
KEPT_NEIGHBOURS = 256
FEW_WORK = 8_000_000  # rows^2 * (columns + 8), up to which every pair is measured
PLAIN_NORMS = ("euclidean", "manhattan", "chebyshev")


def _sums(weights: Counts | None, sizes: Counts, edges: NDArray[np.int32]) -> Counts:
    if weights is None:
        return sizes
    # Running sums may wrap around, which their differences undo.
    running: Counts = np.append(0, weights[edges].cumsum())[np.append(0, sizes.cumsum())]
    return running[1:] - running[:-1]


def cluster_by_blocks(pairs: Pairwise, density: Density, n_threads: int) -> Clustering:
    """Cluster the rows that `pairs` measures against themselves."""
    room = KEPT_NEIGHBOURS * pairs.n_queries

    def count(block: NDArray[Any]) -> tuple[Counts, Counts, NDArray[np.int32] | None]:
        nonlocal room
        rows, columns = np.divmod(np.flatnonzero(block <= pairs.limit), block.shape[1])
        sizes, edges = np.bincount(rows, minlength=len(block)), columns.astype(np.int32)
        room -= len(edges)
        return _sums(density.weights, sizes, edges), sizes, edges if room >= 0 else None

    def find(row: int) -> NDArray[np.int32]:
        return np.flatnonzero(pairs.measure(slice(row, row + 1)) <= pairs.limit).astype(np.int32)

    counts, sizes, edges = zip(*pairs.map_blocks(count, n_threads), strict=True)
    is_core = np.concatenate(counts) >= density.need
    if any(part is None for part in edges):
        return Clustering(spread(is_core.view(np.uint8), None, None, find), is_core)
    starts = np.append(0, np.concatenate(sizes).cumsum())
    return Clustering(spread(is_core.view(np.uint8), starts, np.concatenate(edges), None), is_core)


def cluster_few(X: Matrix, metric: Metric, eps: float, density: Density) -> Clustering | None:
    """Return None unless X is small and the metric is a plain norm."""
    n, dim = X.shape
    if n * n * (dim + 8) > FEW_WORK or metric.name not in PLAIN_NORMS or metric.options:
        return None
    rows = np.ascontiguousarray(X, np.float64)
    lists = 1e-100 < eps < 1e100 and neighbour_lists(
        rows, KINDS[metric.name], metric.reduce(eps, 1)
    )
    if not lists:
        return None
    starts, edges = lists
    is_core = _sums(density.weights, starts[1:] - starts[:-1], edges) >= density.need
    return Clustering(spread(is_core.view(np.uint8), starts, edges, None), is_core)


def _within(graph: Matrix, eps: float) -> tuple[Counts, NDArray[np.int32]]:
    is_near = graph.data <= eps
    return np.append(0, is_near.cumsum())[graph.indptr], graph.indices[is_near].astype(np.int32)


def lacks_diagonal(graph: Matrix) -> NDArray[np.bool]:
    """Tell for each row whether it stores no distance to itself, which then counts as 0."""
    owners = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))
    return np.asarray(np.bincount(owners[owners == graph.indices], minlength=graph.shape[0]) == 0)


def cluster_graph(graph: Matrix, eps: float, density: Density) -> Clustering:
    """Cluster a square CSR matrix of distances, in which what is not stored is far."""
    starts, edges = _within(graph, eps)
    own = lacks_diagonal(graph) * (1 if density.weights is None else density.weights)
    is_core = _sums(density.weights, np.diff(starts), edges) + own >= density.need
    return Clustering(spread(is_core.view(np.uint8), starts, edges, None), is_core)


def lowest_by_blocks(pairs: Pairwise, clusters: Counts, n_threads: int) -> Counts:
    """Return each query's lowest cluster among the rows within eps, or -1."""

    def lowest(block: NDArray[Any]) -> Counts:
        return np.asarray(np.where(block <= pairs.limit, clusters, NO_CLUSTER).min(axis=1))

    found = np.concatenate(pairs.map_blocks(lowest, n_threads))
    return np.where(found == NO_CLUSTER, -1, found)


def lowest_in_graph(graph: Matrix, eps: float, clusters: Counts) -> Counts:
    """As `lowest_by_blocks`, for stored distances."""
    (starts, edges), found = _within(graph, eps), np.full(graph.shape[0], NO_CLUSTER)
    np.minimum.at(found, np.repeat(np.arange(len(found)), np.diff(starts)), clusters[edges])
    return np.where(found == NO_CLUSTER, -1, found)
