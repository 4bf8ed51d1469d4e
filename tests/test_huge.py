"""Arrays of over 2^31 elements. `pytest -m huge` needs 20 GB of memory, and some minutes.

The rows that decide each answer lie past element 2^31, where a 32-bit offset would wrap.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastml

pytestmark = pytest.mark.huge
SIZE = 2**31 + 2**24


def three_heaps(dim, dtype):
    """Rows that alternate between 10 and 20 in every column, and 1,000 last ones of 100."""
    X = np.empty((SIZE // dim, dim), dtype)
    X[::2], X[1::2], X[-1000:] = 10, 20, 100
    return X


def assert_heaps(labels):
    assert len({*labels[:2], labels[-1]}) == 3
    assert (labels[:-1000].reshape(-1, 2) == labels[:2]).all()
    assert (labels[-1000:] == labels[-1]).all()


@pytest.mark.parametrize(("dim", "dtype"), [(64, np.uint8), (1024, np.float32)])
def test_kmeans(dim, dtype):
    X = three_heaps(dim, dtype)
    model = fastml.KMeans(3, random_state=0).fit(X)
    assert_allclose(np.sort(model.cluster_centers_, axis=0), np.repeat([[10], [20], [100]], dim, 1))
    assert_heaps(model.labels_)
    assert_array_equal(model.predict(X), model.labels_)
    assert model.transform(X)[-1].max() == pytest.approx(90 * dim**0.5)


@pytest.mark.parametrize(("dim", "dtype"), [(64, np.uint8), (256, np.float32)])
def test_pca_and_the_svd(dim, dtype):
    X = three_heaps(dim, dtype)
    column = X[:, 0].astype(float)
    model = fastml.PCA(1).fit(X)
    assert model.explained_variance_ == pytest.approx([dim * column.var(ddof=1)], rel=1e-5)
    assert model.transform(X)[-1] == pytest.approx([dim**0.5 * (100 - column.mean())], rel=1e-5)
    values = fastml.TruncatedSVD(1).fit(X).singular_values_
    assert values == pytest.approx([dim**0.5 * np.linalg.norm(column)], rel=1e-5)


def test_dbscan():
    X = three_heaps(1024, np.uint8)
    assert_heaps(fastml.DBSCAN(1).fit_predict(X))


def test_meanshift():
    X = three_heaps(1024, np.uint8)
    assert_heaps(fastml.MeanShift(bandwidth=5, seeds=X[[0, 1, -1]]).fit_predict(X))


def test_word_vectors(tmp_path):
    dim = 2048
    wv = fastml.KeyedVectors(dim)
    rows = np.zeros((SIZE // dim, dim), np.float32)
    rows[:, 0], rows[-2:, 1] = 1, [3, 4]
    keys = [f"w{i}" for i in range(len(rows))]
    wv.index_to_key, wv.key_to_index, wv.vectors = keys, {k: i for i, k in enumerate(keys)}, rows
    wv.save(tmp_path / "saved")
    del wv, rows
    wv = fastml.load(tmp_path / "saved", mmap=True)
    (tmp_path / "saved").unlink()
    nearest = [(keys[-2], pytest.approx(13 / 170**0.5))]
    for _ in range(20):  # later queries go through an index
        assert wv.most_similar(keys[-1], topn=1) == nearest
    assert wv.most_similar_batch([keys[-1]] * 40, topn=1) == [nearest] * 40


def test_word2vec():
    """Only the rarest words are trained, whose rows come last."""
    dim = 2048
    model = fastml.Word2Vec(vector_size=dim, min_count=1, sample=0, negative=0, hs=1, workers=2)
    model.build_vocab_from_freq({f"w{i}": SIZE - i for i in range(SIZE // dim)})
    # Rows are read by key, because wv.vectors would copy a third matrix out of the padded one.
    first, last = model.wv.index_to_key[:10_000], model.wv.index_to_key[-4:]
    untouched, before = model.wv[first], model.wv[last]
    model.train([last[:2], last[2:]] * 200, epochs=5)
    assert model.loss_history[-1] < model.loss_history[0] / 2
    assert (model.wv[last] != before).any(axis=1).all()
    assert_array_equal(model.wv[first], untouched)


def test_a_matrix_of_factors():
    n_users = SIZE // 1024
    ratings = fastml.Ratings(np.arange(n_users), np.arange(n_users) % 4, np.arange(n_users) % 4 + 1)
    model = fastml.LatentFactorModel(1024, 2).fit(ratings)
    users = np.arange(n_users - 4, n_users)
    by_hand = np.sum(model.user_factors_[users] * model.item_factors_, axis=1)
    by_hand += model.mean_ + model.user_biases_[users] + model.item_biases_
    assert_allclose(model.predict(users, users % 4), by_hand.clip(1, 4), rtol=1e-4)
    assert_allclose(by_hand, [1, 2, 3, 4], atol=0.3)
