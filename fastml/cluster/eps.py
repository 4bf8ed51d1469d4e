"""Help in choosing DBSCAN's eps, and in ranking outliers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._neighbors.kth import kth_distances
from fastml._neighbors.metrics import Metric, Space
from fastml._neighbors.pairwise import Pairwise, arranged, has_tree, require_distances
from fastml._neighbors.points import is_dense
from fastml._runtime.arrays import Doubles, Matrix, require_finite
from fastml._runtime.checks import check_int, check_positive
from fastml._runtime.inputs import as_matrix, parameters
from fastml._runtime.pool import keeping_threads
from fastml._runtime.threads import count_jobs
from fastml.cluster.density import Density
from fastml.cluster.graph import lacks_diagonal
from fastml.cluster.plain_dbscan import find_clusters

# By default a scan tries the eps at which these shares of the points are core.
CORE_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)


def _kth_stored(graph: Matrix, k: int) -> Doubles:
    sizes, is_missing = np.diff(graph.indptr), lacks_diagonal(graph)
    order = np.lexsort((graph.data, np.repeat(np.arange(len(sizes)), sizes)))
    ranks = k - 1 - is_missing
    out, is_stored = np.where(ranks < 0, 0, np.inf), (ranks >= 0) & (ranks < sizes)
    out[is_stored] = graph.data[order[(graph.indptr[:-1] + ranks)[is_stored]]]
    return out


def _kth_beside_zeros(
    X: Matrix, is_live: NDArray[np.bool], cosine: Metric, k: int, n_threads: int
) -> Doubles:
    """A row of zeros is at cosine distance 1 from every other, which no place in a tree is."""
    out, n_live = np.full(len(X), float(k > 1)), int(is_live.sum())
    require_finite(X)
    if n_live:
        space, n_needed = Space(cosine, X[is_live], None, n_threads), k - (len(X) - n_live)
        without = kth_distances(space, k, n_threads) if k <= n_live else np.inf
        with_all = kth_distances(space, max(1, n_needed), n_threads)
        out[is_live] = np.minimum(without, np.maximum(with_all, 1))
    return out


@keeping_threads()
def k_distances(
    X: Any,
    k: int = 5,
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    p: float | None = None,
    n_jobs: int | None = None,
) -> Doubles:
    """Return each row's distance to its k-th nearest row, where the first is itself.

    That is the least eps at which DBSCAN with `min_samples=k` takes the row for a core point, so
    the highest values mark the outliers. The other parameters are as for `DBSCAN`.

    Examples
    --------
    >>> from fastml import k_distances
    >>> k_distances([[0], [1], [3], [10]], 2).tolist()
    [1.0, 1.0, 2.0, 7.0]
    """
    with parameters("k_distances"):
        k, n_threads = check_int("k", k, 1), count_jobs(n_jobs)
        measure = Metric.checked(metric, p, metric_params)
    X = arranged(measure, as_matrix(X, sparse=True), None)
    if k > X.shape[0]:
        raise ValueError(f"{k} neighbours were asked for, and X has only {X.shape[0]} rows")
    if has_tree(measure, X):
        if measure.name == "cosine" and not (is_live := X.any(axis=1)).all():
            return _kth_beside_zeros(X, is_live, measure, k, n_threads)
        return kth_distances(Space(measure, X, None, n_threads), k, n_threads)
    if measure.name == "precomputed":
        require_distances(X, X.shape[0])
        if not is_dense(X):
            return _kth_stored(X, k)
    pairs = Pairwise(measure, X, X, None)
    found = pairs.map_blocks(lambda block: np.partition(block, k - 1)[:, k - 1].copy(), n_threads)
    return pairs.restore(np.concatenate(found, dtype=np.float64))


class EpsScan(NamedTuple):
    """DBSCAN's outcome at each eps. Shares are of all the rows. It prints as a table."""

    eps: Doubles
    n_clusters: NDArray[np.int64]
    noise_share: Doubles
    largest_share: Doubles

    def __repr__(self) -> str:
        rows = ("{:10.4g}{:10}{:8.1%}{:9.1%}".format(*row) for row in zip(*self, strict=True))
        return "\n".join([f"{'eps':>10}{'clusters':>10}{'noise':>8}{'largest':>9}", *rows])


@keeping_threads()
def scan_eps(
    X: Any,
    min_samples: int = 5,
    *,
    eps: ArrayLike | None = None,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    p: float | None = None,
    n_jobs: int | None = None,
) -> EpsScan:
    """Run DBSCAN at each of a range of eps, and return what it finds there.

    By default the range goes from the eps at which 5% of the rows are core to that for 99%. The
    other parameters are as for `DBSCAN`.

    Examples
    --------
    >>> from fastml import scan_eps
    >>> scan_eps([[0], [1], [5], [6], [20]], 2, eps=[1, 4])
           eps  clusters   noise  largest
             1         2   20.0%    40.0%
             4         1   20.0%    80.0%
    """
    with parameters("scan_eps"):
        min_samples, n_threads = check_int("min_samples", min_samples, 1), count_jobs(n_jobs)
        measure = Metric.checked(metric, p, metric_params)
        radii = [] if eps is None else [check_positive("eps", e) for e in np.ravel(eps).tolist()]
    X = as_matrix(X, sparse=True)
    if eps is None:
        how = {"metric": metric, "metric_params": metric_params, "p": p, "n_jobs": n_jobs}
        reaches = k_distances(X, max(2, min_samples), **how)
        if not len(reaches := reaches[(reaches > 0) & (reaches < np.inf)]):
            raise ValueError("no row needs an eps above 0 to be core; pass the eps to try")
        radii = np.unique(np.quantile(reaches, CORE_SHARES, method="higher")).tolist()
    table = np.zeros((3, len(radii)))
    for i, radius in enumerate(radii):
        density = Density.of(None, min_samples)
        labels = find_clusters(X, measure, radius, density, min_samples, n_threads).labels
        sizes = np.bincount(labels + 1) / len(labels)
        table[:, i] = len(sizes) - 1, sizes[0], sizes[1:].max(initial=0)
    return EpsScan(np.array(radii), table[0].astype(np.int64), table[1], table[2])
