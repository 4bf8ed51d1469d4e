"""Checks what estimators are given, as scikit-learn does. A plain array takes a short path.

Importing scikit-learn takes a second, so that waits until something needs it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Integral
from typing import Any

import numpy as np

from fastml._runtime.arrays import Doubles, Matrix, is_mapped, realigned, require_finite
from fastml._runtime.checks import check_int

MAX_COLUMNS, MAX_WEIGHT = 2**31 - 1, 1e100
READABLE = frozenset(map(np.dtype, ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]))

_own = threading.local()


@contextmanager
def parameters(owner: str) -> Iterator[None]:
    """Raise scikit-learn's type of error for a parameter that fails its check."""
    try:
        yield
    except (TypeError, ValueError) as error:
        from sklearn.utils._param_validation import InvalidParameterError

        raise InvalidParameterError(f"{owner}: {error}") from None


def as_random(state: Any, is_shared: bool = False) -> "np.random.RandomState":
    """Return a generator. Unless it `is_shared` with users' code, the next call may reseed it."""
    if state is None:
        return np.random.mtrand._rand  # the one that np.random.seed sets
    if is_shared or not isinstance(state, Integral):
        from sklearn.utils import check_random_state

        return check_random_state(state)  # type: ignore[no-any-return]
    if not hasattr(_own, "random"):
        _own.random = np.random.RandomState()  # which takes as long as a small fit
    _own.random.seed(check_int("random_state", state, 0, 2**32 - 1))
    return _own.random  # type: ignore[no-any-return]


def float_type(X: Matrix) -> type[np.floating[Any]]:
    """Return the type of what is computed from a matrix."""
    return np.float32 if X.dtype == np.float32 else np.float64


def is_dask(X: Any) -> bool:
    """Tell a Dask array or frame, without importing Dask."""
    return type(X) is not np.ndarray and hasattr(type(X), "__dask_graph__")


def is_plain(X: Any, sparse: bool = False) -> bool:
    """Tell whether `as_matrix` needs no help from scikit-learn."""
    kind = type(X)
    is_known = kind in (np.ndarray, np.memmap) or (
        sparse and kind.__module__ == "scipy.sparse._csr"
    )
    return is_known and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def as_matrix(X: Any, sparse: bool = False, name: str = "X", keeps_strides: bool = False) -> Matrix:
    """Return an array that the kernels can read, or sound CSR. It may yet hold NaN or infinity.

    An array in memory whose rows are not contiguous is copied, unless it `keeps_strides`.
    """
    if type(X) in (list, tuple):
        with suppress(ValueError):  # scikit-learn says what is wrong
            X = array if is_plain(array := np.asarray(X)) else X
    if not is_plain(X, sparse):
        from sklearn.utils import check_array

        X = check_array(X, accept_sparse=sparse and "csr", ensure_all_finite=False, input_name=name)
        if X.dtype.kind not in "biufO":
            raise ValueError(f"{name} must hold real numbers, not {X.dtype}")
    if X.dtype not in READABLE:
        X = X.astype(np.uint8 if X.dtype == bool else np.float64)
    if not isinstance(X, np.ndarray):
        return _sound_csr(X, name)
    if not X.flags.aligned or (X.strides[1] != X.itemsize and not (keeps_strides or is_mapped(X))):
        return np.array(X, order="C")
    return np.asarray(X)


def _sound_csr(X: Any, name: str) -> Matrix:
    check_int(f"the number of columns of {name}", X.shape[1], 1, MAX_COLUMNS)
    X = type(X)(realigned((X.data, X.indices, X.indptr)), X.shape)  # checking may change it
    X.check_format()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def as_rows(rows: Any, name: str, n_features: int | None = None) -> Doubles:
    """Return a few finite rows, such as centres, as a dense float64 array."""
    rows = as_matrix(rows, True, name)
    rows = np.ascontiguousarray(rows if isinstance(rows, np.ndarray) else rows.toarray(), float)
    require_finite(rows, name)
    if n_features not in (None, rows.shape[1]):
        raise ValueError(f"{name} has {rows.shape[1]} features, and X has {n_features}")
    return rows  # type: ignore[no-any-return]


def require_some_weight(weights: Any) -> None:
    """Refuse an array, or a Dask array, of zeros."""
    if not weights.any():
        raise ValueError("every sample weight is zero; at least one must not be")


def as_weights(given: Any, n: int, may_be_negative: bool = False) -> Doubles | None:
    """Return `sample_weight` as an array, or None for no weights."""
    if given is None:
        return None
    from sklearn.utils import check_array

    if np.isscalar(given):
        given = np.full(n, given)
    weights: Doubles = realigned(
        check_array(given, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight")
    )
    if weights.shape != (n,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n,)}")
    require_some_weight(weights)
    if not may_be_negative and weights.max() > MAX_WEIGHT:
        raise ValueError(f"sample_weight is over {MAX_WEIGHT:g} in row {weights.argmax()}")
    if not may_be_negative and weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}")
    return weights
