"""How MeanShift fits and answers."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._gauge import distinct_rows
from fastml._neighbors._points import DensePoints
from fastml._neighbors.centres import nearest_centres
from fastml._neighbors.metrics import MAX_ROWS, Metric
from fastml._neighbors.points import exact_origin, own_squares, summarize
from fastml._runtime.arrays import Doubles, Matrix
from fastml._runtime.checks import check_choice, check_flag, check_int, check_positive
from fastml._runtime.inputs import as_rows, float_type, parameters
from fastml._runtime.plain import PlainEstimator
from fastml._runtime.pool import keeping_threads
from fastml._runtime.threads import count_jobs
from fastml.cluster.bandwidth import estimate_bandwidth
from fastml.cluster.modes import STOP_SHARE, Landscape, strongest

EUCLIDEAN = Metric.checked("euclidean", None, None)


def _bin_seeds(X: Matrix, size: float, min_count: int) -> tuple[Doubles, NDArray[np.int32]] | None:
    """Return the full bins' middles and a row from each, or None if bins save nothing."""
    with np.errstate(all="ignore"):
        bins = np.round(X / size).astype(np.float64, order="C", copy=False)
        if not np.isfinite(bins).all():
            return None
        firsts, places = distinct_rows(bins)
        firsts = firsts[np.bincount(places) >= min_count]
        if len(firsts) == len(X):
            return None
        # scikit-learn rounds them to float32, and a seed's path can turn on its last digits.
        exact, rounded = bins[firsts] * size, bins[firsts].astype(np.float32) * size
        is_harmless = (np.abs(rounded - exact) <= STOP_SHARE * size).all()
    return (rounded.astype(np.float64) if is_harmless else exact), firsts


class MeanShift(PlainEstimator):
    """`fastml.MeanShift` without scikit-learn's protocol."""

    _fitted: ClassVar = {"cluster_centers_": 2, "labels_": 1, "n_iter_": 0}

    def __init__(
        self,
        *,
        bandwidth: float | None = None,
        seeds: Any = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
        kernel: str = "flat",
    ) -> None:
        self.bandwidth, self.kernel, self.seeds = bandwidth, kernel, seeds
        self.bin_seeding, self.min_bin_freq = bin_seeding, min_bin_freq
        self.cluster_all, self.n_jobs, self.max_iter = cluster_all, n_jobs, max_iter

    @keeping_threads()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the modes of an array of shape (n_samples, n_features)."""
        with parameters("MeanShift"):
            if self.bandwidth is not None:
                check_positive("bandwidth", self.bandwidth)
            is_gaussian = check_choice("kernel", self.kernel, ("flat", "gaussian")) != "flat"
            uses_bins = check_flag("bin_seeding", self.bin_seeding) and self.seeds is None
            min_count = check_int("min_bin_freq", self.min_bin_freq, 1)
            check_flag("cluster_all", self.cluster_all)
            max_iter, n_threads = check_int("max_iter", self.max_iter, 0), count_jobs(self.n_jobs)
        X = self._read(X, reset=True)
        check_int("the number of rows", len(X), 1, MAX_ROWS)
        summary = summarize(X, n_threads)
        seeds = None if self.seeds is None else as_rows(self.seeds, "seeds", X.shape[1])
        # As a NumPy number, an estimate keeps bins' middles in float64, as scikit-learn's does.
        size: Any = self.bandwidth or np.float64(estimate_bandwidth(X, n_jobs=self.n_jobs))
        largest = min(summary.largest * len(X), 1e308)  # which no sum can pass
        scale = EUCLIDEAN.scale_for(float(size) or None, summary.spread, largest)
        origin, radius = exact_origin(*summary[:2]) * scale, float(size) * scale

        def inward(rows: Matrix) -> Doubles:
            with np.errstate(over="ignore"):
                moved: Doubles = np.ascontiguousarray(rows, float) * scale - origin
            return moved.clip(-1e308, 1e308)

        rows = np.ascontiguousarray(X, float) if scale == 1 and not origin.any() else inward(X)
        landscape = Landscape(rows, radius, is_gaussian, n_threads)
        bins = _bin_seeds(X, size, min_count) if uses_bins and size else None
        if bins and not len(seeds := bins[0]):
            raise ValueError(f"no bin of size {size:g} has min_bin_freq={min_count} rows")
        modes = landscape.climb(landscape.distinct if seeds is None else inward(seeds), max_iter)
        if bins and not len(modes.places):
            modes = landscape.climb(rows[bins[1]], max_iter)
        if not len(modes.places):
            raise ValueError(
                f"No point was within bandwidth={size:g} of any seed; raise it, or give other seeds"
            )
        centres = (strongest(modes, radius, n_threads) + origin) / scale
        self.cluster_centers_, self.n_iter_ = centres.astype(float_type(X)), modes.n_iter
        labels = nearest_centres(X, self.cluster_centers_, n_threads)[0]
        if not self.cluster_all:
            points = DensePoints(X, scale, origin)
            squares = own_squares(points, inward(self.cluster_centers_), labels, n_threads)
            labels[np.sqrt(squares) > radius] = -1
        self.labels_ = labels.astype(np.int64)
        return self

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Return each row's nearest centre, however far that is."""
        X = self._read(X, reset=False)
        centres = as_rows(self.cluster_centers_, "cluster_centers_", X.shape[1])
        return nearest_centres(X, centres, count_jobs(self.n_jobs))[0].astype(np.int64)
