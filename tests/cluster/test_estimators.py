"""What the three estimators share."""

import multiprocessing
import pickle
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.estimator_checks import check_estimator

import fastml
from fastml import DBSCAN, KMeans, MeanShift

from .data import blobs

X = (blobs(200, 3, 3, 9) * 2 + 80).round()
LONG_JOBS = {
    "seeding": lambda: KMeans(5000).fit(blobs(100_000, 30)),
    "Lloyd": lambda: KMeans(5000, init="random").fit(blobs(100_000, 100, 1)),
    "DBSCAN": lambda: DBSCAN(9).fit(blobs(150_000, 100, 1)),
    "other metrics": lambda: DBSCAN(metric="canberra").fit(blobs(50_000, 30)),
    "MeanShift": lambda: MeanShift(bandwidth=9).fit(blobs(100_000, 30)),
    "bandwidth": lambda: fastml.estimate_bandwidth(blobs(200_000, 2)),
}


@pytest.fixture(params=[KMeans(3, random_state=0), DBSCAN(3), MeanShift(bandwidth=9)], ids=str)
def model(request):
    return clone(request.param)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [KMeans(2), DBSCAN(), MeanShift(), MeanShift(kernel="gaussian", bandwidth=0.4)],
    ids=str,
)
def test_scikit_learns_checks(model):
    # Random starts differ between weighted and repeated rows, in scikit-learn's own as well.
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    expected = dict.fromkeys(names, "random starts") if isinstance(model, KMeans) else None
    results = check_estimator(model, expected_failed_checks=expected, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda X, t=t: X.astype(t) for t in ["f2", "f4", ">f8", "g", "O", "i2", "i4", "i8"]),
        *(lambda X, t=t: X.astype(t) for t in ["i1", "u1", "u2", "u4", "u8"]),
        *(np.ndarray.tolist, np.asfortranarray, read_only, unaligned, pd.DataFrame),
        lambda X: X.repeat(2, axis=0)[::2],
        lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
        lambda X: X[::-1].copy()[::-1],
    ],
)
def test_any_array_gives_the_same_labels_and_is_left_alone(model, convert):
    expected, given = clone(model).fit_predict(X), convert(X.copy())
    assert len(set(expected) - {-1}) == 3
    assert_array_equal(model.fit_predict(given), expected)
    assert_array_equal(model.predict(given), expected)
    assert_array_equal(given, X)


def test_a_mapped_array(model, tmp_path):
    np.save(tmp_path / "X.npy", np.asfortranarray(X))
    assert_array_equal(model.fit_predict(np.load(tmp_path / "X.npy", "r")), model.fit_predict(X))


def test_a_frames_names_are_checked_and_then_forgotten(model):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame).predict(frame[["c", "b", "a"]])
    assert not hasattr(model.fit(X), "feature_names_in_")


def test_in_a_pipeline_and_a_search(model):
    name = {KMeans: "n_clusters", DBSCAN: "eps", MeanShift: "bandwidth"}[type(model)]
    truth, (good, bad) = clone(model).fit_predict(X), (3, 1) if name == "n_clusters" else (0.6, 99)
    grid = {f"{type(model).__name__.lower()}__{name}": [bad, good]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model), grid, scoring="adjusted_rand_score"
    )
    assert list(search.fit(X, truth).best_params_.values()) == [good]


@pytest.mark.parametrize("mmap", [False, True])
def test_saving_and_pickling(model, tmp_path, mmap):
    frame = pd.DataFrame(X, columns=["a", "中", "c"])
    model.fit(frame).predict(frame)
    model.note = "mine"
    model.save(tmp_path / "model")
    for other in fastml.load(tmp_path / "model", mmap), pickle.loads(pickle.dumps(model)):
        assert type(other) is type(model)
        for name in vars(model).keys() - {"_fit"}:
            np.testing.assert_equal(getattr(other, name), getattr(model, name))
        assert_array_equal(other.predict(frame), model.labels_)


def test_saving_any_parameter(tmp_path):
    def again(model):
        model.save(tmp_path / "model")
        return type(model).load(tmp_path / "model")

    loaded = again(KMeans(2, init=X[:2], random_state=np.random.RandomState(1)))
    assert_array_equal(loaded.init, X[:2])
    assert loaded.random_state.random_sample() == np.random.RandomState(1).random_sample()
    loaded = again(DBSCAN(metric="minkowski", p=np.inf, metric_params={"w": [1, 2, 3]}))
    assert (loaded.p, loaded.metric_params) == (np.inf, {"w": [1, 2, 3]})
    rows = sparse.eye_array(70).tocsr()
    assert again(DBSCAN(min_samples=1).fit(rows)).predict(rows).tolist() == list(range(70))
    assert again(DBSCAN().fit(rows)).predict(rows).tolist() == [-1] * 70
    with pytest.raises(ValueError, match=r"metric is .* holds no code"):
        again(DBSCAN(metric=max))


