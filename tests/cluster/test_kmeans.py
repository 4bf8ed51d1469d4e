import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning

from fastml import KMeans, kmeans_plusplus
from fastml._neighbors import plans

from .data import blobs, squares


@pytest.fixture(params=["panels", "bounds", "wide groups"])
def kernel(request, monkeypatch):
    """Make small data take each of the dense kernels."""
    if request.param != "panels":
        monkeypatch.setattr(plans, "MAX_PANEL_DIM", 0)
    if request.param == "wide groups":
        monkeypatch.setattr(plans, "MAX_GROUPS", 2)


def assert_same_fit(ours, theirs):
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, 1e-9)


def test_four_points_by_hand():
    X = [[0, 0], [0, 2], [10, 0], [10, 2]]
    model = KMeans(2, init=[[0, 0], [1, 0]]).fit(X, sample_weight=[3, 1, 1, 1])
    assert model.cluster_centers_.tolist() == [[0, 0.5], [10, 1]]
    assert (model.labels_.tolist(), model.inertia_, model.n_iter_) == ([0, 0, 1, 1], 5, 2)
    assert model.transform([[10, 0.5]]).tolist() == [[10, 0.5]]
    assert model.score([[0, 0], [10, 3]], sample_weight=[4, 1]) == -5


@given(st.integers(1, 40), st.integers(1, 70), st.sampled_from([0, 1e-4, 1e-2]), st.booleans())
def test_lloyd_is_scikit_learns(isa, kernel, dim, k, tol, is_weighted):
    X = blobs(700, dim, seed=k)
    weights = np.random.default_rng(k).uniform(0.1, 3, len(X)) if is_weighted else None
    ours, theirs = (
        kind(k, init=X[:k], tol=tol).fit(X, sample_weight=weights)
        for kind in (KMeans, cluster.KMeans)
    )
    assert_same_fit(ours, theirs)


@pytest.mark.parametrize(("dim", "k"), [(2, 1100), (150, 9), (150, 40)])
def test_many_centres_or_columns(isa, dim, k):
    X = blobs(5000, dim, spread=0.3)
    assert_same_fit(*(kind(k, init=X[:k]).fit(X) for kind in (KMeans, cluster.KMeans)))


@pytest.mark.parametrize(
    "init", ["k-means++", "random", lambda X, k, random_state: X[random_state.permutation(99)[:k]]]
)
@pytest.mark.parametrize("n_init", ["auto", 3])
@pytest.mark.parametrize("weights", [None, np.arange(1500) % 4])
def test_the_same_seed_gives_scikit_learns_fit(isa, init, n_init, weights):
    X = blobs(1500, 6)
    if callable(init):  # scikit-learn hands over centred rows
        X -= X.mean(axis=0)
    ours, theirs = (
        kind(12, init=init, n_init=n_init, random_state=3).fit(X, sample_weight=weights)
        for kind in (KMeans, cluster.KMeans)
    )
    assert_same_fit(ours, theirs)


@given(st.integers(1, 20), st.integers(1, 20), st.sampled_from([None, 1, 7, 8, 20]))
def test_seeds_are_scikit_learns(isa, dim, k, n_trials):
    X, how = blobs(900, dim), {"random_state": k, "n_local_trials": n_trials}
    np.testing.assert_equal(kmeans_plusplus(X, k, **how), cluster.kmeans_plusplus(X, k, **how))


@pytest.mark.parametrize("weights", [None, np.arange(3000) % 4])
def test_pruned_seeds_are_scikit_learns(isa, small_tasks, weights):
    X, how = blobs(3000, 17, 60), {"random_state": 0, "sample_weight": weights}
    # Later, two candidates that would win only each other tie but for rounding.
    ours, theirs = kmeans_plusplus(X, 410, **how), cluster.kmeans_plusplus(X, 410, **how)
    assert_array_equal(ours[1][:150], theirs[1][:150])


def test_a_given_generator_advances_as_in_scikit_learn():
    ours, theirs = np.random.RandomState(0), np.random.RandomState(0)
    KMeans(4, random_state=ours).fit(blobs(50, 2))
    cluster.KMeans(4, random_state=theirs).fit(blobs(50, 2))
    assert ours.random_sample() == theirs.random_sample()


