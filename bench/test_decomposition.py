"""PCA and the truncated SVD, against scikit-learn, its Intel extension and SciPy."""

from functools import cache

import numpy as np
import pytest
import sklearn.decomposition
from scipy.sparse.linalg import svds
from sklearn.feature_extraction.text import TfidfVectorizer

import fastml

from .datasets import OWN, fashion, own_points, pixels
from .peers import library
from .results import ERROR

pytestmark = pytest.mark.filterwarnings("ignore")


def mixed(n, dim, rank, decay):
    """Directions whose deviations fall as a power of their rank, over a little noise."""
    random = np.random.default_rng(0)
    mixing = random.normal(size=(rank, dim)) / np.arange(1, rank + 1)[:, None] ** decay
    return random.normal(size=(n, rank)) @ mixing + 0.1 * random.normal(size=(n, dim))


CASES = {
    "2M x 32": (lambda: mixed(2_000_000, 32, 32, 1), None),
    "fashion, float32": (fashion, 50),
    "fashion + 10,000, float32": (lambda: fashion() + 10_000, 50),
    "fashion / 255, float32": (lambda: fashion() / 255, 50),
    "fashion, uint8": (lambda: fashion().astype(np.uint8), 50),
    "2,000 x 50,000, slow decay": (lambda: mixed(2000, 50_000, 500, 0.5), 50),
    "2,000 x 50,000, rank 50": (lambda: mixed(2000, 50_000, 50, 0.5), 50),
    "500k x 200, float32": (lambda: mixed(500_000, 200, 200, 0.5).astype(np.float32), 20),
    "300 x 20": (lambda: mixed(300, 20, 20, 1), 5),
}
if OWN["points"]:
    CASES["own points"] = own_points, 10


@cache
def reference(case):
    """The variances by float64 LAPACK, from the centred matrix."""
    X = CASES[case][0]().astype(float)
    return np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2 / (len(X) - 1)


def error(found, truth):
    return {ERROR: float(np.abs(found / truth[: len(found)] - 1).max())}


@pytest.mark.chart("PCA")
@pytest.mark.parametrize("contender", ["fastml", "scikit-learn", "intelex", "arpack"])
@pytest.mark.parametrize("case", CASES)
def test_pca(race, contender, case):
    X, k = CASES[case][0](), CASES[case][1]
    is_wide = X.shape[0] < X.shape[1]
    if contender == ("intelex" if is_wide else "arpack"):
        pytest.skip("another solver is far quicker for this shape")
    model = library(contender, "decomposition").PCA(
        k and min(k, *X.shape),
        svd_solver="arpack" if contender == "arpack" else "auto",
        random_state=0,
    )
    race(
        f"PCA, {case}",
        lambda: model.fit(X),
        lambda model: error(model.explained_variance_, reference(case)),
        200 if len(X) < 1000 else 1 if is_wide else 5,
    )


@cache
def tf_idf(corpus):
    """Cut the corpus into 50,000 documents. Return their matrix, and its converged values."""
    words = corpus.read_text("utf-8").split()
    size = min(120, len(words) // 50_000)
    documents = (words[i : i + size] for i in range(0, 50_000 * size, size))
    A = TfidfVectorizer(analyzer=list, min_df=3, max_features=55_000).fit_transform(documents)
    return A, svds(A, 100, return_singular_vectors=False, rng=0)[::-1]


@pytest.mark.chart("sparse SVD")
@pytest.mark.parametrize("contender", ["fastml", "propack", "arpack", "scikit-learn"])
def test_sparse_svd(race, contender, corpus):
    A, truth = tf_idf(corpus)

    def run():
        if contender == "scikit-learn":
            return sklearn.decomposition.TruncatedSVD(100, random_state=0).fit(A).singular_values_
        found = (
            fastml.truncated_svd(A, 100)
            if contender == "fastml"
            else svds(A, 100, solver=contender, rng=0)
        )
        return np.sort(found[1])[::-1]

    case = f"SVD, {A.shape[0]:,} x {A.shape[1]:,} with {A.nnz:,} entries"
    race(case, run, lambda values: error(values, truth), 3)


@pytest.mark.parametrize("contender", ["fastml", "numpy"])
@pytest.mark.parametrize("n_tiles", [1, 4])
def test_picture(race, contender, n_tiles):
    photo = np.tile(pixels().reshape(512, 512, 3), (n_tiles, n_tiles, 1))
    photo = (photo + np.random.default_rng(0).normal(0, 2, photo.shape)).clip(0, 255).astype("u1")

    def run():
        if contender == "fastml":
            return fastml.compress_image(photo, 50).psnr
        U, s, Vt = np.linalg.svd(photo.transpose(2, 0, 1).astype(np.float32), full_matrices=False)
        copy = ((U[..., :50] * s[:, None, :50]) @ Vt[:, :50]).clip(0, 255).round()
        return 10 * np.log10(255**2 / np.mean((copy.transpose(1, 2, 0) - photo) ** 2))

    race(f"picture of {len(photo)} squared, rank 50", run, lambda psnr: {"PSNR": psnr}, 3)
