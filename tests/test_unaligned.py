"""Arrays that start at an odd address, as they do in Dask's messages and in packed records.

A kernel's read of one is undefined, and stops the sanitizer build.
"""

import gc
import pickle
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastml

SAVED = sorted((Path(__file__).parent / "saved").glob("*.fastml"))
X = np.random.default_rng(0).random((300, 20))
IDS = np.arange(600).reshape(2, 300) % [[23], [41]]


def odd(array):
    return np.ndarray(array.shape, array.dtype, bytearray(b" " + array.tobytes()), 1)


def arrays_in(value, seen):
    if isinstance(value, np.ndarray):
        yield value
    elif id(value) not in seen and not isinstance(value, type | ModuleType | FunctionType):
        seen[id(value)] = value
        for own in gc.get_referents(value):
            yield from arrays_in(own, seen)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_an_unpickled_model_holds_none(path):
    buffers = []
    message = pickle.dumps(fastml.load(path), 5, buffer_callback=buffers.append)
    model = pickle.loads(message, buffers=[odd(np.array(own.raw())) for own in buffers])
    assert all(array.flags.aligned for array in arrays_in(model, {}))


def csr(given):
    matrix = sparse.csr_array(X)
    parts = matrix.data, matrix.indices, matrix.indptr
    matrix.data, matrix.indices, matrix.indptr = map(given, parts)
    return matrix


def vectors(given):
    wv = fastml.KeyedVectors(20)
    wv.add_vectors(list(map(str, range(300))), given(X.astype("f")))
    wv.vectors = given(X.astype("f"))
    query = given(X[0].astype("f"))
    return [wv.most_similar("1")[0][1], wv.similar_by_vector(query)[1][1], *wv.distances(query)]


def ratings(given):
    return fastml.Ratings(*map(given, (*IDS, X[:, 0], np.arange(300))))


CALLS = {
    "KMeans": lambda given: fastml.KMeans(3, init=given(X[:3])).fit_transform(
        given(X), sample_weight=given(X[:, 0])
    ),
    "sparse": lambda given: fastml.KMeans(3, random_state=0).fit_predict(csr(given)),
    "DBSCAN": lambda given: fastml.DBSCAN(1.2).fit_predict(given(X), sample_weight=given(X[:, 0])),
    "MeanShift": lambda given: fastml.MeanShift(bandwidth=2, seeds=given(X)).fit_predict(given(X)),
    "PCA": lambda given: fastml.PCA(20).fit(given(X)).inverse_transform(given(X)),
    "SVD": lambda given: fastml.truncated_svd(csr(given), 3)[1],
    "picture": lambda given: fastml.compress_image(given(X), 3).s,
    "vectors": vectors,
    "ratings": lambda given: fastml.ItemKNN().fit(ratings(given)).predict(*map(given, IDS)),
    "split": lambda given: ratings(given).split(last=2)[1].values,
    "matrix": lambda given: (
        fastml.ItemKNN().fit(fastml.Ratings.from_matrix(csr(given))).predict(*IDS % 20)
    ),
    "similarity": lambda given: fastml.similarity(given(X[0]), given(X[1]), "pearson"),
}


@pytest.mark.parametrize("name", CALLS)
def test_inputs_give_the_same_answer(name):
    assert_allclose(CALLS[name](odd), CALLS[name](np.array), rtol=1e-6)
