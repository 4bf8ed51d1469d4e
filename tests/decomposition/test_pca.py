import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import multivariate_normal
from sklearn import decomposition
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.estimator_checks import check_estimator

import fastml
from fastml import PCA, TruncatedSVD
from fastml.decomposition.operands import operand_of

from .data import assert_orthonormal, graded, with_values

VALUES = ["explained_variance_", "explained_variance_ratio_", "singular_values_", "noise_variance_"]


def exact(k, X, **how):
    return decomposition.PCA(k, svd_solver="full", **how).fit(np.asarray(X, float))


def assert_same(ours, theirs, rtol=1e-10, atol=None):
    assert (ours.n_components_, ours.n_samples_) == (theirs.n_components_, theirs.n_samples_)
    for name in VALUES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol, err_msg=name)
    assert_allclose(ours.mean_, theirs.mean_, rtol, rtol)
    assert_allclose(ours.components_, theirs.components_, atol=atol or 100 * rtol)


def test_four_points_by_hand():
    model = PCA().fit([[13, 24], [7, 16], [10.8, 19.4], [9.2, 20.6]])
    assert_allclose(model.components_, [[0.6, 0.8], [0.8, -0.6]])
    assert_allclose(model.explained_variance_, [50 / 3, 2 / 3])
    assert_allclose(model.transform([[13, 24]]), [[5, 0]], atol=1e-14)
    assert_allclose(model.inverse_transform([[0, 1]]), [[10.8, 19.4]])


@given(st.integers(3, 300), st.integers(1, 150), st.floats(0, 1), st.booleans())
def test_any_shape_matches_lapack(isa, small_blocks, n, dim, share, whiten):
    X, k = graded(n, dim), max(1, int(share * min(n - 2, dim)))
    ours, theirs = PCA(k, whiten=whiten, n_jobs=3).fit(X), exact(k, X, whiten=whiten)
    assert_same(ours, theirs, 1e-9)
    rows = theirs.transform(X)
    assert_allclose(ours.transform(X), rows, atol=1e-7)
    assert_allclose(ours.inverse_transform(rows), theirs.inverse_transform(rows), atol=1e-7)


@pytest.mark.parametrize("asked", [None, 0, 0.3, 0.9, 0.999, "mle"])
@pytest.mark.parametrize("seed", range(3))
def test_each_way_to_count(asked, seed):
    X = graded(400, 6, seed) @ graded(6, 40, seed) + np.random.default_rng(seed).normal(
        size=(400, 40)
    )
    assert_same(PCA(asked).fit(X), exact(asked, X))


@pytest.mark.parametrize("shape", [(900, 700), (700, 1100)])
@pytest.mark.parametrize("asked", [5, 0.2])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_is_centred_without_being_filled(isa, small_blocks, route, shape, asked, kind):
    X = (
        sparse.random_array(shape, density=0.02, rng=0).toarray()
        / np.arange(1, shape[1] + 1) ** 0.2
    )
    X[:, 3] = 1e6 + np.random.default_rng(0).random(len(X)) / 9
    ours, theirs = PCA(asked).fit(kind(X)), exact(asked, X)
    assert_same(ours, theirs, 1e-8, 1e-4)
    assert_allclose(ours.transform(kind(X)), ours.transform(X), atol=1e-12)
    assert ours.score(kind(X)) == pytest.approx(theirs.score(X))