def test_empty_clusters_take_the_furthest_points(kernel):
    X = blobs(400, 3)
    start = np.vstack([X[:3], [[99, 0, 0], [0, 1e9, 0]]])
    assert_same_fit(*(kind(5, init=start).fit(X) for kind in (KMeans, cluster.KMeans)))


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_is_dense(small_tasks, kind):
    X = blobs(600, 90) * (np.random.default_rng(0).random((600, 90)) < 0.08)
    X[:, 0] = 1e9 + X[:, 1]
    ours, dense = KMeans(7, random_state=0).fit(kind(X)), KMeans(7, random_state=0).fit(X)
    assert_same_fit(ours, dense)
    assert_array_equal(dense.predict(kind(X)), dense.labels_)
    assert_allclose(dense.transform(kind(X)), dense.transform(X), atol=1e-6)
    assert dense.score(kind(X)) == pytest.approx(-dense.inertia_)


def test_weights_are_repeated_rows(kernel):
    X, repeats = blobs(300, 4), np.arange(300) % 3
    weighted = KMeans(6, init=X[1:7], tol=0).fit(X, sample_weight=repeats)
    repeated = KMeans(6, init=X[1:7], tol=0).fit(X.repeat(repeats, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)


@given(st.integers(1, 9), st.integers(1, 40))
def test_a_tie_goes_to_the_first_centre(isa, kernel, dim, k):
    X = np.random.default_rng(k).integers(0, 4, (300, dim))
    model = KMeans(1).fit(X)
    model.cluster_centers_ = X[:k].astype(float)
    assert_array_equal(model.predict(X), squares(X, X[:k]).argmin(axis=1))


@given(st.integers(1, 20), st.integers(-9, 0))
def test_centres_closer_than_float32_can_tell(isa, kernel, dim, exponent):
    X = blobs(400, dim) * 10.0**exponent + blobs(20, dim).repeat(20, axis=0) // 4 * 100
    model = KMeans(30, random_state=0).fit(X)
    assert_array_equal(model.labels_, squares(X, model.cluster_centers_).argmin(axis=1))
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("exponent", [-1000, -300, -60, 60, 300, 1015])
def test_any_scale(isa, kernel, exponent):
    X, scale = blobs(300, 3), 2.0**exponent
    plain, scaled = KMeans(random_state=0).fit(X), KMeans(random_state=0).fit(X * scale)
    assert_array_equal(scaled.labels_, plain.labels_)
    assert_array_equal(scaled.predict(X * scale), plain.labels_)
    assert_allclose(scaled.cluster_centers_ / scale, plain.cluster_centers_)
    assert_allclose(scaled.transform(X * scale) / scale, plain.transform(X))
    assert scaled.inertia_ == pytest.approx(plain.inertia_ * scale * scale, abs=0)


def test_rows_far_beyond_the_centres(kernel):
    model = KMeans(2, init=[[0], [1]]).fit([[0], [1]])
    assert model.predict([[1e15], [0.6], [-1e200]]).tolist() == [1, 1, 0]
    assert model.transform([[-1e200]]).tolist() == [[1e200, 1e200]]


def test_float32_far_from_the_origin(isa, kernel):
    X = (blobs(2000, 2) + np.array([1e5, -3e4])).astype(np.float32)
    model = KMeans(5, init=X[:5]).fit(X)
    truth = cluster.KMeans(5, init=X[:5]).fit(X.astype(float))
    assert model.cluster_centers_.dtype == model.transform(X).dtype == np.float32
    assert_array_equal(model.cluster_centers_, truth.cluster_centers_.astype(np.float32))
    assert_array_equal(model.labels_, squares(X, model.cluster_centers_).argmin(axis=1))
    assert model.inertia_ == pytest.approx(truth.inertia_, 1e-3)


def test_sums_pass_two_to_the_24():
    X = np.tile(np.float32([[0], [1]]), (2**24 + 2**20, 1))
    model = KMeans(1).fit(X)
    assert (model.cluster_centers_.tolist(), model.inertia_) == ([[0.5]], len(X) / 4)


def test_an_outlier_leaves_no_trace_in_the_cluster_it_passed_through(kernel):
    X = np.vstack([blobs(200, 1, 1), [[1e25], [1.4e25]]])
    model = KMeans(2, init=[[1e25], [1.4e25]], tol=0).fit(X)
    assert_allclose(model.cluster_centers_.ravel(), [X[:200].mean(), 1.2e25], 1e-12)


def test_identical_points_one_row_and_constant_columns(kernel):
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(1\)"):
        model = KMeans(3).fit(np.full((50, 2), 0.1))
    assert (model.cluster_centers_.tolist(), model.inertia_) == ([[0.1, 0.1]] * 3, 0)
    assert KMeans(1).fit([[3, 4]]).cluster_centers_.tolist() == [[3, 4]]
    X = blobs(200, 2)
    padded = KMeans(random_state=0, tol=0).fit(np.insert(X, 1, 1e300, axis=1))
    assert_array_equal(padded.labels_, KMeans(random_state=0, tol=0).fit(X).labels_)


def test_the_same_bits_on_any_threads(small_tasks, kernel):
    X = blobs(5000, 30, spread=0.5).astype(np.float32)
    one, many = (KMeans(20, random_state=0, n_jobs=n).fit(X) for n in (1, 7))
    np.testing.assert_equal(vars(one) | {"n_jobs": 7}, vars(many))


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F"), ("u1", "C")])
def test_a_mapped_array_is_not_copied(tmp_path, dtype, order):
    X = (blobs(20_000, 120) * 8 + 128).astype(dtype, order)
    np.save(tmp_path / "X.npy", X)
    tracemalloc.start()
    model = KMeans(5, random_state=0).fit(np.load(tmp_path / "X.npy", "r"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size / 2
    assert_array_equal(model.labels_, KMeans(5, random_state=0).fit(X).labels_)


@pytest.mark.parametrize(
    ("parameters", "weights", "message"),
    [
        ({"n_clusters": 4}, None, "n_samples=3 should be >= n_clusters=4"),
        ({"init": [[0, 0]]}, None, r"initial centers \(1, 2\)"),
        ({"init": [[0], [np.nan]]}, None, "init contains NaN"),
        ({}, [1, -1, 1], "negative in row 1"),
        ({}, [1, 1], "sample_weight.shape"),
        ({"init": "random"}, [1, 0, 0], "2 rows of weight above 0"),
    ],
)
def test_bad_input(parameters, weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(**{"n_clusters": 2} | parameters).fit([[0], [1], [2]], sample_weight=weights)


def test_verbose_prints_each_iteration(capsys):
    KMeans(1, init=[[0]], verbose=1, tol=0).fit([[0], [2]])
    assert capsys.readouterr().out == "Iteration 0, inertia 4.0.\nIteration 1, inertia 2.0.\n"


@pytest.mark.parametrize("is_coded", [False, True])
@pytest.mark.parametrize(("dim", "k", "dtype"), [(51, 100, "f4"), (130, 70, "i4"), (3, 1100, "f8")])
def test_predicts_shortcuts_are_exact(isa, monkeypatch, is_coded, dim, k, dtype):
    monkeypatch.setattr(plans, "has_fast_bytes", lambda: is_coded)
    for name, value in {"MIN_CODED_DIM": 1, "MAX_DOUBT_SHARE": 2}.items():
        monkeypatch.setattr(plans, name, value)
    monkeypatch.setattr(plans, "MAX_OPEN_SHARE", -1 if is_coded else 2)
    monkeypatch.setattr(plans, "PLANNED_ROWS_EACH", 1)
    X = (blobs(5003, dim, 20) * 3).round().astype(dtype)
    X[7], X[8] = 10**7, X[1]
    model = KMeans(1).fit(X)
    model.cluster_centers_ = np.vstack([X[9 : 7 + k], X[9], X[1]]).astype(float)
    expected = [squares([row], model.cluster_centers_).argmin() for row in X]
    assert_array_equal(model.predict(X), expected)
    with pytest.raises(ValueError, match="NaN, first at row 4001, column 0"):
        model.predict(np.insert(X.astype(float), 4001, np.nan, axis=0))


def test_sparse_with_a_large_column_that_has_a_gap():
    X = np.zeros((200, 50))
    X[1:, 7] = 1.7e9 + 10 * np.random.default_rng(0).random(199)
    ours, dense = (KMeans(5, random_state=0).fit(rows) for rows in (sparse.csr_array(X), X))
    assert_same_fit(ours, dense)
    assert_allclose(ours.transform(sparse.csr_array(X)), ours.transform(X))
