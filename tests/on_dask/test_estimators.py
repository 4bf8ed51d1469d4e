import pickle
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fastml
from fastml import DBSCAN, PCA, KMeans
from fastml._distributed import blocks, workers
from fastml.cluster import dask_dbscan

from .conftest import dying_once

pytestmark = pytest.mark.usefixtures("client")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3000, 5)) + 3 * RANDOM.normal(size=(12, 5))[RANDOM.integers(12, size=3000)]
WEIGHTS = RANDOM.integers(3, size=3000)
CHUNKS = [(3000, 5), (170, 3), ((1, 0, 2500, 0, 499), 5)]


@pytest.mark.parametrize("chunks", CHUNKS)
@pytest.mark.parametrize(
    ("rows", "weights"), [(X, None), (X.astype("f") + 1000, WEIGHTS), (X * 1e-250, None)]
)
def test_kmeans_from_the_same_start(chunks, rows, weights):
    start = np.vstack([rows[:7], 50 * rows[7]])  # the last is at first empty
    here = KMeans(8, init=start).fit(rows, sample_weight=weights)
    there = KMeans(8, init=start).fit(array := da.from_array(rows, chunks), sample_weight=weights)
    assert isinstance(there.labels_, da.Array)
    assert (there.n_iter_, there.cluster_centers_.dtype) == (here.n_iter_, rows.dtype)
    np.testing.assert_array_equal(there.labels_, here.labels_)
    np.testing.assert_allclose(
        there.cluster_centers_, here.cluster_centers_, 1e-12 if weights is None else 1e-7
    )
    np.testing.assert_allclose(
        [there.inertia_, -there.score(array, sample_weight=weights)], here.inertia_
    )
    np.testing.assert_allclose(there.transform(array), there.transform(rows))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_seeding_does_not_depend_on_the_chunks(init):
    fits = [
        KMeans(12, init=init, n_init=1, random_state=0).fit(da.from_array(X, own))
        for own in CHUNKS[::2]
    ]
    np.testing.assert_allclose(fits[0].cluster_centers_, fits[1].cluster_centers_)
    assert (
        init == "random"
        or fits[0].inertia_ < 1.05 * KMeans(12, n_init=10, random_state=0).fit(X).inertia_
    )