def test_a_large_sparse_matrix_takes_little_memory():
    X = sparse.random_array((30_000, 20_000), density=1e-4, rng=0, format="csr")
    tracemalloc.start()
    PCA(3).fit_transform(X.multiply(np.arange(20_000) == 5) + X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize("dtype", ["f4", "u1"])
@pytest.mark.parametrize("shape", [(5000, 140), (140, 5000)])
@pytest.mark.parametrize("k", [10, 35])
def test_small_types(isa, dtype, shape, k):
    X = graded(5000, 140).T.reshape(140, 5000)
    X = ((X if shape[0] == 140 else X.T) * 12 + 128).clip(0, 255).round()
    ours = PCA(k).fit(X.astype(dtype) + (np.float32(10_000) if dtype == "f4" else np.uint8(0)))
    ours.mean_ -= 10_000 * (dtype == "f4")
    assert ours.components_.dtype == (np.float32 if dtype == "f4" else np.float64)
    assert_same(ours, exact(k, X), 1e-5, 1e-4)


@pytest.mark.parametrize("top", [2047, 2048, 0.5])
def test_blocks_of_whole_numbers_and_others(isa, top):
    X = np.random.default_rng(0).choice([-top, top], (2049, 130)).astype("f4")
    X[700, 5], X[::33] = 0.25, 0
    assert_same(PCA(5).fit(X), exact(5, X), 1e-6, 1e-3)


@pytest.mark.parametrize("decay", [0.3, 3])
def test_wide_and_large(decay):
    X = with_values(1030, 1500, np.arange(1.0, 400) ** -decay) + 5
    assert_same(PCA(20).fit(X), exact(20, X), 1e-8, 1e-5)


def test_float32_city_coordinates():
    X = (np.random.default_rng(0).normal(0, [0.05, 0.01], (500_000, 2)) + [40.7, -74]).astype("f4")  # noqa: RUF005
    ours, theirs = PCA().fit(X), exact(None, X)
    assert ours.explained_variance_[0] == pytest.approx(0.0025, 0.01)
    assert_same(ours, theirs, 1e-6)
    assert_allclose(ours.transform(X), theirs.transform(X.astype(float)), atol=1e-7)


@pytest.mark.parametrize("shape", [(500, 12), (13, 500)])
@pytest.mark.parametrize("is_batched", [False, True])
def test_whitening_ill_conditioned_data(shape, is_batched):
    values = np.logspace(0, -10, 12)
    X, model = with_values(*shape, values), PCA(12, whiten=True)
    for batch in np.array_split(X, 5) if is_batched else ():
        model.partial_fit(batch)
    rows = model.transform(X) if is_batched else model.fit_transform(X)
    assert_allclose(model.singular_values_, values, 1e-5)
    assert_allclose(np.cov(rows.T), np.eye(12), atol=1e-4)
    assert_array_equal(rows, model.transform(X))


def test_an_outlier_in_the_row_that_sets_the_shift():
    X = graded(200_000, 3)
    X[0] *= 1e4
    assert_same(PCA(1).fit(X), exact(1, X), 1e-11)


@pytest.mark.parametrize("shape", [(200, 5), (5, 200)])
@pytest.mark.parametrize("exponent", [-1000, -300, 300, 1010])
def test_any_scale(shape, exponent):
    X, scale = graded(*shape), 2.0**exponent
    plain, scaled = PCA(3, whiten=True).fit(X), PCA(3, whiten=True).fit(X * scale)
    assert_allclose(scaled.singular_values_ / scale, plain.singular_values_)
    assert_allclose(scaled.explained_variance_ratio_, plain.explained_variance_ratio_)
    assert_allclose(scaled.transform(X * scale), plain.transform(X), atol=1e-12)


@pytest.mark.parametrize(
    "X", [np.zeros((9, 4)), np.full((4, 9), 0.1), [[1, 2, 3]], sparse.csr_array((9, 4))]
)
@pytest.mark.parametrize("asked", [None, 0.5])
def test_no_variance_at_all(X, asked):
    model = PCA(asked, whiten=True).fit(X)
    assert_orthonormal(model.components_)
    for values in model.explained_variance_, model.explained_variance_ratio_, model.transform(X):
        assert_array_equal(values, 0)


def test_constant_and_repeated_columns_whiten_to_zero():
    X = graded(300, 3)
    rows = PCA(whiten=True).fit_transform(
        np.column_stack([X, np.full(300, 0.1), X[:, 0] - X[:, 1]])
    )
    assert_allclose(np.cov(rows.T), np.diag([1, 1, 1, 0, 0]), atol=1e-12)


@given(st.integers(1, 40), st.lists(st.integers(1, 60), min_size=2, max_size=5), st.booleans())
def test_batches_give_one_fit(dim, sizes, starts_with_fit):
    X, k = graded(sum(sizes) + 50, dim) + 1e5, (dim + 1) // 2
    model, (first, *batches) = PCA(k), np.split(X, np.cumsum(sizes) + 45 * starts_with_fit)
    (model.fit if starts_with_fit else model.partial_fit)(first)
    for batch in batches:
        model = pickle.loads(pickle.dumps(model)).partial_fit(batch)
    assert_same(model, PCA(k).fit(X), 1e-9)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("k", [0, 3, 8])
def test_the_gaussian(k, whiten):
    X = graded(300, 8)
    model, covariance = PCA(k, whiten=whiten).fit(X), exact(k, X).get_covariance()
    assert_allclose(model.get_covariance(), covariance, atol=1e-12)
    assert_allclose(model.get_precision() @ covariance, np.eye(8), atol=1e-9)
    assert_allclose(model.score_samples(X), multivariate_normal(X.mean(0), covariance).logpdf(X))


@pytest.mark.parametrize(("dtype", "order"), [("u1", "C"), ("f4", "F")])
def test_memory_does_not_grow_with_the_rows(tmp_path, dtype, order):
    X = np.random.default_rng(0).integers(0, 255, (400_000, 40), np.uint8).astype(dtype, order)
    np.save(tmp_path / "X.npy", X)
    tracemalloc.start()
    model = PCA(5, n_jobs=2).fit(np.load(tmp_path / "X.npy", "r"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6
    assert_allclose(model.explained_variance_, np.linalg.eigvalsh(np.cov(X.T))[:-6:-1], 1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [PCA(), PCA(1, whiten=True), TruncatedSVD(1)], ids=str)
def test_scikit_learns_checks(model):
    results = check_estimator(model, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("kind", [PCA, TruncatedSVD])
def test_frames_pipelines_and_files(kind, tmp_path):
    frame = pd.DataFrame(graded(50, 3), columns=["a", "b", "c"])
    pipeline = make_pipeline(kind(3), LinearRegression()).set_output(transform="pandas")
    assert pipeline.fit(frame, frame.b).score(frame, frame.b) == pytest.approx(1)
    rows = pipeline[0].transform(frame)
    assert list(rows) == [f"{kind.__name__.lower()}{i}" for i in range(3)]
    pipeline[0].save(tmp_path / "model")
    assert_array_equal(fastml.load(tmp_path / "model", mmap=True).transform(frame), rows)


def test_files_of_format_1_open_whole():
    def load(kind):
        return fastml.load(Path(__file__).parents[1] / "saved" / f"{kind}-format-1.fastml")

    for model in load("pca"), load("pca-batched"):
        assert_allclose(model.transform([[3, 9]]), [[1]])
        assert_allclose(model.partial_fit([[6, 5]]).explained_variance_, [20 / 3])
    assert_allclose(load("truncatedsvd").transform([[1, 2]]), [[2]])
    assert load("compressedimage").reconstruct().tolist() == [[10, 20], [20, 40]]


@pytest.mark.parametrize("kind", [PCA, TruncatedSVD])
@pytest.mark.parametrize("shape", [(50, 4), (4, 50), (900, 140)])
@pytest.mark.parametrize("convert", [np.float32, sparse.csr_array])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_what_is_not_finite_is_placed(kind, shape, convert, value, name):
    X = graded(*shape)
    model, X[3, 2] = kind(2).fit(X), value
    for call in model.transform, model.fit:
        with pytest.raises(ValueError, match=f"{name}, first at row 3, column 2"):
            call(convert(X))


def test_other_bad_input():
    X = graded(5, 3)
    for model in PCA(4), TruncatedSVD(4):
        with pytest.raises(ValueError, match=r"4 .*3"):
            model.fit(X)
    for asked in -1, 1.0, 2.5, "all":
        with pytest.raises(InvalidParameterError, match="n_components"):
            PCA(asked).fit(X)
    with pytest.raises(ValueError, match="3 columns, for 2 components"):
        PCA(2).fit(X).inverse_transform(X)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        PCA().fit(np.ones((5, 2))).score(np.ones((5, 2)))


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 0), ("f8", 1e7), ("f8", 1.7e9)])
def test_exactly_collinear_columns(dtype, offset):
    for seed in range(30):
        random = np.random.default_rng(seed)
        for rows in np.eye(6), random.integers(0, 99, (4, 6)):
            X = rows[random.integers(len(rows), size=1000)]
            expected, given = exact(None, X).explained_variance_, (X + offset).astype(dtype)
            for model in PCA().fit(given), PCA().partial_fit(given[:500]).partial_fit(given[500:]):
                assert_allclose(model.explained_variance_, expected, 1e-6, 1e-9)


@pytest.mark.parametrize(("dtype", "noise"), [("f4", 1e-3), ("f8", 1e-7)])
def test_faint_noise_under_strong_components(dtype, noise):
    X = graded(3000, 5) @ graded(5, 200) + np.random.default_rng(0).normal(0, noise, (3000, 200))
    X = X.astype(dtype)
    assert PCA(5).fit(X).noise_variance_ == pytest.approx(exact(5, X).noise_variance_, 1e-5, 0)


def test_whitening_tells_rounding_from_a_small_column():
    wide = PCA(whiten=True).fit(graded(20, 60) + 1000)
    assert not wide.transform(graded(20, 60, 1) + 1000)[:, -1].any()
    low = PCA(10, whiten=True).fit_transform((graded(900, 3) @ graded(3, 50)).astype("f4"))
    assert_allclose(low.std(axis=0, ddof=1), [1] * 3 + [0] * 7, atol=1e-4)
    mixed = PCA(whiten=True).fit_transform((graded(900, 2) * np.array([1e8, 1])).astype("f4"))
    assert_allclose(mixed.std(axis=0, ddof=1), 1, 1e-4)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        PCA().fit(graded(50, 3)[:, [0, 1, 2, 0]]).get_precision()


@given(st.integers(1, 40), st.integers(1, 20), st.integers(1, 20), st.sampled_from("fd"))
def test_projections_are_numpys(isa, n, dim, k, dtype):
    random = np.random.default_rng([n, dim, k])
    X, mean = random.normal(size=(n, dim)).astype(dtype), random.normal(size=dim)
    axes, offsets = random.normal(size=(dim, k)).astype(dtype), random.normal(size=k)
    for kind in np.asarray, sparse.csr_array:
        found = operand_of(kind(X), 1.0, mean, False, 2).times(axes, offsets)
        assert (found.dtype, found.flags.c_contiguous) == (dtype, True)
        assert found == pytest.approx(
            (X - mean) @ axes + offsets, abs=1e-4 if dtype == "f" else 1e-12
        )
    X[n // 2, -1] = np.inf
    with pytest.raises(ValueError, match=f"infinity, first at row {n // 2}"):
        operand_of(X, 1.0, mean, False, 2).times(axes)


def test_no_components_give_back_the_mean():
    model = PCA(0).fit([[1, 5], [3, 9]])
    assert model.inverse_transform(model.transform([[0, 0]])).tolist() == [[2, 7]]


def test_scoring_wide_sparse_rows_takes_little_memory():
    X = sparse.random_array((300, 100_000), density=1e-4, format="csr", rng=0)
    model = PCA(2, n_jobs=1).fit(X)
    tracemalloc.start()
    model.score_samples(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # the dense rows take 240 MB
