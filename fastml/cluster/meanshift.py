"""The MeanShift estimator."""

from sklearn.base import ClusterMixin

from fastml._runtime.estimator import Estimator
from fastml.cluster import plain_meanshift


class MeanShift(plain_meanshift.MeanShift, ClusterMixin, Estimator):
    """Clusters around the peaks of a density, with scikit-learn's parameters and answers.

    Parameters
    ----------
    bandwidth : float, optional
        The flat kernel's radius, or the Gaussian's deviation. By default `estimate_bandwidth(X)`.
    seeds : array of shape (n_seeds, n_features), optional
        Where to climb from. By default every row.
    bin_seeding : bool
        Climb from the middle of each occupied bin, a bandwidth wide. If no middle has a row within
        reach, as in many dimensions, each bin's first row serves.
    min_bin_freq : int
        Bins with fewer rows give no seed.
    cluster_all : bool
        False gives the label -1 to rows over a bandwidth from every centre.
    n_jobs : int, optional
        Threads; by default every core that the process may use. The result does not depend on it.
    max_iter : int
    kernel : "flat" or "gaussian"

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
        The densest first.
    labels_ : array of shape (n_samples,)
    n_iter_ : int
        The most steps that a seed took.

    References
    ----------
    Comaniciu and Meer, "Mean Shift: A Robust Approach Toward Feature Space Analysis", 2002.

    Examples
    --------
    >>> from fastml import MeanShift
    >>> model = MeanShift(bandwidth=3).fit([[0], [1], [2], [10], [11]])
    >>> model.cluster_centers_.tolist(), model.labels_.tolist()
    ([[1.0], [10.5]], [0, 0, 0, 1, 1])
    """
