import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastml._neighbors._scan import top_k
from fastml._neighbors.cosine import cosine_scores, unit


@given(st.integers(0, 70), st.integers(1, 70), st.integers(0, 3))
def test_cosines_match_numpy(isa, n_rows, dim, gap):
    random = np.random.default_rng(dim)
    rows = random.normal(size=(n_rows, dim + gap)).astype(np.float32)[:, gap:]
    query = unit(random.normal(size=dim).astype(np.float32))
    expected = rows.astype(float) @ query / np.linalg.norm(rows, axis=1)
    np.testing.assert_allclose(cosine_scores(rows, query), expected, atol=1e-6)


def test_cosines_across_batches():
    rows = np.random.default_rng(0).normal(size=(40_000, 64)).astype(np.float32)
    query = unit(rows[0])
    np.testing.assert_allclose(cosine_scores(rows, query), unit(rows) @ query, atol=1e-6)


@given(st.lists(st.sampled_from([np.nan, -np.inf, -1, 0, 0.5, 2, np.inf])), st.integers(0, 12))
def test_top_k_is_a_stable_sort_without_nans(values, k):
    scores = np.array(values, np.float32)
    order = np.argsort(-scores, kind="stable")
    assert top_k(scores, k).tolist() == order[~np.isnan(scores[order])][:k].tolist()
