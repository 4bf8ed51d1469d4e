import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml import thread_limit
from fastml._neighbors import batch
from fastml._neighbors._top import top_k
from fastml._neighbors.batch import nearest_to_each
from fastml._neighbors.compact import CompactRows
from fastml._neighbors.cosine import cosine_scores, nearest, unit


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
def test_top_k_is_a_stable_sort_of_what_counts(isa, values, k):
    scores = np.array(values, np.float32)
    order = np.argsort(-scores, kind="stable")
    assert top_k(scores, k).tolist() == order[scores[order] > -np.inf][:k].tolist()


def awkward_rows(random, n_rows, dim):
    """Near ties, exact ties, zeros, one-hot rows, and lengths at both ends of float32's range."""
    rows = random.normal(size=(n_rows, dim))
    rows[:40] = rows[0] + 10.0 ** random.integers(-8, 0, (40, 1)) * rows[:40]
    rows[40:45], rows[45:48], rows[48:50, 1:] = rows[0], 0, 0
    rows[50:60] = rows[0] * 10.0 ** np.linspace(-30, 30, 10)[:, None]
    return random.permutation(rows).astype(np.float32), unit(rows[0].astype(np.float32))


@given(st.integers(1, 130), st.integers(1, 70), st.integers(0, 99))
def test_the_compact_scan_is_exactly_the_full_one(isa, dim, k, start):
    random = np.random.default_rng(dim)
    rows, query = awkward_rows(random, 1500, dim)
    compact, span = CompactRows(rows), slice(start, None)
    for asked in query, unit(random.normal(size=dim).astype(np.float32)), 0 * query:
        np.testing.assert_equal(compact.nearest(asked, k, span), nearest(rows[span], asked, k))


@pytest.mark.parametrize("dim", [300, 70_000])
def test_the_bound_holds_where_every_rounding_goes_one_way(isa, dim):
    """Each small value is just under a half step, so its code is 0 and the error is greatest."""
    rows = np.zeros((32, dim), np.float32)
    rows[:, 0], rows[:, 1 : dim // 2], rows[17, 1:], rows[3] = 127, 0.51, 0.499, -1
    query = unit(np.append(0, np.ones(dim - 1)).astype(np.float32))
    assert CompactRows(rows).nearest(query, 1, slice(None))[0].tolist() == [17]
    assert CompactRows(rows).nearest(-query, 1, slice(None))[0].tolist() == [3]


@given(st.integers(0, 90), st.integers(0, 20), st.integers(0, 30), st.integers(1, 4))
def test_a_batch_matches_numpy(monkeypatch, n_rows, n_queries, k, n_threads):
    monkeypatch.setattr(batch, "MIN_GROUP", 3)
    monkeypatch.setattr(batch, "MAX_GROUP", 7)
    monkeypatch.setattr(batch, "BLOCK_VALUES", 72)
    random = np.random.default_rng(n_rows)
    rows, queries = (random.normal(size=(n, 9)).astype(np.float32) for n in (n_rows, n_queries))
    expected = unit(queries) @ unit(rows).T
    with thread_limit(n_threads):
        indices, scores = nearest_to_each(rows, unit(queries), k)
    if n_queries:
        np.testing.assert_allclose(scores, -np.sort(-expected)[:, :k], atol=1e-6)
        np.testing.assert_allclose(scores, np.take_along_axis(expected, indices, 1), atol=1e-6)


@given(st.integers(1, 130), st.integers(1, 70))
def test_a_batch_is_exactly_its_single_queries(isa, dim, k):
    random = np.random.default_rng(dim)
    rows, query = awkward_rows(random, 1500, dim)
    rows[7, 0], rows[8, 0] = np.nan, np.inf
    others = unit(random.normal(size=(17, dim)).astype(np.float32))
    queries = np.vstack([query, -query, 0 * query, 3 * query, others])
    for asked, *found in zip(queries, *nearest_to_each(rows, queries, k), strict=True):
        np.testing.assert_equal(found, list(nearest(rows, asked, k)))


def test_a_batch_finds_a_row_whose_every_rounding_goes_down(isa):
    """The last row's small values are just under half a step, so its codes give a product of 0."""
    rows = np.zeros((600, 300), np.float32)
    rows[:, 0], rows[:, 1:280], rows[-1, 1:] = 32000, 0.51, 0.499
    query = unit(np.append(0, np.ones(299)).astype(np.float32))
    assert nearest_to_each(rows, query[np.newaxis], 1)[0].tolist() == [[599]]


def test_a_rows_score_does_not_depend_on_its_place(isa):
    for dim in range(1, 70):
        for row, query in np.random.default_rng(dim).normal(size=(9, 2, dim)).astype(np.float32):
            assert len(set(cosine_scores(np.tile(row, (37, 1)), query))) == 1


def test_several_queries_score_as_each_alone(isa):
    rows, queries = np.split(np.random.default_rng(0).normal(size=(45, 21)).astype("f"), [37])
    assert cosine_scores(rows, queries).tolist() == [
        cosine_scores(rows, query).tolist() for query in queries
    ]
