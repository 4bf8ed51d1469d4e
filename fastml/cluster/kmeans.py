"""The K-means estimator."""

from sklearn.base import ClusterMixin

from fastml._runtime.estimator import Transformer
from fastml.cluster import plain_kmeans


class KMeans(plain_kmeans.KMeans, ClusterMixin, Transformer):
    """K-means by exact Lloyd iterations, with scikit-learn's parameters and answers.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random", array of shape (n_clusters, n_features) or callable
        A function is called as `init(X, n_clusters, random_state=...)`.
    n_init : int or "auto"
        Starts to try. "auto" is 10 for "random" or a function, and otherwise 1.
    max_iter : int
    tol : float
        Stop when the centres' squared shifts sum to at most this times the mean variance.
    verbose : int
        Print each iteration's inertia.
    random_state : int or RandomState, optional
    copy_x, algorithm
        Accepted for scikit-learn scripts. X is never changed, and the method follows the data.
    n_jobs : int, optional
        Threads; by default every core that the process may use. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
    labels_ : array of shape (n_samples,)
    inertia_ : float
        The weighted sum of squared distances to the nearest centre.
    n_iter_ : int

    References
    ----------
    Lloyd, "Least Squares Quantization in PCM", 1982.

    Examples
    --------
    >>> from fastml import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0], [2], [10], [12]])
    >>> model.cluster_centers_.tolist(), model.predict([[3]]).tolist()
    ([[11.0], [1.0]], [1])
    """

    # set_output reaches only the methods that a class itself holds.
    transform = plain_kmeans.KMeans.transform
    fit_transform = plain_kmeans.KMeans.fit_transform
