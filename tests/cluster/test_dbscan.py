import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

from fastml import DBSCAN, k_distances, scan_eps
from fastml.cluster import graph, grid, plain_dbscan

from .data import blobs

COMPILED = ["euclidean", "manhattan", "chebyshev", "cosine"]


@pytest.fixture(params=["every pair", "grid", "tree"])
def method(request, monkeypatch):
    if request.param != "every pair":
        monkeypatch.setattr(graph, "FEW_WORK", 0)
    if request.param == "tree":
        monkeypatch.setattr(plain_dbscan, "cluster_on_grid", lambda *_: None)


def assert_like_scikit_learn(X, eps, weights=None, **parameters):
    ours = DBSCAN(eps, n_jobs=3, **parameters).fit(X, sample_weight=weights)
    theirs = cluster.DBSCAN(eps, **parameters).fit(X, sample_weight=weights)
    assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert not (ours.components_ != theirs.components_).sum()
    return ours


def eps_for(X, share, k=5, **how):
    """An eps between two distances, at which about a share of the rows are core."""
    distances = pairwise_distances(X[:: 1 + len(X) // 600], X, **how)
    return 1.0001 * np.quantile(np.partition(distances, k - 1)[:, k - 1], share) + 1e-9


def test_a_border_point_takes_the_lower_cluster(method):
    X = [[9], [8], [7], [6], [5], [4], [3], [2], [1], [20]]
    model = DBSCAN(1, min_samples=4).fit(X, sample_weight=[1, 1, 2, 1, 1, 1, 2, 1, 1, 3])
    assert model.labels_.tolist() == [0, 0, 0, 0, 0, 1, 1, 1, 1, -1]
    assert model.core_sample_indices_.tolist() == [1, 2, 3, 5, 6, 7]
    assert model.predict([[5], [4.9], [9.1], [1e300]]).tolist() == [0, 1, -1, -1]


@pytest.mark.parametrize("metric", COMPILED)
@settings(max_examples=25)
@given(st.sampled_from([1, 2, 3, 4, 8, 9, 16, 30, 50]), st.integers(1, 25), st.floats(0.05, 1))
def test_labels_are_scikit_learns(isa, small_tasks, method, metric, dim, k, share):
    X = blobs(400 + k, dim)
    eps = eps_for(X, share, max(k, 2), metric=metric)
    model = assert_like_scikit_learn(X, eps, min_samples=k, metric=metric)
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("metric", COMPILED)
@pytest.mark.parametrize(("dim", "share"), [(2, 0.6), (3, 0.9), (8, 0.5), (40, 0.3), (40, 0.99)])
def test_enough_rows_to_turn_the_axes(isa, small_tasks, method, metric, dim, share):
    X = blobs(2500, dim, 12) * np.linspace(0.3, 2, dim)
    assert_like_scikit_learn(X, eps_for(X, share, metric=metric), metric=metric)


@pytest.mark.parametrize("metric", COMPILED[:3])
@given(st.integers(1, 5), st.sampled_from([1, 0.1, 0.3]), st.integers(1, 5), st.integers(1, 12))
def test_neighbours_at_exactly_eps(isa, method, metric, dim, step, n_steps, k):
    X = np.random.default_rng(k).integers(0, 4 + 60 // dim**2 * n_steps, (300, dim)) * step
    gaps = abs(X[:, None] - X)
    distances = {"euclidean": gaps**2, "manhattan": gaps}.get(metric, gaps.max(2, keepdims=True))
    eps = step * n_steps
    is_far = distances.cumsum(axis=2)[..., -1] > (eps * eps if metric == "euclidean" else eps)
    expected = cluster.DBSCAN(0.5, min_samples=k, metric="precomputed").fit_predict(is_far * 1.0)
    assert_array_equal(DBSCAN(eps, min_samples=k, metric=metric).fit_predict(X), expected)


@given(st.sampled_from([2, 6]), st.sampled_from([-2, 0]), st.integers(1, 30))
def test_weights(small_tasks, method, dim, lowest, k):
    X = blobs(500, dim).round(1 if dim == 2 else 0)
    weights = np.random.default_rng(k).integers(4 * lowest, 20, len(X)) / 4
    assert_like_scikit_learn(X, eps_for(X, 0.6), weights, min_samples=k)


def test_weights_that_should_add_up_do(method):
    for weight, total in (0.1, 1), (0.7, 7), (1e300, 7):
        labels = DBSCAN(min_samples=total).fit_predict(np.zeros((10, 1)), sample_weight=weight)
        assert not labels.any()


def test_more_open_pairs_than_a_block_can_note():
    X, weights = blobs(20_000, 4, 1), np.ones(20_000)
    X[0], weights[0] = 99, -1e6  # which leaves every pair open in the first pass
    plain = DBSCAN(3, min_samples=9000).fit(X, sample_weight=np.arange(20_000) > 0)
    negative = DBSCAN(3, min_samples=9000).fit(X, sample_weight=weights)
    assert 0 < len(plain.core_sample_indices_) < len(X)
    assert_array_equal(negative.labels_, plain.labels_)


@pytest.mark.parametrize("eps", [1e-7, 0.02, 0.2, 2])
def test_haversine(isa, method, eps):
    random = np.random.default_rng(0)
    X = random.uniform([-np.pi / 2, -np.pi], [np.pi / 2, np.pi], (1500, 2))
    X[:500] = np.array([0.9, np.pi]) + blobs(500, 2) * min(eps, 0.02) * 3
    X[:, 1] = (X[:, 1] + np.pi) % (2 * np.pi) - np.pi
    model = assert_like_scikit_learn(X, eps, metric="haversine")
    assert_array_equal(model.predict(X), model.labels_)


def test_degrees_are_refused():
    with pytest.raises(ValueError, match=r"radians, and row 1 has the latitude 51\.5"):
        DBSCAN(metric="haversine").fit([[0, 0], [51.5, -0.1]])
    with pytest.raises(ValueError, match="2 columns"):
        DBSCAN(metric="haversine").fit([[0, 0, 0]])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *((name, {}) for name in ["l1", "l2", "sqeuclidean", "nan_euclidean", "canberra"]),
        *((name, {}) for name in ["braycurtis", "correlation", "hamming", "jaccard", "dice"]),
        *((name, {}) for name in ["rogerstanimoto", "russellrao", "sokalsneath", "yule"]),
        *(("minkowski", {"p": p}) for p in [0.5, 1, 1.5, 3, 20, np.inf]),
        ("minkowski", {"p": 3, "w": np.arange(12.0)}),
        ("seuclidean", {"V": np.arange(1.0, 13)}),
        ("mahalanobis", {"VI": np.eye(12) + 0.5}),
        (lambda a, b, times: times * abs(a - b).sum(), {"times": 2}),
    ],
)
def test_other_metrics(small_tasks, metric, options):
    X = np.maximum(blobs(150, 12), 0)
    eps = eps_for(X, 0.4, metric=metric, **options)
    model = assert_like_scikit_learn(X, eps, metric=metric, metric_params=options or None)
    assert_array_equal(model.predict(X), model.labels_)
    reaches = k_distances(X, 5, metric=metric, metric_params=options)
    assert_array_equal(np.flatnonzero(reaches <= eps), model.core_sample_indices_)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("n_kept", [0, 256])
def test_sparse_rows(small_tasks, monkeypatch, metric, n_kept):
    monkeypatch.setattr(graph, "KEPT_NEIGHBOURS", n_kept)
    dense = blobs(400, 100, 8)
    dense *= dense > 5
    X, eps = sparse.csr_array(dense), eps_for(dense, 0.5, metric=metric)
    model = assert_like_scikit_learn(X, eps, np.arange(400) % 3 + 1, metric=metric, min_samples=9)
    assert model.labels_.max() > 1
    for rows in X, dense:
        assert_array_equal(model.predict(rows), model.labels_)
    assert_allclose(k_distances(X, metric=metric), k_distances(dense, metric=metric))


@pytest.mark.parametrize("eps", [0.01, 1])
def test_a_row_of_zeros_is_at_cosine_distance_one(eps):
    X = [[0, 0], [0, 0], [1, 0], [2, 0]]
    model = DBSCAN(eps, min_samples=2, metric="cosine").fit(X)
    assert model.labels_.tolist() == ([0] * 4 if eps == 1 else [-1, -1, 0, 0])
    assert model.predict([[0, 0]]).tolist() == [0 if eps == 1 else -1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["dense", "radius", "one way"])
def test_precomputed(small_tasks, kind):
    X = blobs(400, 2).round(1)
    distances = {
        "dense": lambda: cdist(X, X),
        "radius": lambda: radius_neighbors_graph(X, 0.7, mode="distance"),
        "one way": lambda: kneighbors_graph(X, 5, mode="distance"),
    }[kind]()
    model = assert_like_scikit_learn(distances, 0.45, metric="precomputed")
    reaches = k_distances(distances, metric="precomputed")
    assert_array_equal(np.flatnonzero(reaches <= 0.45), model.core_sample_indices_)
    if kind == "radius":
        distances = radius_neighbors_graph(X, 0.7, mode="distance", include_self=True)
    if kind != "one way":
        assert_array_equal(model.predict(distances), model.labels_)


@pytest.mark.parametrize("dim", [2, 6])
@pytest.mark.parametrize("far", [1e5, 1e8, 1e12, 1e30, 1e300])
def test_an_extent_that_dwarfs_eps(isa, dim, far):
    X = blobs(1200, dim)
    eps = eps_for(X, 0.5)
    expected = cluster.DBSCAN(eps).fit_predict(X)
    labels = DBSCAN(eps).fit_predict(np.vstack([X, np.full((5, dim), far), np.full(dim, -far)]))
    assert labels.tolist() == [*expected, *[expected.max() + 1] * 5, -1]


@pytest.mark.parametrize("dim", [2, 6])
@pytest.mark.parametrize("exponent", [-1000, -100, 100, 1015])
def test_any_scale(method, dim, exponent):
    X, scale = blobs(300, dim), 2.0**exponent
    eps = eps_for(X, 0.5)
    model = DBSCAN(eps * scale).fit(X * scale)
    assert_array_equal(model.labels_, cluster.DBSCAN(eps).fit_predict(X))
    assert_array_equal(model.predict(X * scale), model.labels_)
    assert_allclose(k_distances(X * scale) / scale, k_distances(X))


def test_float32_far_from_the_origin(isa):
    X = (blobs(1500, 20) + 1e4).astype(np.float32)
    centred = X.astype(float) - 1e4
    eps = eps_for(centred, 0.5)
    assert_array_equal(DBSCAN(eps).fit_predict(X), cluster.DBSCAN(eps).fit_predict(centred))


@pytest.mark.parametrize("dim", [2, 5])
@pytest.mark.parametrize("spread", [0, 1e-3])
def test_heaps_take_linear_memory_and_are_told_apart(method, dim, spread):
    """The heaps are one rounding further apart than eps. Every pair would take many minutes."""
    X = np.random.default_rng(0).random((600_000, dim)) * spread
    X[::2, 0] += np.nextafter(1 + spread, 2)
    tracemalloc.start()
    labels = DBSCAN(1).fit_predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(labels, np.arange(len(X)) % 2)
    assert peak < 10 * X.nbytes


def test_a_grid_gives_way_to_the_tree(monkeypatch):
    """Along two slanted lines just over eps apart, no cell's box rules the other line out."""
    monkeypatch.setattr(grid, "WORK_PER_POINT", 0)
    monkeypatch.setattr(grid, "WORK_PER_NEIGHBOUR", 0)
    line = np.linspace([0, 0], [1, 1], 20_000)
    labels = DBSCAN(1).fit_predict(np.vstack([line, line + np.array([0.71, -0.71])]))
    assert_array_equal(labels, np.arange(40_000) // 20_000)


def test_one_row_identical_rows_and_no_cluster():
    assert DBSCAN(min_samples=1).fit_predict([[1, 2]]).tolist() == [0]
    assert DBSCAN().fit_predict(np.ones((5, 9))).tolist() == [0] * 5
    model = DBSCAN().fit([[1, 2]])
    assert (model.components_.shape, model.predict([[1, 2]]).tolist()) == ((0, 2), [-1])


@pytest.mark.parametrize("metric", [*COMPILED, "haversine"])
@given(st.integers(1, 20), st.sampled_from([1, 2, 9, 33, 200, 1100]), st.integers(0, 3))
def test_k_distances_match_a_sort(isa, small_tasks, metric, dim, k, n_digits):
    X = blobs(1100, 2 if metric == "haversine" else dim).round(n_digits) / 16 + 1 / 64
    rows = slice(None, None, 23)
    distances = (
        pairwise_distances(X[rows], X, metric)
        if metric == "haversine"
        else cdist(X[rows], X, metric.replace("manhattan", "cityblock"))
    )
    assert_allclose(
        k_distances(X, k, metric=metric)[rows], np.sort(distances)[:, k - 1], atol=1e-12
    )


@pytest.mark.parametrize("how", [{}, {"metric": "haversine"}, {"metric": "minkowski", "p": 3}])
def test_a_k_distance_is_the_eps_that_makes_a_row_core(how):
    X = blobs(200, 2) / 9
    reaches = k_distances(X, 4, **how)
    for eps in reaches[:40]:
        cores = DBSCAN(eps, min_samples=4, **how).fit(X).core_sample_indices_
        assert_array_equal(cores, np.flatnonzero(reaches <= eps))


def test_a_scan_reports_each_fit():
    X = blobs(600, 2)
    scan = scan_eps(X, 6)
    assert len(scan.eps) == 13
    for eps, n_clusters, noise, largest in zip(*scan, strict=True):
        labels = DBSCAN(eps, min_samples=6).fit_predict(X)
        sizes = np.bincount(labels[labels >= 0])
        assert (n_clusters, noise, largest) == (len(sizes), (labels < 0).mean(), sizes.max() / 600)
    with pytest.raises(ValueError, match="pass the eps to try"):
        scan_eps(np.ones((9, 2)))


@pytest.mark.parametrize(
    ("X", "message"),
    [(np.ones((2, 3)), "needs 2 columns"), ([[0, 1], [-1, 0]], "row 1, column 0")],
)
def test_bad_distances(X, message):
    with pytest.raises(ValueError, match=message):
        DBSCAN(metric="precomputed").fit(X)


@pytest.mark.parametrize("dim", [24, 61])
def test_flat_data_that_bytes_screen(isa, monkeypatch, dim):
    monkeypatch.setattr("fastml._neighbors.tree.has_fast_bytes", lambda: True)
    monkeypatch.setattr("fastml._neighbors.tree.MAX_CODE_ERROR", 1)
    X = np.random.default_rng(dim).random((2500, dim))
    X[:20] = X[0] * 9 + X[:20] / 3  # beyond the codes' range
    assert_like_scikit_learn(X, eps_for(X, 0.3))


@pytest.mark.parametrize("name", ["V", "VI"])
def test_mahalanobis_on_columns_in_very_different_units(name):
    X = blobs(300, 2) * np.array([1e8, 1])
    matrix = np.cov(X.T) if name == "V" else np.linalg.inv(np.cov(X.T))
    assert_like_scikit_learn(X, 0.2, metric="mahalanobis", metric_params={name: matrix})


def test_braycurtis_with_zeros_and_negative_values():
    X = blobs(80, 3)
    X[:10] = 0
    assert_like_scikit_learn(X, 0.2, metric="braycurtis")


@pytest.mark.parametrize("dim", [1, 2, 3, 5])
@pytest.mark.parametrize("p", [0.7, 1.1, 3, 16])
@pytest.mark.filterwarnings("ignore")
def test_minkowski_in_few_dimensions(method, dim, p):
    X = blobs(900, dim)
    assert_like_scikit_learn(X, eps_for(X, 0.6, metric="minkowski", p=p), metric="minkowski", p=p)


def test_what_would_take_many_minutes_pair_by_pair():
    X = np.random.default_rng(0).random((400_000, 4))
    assert not DBSCAN(5).fit_predict(X, sample_weight=np.sign(np.arange(len(X)) - 0.5)).any()
    assert not DBSCAN(0.5, metric="minkowski", p=3).fit_predict(X[:, :2]).any()
    assert not k_distances(X.round(), 4000).any()
    X[0], X[1] = 1e30, 0
    assert k_distances(X, 2)[0] == pytest.approx(2e30)
    assert k_distances(X[:, :3], 2, metric="cosine")[1] == 1


@pytest.mark.parametrize("k", range(1, 7))
def test_k_distances_beside_rows_of_zeros(k):
    X = np.array([[0, 0], [0, 0], [1, 0], [1, 1], [-1, 0.2], [-1, -3]])
    expected = np.sort(pairwise_distances(X, metric="cosine"))[:, k - 1]
    assert_allclose(k_distances(X, k, metric="cosine"), expected, atol=1e-15)
