"""The PCA estimator."""

from fastml._runtime.estimator import Transformer
from fastml.decomposition import plain_pca


class PCA(plain_pca.PCA, Transformer):
    """Principal components, with scikit-learn's parameters, attributes and signs.

    Parameters
    ----------
    n_components : int, float, "mle" or None
        A count; a share of the variance to pass, between 0 and 1; Minka's estimate; or all.
    copy, svd_solver, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Accepted for scikit-learn scripts. X is never changed, and the method follows the data.
    whiten : bool
        Give each transformed column the variance 1, or 0 if the data has none there.
    tol : float
        As for `truncated_svd`; 0 is its default.
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features)
    explained_variance_, explained_variance_ratio_, singular_values_ : a value for each component
    mean_ : float64 array of shape (n_features,)
    noise_variance_ : float
        The mean variance of the components that were left out.
    n_components_, n_samples_ : int

    References
    ----------
    Tipping and Bishop, "Probabilistic Principal Component Analysis", 1999.

    Examples
    --------
    >>> from fastml import PCA
    >>> model = PCA(1).fit([[0, 5], [2, 5], [4, 5]])
    >>> model.explained_variance_.round(9).tolist(), model.transform([[3, 9]]).tolist()
    ([4.0], [[1.0]])
    """

    # set_output reaches only the methods that a class itself holds.
    transform = plain_pca.PCA.transform
