"""K-means, DBSCAN and MeanShift, with scikit-learn's interfaces."""

from typing import TYPE_CHECKING

from fastml._lazy import finder

__all__ = [
    "DBSCAN",
    "KMeans",
    "MeanShift",
    "estimate_bandwidth",
    "k_distances",
    "kmeans_plusplus",
    "scan_eps",
]

_HOMES = {
    "fastml.cluster.bandwidth": ["estimate_bandwidth"],
    "fastml.cluster.dbscan": ["DBSCAN"],
    "fastml.cluster.eps": ["k_distances", "scan_eps"],
    "fastml.cluster.kmeans": ["KMeans"],
    "fastml.cluster.meanshift": ["MeanShift"],
    "fastml.cluster.seeding": ["kmeans_plusplus"],
}

if TYPE_CHECKING:
    from fastml.cluster.bandwidth import estimate_bandwidth
    from fastml.cluster.dbscan import DBSCAN
    from fastml.cluster.eps import k_distances, scan_eps
    from fastml.cluster.kmeans import KMeans
    from fastml.cluster.meanshift import MeanShift
    from fastml.cluster.seeding import kmeans_plusplus
else:
    __getattr__ = finder(__name__, _HOMES)
