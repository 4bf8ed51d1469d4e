import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster

from fastml import MeanShift, estimate_bandwidth

from .data import blobs, squares


def assert_like_scikit_learn(X, **parameters):
    ours, theirs = MeanShift(**parameters).fit(X), cluster.MeanShift(**parameters).fit(X)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.predict(X + 0.1234), theirs.predict(X + 0.1234))


def test_the_radius_includes_its_edge(isa):
    model = MeanShift(bandwidth=5, seeds=[[0, 0]], max_iter=0, cluster_all=False)
    model.fit([[0, 0], [3, 4], [3, 4.001], [-9, 0]])
    assert (model.cluster_centers_.tolist(), model.labels_.tolist()) == ([[1.5, 2]], [0, 0, 0, -1])


@pytest.mark.filterwarnings("ignore:Binning data failed")  # scikit-learn's
@settings(max_examples=12)
@given(st.sampled_from([1, 2, 3, 5, 20]), st.floats(0.6, 2), st.booleans(), st.booleans())
def test_modes_are_scikit_learns(isa, small_tasks, dim, width, uses_bins, cluster_all):
    X, bandwidth = blobs(90, dim), width * dim**0.5
    if uses_bins:  # scikit-learn has no answer if no bin reaches a row
        assume(squares(cluster.get_bin_seeds(X, bandwidth), X).min() <= bandwidth**2)
    assert_like_scikit_learn(X, bandwidth=bandwidth, bin_seeding=uses_bins, cluster_all=cluster_all)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"bin_seeding": True},
        {"bandwidth": 1.3, "bin_seeding": True, "min_bin_freq": 4},
        {"bandwidth": 1e-4, "bin_seeding": True},
        {"bandwidth": 2, "max_iter": 2},
        {"bandwidth": 2, "seeds": [[0, 0], [99, 99], [3, 1], [0, 0]]},
    ],
)
def test_each_parameter(parameters):
    assert_like_scikit_learn(blobs(120, 2), **parameters)


def test_many_duplicates_across_many_leaves(isa, small_tasks):
    X = (blobs(6000, 3) * 3).round()
    assert_like_scikit_learn(X, bandwidth=7, bin_seeding=True, min_bin_freq=20)


@pytest.mark.parametrize("dim", [2, 7])
def test_the_gaussian_kernel_matches_numpy(isa, dim):
    X, seeds = blobs(500, dim, 3, 9), blobs(500, dim, 3, 9)[:1]
    model = MeanShift(bandwidth=1.5, kernel="gaussian", seeds=seeds).fit(X)
    for _ in range(model.n_iter_ + 1):
        shares = np.exp(-squares(seeds, X) / (2 * 1.5**2))
        before, seeds = seeds, shares @ X / shares.sum()
    assert_allclose(model.cluster_centers_, seeds, atol=1e-11)
    assert np.linalg.norm(seeds - before) <= 1.5e-3
    assert len(MeanShift(bandwidth=1.5, kernel="gaussian").fit(X).cluster_centers_) == 3


def test_bins_whose_middles_reach_no_point():
    X = np.vstack([np.full((5, 30), 0.4), np.full((4, 30), 7.4)])
    assert MeanShift(bandwidth=1, bin_seeding=True).fit_predict(X).tolist() == [0] * 5 + [1] * 4


@pytest.mark.parametrize("uses_bins", [False, True])
@pytest.mark.parametrize(("offset", "scale"), [(2.0**40, 1), (0, 2.0**-1000), (0, 2.0**1015)])
def test_any_offset_and_scale(offset, scale, uses_bins):
    X = (blobs(300, 2) * 1024).round() / 1024
    how = {"bin_seeding": uses_bins, "cluster_all": False}
    plain = MeanShift(bandwidth=2, **how).fit(X)
    moved = MeanShift(bandwidth=2 * scale, **how).fit(X * scale + offset)
    assert_array_equal(moved.labels_, plain.labels_)
    assert_allclose((moved.cluster_centers_ - offset) / scale, plain.cluster_centers_, atol=1e-3)


def test_identical_points_and_a_single_row():
    for X in np.full((30, 2), 0.1), [[0.1, 0.1]]:
        for kernel in "flat", "gaussian":
            model = MeanShift(bin_seeding=True, kernel=kernel).fit(X)
            assert model.cluster_centers_.tolist() == [[0.1, 0.1]]


def test_the_same_bits_on_any_threads(small_tasks):
    one, many = (MeanShift(n_jobs=n).fit(blobs(3000, 3)) for n in (1, 7))
    np.testing.assert_equal(vars(one) | {"n_jobs": 7}, vars(many))


@pytest.mark.parametrize("quantile", [0, 0.004, 0.05, 0.3, 1])
@pytest.mark.parametrize("n_samples", [None, 700])
def test_the_bandwidth_is_scikit_learns(isa, quantile, n_samples):
    X, how = blobs(2000, 3).round(1), {"quantile": quantile, "n_samples": n_samples}
    assert estimate_bandwidth(X, **how) == pytest.approx(
        cluster.estimate_bandwidth(X, **how), 1e-12
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"seeds": [[99]]}, "No point was within bandwidth=1"),
        ({"seeds": [[0, 0]]}, "seeds has 2 features"),
        ({"bin_seeding": True, "min_bin_freq": 3}, "min_bin_freq=3"),
    ],
)
def test_seeds_that_cannot_serve(parameters, message):
    with pytest.raises(ValueError, match=message):
        MeanShift(bandwidth=1, **parameters).fit([[0], [5]])
