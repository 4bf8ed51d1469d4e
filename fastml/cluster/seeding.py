"""K-means' starting centres, from the same random numbers as scikit-learn draws."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._points import DensePoints, Points
from fastml._neighbors.points import is_dense, survey
from fastml._runtime.arrays import Doubles
from fastml._runtime.checks import check_int
from fastml._runtime.inputs import as_matrix, as_random, as_weights, float_type, parameters
from fastml._runtime.pool import keeping_threads
from fastml._runtime.progress import Progress
from fastml._runtime.threads import count_jobs, run_spans
from fastml.cluster._seeding import PrunedSeeder, Seeder

MAX_TRIALS = 10_000
MIN_PRUNED, MIN_PRUNED_DIM = 300, 16  # centres and columns, from which skipping points pays


def require_enough(n_samples: int, n_clusters: int) -> None:
    """Refuse more clusters than points."""
    if n_samples < n_clusters:
        raise ValueError(f"n_samples={n_samples} should be >= n_clusters={n_clusters}.")


def _first_seed(n: int, weights: Doubles | None, draw: float) -> int:
    if weights is None:
        return int(draw * n)
    running = weights.cumsum()
    return int((running / running[-1]).searchsorted(draw, "right"))


def spread_seeds(
    points: Points,
    k: int,
    weights: Doubles | None,
    random: np.random.RandomState,
    n_threads: int,
    n_trials: int | None = None,
) -> list[int]:
    """Return the rows that greedy k-means++ picks."""
    n_trials = n_trials or 2 + int(math.log(k))
    seeds = [_first_seed(points.n, weights, random.random_sample())]
    given, candidates = (points, weights, n_trials), seeds * n_trials
    is_pruned = isinstance(points, DensePoints) and points.dim >= MIN_PRUNED_DIM and k >= MIN_PRUNED
    seeder = PrunedSeeder(*given, k) if is_pruned else Seeder(*given)
    cost = seeder.block_size * (2 + points.row_size / 2) * (1 + n_trials // 8)
    with Progress("seeding", k, "centres") as progress:
        for step in range(k if k > 1 else 0):
            seeder.offer(points.take([seeds[-1], *candidates]))
            run_spans(seeder.score, seeder.n_blocks, cost, n_threads)
            best, potential = seeder.best(n_trials)
            if step:
                seeds.append(candidates[best])
            if len(seeds) < k:
                candidates = seeder.draw(best, random.random_sample(n_trials) * potential)
            progress.advance(1)
    return seeds


def random_seeds(
    n: int, k: int, weights: Doubles | None, random: np.random.RandomState
) -> NDArray[np.intp]:
    """Return distinct rows, drawn by weight."""
    if weights is not None and (n_weighted := np.count_nonzero(weights)) < k:
        raise ValueError(f"init='random' needs {k} rows of weight above 0; there are {n_weighted}")
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    return random.choice(n, size=k, replace=False, p=shares)


@keeping_threads()
def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    n_jobs: int | None = None,
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Pick starting centres that lie far apart, by greedy k-means++.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    n_clusters : int
    sample_weight : array of shape (n_samples,), optional
    x_squared_norms : array of shape (n_samples,), optional
        Accepted for scikit-learn scripts. Distances come from differences, which need no norms.
    random_state : int or RandomState, optional
    n_local_trials : int, optional
        Candidates for each centre; by default 2 + ln(n_clusters).
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Returns
    -------
    centers : array of shape (n_clusters, n_features)
    indices : array of shape (n_clusters,)

    References
    ----------
    Arthur and Vassilvitskii, "k-means++: The Advantages of Careful Seeding", 2007.

    Examples
    --------
    >>> from fastml import kmeans_plusplus
    >>> kmeans_plusplus([[0], [0], [9]], 2, random_state=0)[0].tolist()
    [[0.0], [9.0]]
    """
    with parameters("kmeans_plusplus"):
        k, n_threads = check_int("n_clusters", n_clusters, 1), count_jobs(n_jobs)
        if n_local_trials is not None:
            n_local_trials = check_int("n_local_trials", n_local_trials, 1, MAX_TRIALS)
        random = as_random(random_state)
    X = as_matrix(X, sparse=True)
    n = X.shape[0]
    require_enough(n, k)
    if x_squared_norms is not None and len(x_squared_norms) != n:
        raise ValueError(f"x_squared_norms has {len(x_squared_norms)} values for {n} rows")
    weights = as_weights(sample_weight, n)
    seeds = spread_seeds(survey(X, n_threads)[0], k, weights, random, n_threads, n_local_trials)
    centres = X[seeds] if is_dense(X) else X[seeds].toarray()
    return np.asarray(centres, float_type(X)), np.array(seeds)
