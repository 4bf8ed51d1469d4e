"""Help in choosing MeanShift's bandwidth."""

from typing import Any

from fastml._runtime.arrays import require_finite
from fastml._runtime.checks import check_float, check_int
from fastml._runtime.inputs import as_matrix, as_random, parameters
from fastml.cluster.eps import k_distances


def estimate_bandwidth(
    X: Any,
    *,
    quantile: float = 0.3,
    n_samples: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> float:
    """Return the mean distance within which a row has the share `quantile` of the rows.

    Its time grows with the square of the rows. `n_samples` uses only that many, drawn by
    `random_state`. `n_jobs` is the threads; by default every core that the process may use.

    Examples
    --------
    >>> from fastml import estimate_bandwidth
    >>> estimate_bandwidth([[0], [1], [3], [7]], quantile=0.5)
    2.0
    """
    with parameters("estimate_bandwidth"):
        quantile, random = check_float("quantile", quantile, 0, 1), as_random(random_state)
        n_samples = None if n_samples is None else check_int("n_samples", n_samples, 1)
    X = as_matrix(X)
    if n_samples is not None:
        require_finite(X)
        X = X[random.permutation(len(X))[:n_samples]]
    return float((k_distances(X, max(1, int(len(X) * quantile)), n_jobs=n_jobs) / len(X)).sum())
