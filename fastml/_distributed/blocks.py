"""Runs a function over the blocks of rows of a Dask array."""

import copy
import uuid
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray

from fastml._distributed.workers import FAN_IN, checked_workers, current_client
from fastml._runtime.arrays import Doubles, Matrix, realigned, require_finite
from fastml._runtime.inputs import MAX_WEIGHT, as_matrix, as_weights, require_some_weight

Result = TypeVar("Result")

KEPT_SHARE = 0.4  # of the workers' memory: a larger array is computed again for each pass


class Block(NamedTuple):
    """Some rows, their weights, and the number of the first."""

    rows: Matrix
    weights: Doubles | None
    first: int


def _sized(given: Any) -> da.Array:
    """Return a Dask collection as an array whose chunks' sizes are known."""
    array = given.to_dask_array() if hasattr(given, "to_dask_array") else given
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def as_array(X: Any) -> da.Array:
    """Return a Dask array or frame as an array of whole rows, whose chunks' sizes are known."""
    if (X := _sized(X)).ndim != 2:
        raise ValueError(f"X must have two dimensions, not the shape {X.shape}")
    if not (X.shape[0] and X.shape[1]):
        raise ValueError(f"X is empty: its shape is {X.shape}")
    return X.rechunk({1: -1})


def _on_block(
    work: Callable[..., Result], rows: Any, weights: Any, first: int, *more: Any
) -> Result:
    """Call `work(block, *more)`, and have an error name the row in the whole array."""
    rows = as_matrix(rows, sparse=True)
    if weights is not None:
        weights = np.ascontiguousarray(weights, float)
        if (is_bad := ~((weights >= 0) & (weights <= MAX_WEIGHT))).any():
            raise ValueError(
                f"sample_weight is {weights[is_bad][0]} in row {first + is_bad.argmax()}"
            )
    try:
        return work(Block(rows, realigned(weights), first), *realigned(more))
    except ValueError:
        require_finite(rows, first_row=first)
        raise


def _as_weights(given: Any, n: int) -> da.Array:
    """Return weights as a Dask array. Each task checks its own values."""
    if not dask.is_dask_collection(given):
        return da.asarray(as_weights(given, n))
    weights = _sized(given)
    if weights.shape != (n,) or weights.dtype.kind not in "biuf":
        raise ValueError(
            f"sample_weight must be {n} real numbers, not {weights.dtype} {weights.shape}"
        )
    require_some_weight(weights)
    return weights


def opaque(value: Any) -> Delayed:
    """Return a value as one node of a graph, which Dask does not look into."""
    return delayed(value, traverse=False)


def merged(parts: Sequence[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """Merge delayed results on the workers, in order, down to as many as one task would take."""
    while len(parts) > FAN_IN:
        groups = (parts[i : i + FAN_IN] for i in range(0, len(parts), FAN_IN))
        parts = [delayed(partial(reduce, merge))(group) for group in groups]
    return reduce(merge, dask.compute(*parts, optimize_graph=False))


class Blocks:
    """The blocks that have rows. An array that fits stays on the workers if it `repeats`."""

    def __init__(self, X: Any, sample_weight: Any = None, repeats: bool = True) -> None:
        self.client = current_client()
        self.workers = checked_workers(self.client) if self.client else {}
        room = sum(worker["memory_limit"] or np.inf for worker in self.workers.values())
        names, X = getattr(X, "_meta_nonempty", None), as_array(X)
        # Stands for X where an estimator records or checks its columns.
        self.array, self.example = X, np.zeros((1, X.shape[1])) if names is None else names
        self.source = X  # which outlives the workers, unless the caller has put it on them
        self.is_kept = repeats and X.nbytes <= KEPT_SHARE * room
        if self.is_kept:
            self.array = X = X.persist()
        self.starts = np.cumsum([0, *X.chunks[0]])
        self.filled = np.flatnonzero(X.chunks[0]).tolist()
        self._rows = X.to_delayed()[:, 0]
        self._weights: Any = [None] * len(self._rows)
        if sample_weight is not None:
            weights = _as_weights(sample_weight, X.shape[0])
            self._weights = weights.rechunk(X.chunks[:1]).to_delayed()

    def each(
        self, work: Callable[..., Any], *shared: Any, own: Sequence[Any] | None = None
    ) -> list[Delayed]:
        """Return `work(block, *shared)` for each block, delayed. Each gets its `own` value last."""
        call, shared = delayed(partial(_on_block, work)), tuple(map(opaque, shared))
        return [
            call(
                self._rows[i],
                self._weights[i],
                int(self.starts[i]),
                *shared,
                *([own[n]] if own else []),
            )
            for n, i in enumerate(self.filled)
        ]

    def reduce(
        self, work: Callable[..., Result], merge: Callable[[Result, Result], Result], *shared: Any
    ) -> Result:
        """Compute those, and merge them in order."""
        return merged(self.each(work, *shared), merge)  # type: ignore[no-any-return]


def map_rows(call: Callable[[Any], NDArray[Any]], X: Any) -> da.Array:
    """Return `call(rows)` for each block, lazily. It gives a value or a row for each row."""
    X = as_array(X)
    empty = call(np.zeros((1, X.shape[1]), X.dtype))[:0]

    def mapped(rows: Any, block_info: Any = None) -> NDArray[Any]:
        first = block_info[0]["array-location"][0][0]
        return (
            _on_block(lambda block: call(block.rows), rows, None, first) if rows.shape[0] else empty
        )

    shape = {"chunks": (X.chunks[0], empty.shape[1:])} if empty.ndim == 2 else {"drop_axis": 1}
    name = f"fastml-{uuid.uuid4().hex}"
    return X.map_blocks(mapped, name=name, meta=empty, dtype=empty.dtype, **shape)


def travelling(model: Any, *without: str) -> Any:
    """Return a copy of an estimator to send to the workers, where a task has one thread."""
    light = object.__new__(type(model))
    vars(light).update(
        {name: copy.copy(value) for name, value in vars(model).items() if name not in without}
    )
    vars(light).pop("feature_names_in_", None)
    light._sklearn_output_config = {"transform": "default"}
    light.n_jobs = model.n_jobs or 1
    return light