@pytest.mark.parametrize("kind", ["kmeans", "dbscan", "meanshift"])
def test_a_file_of_format_1_opens_whole(kind):
    loaded = fastml.load(Path(__file__).parents[1] / "saved" / f"{kind}-format-1.fastml")
    assert loaded.labels_.tolist() == [0, 0, 0, 1, 1]
    assert loaded.predict([[11], [1]]).tolist() == [1, 0]
    assert clone(loaded).fit_predict([[0], [1], [2], [10], [12]]).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("dim", [3, 200])
def test_what_is_not_finite_is_placed(isa, model, value, name, dim):
    good = blobs(40, dim) / 9
    bad = good.copy()
    bad[37, 2] = value
    calls = [
        getattr(model.fit(good), call, model.predict) for call in ("predict", "score", "transform")
    ]
    for call in *calls, clone(model).fit:
        with pytest.raises(ValueError, match=f"X contains {name}, first at row 37, column 2"):
            call(bad)


def test_other_bad_input(model):
    with pytest.raises(NotFittedError):
        model.predict(X)
    for bad, message in (X[:0], "0 sample"), (X[:, :0], "0 feature"), (X[0], "2D array"):
        with pytest.raises(ValueError, match=message):
            model.fit(bad)
    with pytest.raises(ValueError, match=r"X has 2 features, but .* is expecting 3"):
        model.fit(X).predict(X[:, :2])


def test_a_damaged_sparse_matrix_is_refused():
    rows = sparse.eye_array(70).tocsr()
    rows.indices[3] = 70
    with pytest.raises(ValueError, match="indices must be < 70"):
        KMeans().fit(rows)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *((KMeans, *pair) for pair in [("n_clusters", 0), ("init", "far"), ("init", 3)]),
        *((KMeans, *pair) for pair in [("n_init", 0), ("tol", -1), ("max_iter", "3")]),
        *((DBSCAN, "eps", value) for value in [0, -1, np.nan, None]),
        *((DBSCAN, *pair) for pair in [("min_samples", 0), ("metric", "far"), ("n_jobs", 0)]),
        *((MeanShift, *pair) for pair in [("bandwidth", 0), ("bandwidth", -1), ("kernel", "box")]),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value):
    with pytest.raises(InvalidParameterError, match=name):
        kind(**{name: value}).fit(X)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fit_after_fork(small_tasks, model):
    expected = model.set_params(n_jobs=2).fit_predict(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(model.fit_predict, [X]).get(60), expected)


@pytest.mark.parametrize("job", LONG_JOBS)
def test_ctrl_c_ends_a_long_job(job):
    """Each would take far longer than the bound."""
    timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
    started = time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        LONG_JOBS[job]()
    assert time.monotonic() - started < 6


def test_a_value_that_would_drown_the_other_distances_is_refused():
    far = np.vstack([X, np.full(3, 1e300)])
    calls = KMeans().fit, KMeans().fit(X).transform, MeanShift(bandwidth=9).fit, fastml.k_distances
    for call in calls:
        with pytest.raises(ValueError, match=r"row 200 of X has a value of size 1e\+300"):
            call(far)


@pytest.mark.parametrize(
    "path",
    [
        "cluster.kmeans.KMeans",
        "cluster.dbscan.DBSCAN",
        "cluster.meanshift.MeanShift",
        "decomposition.pca.PCA",
        "decomposition.svd.TruncatedSVD",
    ],
)
def test_pickles_name_the_public_class(path):
    module, name = f"fastml.{path}".rsplit(".", 1)
    named = f"c{module}\n{name}\n".encode()
    assert pickle.loads(named + b".") is getattr(fastml, name)
    assert named in pickle.dumps(getattr(fastml, name)().fit(X), 2)


def test_an_older_pickle_of_dbscan_loads():
    model = DBSCAN(3).fit(X)
    pickled = pickle.dumps(model, 2)
    older = pickled.replace(b"cluster.plain_dbscan\n_Fit", b"cluster.dbscan\n_Fit")
    assert older != pickled
    assert_array_equal(pickle.loads(older).predict(X), model.labels_)
