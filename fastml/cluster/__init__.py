"""K-means, DBSCAN and MeanShift, with scikit-learn's interfaces."""

from typing import TYPE_CHECKING

from fastml._lazy import export

if TYPE_CHECKING:
    from fastml.cluster.bandwidth import estimate_bandwidth as estimate_bandwidth
    from fastml.cluster.dbscan import DBSCAN as DBSCAN
    from fastml.cluster.eps import k_distances as k_distances
    from fastml.cluster.eps import scan_eps as scan_eps
    from fastml.cluster.kmeans import KMeans as KMeans
    from fastml.cluster.meanshift import MeanShift as MeanShift
    from fastml.cluster.seeding import kmeans_plusplus as kmeans_plusplus
else:
    export(
        globals(),
        {
            "bandwidth": ["estimate_bandwidth"],
            "dbscan": ["DBSCAN"],
            "eps": ["k_distances", "scan_eps"],
            "kmeans": ["KMeans"],
            "meanshift": ["MeanShift"],
            "seeding": ["kmeans_plusplus"],
        },
    )