def test_ties_for_an_empty_cluster_do_not_depend_on_the_chunks():
    rows, start = np.random.default_rng(0).integers(4, size=(12, 2)), [[1, 1], [50, 50], [60, 60]]
    fits = [KMeans(3, init=start).fit(da.from_array(rows, (size, 2))) for size in (12, 4)]
    np.testing.assert_allclose(fits[0].cluster_centers_, fits[1].cluster_centers_)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.zeros(3000), "every sample weight"),
        (np.ones((3000, 1)), "3000 real numbers"),
        (1 - 2 * np.eye(1, 3000, 2345)[0], "in row 2345"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        DBSCAN().fit(da.from_array(X, 1000), sample_weight=da.from_array(weights))


def test_names_are_checked_and_frames_are_not_gathered():
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcde")), 3)
    with pytest.raises(ValueError, match="feature names should match"):
        KMeans(2, init=X[:2]).fit(frame).score(frame[list("edcba")])
    with pytest.raises(ValueError, match="would gather"):
        PCA(2).set_output(transform="pandas").fit_transform(frame)


def test_a_pickle_needs_no_cluster():
    for model in KMeans(2, init=X[:2]), DBSCAN():
        copy = pickle.loads(pickle.dumps(model.fit(da.from_array(X, 1000))))
        assert isinstance(copy.labels_, np.ndarray)
        np.testing.assert_array_equal(copy.predict(X), model.labels_)
    assert len(model.core_sample_indices_) == len(copy.components_)


def test_fewer_distinct_rows_than_clusters():
    with pytest.warns(UserWarning, match=r"distinct clusters \(2\)"):
        assert KMeans(4).fit(da.from_array(np.tile([[0.0], [1]], (9, 1)), 5)).inertia_ == 0


@pytest.mark.parametrize("chunks", CHUNKS)
@pytest.mark.parametrize("n_components", [None, 2, 0.9])
def test_pca(chunks, n_components):
    rows = X * [1, 10, 100, 0.01 if n_components is None else 1, 1] + 1e7
    here, array = PCA(n_components, whiten=True).fit(rows), da.from_array(rows, chunks)
    found = (there := PCA(n_components, whiten=True)).fit_transform(array)
    assert isinstance(found, da.Array)
    for name in "explained_variance_", "explained_variance_ratio_", "mean_", "noise_variance_":
        np.testing.assert_allclose(getattr(there, name), getattr(here, name), 1e-8)
    np.testing.assert_allclose(found, here.transform(rows), atol=1e-5)
    np.testing.assert_allclose(
        there.inverse_transform(found), here.inverse_transform(found.compute())
    )
    assert there.score(array) == pytest.approx(here.score(rows))


def test_pca_of_many_float32_columns_and_in_batches():
    rows = (
        RANDOM.normal(size=(2000, 9)) @ RANDOM.normal(size=(9, 130))
        + RANDOM.normal(size=(2000, 130))
    ).astype("f")
    wanted = np.linalg.eigvalsh(np.cov(rows.T))[:-4:-1]
    model = PCA(3).fit(da.from_array(rows[:1500], (400, -1)))
    np.testing.assert_allclose(
        model.partial_fit(da.from_array(rows[1500:], 100)).explained_variance_, wanted, 1e-5
    )


def assert_same_clusters(rows, chunks, weights=None, **settings):
    here = DBSCAN(**settings).fit(rows, sample_weight=weights)
    there = DBSCAN(**settings).fit(da.from_array(rows, chunks), sample_weight=weights)
    assert isinstance(there.labels_, da.Array)
    np.testing.assert_array_equal(there.labels_.compute(), here.labels_)
    np.testing.assert_array_equal(there.core_sample_indices_.compute(), here.core_sample_indices_)
    return there, here


@pytest.fixture
def small_boxes(monkeypatch):
    monkeypatch.setattr(dask_dbscan, "BOX_BYTES", 1000)


@pytest.mark.usefixtures("small_boxes")
@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize(
    ("metric", "min_samples", "is_weighted"),
    [("euclidean", 4, False), ("manhattan", 1, False), ("chebyshev", 6, True)],
)
def test_dbscan_on_a_lattice(dim, metric, min_samples, is_weighted):
    """Many points lie exactly eps apart, and on the cuts."""
    random = np.random.default_rng(dim)
    rows = random.integers(round(500 ** (1 / dim)), size=(500, dim)) / 2
    weights = random.integers(3, size=500) if is_weighted else None
    assert_same_clusters(
        rows, ((100, 0, 1, 399), 1), weights, eps=0.5, min_samples=min_samples, metric=metric
    )


@pytest.mark.usefixtures("small_boxes")
def test_a_shared_border_point_joins_nothing_and_a_long_cluster_stays_one():
    half = np.append(np.arange(1, 150, 0.25), 1)
    rows = RANDOM.permutation(np.concatenate([-half, [0], half + 0.0]))[:, np.newaxis]
    rows[np.abs(rows) == 1.25] *= 1.01
    there, _ = assert_same_clusters(rows, 300, eps=1, min_samples=6)
    labels = there.labels_.compute()
    assert (set(labels), labels[rows[:, 0] == 0]) == ({0, 1}, 0)


def test_dbscan_on_a_sphere_and_afterwards(tmp_path):
    rows = RANDOM.uniform([-np.pi / 2, -np.pi], [np.pi / 2, np.pi], (6000, 2))
    there, here = assert_same_clusters(rows, 1000, eps=0.04, metric="haversine")
    there.save(tmp_path / "model")
    for model in there, fastml.load(tmp_path / "model"):
        np.testing.assert_array_equal(
            model.predict(da.from_array(rows * 0.99, 2000)), here.predict(rows * 0.99)
        )
    with pytest.raises(ValueError, match="on Dask, the metric must be"):
        DBSCAN(metric="cosine").fit(da.from_array(rows))


MODELS = [KMeans(3, init=X[:3]), PCA(2), DBSCAN(1.0)]


def result(model):
    return np.asarray(model.components_ if isinstance(model, PCA) else model.labels_)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_unknown_chunks_and_frames(model):
    array, frame = da.from_array(X, 700), pd.DataFrame(X, columns=list("abcde"))
    np.testing.assert_allclose(
        result(model.fit(array[array[:, 0] > -1])), result(model.fit(X[X[:, 0] > -1])), atol=1e-9
    )
    np.testing.assert_allclose(
        result(model.fit(frame)), result(model.fit(dd.from_pandas(frame, 3))), atol=1e-9
    )
    assert model.feature_names_in_.tolist() == list("abcde")


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_bad_arrays(model):
    rows = X.copy()
    rows[2345, 3] = np.nan
    with pytest.raises(ValueError, match="NaN, first at row 2345, column 3"):
        model.fit(da.from_array(rows, (1000, 2)))
    with pytest.raises(ValueError, match="NaN, first at row 2345, column 3"):
        getattr(model.fit(X), "transform" if isinstance(model, PCA) else "predict")(
            da.from_array(rows, 1000)
        ).compute()
    with pytest.raises(ValueError, match="is empty"):
        model.fit(da.zeros((0, 5)))
    with pytest.raises(ValueError, match="two dimensions"):
        model.fit(da.zeros(9))


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("is_kept", [True, False])
def test_a_killed_worker_changes_nothing(model, is_kept, client, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "KEPT_SHARE", is_kept)
    client.wait_for_workers(3, 60)
    count = dying_once(tmp_path / "calls", 8 if is_kept or isinstance(model, PCA) else 15)
    array = da.from_array(X, 300).map_blocks(lambda rows: count() or rows, meta=X[:0])
    before = set(client.nthreads())
    np.testing.assert_allclose(result(model.fit(array)), result(model.fit(X)), atol=1e-9)
    assert before - set(client.nthreads())


def test_a_worker_with_another_fastml(client, monkeypatch):
    monkeypatch.setattr(workers.fastml, "__version__", "0.0.1")
    with pytest.raises(
        ImportError, match=r"tcp://127.0.0.1:\d+ has fastml .*; install fastml 0.0.1 there"
    ):
        PCA().fit(da.from_array(X))


def test_word2vec_on_dask_does_not_wait_for_scikit_learn():
    code = "import fastml.word2vec.dask_training, sys; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_nothing_else_imports_dask():
    code = "from fastml import *; import sys; KMeans(1).fit([[0]]); sys.exit('dask' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
