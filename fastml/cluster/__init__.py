"""K-means, DBSCAN and MeanShift, with scikit-learn's interfaces."""

from fastml.cluster.dbscan import DBSCAN
from fastml.cluster.eps import k_distances, scan_eps
from fastml.cluster.kmeans import KMeans
from fastml.cluster.meanshift import MeanShift, estimate_bandwidth
from fastml.cluster.seeding import kmeans_plusplus

__all__ = [
    "DBSCAN",
    "KMeans",
    "MeanShift",
    "estimate_bandwidth",
    "k_distances",
    "kmeans_plusplus",
    "scan_eps",
]
