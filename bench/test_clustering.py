"""K-means, DBSCAN and MeanShift, against scikit-learn, its Intel extension, faiss and dbscan."""

import zlib

import numpy as np
import pytest
import sklearn.cluster

import fastml

from .datasets import OWN, blobs, fashion, own_points, pixels, places, uniform
from .peers import library, peer

pytestmark = pytest.mark.filterwarnings("ignore")
against_sklearn = pytest.mark.parametrize("contender", ["fastml", "scikit-learn"])


def sample(X, n):
    return X[np.random.default_rng(0).choice(len(X), n, replace=False)]


KMEANS = {
    "places, k=10": (places, 10),
    "places, k=100": (places, 100),
    "places, k=1000": (places, 1000),
    "pixels, k=64": (pixels, 64),
    "fashion 16, k=10": (lambda: fashion(16), 10),
    "fashion 50, k=256": (lambda: fashion(50), 256),
    "fashion 100, k=1000": (lambda: fashion(100), 1000),
    "fashion 784, k=10": (fashion, 10),
    "fashion 784, k=256": (fashion, 256),
    "uniform 100k x 32, k=100": (lambda: uniform(100_000, 32).astype(np.float32), 100),
    "blobs 2M x 12, k=40": (lambda: blobs(2_000_000, 12, 25, 1.5), 40),
    "blobs 200k x 128, k=500": (lambda: blobs(200_000, 128, 300, 0.7).astype(np.float32), 500),
}
DBSCAN = {
    "places": (places, 0.3),
    "pixels": (pixels, 2.5),
    "uniform 1M x 2": (lambda: uniform(10**6, 2), 0.0017),
    "uniform 1M x 3": (lambda: uniform(10**6, 3), 0.012),
    "blobs 10M x 2": (lambda: blobs(10**7, 2, 30, 20), 0.05),
    "fashion 8": (lambda: fashion(8), 250),
    "fashion 16": (lambda: fashion(16), 450),
    "fashion 50": (lambda: fashion(50), 650),
    "fashion 100": (lambda: fashion(100), 800),
    "uniform 50k x 10": (lambda: uniform(50_000, 10), 0.42),
    "uniform 40k x 100": (lambda: uniform(40_000, 100), 3.25),
}
MEANSHIFT = {
    "5,000 places": (lambda: sample(places(), 5000), 5, False),
    "places, bins": (places, 5, True),
    "pixels, bins": (pixels, 25, True),
    "3,000 of fashion 16": (lambda: fashion(16)[:3000], 1200, False),
    "3,000 of fashion 100": (lambda: fashion(100)[:3000], 1600, False),
}
if OWN["points"]:
    KMEANS |= {f"own points, k={k}": (own_points, k) for k in (10, 100)}
    DBSCAN["own points"] = own_points, None


def rounds_for(contender, X):
    return 3 if contender == "fastml" or X.size < 2_000_000 else 1


def agreement(labels):
    """Contenders with the same labels have the same checksum."""
    checksum = zlib.crc32(np.asarray(labels, np.int64).tobytes()) % 10**5
    return {"clusters": int(labels.max()) + 1, "checksum": checksum}


@pytest.mark.chart("K-means, iterations")
@pytest.mark.parametrize("contender", ["fastml", "scikit-learn", "elkan", "intelex", "faiss"])
@pytest.mark.parametrize("case", KMEANS)
def test_iterations(race, contender, case):
    """Up to 50 iterations from the same centres."""
    X, k = KMEANS[case][0](), KMEANS[case][1]
    start, judge = (
        sample(np.unique(X[:: 7 if len(X) > 10_000 else 1], axis=0), k),
        sklearn.cluster.KMeans(1).fit(X[:2]),
    )
    algorithm = "elkan" if contender == "elkan" else "lloyd"
    model = library(contender, "cluster").KMeans(
        k, init=start, max_iter=50, tol=0, algorithm=algorithm
    )

    def run():
        return model.fit(X).cluster_centers_

    def inertia(centres):
        judge.cluster_centers_, judge.n_clusters = np.ascontiguousarray(centres, float), k
        return {"inertia": -judge.score(X.astype(float))}

    if contender == "faiss":
        faiss, narrow = peer("faiss"), X.astype(np.float32)
        n_iter = fastml.KMeans(k, init=start, max_iter=50, tol=0).fit(X).n_iter_

        def run():
            trainer = faiss.Kmeans(X.shape[1], k, niter=n_iter, max_points_per_centroid=len(X))
            trainer.train(narrow, init_centroids=start.astype(np.float32))
            return trainer.centroids

    race(f"K-means, iterations, {case}", run, inertia, rounds_for(contender, X))


