"""Every model in the life of a real process: beside other threads, after fork, and in a loop."""

import gc
import multiprocessing
import os
import site
import sys
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_info

import fastml
from fastml._runtime import blas
from fastml._runtime.persistence import Persistent

from .corpora import topic_sentences
from .recommend.data import named, stars

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


@cache
def points(size, dim=12):
    random = np.random.default_rng(size)
    return random.normal(0, 4, (5, dim))[np.arange(60 * size) % 5] + random.random((60 * size, dim))


@cache
def text(size):
    return topic_sentences(10 * size)


@cache
def ratings(size):
    return named(stars(20 * size, 30 + size))


def recommender(name, *args):
    return lambda size: getattr(fastml, name)(*args).fit(ratings(size)).recommend(n=3).score


def language_model(name, *args, **settings):
    def job(size):
        model = getattr(fastml, name)(*args, **settings)
        return model.fit([words[: 2 * size] for words in text(size)[: size**2]]).score("a0 a1")

    return job


def word2vec(**mode):
    def job(size):
        wv = fastml.Word2Vec(text(size), vector_size=16, min_count=1, workers=1, **mode).wv
        return [score for _, score in wv.most_similar(wv.index_to_key[0])]

    return job


# From a size to a fitted model's answer. Size 1 is tiny, and LARGE is work for several threads.
JOBS = {
    "KMeans": lambda size: fastml.KMeans(9, random_state=0).fit_predict(points(size)),
    "DBSCAN, grid": lambda size: fastml.DBSCAN(0.1).fit_predict(points(size, 2)),
    "DBSCAN, tree": lambda size: fastml.DBSCAN(0.8).fit_predict(points(size)),
    "MeanShift": lambda size: fastml.MeanShift(bandwidth=2).fit_predict(points(size, 3)),
    "PCA": lambda size: fastml.PCA(3).fit_transform(points(size, 40)),
    "TruncatedSVD": lambda size: fastml.TruncatedSVD(3).fit_transform(
        sparse.csr_array(points(size, 40))
    ),
    "compress_image": lambda size: fastml.compress_image(points(size, 40), 3).s,
    "skip-gram": word2vec(sg=1, epochs=1),
    "CBOW, tree": word2vec(hs=1, negative=0, epochs=1),
    "Phrases": lambda size: len(fastml.Phrases(text(size), 1, 0.1).freeze().phrasegrams),
    "NgramModel": language_model("NgramModel", 3, "add_k"),
    "NeuralLM": language_model("NeuralLM", 2, 8, 8, n_epochs=1, n_samples=8),
    "Popularity": recommender("Popularity"),
    "ItemKNN": recommender("ItemKNN"),
    "UserKNN": recommender("UserKNN"),
    "LatentFactorModel": recommender("LatentFactorModel", 8, 2),
    "ImplicitALS": recommender("ImplicitALS", 8, 2),
    "SVDRecommender": recommender("SVDRecommender", 4),
}
LARGE = 100


def run(name, size=LARGE):
    with fastml.thread_limit(2):
        return JOBS[name](size)


@pytest.fixture(scope="module")
def expected():
    return {name: run(name) for name in JOBS}


def assert_right(names, answers, expected):
    for name, answer in zip(names, answers, strict=True):
        assert_allclose(answer, expected[name], rtol=1e-5, atol=1e-5, err_msg=name)


def test_fits_from_several_threads_at_once(expected):
    names, before = [name for name in JOBS for _ in range(3)], threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        assert_right(names, pool.map(run, names), expected)
    assert threadpool_info() == before


def test_threads_share_one_fitted_model():
    """A model's first answer builds the indexes that it keeps."""
    kinds = "ItemKNN", "UserKNN", "ImplicitALS", "LatentFactorModel", "Popularity"

    def questions():
        fitted = [getattr(fastml, kind)().fit(ratings(20)) for kind in kinds]
        kmeans = fastml.KMeans(random_state=0).fit(points(LARGE))
        dbscan = fastml.DBSCAN(0.8).fit(points(LARGE))
        lm = fastml.NgramModel(3, "add_k").fit(text(LARGE))
        wv = fastml.KeyedVectors(12)
        wv.add_vectors([f"w{i}" for i in range(60_000)], points(1000))
        return [
            *(lambda model=model: model.recommend().score for model in fitted),
            lambda: kmeans.predict(points(20)),
            lambda: dbscan.predict(points(LARGE)),
            lambda: [lm.score(" ".join(words)) for words in text(LARGE)],
            lambda: [wv.most_similar(f"w{i}")[0][1] for i in range(50)],
        ]

    with ThreadPoolExecutor(6) as pool:
        for alone, shared in zip(questions(), questions(), strict=True):
            for answer in [pool.submit(shared) for _ in range(6)]:
                assert_allclose(answer.result(), alone(), rtol=1e-6)


def test_fits_after_fork(expected):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_right(JOBS, pool.map_async(run, JOBS).get(120), expected)


def blas_threads_after_a_fit():
    run("PCA")
    return threadpool_info()


def test_a_fork_while_another_thread_limits_blas():
    """That thread does not exist in the child, so it never lifts its limit or frees its lock."""
    before, inside, forked = threadpool_info(), threading.Event(), threading.Event()

    def fit():
        with blas.one_blas_thread():
            with blas._limit._lock:
                inside.set()
                forked.wait(0.2)
            forked.wait()

    (thread := threading.Thread(target=fit)).start()
    inside.wait()
    try:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(blas_threads_after_a_fit).get(20) == before
    finally:
        forked.set()
        thread.join()


def footprint():
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return np.array([resident, sys.getallocatedblocks(), len(os.listdir("/proc/self/fd"))])


def growth_over_a_thousand_fits(name):
    warnings.simplefilter("error")  # pytest's filter does not reach a new process
    for _ in range(100):
        run(name, 1)
    before = footprint()
    for _ in range(1000):
        run(name, 1)
    return footprint() - before


@pytest.fixture(scope="module")
def new_process():
    """An old heap has gaps that hide a leak, and that Linux may fill in to make huge pages."""
    spawn, root = multiprocessing.get_context("spawn"), Path(__file__).parents[1]
    with ProcessPoolExecutor(1, spawn, site.addsitedir, (root,)) as pool:  # to import this file
        yield pool


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.frees_memory
@pytest.mark.parametrize("name", JOBS)
def test_a_thousand_fits_leave_nothing_behind(name, new_process):
    n_bytes, n_objects, n_files = new_process.submit(growth_over_a_thousand_fits, name).result()
    assert n_bytes < 1_000_000
    assert n_objects < 500
    assert n_files <= 0


def test_every_class_has_a_saved_model():
    """The families' tests check what each of these files holds."""
    kinds = (getattr(fastml, name) for name in fastml.__all__)
    savers = {kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Persistent)}
    files = (Path(__file__).parent / "saved").glob("*.fastml")
    assert {type(fastml.load(file)) for file in files} == savers
