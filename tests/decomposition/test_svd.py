import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition

from fastml import TruncatedSVD, truncated_svd
from fastml.decomposition import solver

from .data import assert_orthonormal, graded, with_values


def assert_right(A, k, rtol=1e-9, **how):
    dense = A.toarray() if sparse.issparse(A) else A
    U, s, Vt = truncated_svd(A, k, **how)
    values = np.linalg.svd(dense, compute_uv=False)
    assert_allclose(s, values[:k], rtol, 1e-13 * values[0])
    assert_orthonormal(U.T)
    assert_orthonormal(Vt)
    for residuals in dense @ Vt.T - U * s, dense.T @ U - Vt.T * s:
        assert (np.linalg.norm(residuals, axis=0) <= 2e-6 * s + 1e-9 * values[0]).all()
    assert (Vt.max(axis=1) >= -Vt.min(axis=1)).all()


@given(st.integers(1, 60), st.integers(1, 60), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_any_small_matrix(isa, small_blocks, m, n, share, density, is_sparse):
    A = sparse.random_array((m, n), density=density, rng=m)
    assert_right(A if is_sparse else A.toarray(), max(1, int(share * min(m, n))))


@pytest.mark.parametrize("shape", [(1200, 900), (900, 1200)])
@pytest.mark.parametrize("k", [1, 40])
def test_a_flat_spectrum(isa, small_blocks, route, shape, k):
    assert_right(sparse.random_array(shape, density=0.01, rng=0), k, n_jobs=3)


SPECTRA = {
    "repeated more often than a block": [9] * 3 + [5] * 37 + [4.9] * 2 + [*np.linspace(4, 1, 300)],
    "nearly repeated": [*(5 + 1e-7 * np.arange(40)), *np.linspace(4, 1, 300)],
    "all the same": [1] * 600,
    "too few": [3, 2, 1],
    "far apart": [*np.logspace(0, -12, 30), *np.linspace(1e-13, 0, 100)],
    "one that dwarfs the rest": [1e9, *np.linspace(2, 1, 200)],
    "none": [0],
}


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_awkward_spectra(route, convert, spectrum):
    assert_right(convert(with_values(1000, 900, SPECTRA[spectrum])), 44, 1e-7)


def test_copies_of_one_block(route):
    """Here rounding never mixes the copies, so it cannot reveal the missing ones."""
    block = sparse.random_array((30, 25), density=0.3, rng=0)
    assert_right(sparse.block_diag([block] * 50), 60)


def test_a_solver_that_runs_out_of_steps_raises(monkeypatch):
    monkeypatch.setattr(solver, "TRIAL_SHARE", 1e9)
    monkeypatch.setattr(solver, "MAX_STEPS", 30)
    with pytest.raises(np.linalg.LinAlgError, match="have not converged"):
        truncated_svd(sparse.diags_array(np.linspace(1, 2, 50_000)), 5)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(200, 30), (30, 200)])
def test_the_estimator_is_scikit_learns_converged_one(convert, shape):
    X = convert(graded(*shape))
    ours, theirs = TruncatedSVD(6), decomposition.TruncatedSVD(6, algorithm="arpack")
    rows = theirs.fit_transform(X)
    assert_allclose(ours.fit_transform(X), rows, atol=1e-9)
    assert_allclose(ours.transform(X), rows, atol=1e-9)
    assert_allclose(ours.inverse_transform(rows), theirs.inverse_transform(rows), atol=1e-9)
    for name in TruncatedSVD._fitted:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)


def test_float32_stays_float32_and_scale_does_not_matter():
    A = graded(300, 140)
    assert {part.dtype for part in truncated_svd(A.astype("f4"), 3)} == {np.dtype("f4")}
    for scale in np.float32(1e-30), np.float32(1e30), np.float64(1e-300), np.float64(1e300):
        found = truncated_svd((A * scale).astype(scale.dtype), 3)[1]
        assert_allclose(found / scale, truncated_svd(A, 3)[1], 1e-6)