@against_sklearn
@pytest.mark.parametrize("case", [case for case in KMEANS if "blobs" not in case])
def test_whole_fit(race, contender, case):
    """As float64, where one seed gives both the same seeds and iterations."""
    X, model = (
        KMEANS[case][0]().astype(float),
        library(contender, "cluster").KMeans(KMEANS[case][1]),
    )

    def judge(model):
        return {"inertia": model.inertia_, "iterations": model.n_iter_}

    model.random_state = 0
    race(f"K-means, whole fit, {case}", lambda: model.fit(X), judge, 3 if X.size < 2_000_000 else 1)


@against_sklearn
@pytest.mark.parametrize("case", KMEANS)
def test_predict(race, contender, case):
    X, k = KMEANS[case][0](), KMEANS[case][1]
    centres = fastml.KMeans(k, init="random", n_init=1, random_state=0, max_iter=10).fit(X)
    model = library(contender, "cluster").KMeans(k, init=X[:k], max_iter=1).fit(X[:k])
    model.cluster_centers_ = centres.cluster_centers_
    race(f"K-means, predict, {case}", lambda: model.predict(X), agreement, 9)


@pytest.mark.chart("DBSCAN")
@pytest.mark.parametrize("contender", ["fastml", "scikit-learn", "intelex", "dbscan"])
@pytest.mark.parametrize("case", DBSCAN)
def test_dbscan(race, contender, case, threads):
    X, eps = DBSCAN[case][0]().astype(float), DBSCAN[case][1]
    dim, eps = X.shape[1], eps or float(np.quantile(fastml.k_distances(X, 10), 0.75)) or 1e-9
    if (contender == "intelex" and dim <= 3) or (contender == "scikit-learn" and len(X) > 10**6):
        pytest.skip("it would take hours, or all the memory")
    if contender == "dbscan" and dim > 3:
        pytest.skip("it gives other clusters")
    model = library(contender, "cluster").DBSCAN(eps, min_samples=10, n_jobs=threads)
    package = peer("dbscan") if contender == "dbscan" else None
    race(
        f"DBSCAN, {case}",
        lambda: package.DBSCAN(X, eps=eps, min_samples=10)[0] if package else model.fit_predict(X),
        agreement,
        3 if contender in ("fastml", "dbscan") else 1,
    )


@pytest.mark.parametrize("contender", ["fastml"])
@pytest.mark.parametrize("case", ["blobs", "uniform", "duplicates", "within eps"])
def test_ten_million_points(race, run, contender, case):
    """A whole process, its data included."""
    change = {
        "blobs": "X[:] = np.random.default_rng(1).normal(size=X.shape); X *= 0.1",
        "uniform": "",
        "duplicates": "X[:5_000_000] = 0.5",
        "within eps": "X[:5_000_000] *= 0.0003",
    }[case]
    script = f"""
import time, numpy as np
from fastml import DBSCAN
X = np.random.default_rng(0).random((10**7, 2))
{change}
started = time.perf_counter()
DBSCAN(0.0005, min_samples=10).fit(X)
print(time.perf_counter() - started)
"""
    race(f"DBSCAN, 10M, {case}", lambda: run.python("-c", script), lambda out: {"fit, s": out})


@pytest.mark.chart("MeanShift")
@against_sklearn
@pytest.mark.parametrize("case", MEANSHIFT)
def test_meanshift(race, contender, case, threads):
    make, bandwidth, uses_bins = MEANSHIFT[case]
    X = make().astype(float)
    model = library(contender, "cluster").MeanShift(
        bandwidth=bandwidth, bin_seeding=uses_bins, n_jobs=threads
    )
    race(
        f"MeanShift, {case}",
        lambda: model.fit_predict(X),
        agreement,
        1 + 2 * (contender == "fastml"),
    )


@against_sklearn
@pytest.mark.parametrize("case", ["20,000 places", "10,000 of fashion 50"])
def test_bandwidth(race, contender, case, threads):
    X = sample(places(), 20_000) if "places" in case else fashion(50)[:10_000].astype(float)
    estimate = library(contender, "cluster").estimate_bandwidth
    race(
        f"estimate_bandwidth, {case}",
        lambda: estimate(X, n_jobs=threads),
        lambda bandwidth: {"bandwidth": bandwidth},
        1 + 2 * (contender == "fastml"),
    )


@pytest.mark.parametrize("contender", ["fastml", "scikit-learn", "intelex"])
@pytest.mark.parametrize("dim", [2, 10, 50])
@pytest.mark.parametrize("kind", ["KMeans", "DBSCAN", "MeanShift"])
def test_300_rows(race, contender, kind, dim):
    if (kind, contender) == ("MeanShift", "intelex"):
        pytest.skip("it has none")
    X = blobs(300, dim, 4)
    how = {"KMeans": {"n_clusters": 5, "random_state": 0}, "DBSCAN": {"eps": 1.2 * dim**0.5 - 1}}
    make = getattr(library(contender, "cluster"), kind)
    rounds = 3 if kind == "MeanShift" else 200
    race(
        f"{kind}, 300 x {dim}", lambda: make(**how.get(kind, {})).fit(X).labels_, agreement, rounds
    )
