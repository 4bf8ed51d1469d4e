"""Every call of the estimators, on tiny, usual and ten-times inputs."""

from functools import cache

import numpy as np
import pytest

import fastml

from .peers import library
from .sweep import count, digest, documents, dump, every_size, sensors, undump

pytestmark = [pytest.mark.filterwarnings("ignore"), every_size]
both = pytest.mark.parametrize("contender", ["fastml", "scikit-learn"])
all_three = pytest.mark.parametrize("contender", ["fastml", "scikit-learn", "intelex"])


def rows(size, usual=100_000, dim=24):
    return sensors(count(size, 200, usual), dim)


@cache
def fitted(contender, kind, size):
    """Return a model that is the same for every contender, and its rows."""
    X = rows(size)
    module = library(contender, "cluster" if kind in ("KMeans", "MeanShift") else "decomposition")
    if kind == "KMeans":
        return module.KMeans(20, init=X[:20], max_iter=5, tol=0).fit(X), X
    if kind == "MeanShift":
        X = rows(size, dim=3)
        return module.MeanShift(bandwidth=4).fit(X[:200]), X
    if kind == "TruncatedSVD":
        X = documents(count(size, 1000, 300_000))
        return module.TruncatedSVD(20, algorithm="arpack", random_state=0).fit(X), X
    return module.PCA(6).fit(X), X


METHODS = {
    "KMeans": "predict transform score save load",
    "MeanShift": "predict",
    "PCA": "fit fit_transform transform inverse_transform score_samples save load",
    "TruncatedSVD": "fit fit_transform transform",
}


@all_three
@pytest.mark.parametrize(
    "call", [f"{kind}.{method}" for kind in METHODS for method in METHODS[kind].split()]
)
def test_method(race, contender, call, size, tmp_path):
    """A peer's model is saved by pickle."""
    kind, method = call.split(".")
    if contender == "intelex" and (kind in ("MeanShift", "TruncatedSVD") or method in "save load"):
        pytest.skip("it has none of its own")
    (model, X), path = fitted(contender, kind, size), tmp_path / "model"
    save, load = (type(model).save, fastml.load) if contender == "fastml" else (dump, undump)
    X = model.transform(X) if method == "inverse_transform" else X
    save(model, path)
    own = {"save": lambda: save(model, path), "load": lambda: load(path)}
    race(f"{call}, {size}", own.get(method, lambda: getattr(model, method)(X)), digest, None)


@all_three
def test_kmeans_fit(race, contender, size):
    """intelex draws other seeds, and so takes another number of iterations."""
    X, model = rows(size), library(contender, "cluster").KMeans(20, random_state=0)

    def judge(model):
        return {"inertia": model.inertia_, "iterations": model.n_iter_}

    race(f"KMeans.fit, {size}", lambda: model.fit(X), judge, None)


@both
def test_kmeans_plusplus(race, contender, size):
    X, seed = rows(size), library(contender, "cluster").kmeans_plusplus
    race(f"kmeans_plusplus, {size}", lambda: seed(X, 20, random_state=0)[0], digest, None)


@all_three
def test_dbscan_fit(race, contender, size):
    X = rows(size, 15_000, 5)
    eps = float(np.quantile(fastml.k_distances(X, 5), 0.8)) + 1e-6
    model = library(contender, "cluster").DBSCAN(eps, n_jobs=-1)
    race(f"DBSCAN.fit, {size}", lambda: model.fit_predict(X), digest, None)


@all_three
def test_k_distances(race, contender, size):
    X, module = rows(size, 15_000, 5), library(contender, "neighbors")

    def call():
        if contender == "fastml":
            return fastml.k_distances(X, 5)
        return module.NearestNeighbors(n_neighbors=5, n_jobs=-1).fit(X).kneighbors(X)[0][:, -1]

    race(f"k_distances, {size}", call, digest, None)


@both
def test_meanshift_fit(race, contender, size):
    X = rows(size, 3000, 3)
    model = library(contender, "cluster").MeanShift(bandwidth=4, bin_seeding=True)
    race(f"MeanShift.fit, {size}", lambda: model.fit(X).cluster_centers_, digest, None)


@both
def test_estimate_bandwidth(race, contender, size):
    X, estimate = rows(size, 1000, 3), library(contender, "cluster").estimate_bandwidth
    race(f"estimate_bandwidth, {size}", lambda: estimate(X, n_jobs=-1), digest, None)


@all_three
def test_partial_fit(race, contender, size):
    """In ten batches, keeping every component, so that IncrementalPCA is exact too."""
    X, module = rows(size, dim=16), library(contender, "decomposition")
    if contender == "intelex":
        module = library(contender, "preview.decomposition")

    def call():
        model = fastml.PCA() if contender == "fastml" else module.IncrementalPCA()
        for batch in np.split(X, 10):
            model.partial_fit(batch)
        return model.explained_variance_

    race(f"PCA.partial_fit, {size}", call, digest, None)
