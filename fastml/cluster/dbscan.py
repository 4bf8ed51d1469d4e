"""The DBSCAN estimator."""

from typing import Any

from sklearn.base import ClusterMixin

from fastml._runtime.estimator import Estimator
from fastml.cluster import plain_dbscan
from fastml.cluster.plain_dbscan import _Fit  # noqa: F401  (older pickles name it here)


class DBSCAN(plain_dbscan.DBSCAN, ClusterMixin, Estimator):
    """Clusters of dense points, with exactly scikit-learn's labels and in linear memory.

    Parameters
    ----------
    eps : float
        Points this far apart, or nearer, are neighbours. `scan_eps` helps to choose it.
    min_samples : int
        A point with this many neighbours, or this much weight, is core. It counts itself.
    metric : str or callable
        One of scikit-learn's. "haversine" takes latitude and longitude in radians. With
        "precomputed", X holds distances; in a sparse X, those that are not stored are far.
    metric_params : dict, optional
    algorithm, leaf_size
        Accepted for scikit-learn scripts. The method follows the data.
    p : float, optional
        The power of the "minkowski" metric; 2 by default.
    n_jobs : int, optional
        Threads; by default every core that the process may use. The result does not depend on it.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        -1 for noise. Clusters are numbered in the order of their first core points.
    core_sample_indices_ : array of shape (n_core_samples,)
    components_ : array of shape (n_core_samples, n_features)

    References
    ----------
    Ester, Kriegel, Sander and Xu, "A Density-Based Algorithm for Discovering Clusters in Large
    Spatial Databases with Noise", 1996.

    Examples
    --------
    >>> from fastml import DBSCAN
    >>> model = DBSCAN(eps=1, min_samples=2).fit([[0], [1], [5], [8], [9]])
    >>> model.labels_.tolist(), model.predict([[7], [3]]).tolist()
    ([0, 0, -1, 1, 1], [1, -1])
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
