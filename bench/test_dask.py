"""Jobs on a cluster of one-thread worker processes, against dask-ml and one machine."""

import logging
import os
import signal
import threading
from contextlib import contextmanager

import dask.array as da
import distributed
import numpy as np
import pytest

import fastml

from .datasets import blobs, fashion, places
from .peers import library
from .quality import english_scores
from .results import ERROR

pytestmark = pytest.mark.filterwarnings("ignore")
both = pytest.mark.parametrize("contender", ["fastml", "dask-ml"])

CASES = {
    "4M x 16": (lambda: blobs(4_000_000, 16, 50, 1), 50),
    "fashion": (fashion, 100),
    "places": (places, 100),
}


@contextmanager
def cluster_of(n_workers, **how):
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(
            n_workers=n_workers, silence_logs=logging.CRITICAL, **here, **how
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def spread(client, X):
    array = da.from_array(X, (-(-len(X) // 8), -1)).persist()
    distributed.wait(array)
    client.rebalance()
    return array


@pytest.fixture(scope="class")
def client(threads):
    with cluster_of(threads) as client:
        yield client


class TestEstimators:
    @both
    @pytest.mark.parametrize("case", CASES)
    @pytest.mark.parametrize("is_whole", [False, True])
    def test_kmeans(self, race, contender, client, case, is_whole):
        X, k = CASES[case][0](), CASES[case][1]
        kind = library(contender, "cluster").KMeans
        array, start = spread(client, X), X[:: len(X) // k][:k].copy()
        kind(2, init=start[:2].copy(), max_iter=1).fit(array)  # imports on the workers
        settings = {"random_state": 0} if is_whole else {"init": start, "tol": 0}

        def call():
            model = kind(k, max_iter=10, **settings).fit(array)
            model.labels_.max().compute()
            return model

        def judge(model):
            (
                own := fastml.KMeans(k, init=start, max_iter=1).fit(X[:k])
            ).cluster_centers_ = model.cluster_centers_
            return {"inertia": -own.score(X)}

        race(f"Dask, K-means, {case}, k={k}, {'seeding and ' * is_whole}10 iterations", call, judge)

    @pytest.mark.parametrize("contender", ["fastml", "dask-ml", "dask-ml, full"])
    @pytest.mark.parametrize("case", ["4M x 16", "fashion"])
    def test_pca(self, race, contender, client, case):
        X = CASES[case][0]()
        kind = library(contender, "decomposition").PCA
        array, truth = spread(client, X), fastml.PCA(10).fit(X.astype(float)).explained_variance_

        model = kind(10, svd_solver="full" if "full" in contender else "auto")

        def judge(model):
            return {ERROR: abs(model.explained_variance_ / truth - 1).max()}

        race(
            f"Dask, PCA, {case}, k=10",
            lambda: model.fit(array),
            judge,
            1 if "full" in contender else 3,
        )

    @pytest.mark.parametrize("contender", ["fastml", "fastml, one machine"])
    def test_dbscan(self, race, contender, client):
        X = blobs(5_000_000, 2, 200, 30)
        data = spread(client, X) if contender == "fastml" else X
        model = fastml.DBSCAN(0.05, min_samples=10)
        race(
            "Dask, DBSCAN, 5M x 2",
            lambda: model.fit(data),
            lambda _: {"sum of labels": int(model.labels_.sum())},
            3,
        )


@pytest.mark.parametrize("contender", ["fastml"])
def test_three_times_the_memory(race, contender):
    with cluster_of(2, memory_limit=600e6):
        array = da.random.default_rng(0).random((22_500_000, 20), chunks=(250_000, 20))
        model = fastml.KMeans(10, max_iter=3, random_state=0)
        race(
            "Dask, K-means, 3.6 GB on workers of 1.2 GB in all",
            lambda: model.fit(array),
            lambda _: {"inertia": model.inertia_},
        )


@pytest.mark.parametrize(
    "contender",
    ["fastml", *(f"fastml, {n} workers" for n in (2, 4, 8)), "fastml, 4 workers, one killed"],
)
def test_word2vec(race, contender, corpus, tmp_path, caplog):
    """The contender fastml is one thread without Dask."""
    lines, case = corpus.read_bytes().splitlines(keepends=True), "Dask, skip-gram, 16 files"
    for i in range(16):
        (tmp_path / f"{i:02}").write_bytes(
            b"".join(lines[len(lines) * i // 16 : len(lines) * (i + 1) // 16])
        )
    if contender == "fastml":
        return race(
            case, lambda: fastml.Word2Vec(corpus_file=tmp_path, sg=1, workers=1), english_scores
        )

    def judge(model):
        sent, received = np.array(
            [r.args[1:] for r in caplog.records if r.msg.startswith("round")]
        ).T
        facts = {"rounds": len(sent), "MB out": sent.mean() / 1e6, "MB back": received.mean() / 1e6}
        return english_scores(model) | facts

    with cluster_of(int(contender.split()[1])) as client, caplog.at_level(logging.DEBUG, "fastml"):
        victim = next(iter(client.run(os.getpid).values()))
        timer = threading.Timer(10, os.kill, [victim, signal.SIGKILL])
        if "killed" in contender:
            timer.start()
        race(case, lambda: fastml.Word2Vec(corpus_file=tmp_path, sg=1, client=client), judge)
        timer.cancel()
